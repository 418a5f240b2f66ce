"""Bring `steps/` and `runs/` up to date with `spans/`."""

import math
from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from itertools import accumulate
from pathlib import Path

import polars as pl

from loupe_core.assemble import ASSEMBLER_VERSION, assemble
from loupe_core.store import catalog
from loupe_core.store.files import File, NewFile, run_ids_in, scan, write_parts
from loupe_core.store.writer import Writer

GROUP_SPANS = 120_000  # Bounds the memory of one task.


def derive(writer: Writer, executor: Executor, *, workers: int) -> None:
    """Assemble the runs of every pending span file, whoever committed it."""
    if catalog.assembler_version(writer.db) != ASSEMBLER_VERSION:
        writer.derive_again(ASSEMBLER_VERSION)
    while pending := catalog.span_files(writer.db, pending=True):
        _derive_groups(writer, executor, _groups(pending, workers)[: 2 * workers])


def assemble_runs(root: Path, run_ids: Sequence[str], span_files: Sequence[File]) -> list[NewFile]:
    """The task that writes the parts of some runs."""
    return write_parts(root, *assemble(scan(root, "spans", span_files).filter(pl.col("run_id").is_in(run_ids))))


def without_runs(root: Path, part: File, run_ids: Collection[str]) -> list[NewFile]:
    """The task that writes what remains of a part when some of its runs leave it."""
    steps = scan(root, "steps", [part]).filter(~pl.col("run_id").is_in(run_ids))
    runs = scan(root, "runs", [part]).filter(~pl.col("id").is_in(run_ids))
    return write_parts(root, steps.collect(), runs.collect())


def _groups(files: Sequence[File], workers: int) -> list[list[File]]:
    """Groups of about one size, and as many for each worker, so that none waits for the last."""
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
        futures.append(executor.submit(assemble_runs, root, run_ids, [file for file in holders if not file.day]))
        for file, held in holders.items():
            if file.day:
                outdated.setdefault(file, []).extend(held)
    futures += [executor.submit(without_runs, root, part, held) for part, held in outdated.items()]
    writer.commit(
        added=[new for future in futures for new in future.result()],
        retired=list(outdated),
        assembled=[file for group in groups for file in group],
    )
