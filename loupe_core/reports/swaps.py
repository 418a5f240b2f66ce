"""`loupe swaps`: each model swap, with its verdict."""

import datetime
from collections.abc import Iterator

from loupe_core.analysis.compare import Criteria
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import MIN_DAYS_AFTER, MIN_DAYS_BEFORE, MIN_RUNS, Swap, find_swaps
from loupe_core.errors import LoupeError
from loupe_core.reports.compare import comparison_blocks, fails_gate
from loupe_core.reports.compare.document import VerdictDocument, verdict_fields
from loupe_core.reports.formatting import day
from loupe_core.reports.parts import Lines
from loupe_core.reports.report import Block, Report

NONE_FOUND = (
    f"No model swap was found. Finding one needs {MIN_DAYS_BEFORE} days of runs before it and {MIN_DAYS_AFTER} after "
    f"it, with {MIN_RUNS} runs on each side."
)


class SwapDocument(VerdictDocument, frozen=True):
    """A swap and its verdict. `baseline` and `candidate` are the filters of the two sides."""

    agent: str
    from_model: str
    to_model: str
    date: datetime.date
    provisional: bool
    baseline: str
    candidate: str


class SwapsReport(Report):
    def __init__(self, selection: Selection, criteria: Criteria, *, gate: bool = False) -> None:
        super().__init__(selection)
        if gate and not extent(selection.all_time()):  # A misspelt filter must not pass the gate.
            raise LoupeError("No run of any date matches, so the gate has nothing to check. `loupe runs` lists runs.")
        self._judged = {swap: swap.judge(selection, criteria) for swap in find_swaps(selection)}
        self._has_runs = bool(self._judged or extent(selection))
        self.fails_gate = gate and any(map(fails_gate, self._judged.values()))

    def document(self) -> list[SwapDocument]:
        return [
            SwapDocument.from_row(
                vars(swap), baseline=str(swap.baseline), candidate=str(swap.candidate), **verdict_fields(comparison)
            )
            for swap, comparison in self._judged.items()
        ]

    def blocks(self) -> Iterator[Block]:
        if self._has_runs and not self._judged:
            yield Lines([f"{NONE_FOUND} `loupe compare` judges any two sets of runs."])
        for swap, comparison in self._judged.items():
            yield from comparison_blocks(comparison, title=describe_swap(swap))
            yield Lines([f"Baseline:  {swap.baseline}", f"Candidate: {swap.candidate}"])

    def messages(self) -> Iterator[str]:
        if not self._has_runs:  # Otherwise a misspelt filter would look like good news.
            yield "No run matches, so nothing was judged. `loupe runs` lists the store's runs."


def describe_swap(swap: Swap) -> str:
    when = day(swap.date) + (" (provisional)" if swap.provisional else "")
    if swap.rolled_back:
        when += f", and back on {day(swap.rolled_back)}"
    return f"{swap.agent} moved from {swap.from_model} to {swap.to_model} on {when}"
