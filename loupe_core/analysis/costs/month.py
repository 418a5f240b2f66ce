"""Which month a review covers, and what it is fair to compare it with. Functions name a month by its first day."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from loupe_core.analysis.periods import DAY, extent
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.silence import MIN_SILENCE
from loupe_core.analysis.sums import run_counts
from loupe_core.errors import LoupeError
from loupe_core.schema.tables import IS_REPLAY

CLOCK_TOLERANCE = timedelta(minutes=10)  # A run that starts further ahead than this is dated in the future.


@dataclass(frozen=True)
class Month:
    """A calendar month in a time zone. Instants are kept in UTC, so that differences are right across clock changes."""

    first: date
    tz: str
    now: datetime
    first_run: datetime | None  # The oldest and the newest start of any run, filtered or not, up to `horizon`.
    last_run: datetime | None

    @property
    def until(self) -> date:
        return next_month(self.first)

    @property
    def last(self) -> date:
        return self.until - DAY

    @property
    def previous_last(self) -> date:
        return self.first - DAY

    @property
    def previous_first(self) -> date:
        return self.previous_last.replace(day=1)

    @property
    def start(self) -> datetime:
        return self.midnight(self.first)

    @property
    def end(self) -> datetime:
        return self.midnight(self.until)

    @property
    def has_begun(self) -> bool:
        return self.start <= self.now

    @property
    def is_over(self) -> bool:
        return self.end <= self.now

    @property
    def in_progress(self) -> bool:
        return self.start <= self.now < self.end

    @property
    def as_of(self) -> datetime:
        """How far the month has come."""
        return self.now.astimezone(UTC) if self.in_progress else self.end

    @property
    def horizon(self) -> datetime:
        """The month's end or, while it is in progress, the time from which its runs are dated in the future."""
        return min(self.end, self.as_of + CLOCK_TOLERANCE)

    @property
    def previous_start(self) -> datetime:
        return self.midnight(self.previous_first)

    @property
    def previous_end(self) -> datetime:
        """For a month in progress, the same day and hour of the month before, or its end if it has no such day."""
        if not self.in_progress:
            return self.start
        wall_clock = self.as_of.astimezone(ZoneInfo(self.tz)) - (self.first - self.previous_first)
        return min(self.start, wall_clock.astimezone(UTC))

    @property
    def silent_since(self) -> date | None:
        """The last day with a run, if that is well before the end of the month."""
        return self.day_of(self.last_run) if self.last_run and self.as_of - self.last_run > MIN_SILENCE else None

    def has_traces_before(self, moment: datetime) -> bool:
        return self.first_run is not None and self.first_run < moment

    def midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), ZoneInfo(self.tz)).astimezone(UTC)

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.tz)).date()


def month_of(selection: Selection, month: date) -> Month:
    everyone = selection.unfiltered()
    found = Month(month, selection.tz, selection.latest_start(CLOCK_TOLERANCE) - CLOCK_TOLERANCE, None, None)
    if not found.is_over:  # Only then does the exact time matter. The review of an ended month stays cached.
        found = replace(found, now=selection.now)
    if not found.has_begun and extent(whole_month(everyone, month)) is None:
        raise LoupeError(f"{month:%B %Y} has not begun: choose an earlier month.")
    earlier = run_counts(everyone.between(None, found.horizon)).filter(~IS_REPLAY)
    first, last = earlier.select(pl.col("started_at").min(), pl.col("last_started_at").max()).collect().row(0)
    return replace(found, first_run=first, last_run=last)


def whole_month(selection: Selection, month: date) -> Selection:
    """The month replaces the filter's own dates, which would otherwise cut it short."""
    return selection.all_time().between(month, next_month(month))


def next_month(month: date) -> date:
    return (month + 31 * DAY).replace(day=1)


def parse_month(text: str) -> date:
    match = re.fullmatch(r"(2[01][0-9]{2})-(0[1-9]|1[0-2])", text.strip())
    if not match:
        raise LoupeError(f"{text!r} is not a month: write it as YYYY-MM, such as 2026-11.")
    return date(int(match[1]), int(match[2]), 1)


def default_month(selection: Selection) -> date:
    """The month of the latest run. Runs dated in the future are ignored, unless there are no others."""
    data = extent(selection.between(None, selection.latest_start())) or extent(selection)
    if data is None:
        remedy = "Widen the filter" if selection.filters else "Add traces with `loupe ingest FOLDER`"
        raise LoupeError(f"There are no runs to review. {remedy}.")
    return data.last.replace(day=1)
