"""`loupe check`."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from loupe_core.cli.config import store_at
from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import note
from loupe_core.cli.query import query
from loupe_core.cli.stores import open_for_reading
from loupe_core.cli.terminal import print_report
from loupe_core.errors import LoupeError

if TYPE_CHECKING:
    from loupe_core.outbound.notify import Address
    from loupe_core.outbound.notify.delivery import Outcome
    from loupe_core.store import Store

FROM_SETTINGS = "settings"


def check(
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Check as of this time, such as 2026-12-03T14:00. Default: now.")
    ] = None,
    notify: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[URL]",
            help="Send what opened or ended since the last time. With no URL, to the addresses in loupe.toml.",
        ),
    ] = None,
    test: Annotated[bool, typer.Option("--test", help="Only send a test message.")] = False,
    where: WhereOption = None,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what needs attention, worst first. Exits 1 if anything does, and 2 if a message was not delivered.

    \b
    loupe check --at 2026-12-03T14:00
    loupe check --notify '$SLACK_WEBHOOK'
    """
    from loupe_core.analysis.alerts.timeline import as_of
    from loupe_core.outbound import notify as notifications
    from loupe_core.reports.alerts import CheckReport

    if test:
        _report(notifications.send_test(_addresses(notify or [FROM_SETTINGS], store_at(store))))
        return
    opened = open_for_reading(store)
    addresses = _addresses(notify or (), opened)
    with notifications.sending(opened) if addresses else nullcontext():
        report = query(lambda chosen: CheckReport(as_of(chosen, at)), store=store, where=where, tz=tz, prices=prices)
        outcome = notifications.notify(report.alerts, addresses, is_replay=at is not None) if addresses else None
    try:
        print_report(report, as_json=as_json)
    finally:
        if outcome:
            _report(outcome)
        for failure in () if outcome else notifications.failed_deliveries(opened):
            note(failure)


def with_default_address(arguments: Sequence[str]) -> list[str]:
    """Let `--notify` stand alone. Typer has no options whose value may be left out."""
    following = [*arguments[1:], "-"]
    return [
        f"--notify={FROM_SETTINGS}" if argument == "--notify" and after.startswith("-") else argument
        for argument, after in zip(arguments, following, strict=False)
    ]


def _addresses(given: Sequence[str], store: "Store") -> "list[Address]":
    from loupe_core.outbound.notify import read_addresses

    in_settings = store.settings().notify.urls if FROM_SETTINGS in given else ()
    if FROM_SETTINGS in given and not in_settings:
        raise LoupeError(
            f"There is no address to notify. Pass --notify URL, or see [notify] in {store.settings_file()}."
        )
    return read_addresses([*in_settings, *(text for text in given if text != FROM_SETTINGS)])


def _report(outcome: "Outcome") -> None:
    for sentence in (*outcome.sent, *outcome.failed):
        note(sentence)
    if outcome.failed:
        raise typer.Exit(2)
