"""Segment files in `STORE/inbox/`, which hold received records until the ingest has committed them.

Appending and deleting happen under one file lock. So any process may delete a segment that the ledger shows as fully
read, even one of another server or of a killed one. A writer whose segment was deleted starts a new one.
"""

import logging
import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Self

from filelock import FileLock

from loupe_core.errors import LoupeError
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.pipeline import ingest_files
from loupe_core.store import Source, Store, catalog, ledger
from loupe_core.store.files import write_durably
from loupe_core.store.location import INBOX, NO_CONTENT
from loupe_core.store.writer import tidy, writing

_PREFIX = "received-"
_SEGMENT_SECONDS = 10  # Under steady traffic a segment is never idle, so it is also closed at this age.
_NO_CONTENT_SEGMENT_SECONDS = 0.25
_IDLE_SECONDS = 2

log = logging.getLogger(__name__)


class Inbox:
    """As a context manager, it ingests and deletes all segments at the end."""

    def __init__(self, store: Store) -> None:
        self.store, self.folder = store, store.root / INBOX
        self._open: dict[str, tuple[Path, float]] = {}  # By suffix: the segment, and when to close it.
        self._threads = threading.Lock()

    def __enter__(self) -> Self:
        self.folder.mkdir(exist_ok=True)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._segments():
            ingest_files(self.store, discover([self.folder]))
            self.sweep()
            tidy(self.store.root)

    def check(self) -> None:
        """Raise OSError if this user cannot write here."""
        with self._locked():
            pass

    def append(self, record: bytes, *, suffix: str) -> Path:
        """Add whole lines or frames to the segment of this suffix, and return it once they are on disk."""
        with self._locked():
            # Removed first: after a failed write, nothing may be appended to half a record.
            path, closes_at = self._open.pop(suffix, (None, 0.0))
            if path and time.monotonic() < closes_at and path.exists():
                with path.open("ab") as file:
                    file.write(record)
                    file.flush()
                    os.fsync(file.fileno())
            else:
                path = self.folder / f"{_PREFIX}{uuid.uuid4().hex}{suffix}"
                seconds = _SEGMENT_SECONDS if self._keeps_content() else _NO_CONTENT_SEGMENT_SECONDS
                closes_at = time.monotonic() + seconds
                write_durably(path, record)
            self._open[suffix] = path, closes_at
            return path

    def sweep_after_ingest(self) -> None:
        """For a running server. A store that keeps no content does not wait for a segment to become idle."""
        try:
            self.sweep(idle_seconds=_IDLE_SECONDS if self._keeps_content() else 0)
        except (OSError, LoupeError) as error:  # Such as a segment that is open on Windows. The next sweep retries.
            log.debug("The inbox was not swept: %s", error)

    def sweep(self, *, idle_seconds: float = 0) -> None:
        """Delete the committed segments, so that their prompts do not outlast a `prune`."""
        if not self._segments():
            return
        deleted = []
        with self._locked(), catalog.connect(self.store.root) as db:
            for draft in self.folder.glob(f"{_PREFIX}*.tmp"):  # Its writer died before it answered the request.
                draft.unlink()
            for source in ledger.known(db, map(str, self._segments())).values():
                status = Path(source.path).stat()
                is_idle = not idle_seconds or time.time() - status.st_mtime >= idle_seconds
                if source.size == status.st_size and source.importer_version and is_idle:
                    Path(source.path).unlink()
                    deleted.append(source)
        if deleted:
            self._forget(deleted)

    def _forget(self, segments: list[Source]) -> None:
        """The problems and notes of deleted segments are kept in one ledger entry, that of the inbox folder."""
        name = str(self.folder)
        with writing(self.store.root) as writer:
            entries = ledger.known(writer.db, [name, *(segment.path for segment in segments)])  # A prune may edit them.
            total = entries.pop(name, Source(name))
            noted = [entry for entry in entries.values() if entry.problems or entry.unrecognised_calls]
            writer.commit(gone_sources=entries, sources=[reduce(Source.plus, noted, total)] if noted else [])

    def _segments(self) -> list[Path]:
        return list(self.folder.glob(f"{_PREFIX}*"))

    def _keeps_content(self) -> bool:
        return not (self.store.root / NO_CONTENT).exists()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(exist_ok=True)
        with self._threads, FileLock(self.folder / ".lock"):
            yield
