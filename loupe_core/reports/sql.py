"""`loupe sql`: the rows of a query."""

from collections.abc import Iterator
from typing import Any

import polars.selectors as cs

from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sql import run_sql
from loupe_core.reports.report import Block, Report
from loupe_core.reports.table import Column, Table


class SqlReport(Report):
    def __init__(self, selection: Selection, query: str, *, limit: int | None = None) -> None:
        super().__init__(selection)
        self._rows = run_sql(selection, query, limit=limit)

    def document(self) -> list[dict[str, Any]]:
        return self._rows.cast({cs.decimal(): float}).to_dicts()

    def blocks(self) -> Iterator[Block]:
        types = self._rows.schema.items()
        columns = [Column(name, name, "right" if dtype.is_numeric() else "left", _text) for name, dtype in types]
        yield Table(columns, self._rows, if_empty="The query returned no rows.")


def _text(value: object) -> str:
    return "null" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
