"""A table for a spreadsheet: every row, with the values as they are and the columns' keys as headings."""

import polars as pl

from loupe_core.reports.table import Table

# A place where a spreadsheet may start a cell (some split on semicolons or tabs), then the start of a formula.
_FORMULA = r"(^|[;\t\r\n])([\s\"]*[=+\-@＝＋－＠])"


def table_csv(table: Table) -> str:
    """An unknown value is empty. Text that would run as a formula gets an apostrophe in front."""
    rows = pl.DataFrame(table.rows, infer_schema_length=None).select(column.key for column in table.columns)
    rows.columns = pl.select(_inert(pl.lit(pl.Series(rows.columns)))).to_series().to_list()  # Some come from traces.
    safe = rows.with_columns(_inert(pl.col(pl.String)), pl.col(pl.Float64).round(12))
    return safe.write_csv(float_scientific=False)


def _inert(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(_FORMULA, "${1}'${2}")
