"""Tables, declared once as data. The terminal, the pages, HTML, Markdown and CSV each have one renderer for them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, Self

import polars as pl

from loupe_core.reports import formatting
from loupe_core.reports.links import Link
from loupe_core.reports.parts import Cell, Tone

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Column:
    """One column of a table.

    Attributes:
        key: The field of each row that the column shows. Code refers to a column by its key, never by its title.
        format: Turns that field's value into text. It is also passed the values of `extra_keys`.
        link, tone, hint: The parts of a row's `Cell` besides its text.
        bar: A page draws a bar under each value, in proportion to the largest.
        swatch: The dimension whose chart colour a page shows beside each value.
        max_length: The terminal cuts longer text.
    """

    key: str
    title: str
    align: Literal["left", "right"] = "left"
    format: Callable[..., str] = formatting.text
    _: KW_ONLY
    extra_keys: tuple[str, ...] = ()
    link: Callable[[Row], Link | None] | None = None
    tone: Callable[[Row], Tone | None] | None = None
    hint: Callable[[Row], str | None] | None = None
    bar: bool = False
    swatch: Literal["agent", "model"] | None = None
    max_length: int = 100

    def cell(self, row: Row) -> Cell:
        return Cell(
            self.format(*(row[key] for key in (self.key, *self.extra_keys))),
            link=self.link(row) if self.link else None,
            tone=self.tone(row) if self.tone else None,
            hint=self.hint(row) if self.hint else None,
        )


@dataclass(frozen=True, eq=False)
class Table:
    """`note` goes under the table, and `if_empty` replaces a table that has no rows.

    With `is_uncut`, every renderer shows all the rows, whatever its own limit is.
    """

    columns: Sequence[Column]
    rows: pl.DataFrame | Sequence[Row]
    title: str = ""
    note: str = ""
    if_empty: str = ""
    is_uncut: bool = False

    def head(self, max_rows: int | None = None) -> Sequence[Row]:
        rows = self.rows if self.is_uncut else self.rows[:max_rows]
        return rows.to_dicts() if isinstance(rows, pl.DataFrame) else rows

    def cells(self, max_rows: int | None = None) -> list[list[Cell]]:
        return [[column.cell(row) for column in self.columns] for row in self.head(max_rows)]

    def texts(self, max_rows: int | None = None) -> list[list[str]]:
        return [[cell.text for cell in row] for row in self.cells(max_rows)]

    def footnote(self, max_rows: int | None = None) -> str:
        """The text under the table, or in its place, when at most `max_rows` are shown."""
        if not len(self.rows):
            return self.if_empty
        if max_rows is None or self.is_uncut or len(self.rows) <= max_rows:
            return self.note
        return f"Showing the first {max_rows:,} of {len(self.rows):,} rows. {self.note}".strip()

    def select(self, *keys: str) -> Self:
        """The same table with only these columns, in this order."""
        by_key = {column.key: column for column in self.columns}
        return replace(self, columns=[by_key[key] for key in keys])

    def with_column(self, key: str, **changes: Any) -> Self:
        """The same table with some attributes of one column changed."""
        return replace(self, columns=[replace(one, **changes) if one.key == key else one for one in self.columns])


def count_column(key: str, title: str, **options: Any) -> Column:
    return Column(key, title, "right", formatting.number, **options)


def cost_column(key: str = "cost_usd", title: str = "Spend", *, prefix: str = "", **options: Any) -> Column:
    """An amount that says when it leaves out calls. The rows must have the counts of such calls, after `prefix`."""
    gaps = (f"{prefix}unpriced_calls", f"{prefix}calls_without_usage")
    return Column(key, title, "right", formatting.cost, extra_keys=gaps, **options)


def time_column(key: str, title: str, tz: str, *, seconds: bool = True, **options: Any) -> Column:
    return Column(key, title, format=lambda time: formatting.timestamp(time, tz, seconds=seconds), **options)
