"""`loupe ingest` and `loupe watch`."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from loupe_core.cli.options import JsonOption, NoContentOption, PollOption, PricesOption, StoreOption, TzOption
from loupe_core.cli.output import note, print_json
from loupe_core.cli.stores import open_for_ingest, progress_bar
from loupe_core.errors import LoupeError

if TYPE_CHECKING:
    from loupe_core.ingestion.pipeline import IngestReport

_SHOWN_PROBLEMS = 100


def ingest(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="Trace files, folders and buckets.")
    ] = None,
    store: StoreOption = None,
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Processes for large input. Default: one a core, up to 8.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster that shares the folders and the store.")
    ] = None,
    no_content: NoContentOption = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="First derive the catalog, steps/ and runs/ again from spans/.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Read files, folders and buckets once. Exits 1 if anything was refused.

    \b
    loupe ingest traces/ exports/november.csv s3://acme-traces/prod
    """
    from loupe_core.ingestion.discovery import discover
    from loupe_core.ingestion.executors import default_workers
    from loupe_core.ingestion.pipeline import existing, ingest_files
    from loupe_core.ingestion.rebuilding import Repair, rebuild_store
    from loupe_core.reports.sources import notes_on, skipped_hint
    from loupe_core.store import Store
    from loupe_core.store.writer import tidy

    if not paths and not rebuild:
        raise LoupeError("Name the files or folders to read: loupe ingest FOLDER.")
    roots, workers = existing(paths or ()), workers or default_workers()
    repair = Repair()
    if rebuild:
        with progress_bar("Rebuilding") as advance:
            repair = rebuild_store(Store.at(store), workers=workers, scheduler=scheduler, on_progress=advance)
    for loss in repair.losses:
        note(loss)
    listing = discover(roots + repair.read_again)
    target = open_for_ingest(store, no_content=no_content)
    with progress_bar("Reading") as advance:
        try:
            report = ingest_files(target, listing, workers=workers, scheduler=scheduler, on_progress=advance)
        finally:
            tidy(target.root)

    _note_problems(report.problems)
    listed = {found.path for found in listing.files}
    for source in [source for source in target.sources_with_notes() if source.path in listed][:_SHOWN_PROBLEMS]:
        for text in notes_on(source):
            note(f"{source.path}: {text}")
    if skipped := sum(source.path in listed for source in target.skipped_sources()):
        note(skipped_hint(skipped))
    if lost_steps := repair.lost_steps(target):
        note(_describe_loss(lost_steps))
    rebuilt = "Rebuilt the store. " if rebuild else ""
    note(rebuilt + (_describe(report) if report.files or report.problems else "Nothing new to read."))
    if as_json:
        print_json(report)
    if report.problems or repair.losses or lost_steps:
        raise typer.Exit(1)


def watch(
    folders: Annotated[list[str], typer.Argument(metavar="FOLDER...", help="The folders and buckets to watch.")],
    store: StoreOption = None,
    poll: PollOption = False,
    no_content: NoContentOption = False,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
) -> None:
    """Keep ingesting, with no dashboard, until Ctrl-C. Notifies the addresses in loupe.toml."""
    from loupe_core.ingestion.executors import default_workers
    from loupe_core.ingestion.pipeline import existing
    from loupe_core.ingestion.watch import Watcher
    from loupe_core.outbound.notify import Monitor

    roots = existing(folders, to_watch=True)
    target = open_for_ingest(store, no_content=no_content)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    watcher = Watcher(roots, target, poll=poll, workers=default_workers(), on_report=reporter())
    monitor = Monitor(target, is_reading=lambda: watcher.progress is not None, report=note, tz=tz, prices=prices)
    with watcher, monitor, suppress(KeyboardInterrupt):
        note(f"Watching {', '.join(map(str, roots))} into {target.root}. Ctrl-C stops.")
        while True:
            time.sleep(1)


def reporter(*, reads: bool = True) -> "Callable[[IngestReport], None]":
    """Report a watcher's passes: each problem once, and with `reads`, what was read."""
    told: set[tuple[str, str]] = set()

    def report_pass(report: "IngestReport") -> None:
        _note_problems({path: [p for p in found if (path, p) not in told] for path, found in report.problems.items()})
        told.update((path, problem) for path, found in report.problems.items() for problem in found)
        if reads and (report.spans or report.scores):
            note(_describe(report))

    return report_pass


def _describe(report: "IngestReport") -> str:
    from loupe_core.reports.formatting import plural

    refused = f" Input was refused in {plural(len(report.problems), 'file')}." if report.problems else ""
    counts = [plural(count, noun) for count, noun in ((report.spans, "span"), (report.scores, "score")) if count]
    return f"Read {' and '.join(counts) or '0 spans'} from {plural(report.files, 'file')}.{refused}"


def _note_problems(problems: dict[str, list[str]]) -> None:
    lines = [f"{path}: {problem}" for path, found in problems.items() for problem in found]
    for line in lines[:_SHOWN_PROBLEMS]:
        note(line)
    if len(lines) > _SHOWN_PROBLEMS:
        note(f"`loupe sources` lists {len(lines) - _SHOWN_PROBLEMS:,} more problems.")


def _describe_loss(lost_steps: dict[str, int]) -> str:
    from loupe_core.reports.formatting import plural, some

    what = f"{plural(sum(lost_steps.values()), 'step')} of {plural(len(lost_steps), 'run')}"
    return f"Lost: {what} ({some(list(lost_steps))}). If you have a copy of their source, ingest it."
