"""Ranges of days. They are based on the data's dates, not on today's, so that an old folder never looks empty."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from loupe_core.analysis.overview import Headline, headline
from loupe_core.analysis.ratios import relative_change
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import run_counts
from loupe_core.schema.tables import IS_REPLAY

DEFAULT_DAYS = 30
DAY = timedelta(days=1)
_FAR_AHEAD = 366 * DAY  # An `until` this far after the data is ignored when the period's length is computed.


@dataclass(frozen=True)
class Period:
    """From `first` to `last`, both included."""

    first: date
    last: date

    @property
    def until(self) -> date:
        return self.last + DAY

    def latest(self, days: int) -> "Period":
        return Period(self.until - days * DAY, self.last)

    def months(self) -> list["Period"]:
        """The calendar months that it touches, the latest first."""
        starts = pl.date_range(self.first.replace(day=1), self.last, "1mo", eager=True).reverse()
        return [Period(*days) for days in zip(starts, starts.dt.month_end(), strict=True)]


def extent(selection: Selection) -> Period | None:
    """The days from the first run to the last.

    Replays and runs dated over a day ahead are ignored, unless there are no others.
    """
    day = selection.day()
    counts = (pl.col("started_at") < selection.latest_start(DAY)) & ~IS_REPLAY
    days = run_counts(selection).select(first=day.min(), last=pl.coalesce(day.filter(counts).max(), day.max()))
    first, last = days.collect().row(0)
    return Period(first, last) if first else None


def is_reversed(selection: Selection) -> bool:
    """Whether its dates leave no time between them."""
    since, until = selection.bounds
    return since is not None and until is not None and since >= until


def covered(selection: Selection, data: Period) -> Period:
    """The days that the selection's dates touch. A date that it does not set is taken from `data`."""
    zone = ZoneInfo(selection.tz)
    since, until = selection.bounds
    first = since.astimezone(zone).date() if since else None
    last = (until - timedelta.resolution).astimezone(zone).date() if until else max(data.last, first or data.last)
    return Period(first or min(data.first, last), last)


@dataclass(frozen=True)
class Trend:
    """A period's main figures, compared with the equally long period before it. A misleading change is None."""

    now: Headline
    runs: float | None = None
    failure_rate: float | None = None  # A difference of rates; the others are relative.
    p95_ms: float | None = None
    cost_usd: float | None = None
    days_before: int | None = None  # None when the period before has no runs.
    data_begins: date | None = None  # Set if the data begins inside the earlier period, whose totals are then too low.


class Earlier(NamedTuple):
    """The period of the same length that comes before a selection's."""

    selection: Selection
    days: int
    is_whole: bool  # False if the data begins inside it.


def period_before(selection: Selection, data: Period) -> Earlier | None:
    """None if the selection has no start, or there is no data before it."""
    zone = ZoneInfo(selection.tz)
    since, until = selection.bounds
    if since is None or not data.first < since.astimezone(zone).date() <= data.last:
        return None
    start = since.astimezone(zone)
    end = datetime.combine(data.until, time(), zone)
    if until and until < end + _FAR_AHEAD:
        end = until.astimezone(zone)
    # Use local time, so that daylight saving does not shift the period. If it is not over, shorten the earlier one too.
    length = end - start
    is_in_progress = selection.has_passed(start) and not selection.has_passed(end)
    elapsed = selection.now.astimezone(zone) - start if is_in_progress else length
    before = selection.all_time().between(start - length, start - length + elapsed)
    return Earlier(before, max(1, round(length / DAY)), is_whole=(start - length).date() >= data.first)


def trend(selection: Selection, data: Period) -> Trend:
    now, earlier = headline(selection), period_before(selection, data)
    if earlier is None or not (before := headline(earlier.selection)).runs:
        return Trend(now)
    is_whole = earlier.is_whole
    rates = (now.failure_rate, before.failure_rate)
    return Trend(
        now,
        runs=relative_change(before.runs, now.runs) if is_whole else None,
        failure_rate=None if rates[0] is None or rates[1] is None else rates[0] - rates[1],
        p95_ms=relative_change(before.p95_ms, now.p95_ms),
        cost_usd=relative_change(before.cost_usd, now.cost_usd) if is_whole else None,
        days_before=earlier.days,
        data_begins=None if is_whole else data.first,
    )
