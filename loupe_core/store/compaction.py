"""Merge small files, so that a watcher's many little commits do not slow every query."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from loupe_core.schema.tables import RECORD_TABLES, SCORE_ARRIVAL, TABLES
from loupe_core.store import catalog
from loupe_core.store.files import File, scan, write_parts, write_records
from loupe_core.store.writer import Writer

_MERGED_BYTES = 48 << 20
_SMALL_PARTS_A_DAY = 3
_LARGE_PART_BYTES, _LARGEST_PART_BYTES = 2 << 20, 128 << 20
_SMALL_RECORD_FILES = 8
_SMALL_RECORD_BYTES = 6 << 20  # Well below what one task reads, or a large ingest would be written twice.


def compact(writer: Writer) -> None:
    """Merge until nothing is worth merging, so that a second call changes nothing."""
    while any(_merge_records(writer, table) for table in RECORD_TABLES) or _merge_parts(writer):
        pass


def _merge_records(writer: Writer, table: str) -> bool:
    pending = set(catalog.pending_files(writer.db))
    assembled = [file for file in catalog.live_files(writer.db) if table in file.tables and file not in pending]
    small = [file for file in assembled if file.size_bytes < _SMALL_RECORD_BYTES]
    if files := _worth_merging(small, tolerated=_SMALL_RECORD_FILES):
        rows = _without_repeats(scan(writer.root, table, files), table).collect()
        writer.commit(added=write_records(writer.root, table, rows), retired=files)
    return bool(files)


def _without_repeats(rows: pl.LazyFrame, table: str) -> pl.LazyFrame:
    """A CSV file of scores is read whole each time that it grows, so most of its rows differ only in their arrival."""
    if table == "scores":
        return rows.sort(SCORE_ARRIVAL).unique(pl.exclude(SCORE_ARRIVAL), keep="last", maintain_order=True)
    return rows.unique(maintain_order=True)


def _merge_parts(writer: Writer) -> bool:
    root = writer.root
    days = defaultdict(list)
    for file in catalog.live_files(writer.db):
        if file.is_part:
            days[str(file.day)].append(file)
    added, retired = [], []
    today = str(datetime.now(UTC).date())
    latest = max((day for day in days if day <= today), default="")  # A wrong clock must not end the current day.
    for day, parts in days.items():
        if files := _worth_merging(parts, tolerated=_SMALL_PARTS_A_DAY) or (_large_parts(parts) * (day < latest)):
            steps, runs = (scan(root, table, files).sort(TABLES[table].order).collect() for table in ("steps", "runs"))
            added += write_parts(root, steps, runs)
            retired += files
    if retired:
        writer.commit(added=added, retired=retired)
    return bool(retired)


def _large_parts(parts: Sequence[File]) -> list[File]:
    """A query of sums spends most of its time opening files. So a day that is over gets as few as memory allows."""
    large = [part for part in parts if part.size_bytes >= _LARGE_PART_BYTES]
    return _smallest(large, most_bytes=_LARGEST_PART_BYTES, least_growth=0.25)


def _worth_merging(files: Sequence[File], *, tolerated: int) -> list[File]:
    small = [file for file in files if file.size_bytes < _MERGED_BYTES / 2]
    return _smallest(small, most_bytes=_MERGED_BYTES, least_growth=0.5) if len(small) > tolerated else []


def _smallest(files: Sequence[File], *, most_bytes: int, least_growth: float) -> list[File]:
    """The files to merge. A larger one joins only if it grows by `least_growth`, so a row is rarely rewritten."""
    by_size = sorted(files, key=lambda file: file.size_bytes)
    total = count = 0
    for position, file in enumerate(by_size, 1):
        if total + file.size_bytes > most_bytes:
            break
        if total >= least_growth * file.size_bytes:
            count = position
        total += file.size_bytes
    return by_size[:count]
