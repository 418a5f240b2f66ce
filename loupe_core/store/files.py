"""The store's immutable Parquet files: their names, and writing and scanning them."""

import errno
import io
import os
import re
import secrets
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path

import polars as pl

from loupe_core.errors import LoupeError
from loupe_core.schema.sums import sum_tables
from loupe_core.schema.tables import DERIVED_TABLES, TABLES

FORMAT = 2
FORMAT_KEY = "loupe.format"  # In each file's metadata, so that the format is known without the catalog.
NAME = re.compile(r"[0-9a-f]{16}(-[0-9a-f]{8})+\.parquet(\.tmp)?")
HOW_TO_REPAIR = "Run `loupe ingest --rebuild` on this store."

_RECORD_GROUP_BYTES = 8 << 20  # Opening a step reads about this much.
_PART_GROUP_ROWS = 1 << 16
# Each page is compressed separately. It must be large, so that zstd finds the messages that a run's requests repeat.
_PAGE_BYTES = 2 << 20
_ZSTD_LEVEL = 2  # The default, 3, takes 50% longer and saves only 2%.


class Damaged(LoupeError):
    """A file of the store cannot be read."""


class NewerFormat(LoupeError):
    def __init__(self, root: Path, version: int) -> None:
        super().__init__(
            f"The store at {root} has format {version}, and this Loupe knows formats up to {FORMAT}. "
            "It was left untouched: upgrade Loupe."
        )


@dataclass(frozen=True)
class File:
    """One entry of the catalog: a file of a record table, or a *part*.

    A part is one file in each derived table. These files have the same name, and hold the same runs of one `day`.
    """

    name: str  # The path below each table's folder.
    tables: tuple[str, ...]
    day: str | None
    rows: int  # In the first of its tables.
    size_bytes: int  # In memory.

    @property
    def is_part(self) -> bool:
        return TABLES[self.tables[0]].is_derived

    def paths(self, root: Path) -> list[Path]:
        return [root / table / self.name for table in self.tables]


@dataclass(frozen=True)
class NewFile:
    """A file that is on disk, with what the catalog must know to make it live."""

    file: File
    run_ids: Sequence[str]
    sources: Sequence[str] = ()


def scan(root: Path, table: str, files: Iterable[File]) -> pl.LazyFrame:
    """The rows of `table` in those of `files` that belong to it."""
    return scan_paths(table, [_path(root, table, file.name) for file in files if table in file.tables])


@lru_cache(maxsize=1 << 14)
def _path(root: Path, table: str, name: str) -> Path:
    """A report scans the same files many times, and making their paths would take as long as a small scan."""
    return root / table / name


def scan_paths(table: str, paths: Sequence[Path]) -> pl.LazyFrame:
    """Every read of a table goes through here. A column that an older file lacks is null."""
    if not paths:
        return _empty(table)
    for path in paths:
        _check(path, path.stat().st_mtime_ns)
    schema = TABLES[table].schema
    return pl.scan_parquet([*paths], schema=schema, missing_columns="insert", glob=False, hive_partitioning=False)


@cache
def _empty(table: str) -> pl.LazyFrame:
    return TABLES[table].schema.to_frame().lazy()


def files_on_disk(root: Path, table: str) -> list[Path]:
    """All finished files of a table, whether or not the catalog lists them."""
    return sorted(path for path in (root / table).glob("*/*.parquet") if NAME.fullmatch(path.name))


def format_of(path: Path) -> int:
    with path.open("rb") as file:
        return int(pl.read_parquet_metadata(file)[FORMAT_KEY])


def run_ids_in(root: Path, file: File) -> list[str]:
    table = "runs" if file.is_part else file.tables[0]
    ids = scan(root, table, [file]).select(TABLES[table].run_key).drop_nulls().unique()
    return ids.collect().to_series().to_list()


