"""From an address and the environment to one of pyarrow's file systems, and its errors in plain words."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import urlsplit

from loupe_core.errors import LoupeError

Cause = Literal["denied", "missing", "outage", "other"]

_TIMEOUT_SECONDS = 10
_CREDENTIALS = {
    "s3": "AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "gs": "GOOGLE_APPLICATION_CREDENTIALS",
    "az": "AZURE_STORAGE_CONNECTION_STRING, or AZURE_STORAGE_ACCOUNT and AZURE_STORAGE_KEY",
}
# pyarrow raises a plain OSError for all of these. Only the provider's message tells them apart.
_CAUSES: dict[Cause, re.Pattern[str]] = {
    "denied": re.compile(
        r"ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|ExpiredToken|HTTP status 40[13]"
        r"|PERMISSION_DENIED|UNAUTHENTICATED|\[Auth\w+\] |\b40[13] [A-Z]|Failed to get token"
    ),
    "missing": re.compile(r"NO_SUCH_BUCKET|NO_SUCH_KEY|NOT_FOUND|(?:Container|Blob)NotFound|Path does not exist"),
    "outage": re.compile(
        r"NETWORK_CONNECTION|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|SLOW_DOWN|REQUEST_TIMEOUT|HTTP status 5\d\d"
        r"|UNAVAILABLE|DEADLINE_EXCEEDED|Fail to get a new connection|ServerBusy|\b50\d [A-Z]"
    ),
}


class BucketError(LoupeError):
    """A request failed. `detail` is the provider's own message."""

    def __init__(self, address: str, cause: Cause, detail: str) -> None:
        super().__init__(address, cause, detail)  # So that a worker can send it to the coordinator.
        self.address, self.cause, self.detail = address, cause, detail

    def __str__(self) -> str:
        return f"{self.address} {self.problem}"

    @property
    def problem(self) -> str:
        credentials = _CREDENTIALS[self.address.partition(":")[0]]
        advice = {
            "denied": f"access is denied. Loupe needs permission to list and read objects. Check {credentials}.",
            "missing": "it does not exist. Check the address.",
            "outage": "the storage service is not available. Check the network and the endpoint. Nothing is lost: "
            "the next ingest continues from here.",
            "other": "the request failed.",
        }[self.cause]
        return f"cannot be read: {advice}" + (f" ({self.detail})" if self.detail else "")


@contextmanager
def connected(address: str) -> Iterator[tuple[Any, str]]:
    """The file system, and the address as a path in it. A request that fails in the block raises BucketError."""
    import pyarrow as pa

    scheme, _, path = address.partition("://")
    try:
        yield _file_system(scheme, path.partition("/")[0], tuple(settings(scheme, os.environ).items())), path
    except (OSError, pa.ArrowException) as error:
        detail = " ".join(str(error).split())
        detail = re.sub(r"(?<=\bsig=)[^&\s'\"]+", "…", detail)  # Azure's messages can quote a URL with its token.
        cause: Cause = next((cause for cause, pattern in _CAUSES.items() if pattern.search(detail)), "other")
        raise BucketError(address, cause, detail[:400]) from None


@lru_cache(maxsize=64)
def _file_system(scheme: str, bucket: str, options: tuple[tuple[str, Any], ...]) -> Any:
    from pyarrow import fs

    arguments = dict(options)
    if scheme == "s3" and not arguments.keys() & {"region", "endpoint_override"}:
        arguments["region"] = fs.resolve_s3_region(bucket)
    try:
        return getattr(fs, {"s3": "S3FileSystem", "gs": "GcsFileSystem", "az": "AzureFileSystem"}[scheme])(**arguments)
    except ImportError:
        raise LoupeError(f"This build of pyarrow cannot read {scheme}://. Copy the objects to a folder.") from None


def settings(scheme: str, environment: Mapping[str, str]) -> dict[str, Any]:
    """The arguments of the file system. Without credentials among them, the provider's library finds its own."""
    found = {"s3": _s3, "gs": _google, "az": _azure}[scheme](environment)
    return {name: value for name, value in found.items() if value}


def _first(environment: Mapping[str, str], *names: str) -> str | None:
    return next(filter(None, map(environment.get, names)), None)


def _s3(environment: Mapping[str, str]) -> dict[str, Any]:
    return {
        "endpoint_override": _first(environment, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
        "region": _first(environment, "AWS_REGION", "AWS_DEFAULT_REGION"),
        "tls_ca_file_path": environment.get("AWS_CA_BUNDLE"),
        "connect_timeout": _TIMEOUT_SECONDS,
        "request_timeout": _TIMEOUT_SECONDS,
    }


def _google(environment: Mapping[str, str]) -> dict[str, Any]:
    options: dict[str, Any] = {"retry_time_limit": timedelta(seconds=_TIMEOUT_SECONDS)}  # The default is 15 minutes.
    if emulator := environment.get("STORAGE_EMULATOR_HOST"):
        url = urlsplit(emulator if "://" in emulator else f"http://{emulator}")
        options |= {"scheme": url.scheme, "endpoint_override": url.netloc, "anonymous": True}
    return options


def _azure(environment: Mapping[str, str]) -> dict[str, Any]:
    pairs = (part.strip().partition("=") for part in environment.get("AZURE_STORAGE_CONNECTION_STRING", "").split(";"))
    stated = {name.lower(): value for name, _, value in pairs}
    endpoint = urlsplit(stated.get("blobendpoint", ""))
    # The account is the first label of an Azure host, or the path of an emulator's endpoint.
    label, _, domain = endpoint.netloc.partition(".")
    account = (
        stated.get("accountname")
        or endpoint.path.strip("/")
        or label
        or _first(environment, "AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME")
    )
    if not account:
        raise LoupeError("An az:// address needs its account: set AZURE_STORAGE_ACCOUNT or a connection string.")
    key = stated.get("accountkey") or _first(environment, "AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY")
    token = stated.get("sharedaccesssignature") or environment.get("AZURE_STORAGE_SAS_TOKEN")
    # pyarrow puts the account before an authority that starts with a dot, and otherwise after it, as a path.
    authority = f".{domain}" if label == account else endpoint.netloc
    if not authority and (suffix := stated.get("endpointsuffix")):
        authority = f".blob.{suffix}"
    return {
        "account_name": account,
        "account_key": key,
        "sas_token": token and not key and f"?{token.removeprefix('?')}",
        "blob_storage_authority": authority,
        "dfs_storage_authority": authority.replace(".blob.", ".dfs.", 1),
        "blob_storage_scheme": endpoint.scheme,
        "dfs_storage_scheme": endpoint.scheme,
    }
