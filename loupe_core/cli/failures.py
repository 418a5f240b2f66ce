"""`loupe failures`."""

from loupe_core.cli.options import JsonOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import print_json, print_table, say
from loupe_core.cli.query import query
from loupe_core.reports.formatting import number, plural, timestamp

_MOST_ROWS = 100
_HEADERS = (">Count", "", "Kind", "Name", "Trend", "First", "Last", "Example run", ">Step", "Error")


def failures(
    where: WhereOption = None, store: StoreOption = None, tz: TzOption = "UTC", as_json: JsonOption = False
) -> None:
    """Errors grouped by cause, the most frequent first.

    \b
    loupe failures --where agent=support-bot,since=2026-11-01
    """
    from loupe_core.analysis.failures import groups
    from loupe_core.analysis.failures.signatures import LONGEST

    report = query(groups.failures, store=store, where=where, tz=tz)
    if as_json:
        print_json(report.as_json())
        return
    if report.groups.is_empty():
        say("No step of these runs recorded an error.")
    else:
        rows = (
            (
                number(group["count"]),
                "new" if group["new"] else "",
                group["kind"],
                group["name"],
                group["trend"],
                *(timestamp(group[end], tz)[:-3] for end in ("first_seen", "last_seen")),
                group["run_id"],
                str(group["idx"]),
                group["signature"],
            )
            for group in report.groups.head(_MOST_ROWS).iter_rows(named=True)
        )
        print_table(_HEADERS, rows, longest=LONGEST)  # Causes often differ only in their last words.
        say()
    if report.groups.height > _MOST_ROWS:
        say(f"Not shown: {plural(report.groups.height - _MOST_ROWS, 'rarer group')}. --json lists all.")
    for footnote in report.footnotes:
        say(footnote)
