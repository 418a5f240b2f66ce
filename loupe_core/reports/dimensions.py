"""`loupe dimensions`: what can be filtered and grouped by."""

from collections.abc import Iterator

from loupe_core.analysis.coverage import coverage
from loupe_core.analysis.selection import Selection
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import percent, plural
from loupe_core.reports.parts import Lines
from loupe_core.reports.report import Block, Report
from loupe_core.reports.table import Column, Table, count_column
from loupe_core.schema import attributes
from loupe_core.schema.dimensions import ATTRIBUTE


class DimensionDocument(Document, frozen=True):
    """`runs` have a value for it, and `values` are distinct. `top` has the values of the most runs."""

    name: str
    runs: int
    values: int
    top: list[str]


class DimensionsReport(Report):
    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self._rows, self._is_filtered = coverage(selection), bool(selection.filters)

    def document(self) -> list[DimensionDocument]:
        return [DimensionDocument.from_row(row) for row in self._rows.iter_rows(named=True)]

    def blocks(self) -> Iterator[Block]:
        columns = (
            Column("name", "Dimension", max_length=len(ATTRIBUTE) + attributes.LONGEST_NAME),
            count_column("runs", "Runs"),
            Column("share", "Coverage", "right", percent),
            count_column("values", "Values"),
            Column("top", "Most common", format=", ".join, max_length=70),
        )
        empty = "The store is empty. Add traces with `loupe ingest FOLDER`."
        note = "Filter with --where NAME=VALUE. Group with --by NAME on `loupe summary` and `loupe costs`."
        yield Table(
            columns, self._rows, note=note, if_empty="No run matches the filter." if self._is_filtered else empty
        )
        for runs in self._rows.filter(name=ATTRIBUTE + attributes.CUT)["runs"]:
            limits = f"{attributes.MOST_ATTRIBUTES} attributes, or a name of {attributes.LONGEST_NAME} characters"
            yield Lines(
                [f"Some attributes of {plural(runs, 'run')} were left out. The limits are {limits}."], "warning"
            )
