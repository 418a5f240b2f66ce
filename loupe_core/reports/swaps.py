"""`loupe swaps`: each change of model, or of another dimension, with its verdict."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from loupe_core.analysis.changes.detection import MIN_DAYS_AFTER, MIN_DAYS_BEFORE, MIN_RUNS
from loupe_core.analysis.compare import Comparison, Criteria
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import Swap, find_swaps
from loupe_core.errors import LoupeError
from loupe_core.reports.compare import comparison_blocks, fails_gate
from loupe_core.reports.compare.document import VerdictDocument, verdict_fields
from loupe_core.reports.compare.headline import headline
from loupe_core.reports.formatting import UNKNOWN, day
from loupe_core.reports.links import Link, link
from loupe_core.reports.parts import Lines
from loupe_core.reports.report import Block, Report
from loupe_core.reports.table import Column, Table

_LONGEST_CELL = 200


class SwapDocument(VerdictDocument, frozen=True):
    """A change and its verdict.

    `from_model` and `to_model` are values of `dimension`, whichever that is. `share` is the new value's share of the
    runs in the end. `baseline` and `candidate` are the filters of the two sides.
    """

    agent: str
    subagent: str | None
    dimension: str
    from_model: str
    to_model: str
    date: datetime.date
    kind: Literal["cutover", "rollout"]
    share: float
    provisional: bool
    rolled_back: datetime.date | None
    baseline: str
    candidate: str


class SwapsReport(Report):
    def __init__(self, selection: Selection, criteria: Criteria, *, of: str = "model", gate: bool = False) -> None:
        super().__init__(selection)
        if gate and not extent(selection.all_time()):  # A misspelt filter must not pass the gate.
            raise LoupeError("No run of any date matches, so the gate has nothing to check. `loupe runs` lists runs.")
        self._dimension, self._gate = selection.dimension(of), gate
        for name in criteria.adjust or ():
            selection.dimension(name)
        self._judged = {swap: swap.judge(selection, criteria) for swap in find_swaps(selection, self._dimension)}
        self._has_runs = bool(self._judged or extent(selection))
        self.fails_gate = gate and any(map(fails_gate, self._judged.values()))

    def document(self) -> list[SwapDocument]:
        return [
            SwapDocument.from_row(
                vars(swap),
                dimension=swap.dimension.name,
                from_model=swap.old,
                to_model=swap.new,
                date=swap.day,
                baseline=str(swap.baseline),
                candidate=str(swap.candidate),
                **verdict_fields(comparison),
            )
            for swap, comparison in self._judged.items()
        ]

    def blocks(self) -> Iterator[Block]:
        if self._has_runs and not self._judged:
            yield Lines([f"{none_found(self._dimension.name)} `loupe compare` judges any two sets of runs."])
        if len(self._judged) > 1:
            yield timeline_table([*self._judged], self._judged).select("day", "agent", "change", "verdict")
        for swap, comparison in self._judged.items():
            yield from comparison_blocks(comparison, title=describe_swap(swap), gate=self._gate)
            yield Lines([f"Baseline:  {swap.baseline}", f"Candidate: {swap.candidate}"])

    def messages(self) -> Iterator[str]:
        if not self._has_runs:  # Otherwise a misspelt filter would look like good news.
            yield "No run matches, so nothing was judged. `loupe runs` lists the store's runs."


def none_found(dimension: str = "model") -> str:
    what = "model swap" if dimension == "model" else f"change of {dimension}"
    return (
        f"No {what} was found. Finding one needs {MIN_DAYS_BEFORE} days of runs before it and {MIN_DAYS_AFTER} after "
        f"it, with {MIN_RUNS} runs on each side."
    )


def describe_swap(swap: Swap) -> str:
    when = day(swap.day) + (" (provisional)" if swap.provisional else "")
    old = swap.old if swap.dimension.name == "model" else f"{swap.dimension.name} {swap.old}"
    if swap.kind == "cutover":
        back = f", and back on {day(swap.rolled_back)}" if swap.rolled_back else ""
        return f"{_scope(swap)} moved from {old} to {swap.new} on {when}{back}"
    back = f", and ended it on {day(swap.rolled_back)}" if swap.rolled_back else ""
    return f"{_scope(swap)} began a roll-out from {old} to {swap.new} on {when}, reached {swap.share:.0%} of runs{back}"


def swap_link(swap: Swap) -> Link:
    return link("compare", baseline=str(swap.baseline), candidate=str(swap.candidate))


def timeline_table(swaps: Sequence[Swap], judged: Mapping[Swap, Comparison]) -> Table:
    """A swap that is not in `judged` is listed without its verdict."""

    def row(swap: Swap) -> dict[str, object]:
        found = headline(judged[swap]) if swap in judged else None
        state = [f"roll-out to {swap.share:.0%}"] * (swap.kind == "rollout") + ["rolled back"] * bool(swap.rolled_back)
        return {
            "swap": swap,
            "day": swap.day,
            "agent": _scope(swap),
            "dimension": swap.dimension.name,
            "change": f"{swap.old} → {swap.new}" + (f" ({', '.join(state)})" if state else ""),
            "verdict": found.title if found else UNKNOWN,
            "tone": found and found.tone,
            "decision": found and found.decision,
        }

    columns = (
        Column("day", "Date", format=day, link=lambda row: swap_link(row["swap"])),
        Column("agent", "Agent"),
        Column("dimension", "What"),
        Column("change", "Change", max_length=_LONGEST_CELL),
        Column("verdict", "Verdict", tone=lambda row: row["tone"], hint=lambda row: row["decision"]),
    )
    return Table(columns, [*map(row, swaps)], "All changes")


def _scope(swap: Swap) -> str:
    return f"{swap.agent}'s {swap.subagent}" if swap.subagent else swap.agent
