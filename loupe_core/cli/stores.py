"""Opening a store for a command: upgrade it if its format is old, and show the progress."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from loupe_core.cli.config import store_at
from loupe_core.cli.output import note

if TYPE_CHECKING:
    from loupe_core.ingestion.progress import OnProgress, Progress
    from loupe_core.store import Store

_LOGGED_STEPS = 10  # Without a terminal, an upgrade prints a line for each tenth of its work.


def open_for_reading(path: Path | None) -> "Store":
    from loupe_core.store.files import FORMAT

    store = store_at(path)
    if store.format_version() < FORMAT:
        from loupe_core.ingestion.executors import default_workers
        from loupe_core.ingestion.migrations import migrate_for_reading

        with _upgrade_progress(store) as on_progress:
            migrate_for_reading(store, workers=default_workers(), on_progress=on_progress, warn=note)
    return store


def open_for_changing(path: Path | None) -> "Store":
    """A store that exists."""
    from loupe_core.ingestion.executors import default_workers
    from loupe_core.ingestion.migrations import migrate
    from loupe_core.store.files import FORMAT

    store = store_at(path)
    if store.format_version() < FORMAT:
        with _upgrade_progress(store) as on_progress:
            migrate(store, workers=default_workers(), on_progress=on_progress)
    return store


def open_for_ingest(path: Path | None, *, no_content: bool) -> "Store":
    """The store is created if necessary."""
    from loupe_core.store.forgetting import keep_no_content
    from loupe_core.store.location import is_on_network
    from loupe_core.store.writer import ensure_store

    ensure_store(store_at(path).root)
    store = open_for_changing(path)
    if no_content and keep_no_content(store.root) and store.snapshot().record_files:
        note("The content that is already stored stays. `loupe prune --payloads-only` deletes it.")
    if is_on_network(store.root):
        note(f"Warning: {store.root} is on a network share, which can corrupt its catalog. Use a local --store.")
    return store


@contextmanager
def progress_bar(title: str, *, counts_bytes: bool = True) -> "Iterator[OnProgress]":
    """It is shown only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda progress: None
        return
    from rich import progress as bars
    from rich.console import Console

    done = bars.DownloadColumn() if counts_bytes else bars.MofNCompleteColumn()
    columns = (bars.TextColumn(title), bars.BarColumn(), done, bars.TimeRemainingColumn())
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda progress: bar.update(task, completed=progress.done_bytes, total=progress.total_bytes)


@contextmanager
def _upgrade_progress(store: "Store") -> "Iterator[OnProgress]":
    from loupe_core.store.files import FORMAT

    logged: set[int] = set()

    def show(progress: "Progress") -> None:
        step = int(progress.share * _LOGGED_STEPS)
        if not logged:
            note(f"Upgrading the store at {store.root} to format {FORMAT}. Older versions of Loupe cannot open that.")
        elif step not in logged and not sys.stderr.isatty():
            note(f"Upgrading: {progress.share:.0%}")
        logged.add(step)
        advance(progress)

    with progress_bar("Upgrading") as advance:
        yield show
