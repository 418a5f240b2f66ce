"""Bring the derived tables up to date with `spans/`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

import polars as pl

from loupe_core.assemble import ASSEMBLER_VERSION, assemble
from loupe_core.importers import format_traits
from loupe_core.ingestion.twin_search import linked_runs
from loupe_core.store import catalog
from loupe_core.store.files import File, NewFile, run_ids_in, scan, without_runs, write_parts
from loupe_core.store.writer import Writer

GROUP_SPANS = 120_000  # Limits the memory of one task.
_GROUP_RUNS = 10_000  # The same, for runs whose number of spans is not known.


def derive(writer: Writer, executor: Executor, *, workers: int) -> None:
    """Assemble the runs of every pending span file, including those that another writer committed."""
    if catalog.assembler_version(writer.db) != ASSEMBLER_VERSION:
        writer.derive_again(ASSEMBLER_VERSION)
    while pending := catalog.pending_files(writer.db):
        _derive_groups(writer, executor, _groups(pending, workers)[: 2 * workers])


def assemble_runs(root: Path, run_ids: Sequence[str], files: Sequence[File]) -> list[NewFile]:
    """The task that writes the parts of some runs."""
    spans = scan(root, "spans", files).filter(pl.col("run_id").is_in(run_ids))
    return write_parts(root, *assemble(spans, format_traits()))


def _groups(files: Sequence[File], workers: int) -> list[list[File]]:
    """Groups of about one size, and the same number for each worker, so that all finish together."""
    total = sum(file.rows for file in files)
    count = workers * math.ceil(total / (workers * GROUP_SPANS))
    groups: dict[int, list[File]] = {}
    for file, end in zip(files, accumulate(file.rows for file in files), strict=True):
        groups.setdefault(int((end - file.rows / 2) * count / total), []).append(file)
    return list(groups.values())


def _derive_groups(writer: Writer, executor: Executor, groups: Sequence[Sequence[File]]) -> None:
    """One commit, so that no reader sees a call in two traces counted twice."""
    task_of: dict[str, int] = {}
    tasks: list[list[str]] = []
    for group in groups:
        run_ids = {run_id for file in group for run_id in run_ids_in(writer.root, file)} - task_of.keys()
        task_of |= dict.fromkeys(run_ids, len(tasks))
        tasks.append(sorted(run_ids))
    change = _Change(writer, executor)
    change.assemble(tasks)
    # Twins that were in one task have been matched already.
    linked = (runs for runs in change.linked_runs(task_of) if len({task_of.get(run_id) for run_id in runs}) > 1)
    change.assemble(_as_tasks(linked))
    writer.commit(added=change.added, retired=change.retired, assembled=[file for group in groups for file in group])


def _as_tasks(groups: Iterable[set[str]]) -> Iterator[list[str]]:
    task: list[str] = []
    for runs in groups:
        task += runs
        if len(task) >= _GROUP_RUNS:
            yield task
            task = []
    yield task


@dataclass
class _Change:
    """Parts that are written but not committed yet, and the live parts that they will replace."""

    writer: Writer
    executor: Executor
    added: list[NewFile] = field(default_factory=list)
    retired: list[File] = field(default_factory=list)

    def assemble(self, tasks: Iterable[Sequence[str]]) -> None:
        """Assemble each list of runs together, and take those runs out of the parts that held them."""
        root = self.writer.root
        futures = []
        moved: dict[File, list[str]] = {}
        for run_ids in filter(None, tasks):
            holders = catalog.files_of(self.writer.db, run_ids)
            futures.append(self.executor.submit(assemble_runs, root, run_ids, list(holders)))
            wanted = set(run_ids)
            parts = {file: held for file, held in holders.items() if file.is_part and file not in self.retired}
            parts |= {new.file: held for new in self.added if (held := list(wanted.intersection(new.run_ids)))}
            for part, held in parts.items():
                moved.setdefault(part, []).extend(held)
        futures += [self.executor.submit(without_runs, root, part, held) for part, held in moved.items()]
        written = [new for future in futures for new in future.result()]
        uncommitted = {new.file for new in self.added}
        self.retired += [part for part in moved if part not in uncommitted]
        self.added = [new for new in self.added if new.file not in moved] + written
        for path in (path for part in moved.keys() & uncommitted for path in part.paths(root)):
            path.unlink()

    def linked_runs(self, changed: Iterable[str]) -> list[set[str]]:
        added, retired = [new.file for new in self.added], set(self.retired)
        before = [file for file in catalog.live_files(self.writer.db) if file.is_part]
        after = [part for part in before if part not in retired] + added
        days = (str(part.day) for part in (*added, *retired))
        return linked_runs(self.writer.root, list(changed), days=days, before=before, after=after)
