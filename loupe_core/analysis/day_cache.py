"""A cache of sums by day. An entry is valid while that day's files are live.

A part holds whole runs and never changes. So a day's sums are valid for every later snapshot with the same parts, and
for every date range that covers the day. When traces arrive, only their days are computed again.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.store.files import File

PART_DAY = pl.col("run_started_at").dt.date().alias("part_day")


def kept_by_day(query: Callable[..., pl.DataFrame], selection: Selection, *arguments: Hashable) -> pl.DataFrame:
    """The rows of `query(selection, *arguments)`. It must group by `PART_DAY` too, and must not read the clock."""
    parts_of: dict[date, list[File]] = defaultdict(list)
    for part in selection.snapshot.parts:
        parts_of[date.fromisoformat(str(part.day))].append(part)
    since, until = selection.bounds
    common = (query, arguments, selection.snapshot.store, selection.all_time().filters, selection.prices, selection.tz)
    slots = {}
    for day, parts in sorted(parts_of.items()):
        start = datetime.combine(day, time(), UTC)
        end = start + timedelta(days=1)
        covered = (max(start, since or start), min(end, until or end))
        if covered[0] < covered[1]:
            slots[day] = _slot(common, tuple(parts), covered)

    missing = [day for day, slot in slots.items() if not slot]
    if missing or not slots:
        snapshot = replace(selection.snapshot, parts=tuple(part for day in missing for part in parts_of[day]))
        rows = query(replace(selection, snapshot=snapshot), *arguments)
        rows = rows.sort("part_day", maintain_order=True)
        days, rows = rows["part_day"], rows.drop("part_day").rechunk()
        starts, ends = (days.search_sorted(pl.Series(missing, dtype=pl.Date), side) for side in ("left", "right"))
        for day, first, after in zip(missing, starts, ends, strict=True):
            slots[day][:] = [rows.slice(first, after - first)]
        if len(missing) == len(slots):
            return rows
    return pl.concat([slot[0] for slot in slots.values()], rechunk=True)


def forget() -> None:
    _slot.cache_clear()


@lru_cache(maxsize=4096)
def _slot(*key: Hashable) -> list[pl.DataFrame]:
    """The cache entry for one day's rows. It starts empty, so that one query can fill the entries of many days."""
    return []
