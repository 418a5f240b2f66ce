"""`loupe diff`."""

import atexit
import gc
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption
from loupe_core.cli.output import print_json, print_table, say
from loupe_core.cli.query import query
from loupe_core.cli.show import indentation

if TYPE_CHECKING:
    from loupe_core.analysis.diff import Diff, Row
    from loupe_core.analysis.selection import Selection

_TABLE_ROWS = 200
_LONGEST_FACET = 4000
_MARKS = {"same": "", "changed": "~", "added": "+", "removed": "-"}
_PIECES = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}", "skipped": " [{}] ", "cut": " [{}]"}


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="The run to start from: its id, or a unique prefix of it.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The run to compare with it.")],
    store: StoreOption = None,
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Align two runs step by step, and show where they part.

    \b
    loupe diff 4f2a91 c07be3
    """
    gc.set_threshold(200_000)  # Long runs decode to millions of objects, and no cycles.
    atexit.register(gc.freeze)  # Or the exit would search them all.
    found = query(lambda selection: diff_of(selection, a, b), store=store, prices=prices)
    if as_json:
        print_json(diff_document(found))
    else:
        print_diff(found)


def diff_of(selection: "Selection", a: str, b: str) -> "Diff":
    from loupe_core.analysis.diff import diff_runs
    from loupe_core.analysis.traces import find_run

    return diff_runs(find_run(selection, a), find_run(selection, b))


def diff_document(found: "Diff") -> dict[str, Any]:
    first = None if found.first is None else found.rows[found.first]
    return {
        "identical": first is None,
        "first_difference": first and {"a": first.a, "b": first.b},
        "rows": [{"a": row.a, "b": row.b, "change": row.change} for row in found.rows],
    }


def print_diff(found: "Diff") -> None:
    """The totals side by side, the rows that differ, and the first difference word by word."""
    from loupe_core.analysis.run.totals import compare_totals
    from loupe_core.reports.formatting import UNKNOWN

    runs = (found.a.run.run, found.b.run.run)
    facts = [
        ["Run", *(run.id for run in runs)],
        ["Agent", *(run.agent for run in runs)],
        ["Model", *(run.model or UNKNOWN for run in runs)],
        ["Outcome", *(run.outcome for run in runs)],
    ]
    figures = [
        [a.label, *(one.text + (f" ({one.note})" if one.note else "") for one in (a, b)), change]
        for a, b, change in compare_totals(found.a.run, found.b.run)
    ]
    print_table(["", "A", "B", "Change"], [*([*fact, ""] for fact in facts), *figures])
    say(f"\n{found.headline}: {found.tally}.")
    if found.caveat:
        say(found.caveat)
    if found.first is not None:
        say()
        print_table(["", ">A", ">B", "Step", "Differs in"], _lines(found))
        _print_words(found, found.rows[found.first])


def _lines(found: "Diff") -> Iterator[list[str]]:
    folds = {fold.start: fold for fold in found.folds()}
    at = 0
    for _ in range(_TABLE_ROWS):
        if at == len(found.rows):
            return
        fold, row = folds.get(at), found.rows[at]
        yield ["", "", "", f"({len(fold):,} unchanged steps)", ""] if fold else _cells(found, row)
        at = fold.stop if fold else at + 1
    if at < len(found.rows):
        yield ["", "", "", f"({len(found.rows) - at:,} more rows: --json lists all)", ""]


def _cells(found: "Diff", row: "Row") -> list[str]:
    side, idx = found.steps_of(row)[0]
    numbers = ("" if one is None else str(one) for one in (row.a, row.b))
    return [_MARKS[row.change], *numbers, indentation(side.depths[idx]) + found.label(row), ", ".join(row.fields)]


def _print_words(found: "Diff", row: "Row") -> None:
    say("\nThe first difference, as [-only in A-] and {+only in B+}:")
    for name, pieces in found.words(row).items():
        if row.change != "changed" or name in row.fields:
            text = "".join(_PIECES[piece.change].format(piece.text) for piece in pieces)
            text = text if len(text) <= _LONGEST_FACET else f"{text[:_LONGEST_FACET]} [the diff page shows more]"
            say(f"  {name}: " + text.replace("\n", "\n    "))
