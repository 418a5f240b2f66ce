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
from functools import lru_cache
from pathlib import Path
from typing import Literal

import polars as pl

from loupe_core.errors import LoupeError
from loupe_core.tables import RUNS, SPANS, STEPS

FORMAT = 1
FORMAT_KEY = "loupe.format"  # In each file's metadata, so that the format is known without the catalog.
NAME = re.compile(r"[0-9a-f]{16}(-[0-9a-f]{8})+\.parquet(\.tmp)?")
WAY_BACK = "Run `loupe ingest --rebuild` on this store."

Table = Literal["spans", "steps", "runs"]

_SCHEMAS = {"spans": SPANS, "steps": STEPS, "runs": RUNS}
_SPAN_GROUP_BYTES = 8 << 20  # Opening a step reads about this much.
_PAGE_BYTES = 2 << 20  # Each page is compressed on its own: it must be large for zstd to find a run's repeated history.
_LEVEL = 2  # Of zstd. Its default, 3, takes half as long again to save 2%.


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
    """A span file or, with a `day`, a part: a file in `steps/` and its namesake in `runs/`, for the same runs."""

    name: str  # Its path below the table's folder.
    day: str | None
    rows: int
    weight: int  # Bytes in memory.

    @property
    def tables(self) -> tuple[Table, ...]:
        return ("steps", "runs") if self.day else ("spans",)

    def paths(self, root: Path) -> list[Path]:
        return [root / table / self.name for table in self.tables]


@dataclass(frozen=True)
class NewFile:
    """A file that is on disk, with what the catalog must know to make it live."""

    file: File
    run_ids: Sequence[str]
    sources: Sequence[str] = ()


def scan(root: Path, table: Table, files: Iterable[File]) -> pl.LazyFrame:
    paths = [root / table / file.name for file in files]
    if not paths:
        return _SCHEMAS[table].to_frame().lazy()
    for path in paths:
        _check(path, path.stat().st_mtime_ns)
    return pl.scan_parquet(paths, schema=_SCHEMAS[table], glob=False, hive_partitioning=False)


def run_ids_in(root: Path, file: File) -> list[str]:
    ids = scan(root, "runs", [file]).select("id") if file.day else scan(root, "spans", [file]).select("run_id").unique()
    return ids.collect().to_series().to_list()


def write_spans(root: Path, spans: pl.DataFrame) -> NewFile:
    """Sorted by run, so that a run's repeated history compresses and the row groups' statistics find it."""
    spans = spans.sort("run_id", maintain_order=True)
    weight = int(spans.estimated_size())
    data = _encode(spans, row_group_size=max(1, spans.height * _SPAN_GROUP_BYTES // weight))
    name = f"read={datetime.now(UTC):%Y-%m}/{_name(data)}"
    write_durably(root / "spans" / name, data)
    return describe_spans(name, spans)


def describe_spans(name: str, spans: pl.DataFrame) -> NewFile:
    file = File(name, None, spans.height, int(spans.estimated_size()))
    return NewFile(file, spans["run_id"].unique(maintain_order=True).to_list(), spans["source"].unique().to_list())


def write_parts(root: Path, steps: pl.DataFrame, runs: pl.DataFrame) -> list[NewFile]:
    """One part for each UTC day on which any of `runs` started."""
    steps_of = _by_day(steps, "run_started_at")
    written = []
    for day, day_runs in _by_day(runs, "started_at").items():
        day_steps = steps_of.get(day, steps.clear())
        weight = int(day_steps.estimated_size() + day_runs.estimated_size())
        contents = [_encode(frame, row_group_size=1 << 17) for frame in (day_steps, day_runs)]
        file = File(f"date={day}/{_name(*contents)}", day, day_steps.height, weight)
        for path, data in zip(file.paths(root), contents, strict=True):
            write_durably(path, data)
        written.append(NewFile(file, day_runs["id"].to_list()))
    return written


def is_intact(path: Path) -> bool:
    """Parquet readers take many a flipped bit for data, so each file carries its checksum in its name."""
    try:
        return f"-{zlib.crc32(path.read_bytes()):08x}" in path.stem
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EIO):  # EIO: a bad sector.
            return False
        raise


@lru_cache(maxsize=1 << 14)
def _check(path: Path, modified_ns: int) -> None:
    """A process checks each file once, and again if it was touched."""
    if not is_intact(path):
        path.stat()  # If it has only just gone, that is the error.
        raise Damaged(f"{path} is damaged. {WAY_BACK}")


def _name(*contents: bytes) -> str:
    return secrets.token_hex(8) + "".join(f"-{zlib.crc32(data):08x}" for data in contents) + ".parquet"


def write_durably(path: Path, data: bytes) -> None:
    """Write beside `path`, sync and rename: after a crash the file is whole or absent."""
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
    if os.name == "posix":  # Windows cannot open a folder, and journals renames itself.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _by_day(frame: pl.DataFrame, column: str) -> dict[str, pl.DataFrame]:
    days = frame.with_columns(day=pl.col(column).dt.date()).partition_by("day", as_dict=True, include_key=False)
    return {str(day): rows for (day,), rows in days.items()}


def _encode(frame: pl.DataFrame, *, row_group_size: int) -> bytes:
    buffer = io.BytesIO()
    metadata = {FORMAT_KEY: str(FORMAT)}
    frame.write_parquet(
        buffer, row_group_size=row_group_size, data_page_size=_PAGE_BYTES, compression_level=_LEVEL, metadata=metadata
    )
    return buffer.getvalue()