def write_records(root: Path, table: str, rows: pl.DataFrame) -> list[NewFile]:
    """One file of a record table, or none if there are no rows."""
    if rows.is_empty():
        return []
    rows = rows.sort(TABLES[table].order, maintain_order=True)
    data = _encode(rows, row_group_size=max(1, rows.height * _RECORD_GROUP_BYTES // int(rows.estimated_size())))
    name = f"read={datetime.now(UTC):%Y-%m}/{_name(data)}"
    write_durably(root / table / name, data)
    return [describe_records(table, name, rows)]


def describe_records(table: str, name: str, rows: pl.DataFrame) -> NewFile:
    file = File(name, (table,), None, rows.height, int(rows.estimated_size()))
    run_ids = rows[TABLES[table].run_key].drop_nulls().unique(maintain_order=True)
    return NewFile(file, run_ids.to_list(), rows["source"].unique().to_list())


def write_parts(root: Path, steps: pl.DataFrame, runs: pl.DataFrame) -> list[NewFile]:
    """One part for each UTC day on which a run started. The rows must be sorted."""
    frames = {"steps": steps, "runs": runs, **sum_tables(steps, runs)}
    by_day = {table: _by_day(frames[table], table) for table in DERIVED_TABLES}
    written = []
    for day in by_day["runs"]:
        rows = [by_day[table].get(day, frames[table].clear())[TABLES[table].schema.names()] for table in DERIVED_TABLES]
        contents = list(map(_encode_part, DERIVED_TABLES, rows))
        size_bytes = int(sum(frame.estimated_size() for frame in rows))
        file = File(f"date={day}/{_name(*contents)}", DERIVED_TABLES, day, rows[0].height, size_bytes)
        for path, data in zip(file.paths(root), contents, strict=True):
            write_durably(path, data)
        written.append(NewFile(file, by_day["runs"][day]["id"].to_list()))
    return written


def without_runs(root: Path, part: File, run_ids: Sequence[str]) -> list[NewFile]:
    """Write a part again without some of its runs."""
    steps, runs = (
        scan(root, table, [part]).filter(~pl.col(TABLES[table].run_key).is_in(run_ids)).collect()
        for table in ("steps", "runs")
    )
    return write_parts(root, steps, runs)


def is_intact(path: Path) -> bool:
    """Parquet readers often do not notice a flipped bit, so each file carries its checksum in its name."""
    try:
        return f"-{zlib.crc32(path.read_bytes()):08x}" in path.stem
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EIO):  # EIO: a bad sector.
            return False
        raise


@lru_cache(maxsize=1 << 14)
def _check(path: Path, modified_ns: int) -> None:
    """Verify a file's checksum once per process, and again when its modification time changes."""
    if not is_intact(path):
        path.stat()  # If the file was deleted just now, raise that error instead.
        raise Damaged(f"{path} is damaged. {HOW_TO_REPAIR}")


def _name(*contents: bytes) -> str:
    return secrets.token_hex(8) + "".join(f"-{zlib.crc32(data):08x}" for data in contents) + ".parquet"


def write_durably(path: Path, data: bytes) -> None:
    """Write a temporary file, sync it and rename it. After a crash, `path` is complete or absent."""
    is_new_folder = not path.parent.is_dir()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".tmp")
    with draft.open("wb") as out:
        out.write(data)
        out.flush()
        os.fsync(out.fileno())
    draft.replace(path)
    for folder in path.parents[: 3 if is_new_folder else 1]:
        _sync_folder(folder)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, and its file system makes renames durable.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _by_day(frame: pl.DataFrame, table: str) -> dict[str, pl.DataFrame]:
    days = frame.with_columns(day=pl.col(str(TABLES[table].run_start)).dt.date()).partition_by(
        "day", as_dict=True, include_key=False
    )
    return {str(day): rows for (day,), rows in days.items()}


def _encode_part(table: str, rows: pl.DataFrame) -> bytes:
    """Sums are always read whole, so statistics would only make their many small files slower to open."""
    if TABLES[table].run_key:
        return _encode(rows, row_group_size=_PART_GROUP_ROWS)
    return _encode(rows, row_group_size=max(1, rows.height), statistics=False)


def _encode(frame: pl.DataFrame, *, row_group_size: int, statistics: bool = True) -> bytes:
    buffer = io.BytesIO()
    metadata = {FORMAT_KEY: str(FORMAT)}
    frame.write_parquet(
        buffer,
        row_group_size=row_group_size,
        data_page_size=_PAGE_BYTES,
        compression_level=_ZSTD_LEVEL,
        statistics=statistics,
        metadata=metadata,
    )
    return buffer.getvalue()
