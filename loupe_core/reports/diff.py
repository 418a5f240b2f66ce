"""`loupe diff` and the diff page: two runs, aligned step by step."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from loupe_core.analysis.diff import Change, Diff, Row, diff_runs
from loupe_core.analysis.diff.words import LIMIT, Piece, differs_only_in_spacing, is_visible
from loupe_core.analysis.run.totals import total_changes
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.traces import OpenRun, find_run
from loupe_core.reports import formatting
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import indented_name, plural
from loupe_core.reports.missing_input import MissingInputDocument
from loupe_core.reports.parts import Lines
from loupe_core.reports.report import Block, Report
from loupe_core.reports.run import Total, describe_totals, total_format
from loupe_core.reports.table import Column, Table

CHANGE_NAMES = {"same": "same", "changed": "changed", "added": "only in B", "removed": "only in A"}

_MAX_ROWS = 200
_MAX_FACET_LENGTH = 4000
_MARKS = {"same": "", "changed": "~", "added": "+", "removed": "-"}
_PIECE_FORMATS = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}", "skipped": " [{}] ", "cut": " [{}]"}
_FACET_TITLES = {"messages": "New messages", "tools": "Tools offered"}
_SPACE_MARKS = {" ": "·", "\t": "→", "\n": "↵\n"}
_ENDINGS = {"failed": "failed", "unfinished": "did not finish"}
_RUN_LABELS = {"id": "Run", "agent": "Agent", "model": "Model", "outcome": "Outcome"}


class StepPair(Document, frozen=True):
    """A step's idx in each run, or null if that run does not have it. Both are null for the end of the runs."""

    a: int | None
    b: int | None


class DiffRow(StepPair, frozen=True):
    change: Change


class DiffDocument(Document, frozen=True):
    """The steps of two runs, each beside its counterpart. Twins and wrappers are left out."""

    identical: bool
    first_difference: StepPair | None
    rows: list[DiffRow]
    missing_input: MissingInputDocument


class RerunDocument(DiffDocument, frozen=True):
    """The diff of a run and its new fork, whose id is `run_id`."""

    run_id: str


class DiffReport(Report):
    def __init__(self, selection: Selection, a: str, b: str) -> None:
        super().__init__(selection)
        self._diff = diff_runs(find_run(selection, a), find_run(selection, b))

    def document(self) -> DiffDocument:
        return DiffDocument(**self._fields())

    def blocks(self) -> Iterator[Block]:
        diff = self._diff
        yield _totals_table(diff.a.run, diff.b.run)
        yield Lines([f"{headline(diff)}: {tally(diff)}.", *filter(None, [caveat(diff)])])
        if diff.first is not None:
            yield _steps_table(diff)
            yield Lines(list(_word_diff_lines(diff, diff.rows[diff.first])))

    def _fields(self) -> dict[str, Any]:
        first = None if self._diff.first is None else self._diff.rows[self._diff.first]
        return {
            "identical": first is None,
            "first_difference": first and StepPair(first.a, first.b),
            "rows": [DiffRow(row.a, row.b, row.change) for row in self._diff.rows],
            "missing_input": self.missing_input,
        }


class RerunReport(DiffReport):
    def document(self) -> RerunDocument:
        return RerunDocument(**self._fields(), run_id=self._diff.b.run.run.id)


def headline(diff: Diff) -> str:
    if diff.first is None:
        return "No differences"
    row = diff.rows[diff.first]
    if row.is_ending:
        return f"The steps are the same, but {_endings(diff)}"
    if row.a is None:
        return f"Differs from step {row.b}, which is only in B"
    if row.b is None:
        return f"Differs from step {row.a}, which is only in A"
    return f"Differs from step {row.a}" + ("" if row.a == row.b else f" (step {row.b} in B)")


def _endings(diff: Diff) -> str:
    a, b = (_ENDINGS.get(side.run.run.outcome) for side in (diff.a, diff.b))
    if a and b:
        return "the errors differ" if a == b else f"A {a} and B {b}"
    return f"only A {a}" if a else f"only B {b}"


def tally(diff: Diff) -> str:
    counts = diff.counts()
    parts = [f"{counts[change]:,} {change}" for change in ("changed", "added", "removed") if counts[change]]
    return ", ".join([*parts, f"{plural(counts['same'], 'step')} the same"])


