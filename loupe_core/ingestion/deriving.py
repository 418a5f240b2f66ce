"""Bring `steps/` and `runs/` up to date with `spans/`."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import accumulate
from pathlib import Path

import polars as pl

from loupe_core.assemble import ASSEMBLER_VERSION, assemble
from loupe_core.importers import format_traits
from loupe_core.store import catalog
from loupe_core.store.files import File, NewFile, run_ids_in, scan, without_runs, write_parts
from loupe_core.store.writer import Writer

GROUP_SPANS = 120_000  # Bounds the memory of one task.


def derive(writer: Writer, executor: Executor, *, workers: int) -> None:
    """Assemble the runs of every pending span file, whoever committed it."""
    if catalog.assembler_version(writer.db) != ASSEMBLER_VERSION:
        writer.derive_again(ASSEMBLER_VERSION)
    while pending := catalog.pending_files(writer.db):
        _derive_groups(writer, executor, _groups(pending, workers)[: 2 * workers])


def assemble_runs(root: Path, run_ids: Sequence[str], files: Sequence[File]) -> list[NewFile]:
    """The task that writes the parts of some runs."""
    spans = scan(root, "spans", files).filter(pl.col("run_id").is_in(run_ids))
    return write_parts(root, assemble(spans, format_traits())._asdict())


def _groups(files: Sequence[File], workers: int) -> list[list[File]]:
    """Groups of about one size, and the same number for each worker, so that all finish together."""
    total = sum(file.rows for file in files)
    count = workers * math.ceil(total / (workers * GROUP_SPANS))
    groups: dict[int, list[File]] = {}
    for file, end in zip(files, accumulate(file.rows for file in files), strict=True):
        groups.setdefault(int((end - file.rows / 2) * count / total), []).append(file)
    return list(groups.values())


def _derive_groups(writer: Writer, executor: Executor, groups: Sequence[Sequence[File]]) -> None:
    root = writer.root
    taken: set[str] = set()
    outdated: dict[File, list[str]] = {}
    futures = []
    for group in groups:
        run_ids = sorted({run_id for file in group for run_id in run_ids_in(root, file)} - taken)
        if not run_ids:
            continue
        taken.update(run_ids)
        holders = catalog.files_of(writer.db, run_ids)
        futures.append(executor.submit(assemble_runs, root, run_ids, list(holders)))
        for file, held in holders.items():
            if file.is_part:
                outdated.setdefault(file, []).extend(held)
    futures += [executor.submit(without_runs, root, part, held) for part, held in outdated.items()]
    writer.commit(
        added=[new for future in futures for new in future.result()],
        retired=list(outdated),
        assembled=[file for group in groups for file in group],
    )
