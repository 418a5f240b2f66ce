"""An S3 server (moto) on 127.0.0.1 that records its requests, and an environment that leads nowhere else."""

import logging
import os
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

_NUMBERS = count()


def isolate(monkeypatch, **variables):
    """Remove the machine's own cloud settings, and keep libraries from looking for a metadata service."""
    for name in os.environ:
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    safe = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in (safe | variables).items():
        monkeypatch.setenv(name, value)


def use_s3(monkeypatch, url):
    credentials = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy"}
    isolate(monkeypatch, AWS_ENDPOINT_URL=url, AWS_REGION="us-east-1", **credentials)


@dataclass
class Seen:
    kind: str  # list, get, head, or the method of a request that writes
    key: str  # For a listing, its prefix.


def error(status, code):
    return Response(f"<Error><Code>{code}</Code><Message>{code}</Message></Error>", status, mimetype="application/xml")


class Bucket:
    """`intercept` may answer a request in the server's place."""

    def __init__(self, backend):
        self.name = f"traces-{next(_NUMBERS)}"
        self.address = f"s3://{self.name}"
        self.requests, self.intercept = [], lambda seen: None
        self._backend, self._time = backend, datetime(2026, 12, 1, tzinfo=UTC)
        backend.create_bucket(self.name, "us-east-1")

    def put(self, key, data):
        """Each upload is a second later than the one before."""
        self._time += timedelta(seconds=1)
        stored = self._backend.put_object(self.name, key, data.encode() if isinstance(data, str) else data)
        stored.last_modified = self._time.replace(tzinfo=None)

    def delete(self, key):
        self._backend.delete_object(self.name, key)

    def keys(self, kind):
        return sorted(seen.key for seen in self.requests if seen.kind == kind)


@contextmanager
def s3_server():
    """Has `url` and `new_bucket()`."""
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.moto_server.werkzeug_app import create_backend_app
    from moto.s3.models import s3_backends

    moto, buckets = create_backend_app("s3"), {}

    def application(environ, start_response):
        request = Request(environ)
        name, _, key = request.path[1:].partition("/")
        answer = None
        if bucket := buckets.get(name):
            is_list = "list-type" in request.args
            seen = Seen("list", request.args.get("prefix", "")) if is_list else Seen(request.method.lower(), key)
            bucket.requests.append(seen)
            answer = bucket.intercept(seen)
        return (answer or moto)(environ, start_response)

    def new_bucket():
        bucket = Bucket(s3_backends[DEFAULT_ACCOUNT_ID]["aws"])
        return buckets.setdefault(bucket.name, bucket)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    server.url, server.new_bucket = f"http://127.0.0.1:{server.server_port}", new_bucket
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()
