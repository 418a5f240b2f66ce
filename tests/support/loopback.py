"""A scripted HTTP server on 127.0.0.1, which stands in for a model provider or an OTLP backend."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


def json_reply(value, status=200, **headers):
    return Reply(json.dumps(value).encode(), status, {"Content-Type": "application/json", **headers})


def event_stream(events):
    named = [(f"event: {event['type']}\n" if "type" in event else "", json.dumps(event)) for event in events]
    body = "".join(f"{name}data: {data}\n\n" for name, data in named)
    return Reply(body.encode(), headers={"Content-Type": "text/event-stream"})


@dataclass
class Request:
    path: str
    headers: object
    body: bytes

    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(Request(self.path, self.headers, body))
        replies = self.server.replies
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if callable(reply):
            reply = reply(Request(self.path, self.headers, body))
        if reply is None:
            return
        self.send_response(reply.status)
        for name, value in {"Content-Length": str(len(reply.body)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


@contextmanager
def scripted_server(*replies):
    """Answers with each reply in turn, and then with the last one. Has `url` and `requests`.

    None hangs up, and a function makes the reply from the request.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.requests = list(replies), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01})
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
