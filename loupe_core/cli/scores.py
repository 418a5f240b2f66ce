"""`loupe scores`."""

from loupe_core.cli.options import JsonOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report


def scores(
    where: WhereOption = None, store: StoreOption = None, tz: TzOption = "UTC", as_json: JsonOption = False
) -> None:
    """Each score's count, mean and coverage, and how many scores match no run.

    \b
    loupe scores --where agent=support-bot,since=2026-11-01
    """
    from loupe_core.reports.scores import ScoresReport

    print_report(query(ScoresReport, store=store, where=where, tz=tz), as_json=as_json)
