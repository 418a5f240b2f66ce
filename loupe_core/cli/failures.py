"""`loupe failures`."""

from loupe_core.cli.options import JsonOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report


def failures(
    where: WhereOption = None, store: StoreOption = None, tz: TzOption = "UTC", as_json: JsonOption = False
) -> None:
    """Errors grouped by cause, the most frequent first.

    \b
    loupe failures --where agent=support-bot,since=2026-11-01
    """
    from loupe_core.reports.failures import FailuresReport

    print_report(query(FailuresReport, store=store, where=where, tz=tz), as_json=as_json)
