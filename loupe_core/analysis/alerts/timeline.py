"""The quarter-hours that a check looks at."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.schema.filter import moment
from loupe_core.schema.sums import SLOT

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

HOUR, DAY, WEEK = 4, 96, 672  # In slots.
HISTORY_DAYS = 91  # The longest incident, with the weeks that it is compared with.


def slot_of(moment: pl.Expr) -> pl.Expr:
    """The number of the quarter-hour, counted from 1970."""
    return (moment.dt.epoch("s") // SLOT.seconds).alias("slot")


def at_last_look(selection: Selection) -> Selection:
    """All dates of the selection, as of the end of the last slot that is over."""
    now = selection.clock.time.astimezone(UTC)
    look = now - (now - now.replace(minute=0, second=0, microsecond=0)) % SLOT
    selection.has_passed(look + SLOT)  # This tells the dashboard when to ask again.
    return selection.all_time().as_of(look)


def whole_days_before(selection: Selection, moment: datetime) -> Selection:
    """The selection as of the start of that UTC day. It is the same all day, so answers about it can be kept."""
    return selection.as_of(datetime.combine(moment.astimezone(UTC).date(), time(), UTC))


@dataclass(frozen=True)
class Timeline:
    """Slots numbered from a local midnight up to the last one that is over.

    A check never reads a slot that is still running. So what it found at one time, every later check finds again.
    """

    start: datetime
    slots: int
    tz: str

    @classmethod
    def up_to(cls, now: datetime, tz: str) -> "Timeline":
        first_day = now.astimezone(ZoneInfo(tz)).date() - timedelta(days=HISTORY_DAYS)
        start = datetime.combine(first_day, time(), ZoneInfo(tz)).astimezone(UTC)
        return cls(start, (now - start) // SLOT, tz)

    @property
    def end(self) -> datetime:
        return self.time(self.slots)

    def time(self, slot: int | np.integer) -> datetime:
        """When the slot begins."""
        return self.start + int(slot) * SLOT

    def time_if_past(self, slot: int | np.integer) -> datetime | None:
        return self.time(slot) if slot <= self.slots else None

    def place(self, sums: pl.DataFrame, column: str = "slot") -> pl.DataFrame:
        """Renumber a column made by `slot_of`, and drop the rows outside the timeline."""
        moved = sums.with_columns(pl.col(column) - int(self.start.timestamp()) // SLOT.seconds)
        return moved.filter(pl.col(column).is_between(0, self.slots, closed="left"))

    def spread(self, rows: pl.DataFrame, column: str) -> Floats:
        """The sum of `column` in every slot."""
        return np.bincount(rows["slot"].to_numpy(), rows[column].to_numpy(), self.slots).astype(np.float64)

    @cached_property
    def day_of(self) -> Ints:
        """The local day of each slot, from 0."""
        days = self._local_times.dt.date().to_physical().to_numpy().astype(np.int64)
        return days - int(days[0])

    @cached_property
    def hour_of(self) -> Ints:
        """The local hour of each slot, from 0 to 23."""
        return self._local_times.dt.hour().to_numpy().astype(np.int64)

    @cached_property
    def day_starts(self) -> Ints:
        """The first slot of each day, and then the end of the timeline."""
        return np.searchsorted(self.day_of, np.arange(self.days + 1))

    @property
    def days(self) -> int:
        return int(self.day_of[-1]) + 1

    @property
    def day_is_over(self) -> bool:
        """Whether the timeline ends at midnight."""
        return self.end.astimezone(ZoneInfo(self.tz)).time() == time()

    @cached_property
    def _local_times(self) -> pl.Series:
        return pl.datetime_range(self.start, self.end, SLOT, closed="left", eager=True).dt.convert_time_zone(self.tz)


def as_of(selection: Selection, at: str | None) -> Selection:
    """The selection for a check at the time that a user wrote, or now."""
    if any(selection.bounds):
        raise LoupeError("A check takes no since or until: it compares with the past by itself. Use --at TIME.")
    if at is None:
        return selection
    try:
        now = moment(at.strip(), ZoneInfo(selection.tz))
    except (ValueError, OverflowError):
        raise LoupeError(f"--at {at!r} is not a time: write it like 2026-12-03 or 2026-12-03T14:00.") from None
    if not 2000 <= now.year <= 2100:
        raise LoupeError(f"--at {at!r} is outside the years 2000 to 2100. Check the date.")
    return selection.at(now)
