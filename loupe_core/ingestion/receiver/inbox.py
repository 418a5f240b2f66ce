"""Segment files in `STORE/inbox/`, which hold received records until the ingest has committed them.

Appending and deleting happen under one file lock, so any process may delete any segment that the ledger shows as read
to its end: also another server's, or a killed one's. A writer that finds its segment gone starts a new one.
"""

import logging
import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock

from loupe_core.errors import LoupeError
from loupe_core.store import Store, catalog, ledger
from loupe_core.store.files import write_durably
from loupe_core.store.location import INBOX
from loupe_core.store.writer import writing

_PREFIX = "received-"
_SEGMENT_SECONDS = 10  # Under steady traffic no segment falls idle, so each is also closed at this age.
_IDLE_SECONDS = 2
_SWEEP_SECONDS = 1

log = logging.getLogger(__name__)


class Inbox:
    """As a context manager it keeps deleting committed segments, so that no prompt outlives `prune` in one."""

    def __init__(self, store: Store) -> None:
        self.store, self.folder = store, store.root / INBOX
        self._open: dict[str, tuple[Path, float]] = {}  # By suffix: the segment, and when to close it.
        self._threads = threading.Lock()
        self._stop = threading.Event()
        self._sweeper = threading.Thread(target=self._keep_sweeping, name="loupe-inbox", daemon=True)

    def __enter__(self) -> Self:
        self._sweeper.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._sweeper.join()
        self.sweep()

    def check(self) -> None:
        """Raise OSError if this user cannot write here."""
        with self._locked():
            pass

    def append(self, record: bytes, *, suffix: str) -> Path:
        """Add whole lines or frames to the segment of this suffix, and return it once they are on disk."""
        with self._locked():
            # Taken out first: after a failed write, nothing may be appended behind half a record.
            path, closes_at = self._open.pop(suffix, (None, 0.0))
            if path and time.monotonic() < closes_at and path.exists():
                with path.open("ab") as file:
                    file.write(record)
                    file.flush()
                    os.fsync(file.fileno())
            else:
                path = self.folder / f"{_PREFIX}{uuid.uuid4().hex}{suffix}"
                closes_at = time.monotonic() + _SEGMENT_SECONDS
                write_durably(path, record)
            self._open[suffix] = path, closes_at
            return path

    def sweep(self, *, idle_seconds: float = 0) -> None:
        """Delete the committed segments. The ledger goes on naming only those with a refusal to show."""
        if not any(self.folder.glob(f"{_PREFIX}*")):
            return
        forgotten = []
        with self._locked(), catalog.connect(self.store.root) as db:
            for draft in self.folder.glob(f"{_PREFIX}*.tmp"):  # Its writer died before it answered.
                draft.unlink()
            for source in ledger.known(db, map(str, self.folder.glob(f"{_PREFIX}*"))).values():
                status = Path(source.path).stat()
                is_idle = not idle_seconds or time.time() - status.st_mtime >= idle_seconds
                if source.size == status.st_size and source.importer_version and is_idle:
                    Path(source.path).unlink()
                    forgotten += [] if source.problems else [source.path]
        if forgotten:
            with writing(self.store.root) as writer:
                writer.commit(gone_sources=forgotten)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(exist_ok=True)
        with self._threads, FileLock(self.folder / ".lock"):
            yield

    def _keep_sweeping(self) -> None:
        while not self._stop.wait(_SWEEP_SECONDS):
            try:
                self.sweep(idle_seconds=_IDLE_SECONDS)
            except (OSError, LoupeError) as error:  # Such as a segment that is open on Windows. The next sweep retries.
                log.debug("The inbox was not swept: %s", error)
