"""`loupe serve` and `loupe demo`."""

import os
import signal
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from loupe_core.cli.ingest import reporter
from loupe_core.cli.options import NoContentOption, PollOption, PricesOption, StoreOption, TzOption
from loupe_core.cli.output import note
from loupe_core.cli.stores import open_for_ingest
from loupe_core.errors import LoupeError

HostOption = Annotated[
    str,
    typer.Option(metavar="ADDRESS", help="Where to listen. Beyond loopback, set LOUPE_TOKEN or pass --no-auth."),
]
PortOption = Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="The port.")]
NoBrowserOption = Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")]
NoAuthOption = Annotated[
    bool, typer.Option("--no-auth", help="Need no LOUPE_TOKEN and accept any host name: for use behind a proxy.")
]


def serve(
    folders: Annotated[
        list[str] | None, typer.Argument(metavar="[FOLDER...]", help="The folders and buckets to watch.")
    ] = None,
    store: StoreOption = None,
    host: HostOption = "127.0.0.1",
    port: PortOption = 8501,
    no_browser: NoBrowserOption = False,
    no_auth: NoAuthOption = False,
    poll: PollOption = False,
    no_content: NoContentOption = False,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
) -> None:
    """Watch folders, take OTLP at /v1/traces, and serve the dashboard.

    \b
    loupe serve /mnt/shared/traces s3://acme-traces/prod
    """
    _serve(
        folders or (), store, host, port, no_browser, no_auth, tz=tz, prices=prices, poll=poll, no_content=no_content
    )


def demo(
    store: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the demo's store in this folder, or serve it again.")
    ] = None,
    host: HostOption = "127.0.0.1",
    port: PortOption = 8501,
    no_browser: NoBrowserOption = False,
    no_auth: NoAuthOption = False,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
) -> None:
    """Serve two months of synthetic traces, from a store of their own."""
    from loupe_core.demo import FOLDER, is_demo_store, is_unused, write_demo

    is_kept = bool(store and not is_unused(store))
    if store and is_kept and not is_demo_store(store):
        raise LoupeError(f"{store} is not empty, and synthetic runs must not mix with real ones. Name a new folder.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="loupe-demo-", ignore_cleanup_errors=True) as scratch:
        target, folders = store or Path(scratch, "store"), [] if is_kept else [Path(scratch, FOLDER)]
        for folder in folders:
            note("Writing synthetic traces…")
            write_demo(folder, now=datetime.now(UTC))
        _serve(folders, target, host, port, no_browser, no_auth, tz=tz, prices=prices, is_demo=True)


def _serve(
    folders: Sequence[str | Path],
    store: Path | None,
    host: str,
    port: int,
    no_browser: bool,
    no_auth: bool,
    *,
    tz: str,
    prices: Path | None,
    poll: bool = False,
    no_content: bool = False,
    is_demo: bool = False,
) -> None:
    from loupe_app.guard import Access
    from loupe_app.server import run_server
    from loupe_app.settings import Site
    from loupe_core.ingestion.executors import default_workers
    from loupe_core.ingestion.pipeline import IngestReport, existing
    from loupe_core.ingestion.receiver.inbox import Inbox
    from loupe_core.ingestion.watch import Watcher
    from loupe_core.outbound.notify import Monitor

    access = Access.checked(host, port, token=os.environ.get("LOUPE_TOKEN"), no_auth=no_auth)
    roots = existing(folders, to_watch=True)
    target = open_for_ingest(store, no_content=no_content)
    inbox, print_report = Inbox(target), reporter(reads=False)

    def after_ingest(report: IngestReport) -> None:
        print_report(report)
        inbox.sweep_after_ingest()

    watcher = Watcher([*roots, inbox.folder], target, poll=poll, workers=default_workers(), on_report=after_ingest)
    monitor = Monitor(target, is_reading=lambda: watcher.progress is not None, report=note, tz=tz, prices=prices)
    site = Site(target, folders=roots, tz=tz, prices=prices, watcher=watcher, monitor=monitor, is_demo=is_demo)
    site.selection()  # Report a wrong time zone or price file now, not on every page.

    def announce() -> None:
        note(f"Loupe is at {access.url} with the store {target.root}. Ctrl-C stops.")
        if not no_browser:
            import webbrowser

            webbrowser.open(access.url)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # The demo's incidents are synthetic, so nobody is notified of them.
    with inbox, watcher, nullcontext() if is_demo else monitor, suppress(KeyboardInterrupt):
        run_server(site, access, inbox, on_ready=announce)
