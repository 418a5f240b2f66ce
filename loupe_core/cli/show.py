"""`loupe show`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption
from loupe_core.cli.output import print_json, print_table, say
from loupe_core.cli.query import query

if TYPE_CHECKING:
    from loupe_core.analysis.traces import OpenRun

_BAR_CELLS = 24
_DEEPEST_INDENT = 12


def show(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a unique prefix of it.")],
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print one run as a tree. With --json, every step comes with its input and output.

    \b
    loupe show 4f2a91
    """
    from loupe_core.analysis.run.findings import quick_findings
    from loupe_core.analysis.run.totals import duration_ms
    from loupe_core.analysis.run.tree import tree
    from loupe_core.analysis.traces import find_run

    if as_json:
        print_json(query(lambda selection: find_run(selection, run).trace(), store=store, tz=tz, prices=prices))
        return
    found = query(lambda selection: find_run(selection, run), store=store, tz=tz, prices=prices)
    _print_heading(found, tz)
    rows = (_cells(row, duration_ms(found.run)) for row in tree(found.steps).iter_rows(named=True))
    print_table([">Step", "Name", "Kind", "Timeline", ">Duration", ">Tokens", ">Cost", "Note"], rows)
    say()
    for finding in quick_findings(found):
        say(f"{finding.kind.capitalize()}: step {finding.steps[0]}, {finding.text}")


def _print_heading(run: "OpenRun", tz: str) -> None:
    from loupe_core.analysis.run.totals import totals
    from loupe_core.reports.formatting import timestamp

    facts = (run.run.name, run.run.outcome, timestamp(run.run.started_at, tz), run.run.id)
    say("  ".join(" ".join(fact.split()) for fact in facts))
    say(", ".join(f"{one.label} {one.text}" + (f" ({one.note})" if one.note else "") for one in totals(run)))
    if run.run.parent_run_id:
        at = "" if run.run.forked_from_step is None else f" at step {run.run.forked_from_step}"
        say(f"Forked from {run.run.parent_run_id}{at}")
    say()


def _cells(row: Mapping[str, Any], total_ms: float) -> list[str]:
    from loupe_core.reports.formatting import cost, duration, number

    gaps = row["unpriced_calls"], row["calls_without_usage"]
    notes = (row["left_out"] and f"not counted: {row['left_out']}", row["error"] and f"error: {row['error'][:200]}")
    return [
        str(row["idx"]),
        indentation(row["depth"]) + row["label"],
        row["kind"],
        _bar(row["start_ms"], row["duration_ms"], total_ms),
        duration(row["duration_ms"]),
        "" if row["total_tokens"] is None else number(row["total_tokens"]),
        cost(row["total_cost_usd"], *gaps) if row["total_cost_usd"] is not None or any(gaps) else "",
        "; ".join(filter(None, notes)),
    ]


def indentation(depth: int) -> str:
    """In ASCII, as is the bar, so that the tree survives any terminal and log file."""
    return "| " * depth if depth <= _DEEPEST_INDENT else f"| (depth {depth:,}) "


def _bar(start_ms: float, duration_ms: float, total_ms: float) -> str:
    scale = _BAR_CELLS / total_ms if total_ms else 0
    first = min(_BAR_CELLS - 1, round(start_ms * scale))
    length = max(1, round((start_ms + duration_ms) * scale) - first)
    return ("." * first + "#" * length).ljust(_BAR_CELLS, ".")