def caveat(diff: Diff) -> str | None:
    """Why the comparison is incomplete, if it is."""
    if not (diff.a.has_content or diff.b.has_content):
        return "No content was recorded in either run, so only names, order, models, settings and errors are compared."
    if diff.a.has_content != diff.b.has_content:
        return f"No content was recorded in {'B' if diff.a.has_content else 'A'}, so every step with content differs."
    for letter, side in (("A", diff.a), ("B", diff.b)):
        if replayed := side.replayed.count(True):
            return f"{letter} is a fork: its totals leave out the {plural(replayed, 'step')} it replayed."
    if hidden := len(diff.a.hidden) + len(diff.b.hidden):
        return f"Calls are compared once. Left out: {plural(hidden, 'twin or wrapper span')}."
    return None


def row_label(diff: Diff, row: Row) -> str:
    if row.is_ending:
        return "End of the run"
    return " → ".join(dict.fromkeys(side.labels[idx] for side, idx in diff.steps_of(row)))


def facet_title(name: str, pieces: list[Piece]) -> str:
    return _FACET_TITLES.get(name, name.capitalize()) + _spacing_remark(pieces)


def _spacing_remark(pieces: list[Piece]) -> str:
    return " (only whitespace differs)" if differs_only_in_spacing(pieces) else ""


def piece_text(piece: Piece) -> str:
    if piece.change == "skipped":
        return f"{len(piece.text):,} unchanged characters"
    if piece.change == "cut":
        return f"Only {LIMIT:,} characters from the first difference are compared."
    if piece.change == "same":
        return piece.text
    has_words = any(character.isalnum() for character in piece.text)
    return "".join(one if is_visible(one) or (has_words and one.isascii()) else _mark(one) for one in piece.text)


def _mark(character: str) -> str:
    return _SPACE_MARKS.get(character) or f"<U+{ord(character):04X}>"


class ComparedTotal(NamedTuple):
    a: Total
    b: Total
    change: str  # Empty if there is none, or if it would mislead.


def compare_totals(a: OpenRun, b: OpenRun) -> list[ComparedTotal]:
    before, after, changes = describe_totals(a), describe_totals(b), total_changes(a, b)

    def change(key: str) -> str:
        if key not in changes or before[key].text == after[key].text:
            return ""
        difference, relative = changes[key]
        return f"+{total_format(key)(difference)}" if relative is None else formatting.change(relative)

    return [ComparedTotal(before[key], after[key], change(key)) for key in before]


def _totals_table(a: OpenRun, b: OpenRun) -> Table:
    facts = [
        {"label": label, "a": getattr(a.run, name), "b": getattr(b.run, name), "change": ""}
        for name, label in _RUN_LABELS.items()
    ]
    figures = [
        {"label": one.a.label, "a": one.a.text_with_note, "b": one.b.text_with_note, "change": one.change}
        for one in compare_totals(a, b)
    ]
    return Table((Column("label", ""), Column("a", "A"), Column("b", "B"), Column("change", "Change")), facts + figures)


def _steps_table(diff: Diff) -> Table:
    def optional(idx: int | None) -> str:
        return "" if idx is None else str(idx)

    def remark(text: str) -> dict[str, Any]:
        return {"change": "same", "a": None, "b": None, "label": f"({text})", "depth": 0, "fields": ()}

    def step(row: Row) -> dict[str, Any]:
        depth = next((side.depths[idx] for side, idx in diff.steps_of(row)), 0)
        return row._asdict() | {"label": row_label(diff, row), "depth": depth}

    folds = {fold.start: fold for fold in diff.folds()}
    rows: list[dict[str, Any]] = []
    at = 0
    while at < len(diff.rows) and len(rows) < _MAX_ROWS:
        fold = folds.get(at)
        rows.append(remark(f"{len(fold):,} unchanged steps") if fold else step(diff.rows[at]))
        at = fold.stop if fold else at + 1
    if rest := diff.rows[at:]:
        rows.append(remark(f"{len(rest):,} more rows: --json lists all"))
    columns = (
        Column("change", "", format=_MARKS.__getitem__),
        Column("a", "A", "right", optional),
        Column("b", "B", "right", optional),
        Column("label", "Step", format=indented_name, extra_keys=("depth",)),
        Column("fields", "Differs in", format=", ".join),
    )
    return Table(columns, rows)


def _word_diff_lines(diff: Diff, row: Row) -> Iterator[str]:
    yield "The first difference, as [-only in A-] and {+only in B+}:"
    for name, pieces in diff.words(row).items():
        if row.change != "changed" or name in row.fields:
            text = "".join(_PIECE_FORMATS[piece.change].format(piece_text(piece)) for piece in pieces)
            if len(text) > _MAX_FACET_LENGTH:
                text = f"{text[:_MAX_FACET_LENGTH]} [the diff page shows more]"
            yield f"  {name}{_spacing_remark(pieces)}: " + text.replace("\n", "\n    ")
