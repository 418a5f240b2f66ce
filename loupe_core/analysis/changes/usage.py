"""How much each agent used each value of a dimension, day by day."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loupe_core.analysis.day_cache import PART_DAY, kept_by_day
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import run_usage, sums
from loupe_core.schema.dimensions import Dimension
from loupe_core.schema.sums import USES, uses
from loupe_core.schema.tables import IS_FORK

Counts = NDArray[np.float64]

_SCOPE = ("agent", "subagent")
_MOST_VALUES = 200
_SNAPSHOT_DATE = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8}|\d{4}|\d{3})$")


@dataclass(frozen=True, eq=False)
class Usage:
    """The active days of a *scope*: an agent's own calls, or those of one of its sub-agents.

    `runs` and `calls` have a row for each day and a column for each value. A run counts under each value that it used.
    """

    agent: str
    subagent: str | None
    days: list[date]
    values: list[str]
    runs: Counts
    calls: Counts
    all_runs: Counts

    def runs_between(self, since: date, until: date) -> int:
        return int(sum(runs for day, runs in zip(self.days, self.all_runs, strict=True) if since <= day < until))

    def arms(self, old: str, new: str) -> tuple[Counts, Counts]:
        """For each day, the runs that used `old` without `new`, and those that used `new`."""
        with_old, with_new = (self.runs[:, self.values.index(value)] for value in (old, new))
        return np.minimum(with_old, self.all_runs - with_new), with_new


def undated(model: str) -> str:
    """A failed call has no response, so it often names `gpt-4o` where an answer would name `gpt-4o-2024-08-06`."""
    return _SNAPSHOT_DATE.sub("", model)


def daily_usage(selection: Selection, dimension: Dimension) -> pl.DataFrame:
    """`runs`, `calls` and `answered` by `agent`, `subagent`, `day` and `value`.

    A null value means all values together.
    """
    rows = kept_by_day(_usage, selection, dimension)
    return rows.group_by(*_SCOPE, "day", "value").sum()


def _usage(selection: Selection, dimension: Dimension) -> pl.DataFrame:
    # A run may have used two names that an alias joins. Stored counts would have it twice.
    if dimension.name in USES and selection.settings.aliases.keys().isdisjoint((dimension.name, "subagent")):
        rows = sums(selection, USES[dimension.name])
    elif dimension.belongs_to_calls:
        rows = uses(dimension.name, run_usage(selection, is_priced=False))
    else:
        rows = _uses_by_runs(selection, dimension)
    days = rows.group_by(PART_DAY, selection.day("run_started_at"), *_SCOPE, "value")
    return days.agg(pl.col("runs", "calls").sum(), answered=pl.col("succeeded").sum()).collect()


def _uses_by_runs(selection: Selection, dimension: Dimension) -> pl.LazyFrame:
    """Like `uses`, with each run as one call."""
    runs = selection.runs().filter(~IS_FORK, ~pl.col("trivial")).with_row_index("run")
    named = dimension.one_row_per_value(runs).select("run", "agent", run_started_at="started_at", value=dimension.name)
    calls = named.drop_nulls("value").with_columns(subagent=pl.lit(None, pl.String), runs=1, calls=1, succeeded=1)
    is_first = pl.col("run").is_first_distinct() if dimension.is_list else True
    return pl.concat([calls, calls.drop("value").with_columns(runs=pl.col("runs") * is_first)], how="diagonal")


def usage_of_scopes(daily: pl.DataFrame) -> list[Usage]:
    """The scopes that used more than one value."""
    with_choice = daily.filter(pl.col("value").drop_nulls().n_unique().over(_SCOPE) > 1)
    return [_usage_of(agent, subagent, rows) for (agent, subagent), rows in with_choice.group_by(_SCOPE)]


def _usage_of(agent: str, subagent: str | None, rows: pl.DataFrame) -> Usage:
    totals = rows.filter(pl.col("value").is_null()).sort("day")
    sums = rows.drop_nulls("value").group_by("value").agg(pl.col("runs", "answered").sum())
    common = sums.sort("runs", "value", descending=[True, False]).head(_MOST_VALUES)
    values = sorted(_without_aliases(common.select("value", "answered").rows()))
    cells = rows.filter(pl.col("value").is_in(values))
    place = (
        totals["day"].search_sorted(cells["day"]).to_numpy(),
        pl.Series(values).search_sorted(cells["value"]).to_numpy(),
    )
    runs, calls = np.zeros((2, totals.height, len(values)))
    runs[place], calls[place] = cells["runs"].to_numpy(), cells["calls"].to_numpy()
    return Usage(agent, subagent, totals["day"].to_list(), values, runs, calls, totals["runs"].to_numpy().astype(float))


def _without_aliases(answers: Iterable[tuple[str, int]]) -> list[str]:
    """A name that only failed calls have is not a separate model, if a snapshot of that model answered."""
    counts = dict(answers)
    aliases = {undated(value) for value, answered in counts.items() if answered}
    return [value for value, answered in counts.items() if answered or value not in aliases]
