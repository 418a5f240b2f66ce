"""`loupe failures` and the Failures page: errors grouped by cause."""

from collections.abc import Iterator
from datetime import datetime
from itertools import zip_longest
from typing import Literal

import polars as pl

from loupe_core.analysis.failures.groups import KEY, Failures, failures, group_id
from loupe_core.analysis.failures.origins import RUN
from loupe_core.analysis.failures.standout import standout_of_cause
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.standouts import Standout
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import day, plural, sparkline
from loupe_core.reports.links import here, link
from loupe_core.reports.parts import Cell, Lines, Tone
from loupe_core.reports.report import Block, Report
from loupe_core.reports.standouts import StandoutDocument, describe_runs, standout_document
from loupe_core.reports.table import Column, Row, Table, count_column, time_column
from loupe_core.schema.signatures import LONGEST
from loupe_core.schema.spans import Kind

NO_ERRORS = "These runs recorded no error."
_EXPLAINED_CAUSES = 10


class Example(Document, frozen=True):
    """For a run's own error, `idx` is the last step before it, or null if the run has no steps."""

    run_id: str
    idx: int | None
    message: str


class CauseDocument(Document, frozen=True):
    """Errors with the same kind, name and signature. `example` is the latest. Kind `run` is outside any step.

    `standout` says where the cause sits. It is looked for in the ten most frequent causes, and is otherwise null.
    """

    kind: Kind | Literal["run"]
    name: str
    signature: str
    count: int
    runs: int
    first_seen: datetime
    last_seen: datetime
    new: bool
    example: Example
    standout: StandoutDocument | None


class FailuresReport(Report):
    max_rows = 100

    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self._failures, self._tz = failures(selection), selection.tz
        keys = self._failures.groups.select(KEY).head(_EXPLAINED_CAUSES).rows()
        self._standouts = [standout_of_cause(selection, self._failures, *key) for key in keys]

    def document(self) -> list[CauseDocument]:
        return [
            CauseDocument.from_row(group, example=Example.from_row(group), standout=standout_document(standout))
            for group, standout in zip_longest(self._failures.groups.iter_rows(named=True), self._standouts)
        ]

    def blocks(self) -> Iterator[Block]:
        # The error comes last, because it is long.
        keys = ("count", "new", "kind", "name", "trend", "first_seen", "last_seen", "run_id", "idx", "signature")
        yield causes_table(self._failures.groups, self._tz).select(*keys)
        for group, standout in zip(self._failures.groups.iter_rows(named=True), self._standouts, strict=False):
            if standout:
                yield Lines([f"{group['name']}: {group['signature']}", f"  {describe_standout(group, standout)}"])
        yield Lines(footnotes(self._failures), "notes")


def causes_table(groups: pl.DataFrame, tz: str, *, chosen: Row | None = None) -> Table:
    """Every column that a list of causes can have. Callers `select` those that they have room for."""

    def emphasis(group: Row) -> Tone | None:
        return "strong" if group == chosen else None

    columns = (
        Column(
            "name",
            "Step",
            link=lambda group: here("failures", cause=group_id(group)),
            tone=emphasis,
            hint=lambda group: group["kind"],
        ),
        Column("kind", "Kind"),
        Column("signature", "Error", tone=emphasis, max_length=LONGEST),  # Causes often differ only at the end.
        Column("new", "", format=lambda is_new: "new" if is_new else "", tone=lambda group: "bad"),
        count_column("count", "Count"),
        count_column("runs", "Runs"),
        Column("trend", "Trend", format=sparkline, tone=lambda group: "muted"),
        time_column("first_seen", "First seen", tz, seconds=False),
        time_column("last_seen", "Last seen", tz, seconds=False),
        Column("run_id", "Example run"),
        Column("idx", "At step", "right"),
    )
    return Table(columns, groups, if_empty=NO_ERRORS)


def examples_table(examples: pl.DataFrame, tz: str) -> Table:
    started = time_column(
        "started_at", "Latest runs", tz, link=lambda error: link("run", id=error["run_id"], step=error["span_id"])
    )
    return Table((started, Column("agent", "Agent"), Column("message", "Message")), examples)


def headline(found: Failures) -> str:
    return f"{plural(found.errors.height, 'error')}, {plural(found.groups.height, 'cause')}"


def describe_cause(group: Row) -> list[list[Cell]]:
    title = [
        Cell("New: " if group["new"] else "", tone="bad"),
        Cell(f"{group['name']}: {group['signature']}", tone="strong"),
    ]
    where = "outside any step" if group["kind"] == RUN else f"at {group['kind']} steps"
    counts = f"{plural(group['count'], 'error')} in {plural(group['runs'], 'run')}, {where}."
    return [title, [Cell(counts, tone="muted")]]


def describe_standout(group: Row, standout: Standout) -> str:
    if group["kind"] in (RUN, "agent"):
        return describe_runs(standout)
    return describe_runs(standout, among="the same agents' runs that have this step")


def footnotes(found: Failures) -> list[str]:
    notes = []
    if found.new_since and found.groups.height:
        notes.append(f"A cause is new if no run before {day(found.new_since)} has it, under the same filter.")
    elif found.groups.height:
        notes.append("There is no earlier data, so no cause is marked as new.")
    if found.unexplained_runs:
        runs = plural(found.unexplained_runs, "run")
        notes.append(f"Not listed: {runs} that failed or did not finish, with no error message.")
    return notes
