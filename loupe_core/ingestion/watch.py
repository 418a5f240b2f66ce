"""Keep a store up to date with some folders."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from polars.exceptions import PanicException
from watchdog import events
from watchdog.observers import Observer

from loupe_core.errors import LoupeError
from loupe_core.ingestion.discovery import discover, is_skipped
from loupe_core.ingestion.pipeline import IngestReport, ingest_files
from loupe_core.ingestion.progress import Progress
from loupe_core.store import Store
from loupe_core.store.writer import GRACE_SECONDS, tidy

RESCAN_SECONDS = 1.0
_REST_FACTOR = 10  # A slow rescan waits this many times its own length, so a huge folder does not take a whole core.
_LONGEST_REST_SECONDS = 60
_SETTLE_SECONDS = 0.2  # Lets a burst of writes become one commit.
_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
]

log = logging.getLogger(__name__)


class _Stopped(Exception):
    pass


class Watcher(events.FileSystemEventHandler):
    """A context manager that ingests in a thread: on file events, and on a timer, as network shares send none.

    `progress` is set while a pass reads, and `error` says why the last one failed. The next pass tries again.
    """

    def __init__(
        self,
        folders: Sequence[Path],
        store: Store,
        *,
        poll: bool = False,
        workers: int = 1,
        on_report: Callable[[IngestReport], None] = lambda report: None,
    ) -> None:
        self.folders, self.store = folders, store
        self.progress: Progress | None = Progress(0, 0)
        self.error: str | None = None
        self._poll, self._workers, self._on_report = poll, workers, on_report
        self._changed: queue.SimpleQueue[Path | None] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="loupe-watcher", daemon=True)
        self._observer = Observer()

    def __enter__(self) -> Self:
        self._observer.start()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._changed.put(None)
        self._thread.join()
        self._observer.stop()
        self._observer.join()
        tidy(self.store.root)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for path in (Path(str(name)) for name in (event.src_path, event.dest_path) if name):
            if any(path.is_relative_to(folder) and not is_skipped(path, folder) for folder in self.folders):
                self._changed.put(path)

    def _run(self) -> None:
        for folder in [] if self._poll else self.folders:
            try:
                self._observer.schedule(self, str(folder), recursive=True, event_filter=_CHANGES)
            except OSError as error:
                log.warning("No file events for %s (%s): changes are found by rescanning.", folder, error)
        self._free_space()
        rescan_at = 0.0
        while not self._stop.is_set():
            if time.monotonic() >= rescan_at:
                rest = _REST_FACTOR * self._pass(self.folders)
                rescan_at = time.monotonic() + min(max(RESCAN_SECONDS, rest), _LONGEST_REST_SECONDS)
            elif paths := self._changes(timeout=rescan_at - time.monotonic()):
                self._pass(paths)

    def _changes(self, *, timeout: float) -> list[Path]:
        try:
            paths = {self._changed.get(timeout=max(timeout, 0))}
        except queue.Empty:
            return []
        self._stop.wait(_SETTLE_SECONDS)
        while not self._changed.empty():
            paths.add(self._changed.get())
        return [path for path in paths if path]

    def _pass(self, paths: Sequence[Path]) -> float:
        """Ingest what is new below `paths`. Return the seconds of work that the next pass would repeat."""
        began = time.monotonic()
        try:
            listing = discover(paths)
            seconds, worked = time.monotonic() - began, time.thread_time()
            report = ingest_files(self.store, listing, workers=self._workers, on_progress=self._note_progress)
            seconds += 0 if report.files else time.thread_time() - worked
            self._on_report(report)
            missing = next((str(folder) for folder in self.folders if not folder.exists()), None)
            self._set_error(missing and f"{missing} is not there. It is read again when it comes back.")
        except _Stopped:
            seconds = 0
        except (Exception, PanicException) as error:
            self._set_error(str(error) if isinstance(error, LoupeError | OSError) else repr(error))
            self._free_space()
            seconds = time.monotonic() - began
        self.progress = None
        return seconds

    def _free_space(self) -> None:
        """Delete what a killed writer or a failed pass left. If that fails, so will the next pass, and say why."""
        with suppress(LoupeError, OSError):
            tidy(self.store.root, grace=GRACE_SECONDS)

    def _note_progress(self, progress: Progress) -> None:
        if self._stop.is_set():
            raise _Stopped
        self.progress = progress if progress.total_bytes else None

    def _set_error(self, message: str | None) -> None:
        if message and message != self.error:
            log.warning("%s", message)
        self.error = message
