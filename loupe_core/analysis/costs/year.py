"""Twelve months of spend, by one dimension."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from loupe_core.analysis.costs.month import Month, month_of, next_month
from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.periods import Period
from loupe_core.analysis.pricing import GAPS, known_sum
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import AGENT, Dimension

_COST = (known_sum("cost_usd"), pl.col(GAPS).sum())


@dataclass(frozen=True, eq=False)
class Year:
    """The twelve months that end with `last`, without those from before the traces begin.

    Attributes:
        cells: The `cost_usd` and `GAPS` of each `value` and `month` that has calls. `rank` is 0 for the value with the
            highest spend in the year.
        totals: The same for each `month` as a whole. Cells can add up to more, if a run has several values.
    """

    by: Dimension
    last: Month
    months: list[date]
    cells: pl.DataFrame
    totals: pl.DataFrame

    def top(self, count: int) -> pl.DataFrame:
        """`cells` for at most `count` rows. If there are more values, the last row sums that many `others`."""
        values = self.cells["rank"].n_unique()
        is_named = pl.col("rank") < (count if values <= count else count - 1)
        others = pl.when(~is_named).then(pl.lit(values - count + 1, pl.Int64)).alias("others")
        rows = self.cells.group_by(pl.col("rank").clip(0, count - 1), pl.when(is_named).then("value"), others, "month")
        return rows.agg(_COST).sort("rank", "month")


def year_by(selection: Selection, last_month: date, by: Dimension = AGENT) -> Year:
    last = month_of(selection, last_month)
    first = next_month(last.first.replace(year=last.first.year - 1))
    window = selection.all_time().between(first, last.until)
    month = pl.col("day").dt.month_start().alias("month")
    cells = daily_charges(window, (by,)).group_by(month, value=by.name).agg(_COST)
    values = cells.group_by("value").agg(known_sum("cost_usd"))
    ranked = values.sort("cost_usd", "value", descending=[True, False], nulls_last=True).with_row_index("rank")
    begins = min(last.first, last.day_of(last.first_run or last.start))
    return Year(
        by=by,
        last=last,
        months=[one.first for one in reversed(Period(max(first, begins), last.last).months())],
        cells=cells.join(ranked.drop("cost_usd"), on="value", nulls_equal=True).sort("rank", "month"),
        totals=daily_charges(window).group_by(month).agg(_COST).sort("month"),
    )


def with_sum(cells: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Add the whole year of each `keys` as one more cell, whose `month` is null."""
    sums = cells.group_by(keys, maintain_order=True).agg(_COST) if keys else cells.select(_COST)
    return pl.concat([cells, sums], how="diagonal")
