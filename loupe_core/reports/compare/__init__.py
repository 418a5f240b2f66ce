"""`loupe compare` and the Compare page: the verdict on two sets of runs. `loupe swaps` uses the same parts."""

from collections.abc import Iterator

from loupe_core.analysis.compare import Comparison, Criteria, compare
from loupe_core.analysis.selection import Selection
from loupe_core.reports.compare import notes, tables, wording
from loupe_core.reports.compare.document import CompareDocument, verdict_fields
from loupe_core.reports.compare.headline import headline
from loupe_core.reports.parts import Lines
from loupe_core.reports.report import Block, Report
from loupe_core.schema.filter import Filter


class CompareReport(Report):
    def __init__(
        self,
        selection: Selection,
        baseline: Filter | str,
        candidate: Filter | str,
        criteria: Criteria,
        *,
        gate: bool = False,
    ) -> None:
        super().__init__(selection)
        self._comparison = compare(selection.where(baseline), selection.where(candidate), criteria)
        self._title = f"{candidate} against {baseline}"
        self._gate = gate
        self.fails_gate = gate and fails_gate(self._comparison)

    def document(self) -> CompareDocument:
        return CompareDocument(**verdict_fields(self._comparison), missing_input=self.missing_input)

    def blocks(self) -> Iterator[Block]:
        return comparison_blocks(self._comparison, title=self._title, gate=self._gate)


def comparison_blocks(comparison: Comparison, *, title: str, gate: bool = False) -> Iterator[Block]:
    yield Lines([title], "heading")
    yield Lines([str(headline(comparison))], "lead")
    if gate and (warning := notes.low_power(comparison)):
        yield Lines([warning], "warning")
    yield tables.metrics_table(comparison)
    yield Lines([wording.sizes(comparison), *notes.footnotes(comparison)], "notes")


def fails_gate(comparison: Comparison) -> bool:
    return comparison.verdict == "worse"
