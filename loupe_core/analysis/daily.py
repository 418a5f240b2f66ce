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

from loupe_core.analysis.pricing import charges
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import AGENT, Dimension
from loupe_core.schema.tables import IS_RETRIEVAL
from loupe_core.store.files import File

PART_DAY = pl.col("run_started_at").dt.date().alias("part_day")


def daily_charges(selection: Selection, by: tuple[Dimension, ...] = (AGENT,)) -> pl.DataFrame:
    """`charges` by `day`, `embedding` and the dimensions. Spend by any of these, or by model, is a sum of its rows."""
    return kept_by_day(_charges, selection, by)


def _charges(selection: Selection, by: tuple[Dimension, ...]) -> pl.DataFrame:
    dimensions = (pl.col(one.name) for one in by)
    keys = [PART_DAY, selection.day("run_started_at"), *dimensions, IS_RETRIEVAL.alias("embedding")]
    return charges(selection.steps(*by), selection.prices, by=keys).collect()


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
        found, nothing = rows.partition_by("part_day", as_dict=True, include_key=False), rows.drop("part_day").clear()
        if not slots:
            return nothing
        for day in missing:
            slots[day][:] = [found.get((day,), nothing)]
    return pl.concat([slot[0] for slot in slots.values()], rechunk=True)


def forget() -> None:
    _slot.cache_clear()


@lru_cache(maxsize=4096)
def _slot(*key: Hashable) -> list[pl.DataFrame]:
    """The cache entry for one day's rows. It starts empty, so that one query can fill the entries of many days."""
    return []
