"""Compare two runs step by step. `docs/runs.md` says what counts as a change."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from loupe_core.analysis.diff.alignment import align
from loupe_core.analysis.diff.side import Side, fork_step, sides_of
from loupe_core.analysis.diff.words import Piece, word_diff
from loupe_core.analysis.run.facets import Facets
from loupe_core.analysis.run.failure import failure_of
from loupe_core.analysis.run.messages import indented
from loupe_core.analysis.traces import OpenRun

Change = Literal["same", "changed", "added", "removed"]

CONTEXT_ROWS = 2  # Unchanged rows that stay in view on each side of a difference.
_OUTCOMES = {"result", "error"}


class Row(NamedTuple):
    """A step's idx in each run. A last row with neither says that the runs ended differently."""

    a: int | None
    b: int | None
    change: Change
    fields: tuple[str, ...] = ()  # The `Facets` that differ in a changed row.

    @property
    def is_ending(self) -> bool:
        return self.a is None and self.b is None


@dataclass(frozen=True, eq=False)
class Diff:
    a: Side
    b: Side
    rows: list[Row]
    first: int | None  # The row of the first difference, or None if there is none.

    def counts(self) -> Counter[str]:
        """The number of rows with each `Change`."""
        return Counter(row.change for row in self.rows)

    def steps_of(self, row: Row) -> list[tuple[Side, int]]:
        """The steps in a row."""
        return [(side, idx) for side, idx in ((self.a, row.a), (self.b, row.b)) if idx is not None]

    def folds(self) -> list[range]:
        """The ranges of unchanged rows that are far enough from any difference to be hidden."""
        edges = [-1 - CONTEXT_ROWS, *(at for at, row in enumerate(self.rows) if row.change != "same")]
        ends = [*edges[1:], len(self.rows) + CONTEXT_ROWS]
        stretches = (
            range(last + 1 + CONTEXT_ROWS, next_ - CONTEXT_ROWS) for last, next_ in zip(edges, ends, strict=True)
        )
        return [stretch for stretch in stretches if len(stretch) > 1]

    def words(self, row: Row) -> dict[str, list[Piece]]:
        """A word diff of each facet that either step of the row has."""
        old = Facets() if row.a is None else self.a.facets[row.a]
        new = Facets() if row.b is None else self.b.facets[row.b]
        if row.is_ending:
            old, new = _ending(self.a.run), _ending(self.b.run)
        both = zip(Facets._fields, old, new, strict=True)
        return {name: word_diff(indented(x), indented(y)) for name, x, y in both if x or y}


def diff_runs(run_a: OpenRun, run_b: OpenRun) -> Diff:
    a, b = sides_of(run_a, run_b)
    rows = [_row(a, b, *pair) for pair in align(a, b)]
    first = _first_difference(a, b, rows)
    both = zip(Facets._fields, _ending(run_a), _ending(run_b), strict=True)
    fields = tuple(name for name, x, y in both if x != y)
    has_own_error = any(failure and failure.is_own for failure in map(failure_of, (run_a, run_b)))
    if fields and (first is None or has_own_error):  # Otherwise the steps show why.
        rows.append(Row(None, None, "changed", fields))
        first = len(rows) - 1 if first is None else first
    return Diff(a, b, rows, first)


def _ending(run: OpenRun) -> Facets:
    """A run that recovered ended well too. The errors on the way belong to its steps."""
    return Facets(result=run.run.outcome.replace("recovered", "ok"), error=run.run.error or "")


def _row(a: Side, b: Side, i: int | None, j: int | None) -> Row:
    if i is None or j is None:
        return Row(i, j, "added" if i is None else "removed")
    if a.facets[i] == b.facets[j]:
        return Row(i, j, "same")
    # In a fork, the parents of the new call have no results. That is not a difference.
    both = zip(Facets._fields, a.facets[i], b.facets[j], strict=True)
    fields = tuple(name for name, x, y in both if x != y and (x or not a.replayed[i]) and (y or not b.replayed[j]))
    return Row(i, j, "changed" if fields else "same", fields)


def _first_difference(a: Side, b: Side, rows: list[Row]) -> int | None:
    """The row of the earliest difference.

    A parent's result and error come after its children, so a differing child wins.
    """
    differing = [(at, row) for at, row in enumerate(rows) if row.change != "same"]
    # The steps that a fork lacks came after it, wherever they are in the tree.
    if (forked := fork_step(a.run, b.run)) is not None:
        differing = [(at, row) for at, row in differing if (row.a or row.b or 0) <= forked] or differing
    first = None
    for at, row in differing:
        if first is not None and not (_is_below(a, row.a, rows[first].a) or _is_below(b, row.b, rows[first].b)):
            break
        first = at
        if row.change != "changed" or not _OUTCOMES.issuperset(row.fields):
            break
    return first


def _is_below(side: Side, idx: int | None, ancestor: int | None) -> bool:
    while idx is not None and ancestor is not None and idx > ancestor:
        idx = side.parents[idx]
    return idx is not None and idx == ancestor
