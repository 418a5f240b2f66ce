"""Errors with one kind, name and signature are one group, with a count, a trend and examples."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from loupe_core.analysis.failures.origins import all_errors, own_errors
from loupe_core.analysis.periods import Period, covered, extent
from loupe_core.analysis.selection import FAILED, Selection

KEY = ("kind", "name", "signature")
NEW_DAYS = 14  # If there is no data before the selected period, causes that began in this many last days are new.

# A model call is named after its model. Ignore that name, so that a swap does not make old errors look new.
_CAUSE = ("kind", pl.when(pl.col("kind") != "llm").then("name").fill_null("").alias("source"), "signature")
_TREND_BARS = 15


@dataclass(frozen=True, eq=False)
class Failures:
    """The errors of a selection, and their groups.

    `groups` has `KEY`, `count`, `runs`, `first_seen`, `last_seen`, `trend` and `new`, and the latest error's `run_id`,
    `idx`, `span_id` and `message`. A new group also has `chance`: the probability that earlier runs missed it by luck.
    """

    groups: pl.DataFrame
    errors: pl.DataFrame  # `own_errors`, with their `day`.
    period: Period | None
    new_since: date | None  # None when there is no earlier data to compare with.
    unexplained_runs: int  # Failed or unfinished, with no error message.

    def of(self, group: Mapping[str, Any]) -> pl.DataFrame:
        return self.errors.filter(**{name: group[name] for name in KEY})

    def daily(self, group: Mapping[str, Any]) -> pl.DataFrame:
        """The group's `count` on each `day` of the period."""
        counts = self.of(group).group_by("day").agg(count=pl.len())
        if self.period:
            days = pl.date_range(self.period.first, self.period.last, eager=True).to_frame("day")
            counts = counts.join(days, on="day", how="full", coalesce=True).fill_null(0)
        return counts.sort("day")

    def examples(self, group: Mapping[str, Any], *, most: int) -> pl.DataFrame:
        """The latest runs with this error, one step of each."""
        latest = self.of(group).sort("started_at", "run_id", "idx", descending=True)
        return latest.unique("run_id", keep="first", maintain_order=True).head(most)


def group_id(group: Mapping[str, Any]) -> str:
    """An id for links. It does not depend on the filter."""
    return hashlib.sha256("\n".join(group[name] for name in KEY).encode()).hexdigest()[:10]


def failures(selection: Selection) -> Failures:
    """Most frequent first. `first_seen` looks back before the period, so that an old cause does not seem recent."""
    since, until = selection.bounds
    history = selection.all_time().between(None, until)
    known = own_errors(history).with_columns(selection.day("run_started_at"))
    errors = known.filter(pl.col("run_started_at") >= since) if since else known
    data = extent(history)
    period = data and _days_with_data(covered(selection, data), data)
    start = _start_of_new(history, since, data)
    groups = (
        grouped(errors)
        .update(known.group_by(KEY).agg(first_seen=pl.col("started_at").min()), on=KEY)
        .join(_trends(errors, period), on=KEY, how="left", maintain_order="left")
        .join(_new(known, history, start), on=KEY, how="left", maintain_order="left")
        .with_columns(new=pl.col("chance").is_not_null())
    )
    new_since = start.astimezone(ZoneInfo(selection.tz)).date() if start else None
    return Failures(groups, errors, period, new_since, _unexplained_runs(selection, errors))


def most_frequent_new(selection: Selection) -> int:
    """An upper bound on the count of the most frequent new cause. It is much faster than `failures`."""
    since, until = selection.bounds
    history = selection.all_time().between(None, until)
    start = _start_of_new(history, since, extent(history))
    return max(_first_seen_after(all_errors(history), start).group_by(KEY).len()["len"], default=0) if start else 0


def grouped(errors: pl.DataFrame) -> pl.DataFrame:
    return (
        errors.sort("started_at", "run_id", "idx")
        .group_by(KEY)
        .agg(
            pl.col("run_id", "idx", "span_id", "message").last(),
            count=pl.len(),
            runs=pl.col("run_id").n_unique(),
            first_seen=pl.col("started_at").first(),
            last_seen=pl.col("started_at").last(),
        )
        .sort("count", *KEY, descending=[True, False, False, False])
    )


def unseen(errors: pl.DataFrame, *, earlier: pl.DataFrame) -> pl.DataFrame:
    """The errors whose cause is not in `earlier`."""
    causes = earlier.select(_CAUSE).unique()
    return errors.with_columns(_CAUSE[1]).join(causes, on=causes.columns, how="anti").drop("source")


def _days_with_data(period: Period, data: Period) -> Period | None:
    first, last = max(period.first, data.first), min(period.last, data.last)
    return Period(first, last) if first <= last else None


def _unexplained_runs(selection: Selection, errors: pl.DataFrame) -> int:
    runs = selection.rated_runs().filter(FAILED).join(errors.lazy().select(id="run_id"), on="id", how="anti")
    return int(runs.select(pl.len()).collect(engine="streaming").item())


def _start_of_new(history: Selection, since: datetime | None, data: Period | None) -> datetime | None:
    if data is None:
        return None
    recent = datetime.combine(data.latest(NEW_DAYS).first, time(), ZoneInfo(history.tz))
    first = history.runs().select(pl.col("started_at").min()).collect().item()
    return next((start for start in (since, recent) if start and first < start), None)


def _new(known: pl.DataFrame, history: Selection, start: datetime | None) -> pl.DataFrame:
    """`KEY` and `chance` of the groups that began after `start`, in agents that had run before it."""
    if start is None:
        return known.select(*KEY, chance=pl.lit(1.0)).clear()
    traffic = history.runs().group_by("agent").agg(total=pl.len(), later=(pl.col("started_at") >= start).sum())
    return (
        _first_seen_after(known, start)
        .group_by(*KEY, "agent")
        .agg(runs=pl.col("run_id").n_unique())
        .join(traffic.filter(pl.col("later") < pl.col("total")).collect(engine="streaming"), on="agent")
        .group_by(KEY)
        .agg(chance=(pl.col("later") / pl.col("total")).pow(pl.col("runs")).product())
    )


def _first_seen_after(errors: pl.DataFrame, start: datetime) -> pl.DataFrame:
    is_earlier = pl.col("run_started_at") < start
    return unseen(errors.filter(~is_earlier), earlier=errors.filter(is_earlier))


def _trends(errors: pl.DataFrame, period: Period | None) -> pl.DataFrame:
    """For each group, errors per day in consecutive parts of the period, scaled so that the highest is 1.

    It is errors per day, not a count, because some parts are one day longer than others.
    """
    days = (period.until - period.first).days if period else 1
    count = min(days, _TREND_BARS)
    widths = Counter(back * count // days for back in range(days))
    back = (pl.lit(period and period.last, pl.Date) - pl.col("day")).dt.total_days() * count // days
    counts = errors.group_by(*KEY, back=back).len()
    daily = pl.col("len") / pl.col("back").replace_strict(widths, default=1, return_dtype=pl.Int64)
    heights = [(daily / daily.max()).filter(pl.col("back") == n).first().fill_null(0) for n in reversed(range(count))]
    return counts.group_by(KEY).agg(trend=pl.concat_list(heights))
