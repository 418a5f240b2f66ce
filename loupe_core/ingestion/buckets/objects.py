"""The requests that Loupe makes of a bucket: look at an address, list a folder, and fetch objects. None writes."""

import re
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, NamedTuple, cast

from loupe_core.errors import LoupeError
from loupe_core.ingestion.buckets.connection import BucketError, connected
from loupe_core.ingestion.found import Found

_ADDRESS = re.compile(r"(s3|gs|az)://([\w.-]+)(/.*)?", re.IGNORECASE)
_REQUEST_BYTES = 32 << 20  # A larger object is fetched in ranges, into a temporary file that has no name.
_FETCHES_AT_ONCE = 8
_FAILURES_OF_AN_OUTAGE = 8  # In a row. Fewer may be a fault of those objects, which must not block the others.


class Contents(NamedTuple):
    objects: list[Found]
    folders: list[str]


class Changed(Exception):
    """The object is no longer the version that was listed."""


def checked_address(text: str, *, may_be_empty: bool) -> str:
    """The address as the ledger has it. Raises LoupeError unless it can be read."""
    if not (match := _ADDRESS.fullmatch(text)):
        raise LoupeError("A bucket's address is s3://BUCKET/FOLDER, gs://BUCKET/FOLDER or az://CONTAINER/FOLDER.")
    bucket = f"{match[1].lower()}://{match[2]}"
    address = bucket + (match[3] or "").rstrip("/")
    if _exists(address):
        return address
    with suppress(BucketError):  # The permission may cover only the folder.
        if address == bucket or not _exists(bucket):
            raise LoupeError(f"There is no bucket {bucket}. Check its name, and the account and endpoint in use.")
    if not may_be_empty:
        raise LoupeError(f"There is no object or folder {address}. Check the address.")
    return address


def _info(address: str) -> Any:
    with connected(address) as (file_system, path):
        return file_system.get_file_info(path)


def _exists(address: str) -> bool:
    return bool(_info(address).type.name != "NotFound")


def object_at(address: str) -> Found | None:
    """None for a folder, or if nothing is there."""
    info = _info(address)
    return Found(address, info.size, info.mtime_ns or 0) if info.is_file else None


def objects_below(address: str) -> list[Found]:
    """An object and a folder can have the same name: some tools mark each folder with an empty object."""
    if not (single := object_at(address)):
        return list_folder(address, recursive=True).objects
    try:
        return [single, *list_folder(address, recursive=True).objects]
    except BucketError as error:  # The permission may cover only the object, and Azure refuses to list one.
        if error.cause == "outage":
            raise
        return [single]


def list_folder(address: str, *, recursive: bool) -> Contents:
    """One request for each 1,000 entries."""
    from pyarrow.fs import FileSelector

    scheme = address.partition("://")[0]
    with connected(address) as (file_system, path):
        infos = file_system.get_file_info(FileSelector(path, allow_not_found=True, recursive=recursive))
    return Contents(
        [Found(f"{scheme}://{info.path}", info.size, info.mtime_ns or 0) for info in infos if info.is_file],
        [f"{scheme}://{info.path.rstrip('/')}" for info in infos if not info.is_file],
    )


def fetch_all(objects: Sequence[Found]) -> Generator[BinaryIO | Exception]:
    """For each object in order, a copy that the caller closes, or why there is none. An outage raises BucketError."""
    threads = ThreadPoolExecutor(_FETCHES_AT_ONCE)
    try:
        failures = 0
        for future in [threads.submit(_fetch, found) for found in objects]:
            error = future.exception()
            failures = failures + 1 if isinstance(error, BucketError) and error.cause == "outage" else 0
            if error and failures == _FAILURES_OF_AN_OUTAGE:
                raise error
            yield error if isinstance(error, BucketError | Changed | OSError) else future.result()
    finally:
        threads.shutdown(cancel_futures=True)


def _fetch(found: Found) -> BinaryIO:
    copy = SpooledTemporaryFile(_REQUEST_BYTES)  # noqa: SIM115 - the caller closes it
    try:
        for chunk in _chunks(found):
            copy.write(chunk)
        # Ranges of two versions must not be joined.
        if copy.tell() != found.size or (found.size > _REQUEST_BYTES and not _is_same(found, object_at(found.path))):
            raise Changed
    except BaseException:
        copy.close()
        raise
    return cast(BinaryIO, copy)


def _is_same(listed: Found, now: Found | None) -> bool:
    """Only a listing may give fractions of a second."""
    return now is not None and (now.size, now.modified_ns // 10**9) == (listed.size, listed.modified_ns // 10**9)


def _chunks(found: Found) -> Iterator[bytes]:
    with connected(found.path) as (file_system, path), file_system.open_input_file(path) as file:
        if file.size() == found.size:
            for start in range(0, found.size, _REQUEST_BYTES):
                yield file.read_at(min(_REQUEST_BYTES, found.size - start), start)
