"""Keep a store up to date with some folders and buckets."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Self

from polars.exceptions import PanicException
from watchdog import events
from watchdog.observers import Observer

from loupe_core.errors import LoupeError
from loupe_core.ingestion.buckets.polling import Poller
from loupe_core.ingestion.discovery import Listing, Root, discover, is_skipped
from loupe_core.ingestion.pipeline import IngestReport, ingest_files
from loupe_core.ingestion.progress import Progress
from loupe_core.store import Store
from loupe_core.store.writer import GRACE_SECONDS, tidy

RESCAN_SECONDS = 1.0
# After a slow rescan, wait this many times its duration, so that a huge folder does not use a whole core.
_REST_FACTOR = 10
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

    Each bucket is listed in a thread of its own, so that a slow or failing one does not delay the rest.
    `progress` is set while a pass reads, and `error` says why the last one failed. The next pass tries again.
    """

    def __init__(
        self,
        folders: Sequence[Root],
        store: Store,
        *,
        poll: bool = False,
        workers: int = 1,
        on_report: Callable[[IngestReport], None] = lambda report: None,
    ) -> None:
        self.folders, self.store = [folder for folder in folders if isinstance(folder, Path)], store
        self._buckets = list(dict.fromkeys(folder for folder in folders if isinstance(folder, str)))
        # Both by the address of a bucket, or by None for the local folders.
        self._progress: dict[str | None, Progress | None] = dict.fromkeys([None, *self._buckets], Progress(0, 0))
        self._errors: dict[str | None, str | None] = dict.fromkeys(self._progress)
        self._reading_bucket, self._reporting = threading.Lock(), threading.Lock()
        self._poll, self._workers, self._on_report = poll, workers, on_report
        self._changed: queue.SimpleQueue[Path | None] = queue.SimpleQueue()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="loupe-watcher", daemon=True)
        self._observer = Observer()

    @property
    def progress(self) -> Progress | None:
        return max(filter(None, self._progress.values()), key=lambda one: one.total_bytes, default=None)

    @property
    def error(self) -> str | None:
        return " ".join(filter(None, self._errors.values())) or None

    def __enter__(self) -> Self:
        self._observer.start()
        self._thread.start()
        for address in self._buckets:
            threading.Thread(target=self._watch_bucket, args=[address], name="loupe-bucket", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._changed.put(None)
        self._thread.join()
        self._observer.stop()
        self._observer.join()
        with self._reading_bucket:  # A thread that is only listing is not waited for: that can take minutes.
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
            report = self._ingest(listing)
            seconds += 0 if report.files else time.thread_time() - worked
            missing = next((str(folder) for folder in self.folders if not folder.exists()), None)
            self._set_error(missing and f"{missing} is not there. It is read again when it comes back.")
        except _Stopped:
            seconds = 0
        except (Exception, PanicException) as error:
            self._set_error(_describe(error))
            self._free_space()
            seconds = time.monotonic() - began
        self._progress[None] = None
        return seconds

    def _watch_bucket(self, address: str) -> None:
        poller, listing, failures = Poller(address), None, 0
        while not self._stop.is_set():
            try:
                listing = listing or poller.poll(time.monotonic())  # One that could not be read is tried again.
                with self._reading_bucket:
                    if self._stop.is_set():
                        return
                    self._ingest(listing, address)
                listing, failures = None, 0
                self._set_error(f"Nothing is in {address} yet." if poller.is_empty else None, address)
            except (Exception, PanicException) as error:
                with self._reading_bucket:
                    if self._stop.is_set():
                        return
                    self._set_error(_describe(error), address)
                    self._free_space()
                failures += 1
            self._progress[address] = None
            self._stop.wait(poller.retry_seconds(failures) if failures else poller.rest_seconds)

    def _ingest(self, listing: Listing, bucket: str | None = None) -> IngestReport:
        on_progress = partial(self._note_progress, bucket=bucket)
        report = ingest_files(self.store, listing, workers=self._workers, on_progress=on_progress)
        with self._reporting:
            self._on_report(report)
        return report

    def _free_space(self) -> None:
        """Delete the files that a killed writer or a failed pass left.

        Errors are ignored: the next pass reports them.
        """
        with suppress(LoupeError, OSError):
            tidy(self.store.root, grace=GRACE_SECONDS)

    def _note_progress(self, progress: Progress, bucket: str | None = None) -> None:
        if self._stop.is_set():
            raise _Stopped
        self._progress[bucket] = progress if progress.total_bytes else None

    def _set_error(self, message: str | None, bucket: str | None = None) -> None:
        if message and message != self._errors[bucket]:
            log.warning("%s", message)
        self._errors[bucket] = message


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, LoupeError | OSError) else repr(error)
