"""A year at a glance: its table, its chart's series and its JSON."""

from dataclasses import replace
from datetime import date
from typing import Any

import polars as pl

from loupe_core.analysis.costs.year import Year, with_sum
from loupe_core.analysis.pricing import GAPS
from loupe_core.reports.costs.charts import MAX_SERIES
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import day, plural
from loupe_core.reports.table import Column, Table, cost_column
from loupe_core.schema.dimensions import NO_VALUE

_MAX_VALUES = 12
_MAX_PRINTED_MONTHS = 6
_FIGURES = ("cost_usd", *GAPS)


class YearGroup(Document, frozen=True):
    value: str | None
    by_month: dict[str, float | None]


class YearDocument(Document, frozen=True):
    """Spend by `YYYY-MM`, in all and for every value of `by`. A month with no calls is absent, and null is unknown."""

    by: str
    by_month: dict[str, float | None]
    groups: list[YearGroup]


def year_document(year: Year) -> YearDocument:
    groups: dict[str | None, dict[str, float | None]] = {}
    for value, month, usd in year.cells.select("value", "month", "cost_usd").iter_rows():
        groups.setdefault(value, {})[f"{month:%Y-%m}"] = usd
    totals = {f"{month:%Y-%m}": usd for month, usd in year.totals.select("month", "cost_usd").iter_rows()}
    return YearDocument(year.by.name, totals, [YearGroup(*group) for group in groups.items()])


def title(year: Year) -> str:
    return f"{plural(len(year.months), 'month')} by {year.by.name}"


def month_name(year: Year, month: date) -> str:
    return f"{month:%b} so far" if month == year.last.first and year.last.in_progress else f"{month:%b %Y}"


def table(year: Year) -> Table:
    """The latest month comes first, so that a narrow screen shows it."""
    periods: dict[date | None, str] = {month: month_name(year, month) for month in reversed(year.months)}
    periods[None] = f"All {len(year.months)} months"

    def row(name: str, cells: pl.DataFrame, *, is_total: bool = False) -> dict[str, Any]:
        known = cells.select("month", *_FIGURES).rows_by_key("month", named=True, unique=True)
        figures = {
            f"{month}_{key}": known[month][key] if month in known else 0 for month in periods for key in _FIGURES
        }
        return {"name": name, "is_total": is_total, **figures}

    values = with_sum(year.top(_MAX_VALUES), "rank", "value", "others").partition_by("rank")
    rows = [row(_name(*cells.select("value", "others").row(0)), cells) for cells in values]
    rows += [row("Total", with_sum(year.totals), is_total=True)] if len(rows) > 1 else []
    columns = [Column("name", year.by.name.capitalize() if not year.by.attribute else year.by.name)]
    columns += [cost_column(f"{month}_cost_usd", name, prefix=f"{month}_") for month, name in periods.items()]
    marked = [replace(column, tone=lambda row: "strong" if row["is_total"] else None) for column in columns]
    return Table(marked, rows, title(year), _note(year), "There are no calls in these months.")


def narrow_tables(year: Year) -> list[Table]:
    """The table, in two parts if it is too wide for paper or a terminal."""
    whole = table(year)
    name, *figures = whole.columns
    if len(year.months) <= _MAX_PRINTED_MONTHS:
        return [whole]
    return [
        replace(whole, columns=[name, *figures[:_MAX_PRINTED_MONTHS]], note=""),
        replace(whole, columns=[name, *figures[_MAX_PRINTED_MONTHS:]], title=""),
    ]


def series(year: Year) -> dict[str, dict[date, float]]:
    """Each value's spend by month, the highest first."""
    paid = year.top(MAX_SERIES).filter(pl.col("cost_usd") > 0).partition_by("value", "others", as_dict=True)
    return {_name(*key): dict(cells.select("month", "cost_usd").iter_rows()) for key, cells in paid.items()}


def _name(value: Any, others: Any) -> str:
    return plural(others, "other") if others else value or NO_VALUE


def _note(year: Year) -> str:
    notes = []
    if year.last.first_run and (begins := year.last.day_of(year.last.first_run)) > year.months[0]:
        notes.append(f"The traces begin on {day(begins)}, so {begins:%B} may be only partly covered.")
    if year.by.is_list and not year.by.belongs_to_calls:
        notes.append(f"A run counts under each of its {year.by.name}s, so rows can add up to more than the total.")
    return " ".join(notes)
