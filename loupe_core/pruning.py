"""Delete runs, or just their content, for good."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.ingestion.deriving import derive, without_runs
from loupe_core.ingestion.executors import InProcess
from loupe_core.store import Store, catalog
from loupe_core.store.files import File, NewFile, scan, write_spans
from loupe_core.store.forgetting import remember_pruned, without_pruned
from loupe_core.store.location import DAMAGED
from loupe_core.store.writer import tidy, writing


@dataclass(frozen=True)
class Doomed:
    """What a prune would delete, to show before it does."""

    run_ids: Sequence[str]
    steps: int
    first: datetime | None
    last: datetime | None
    by_agent: dict[str, int]


@dataclass(frozen=True)
class Pruned:
    """`sources` are the files that still hold the runs, and `remains` the files of the store that might."""

    sources: list[Path]
    remains: list[Path]


def doomed(selection: Selection) -> Doomed:
    if not selection.filters:
        raise LoupeError("An empty filter would prune every run. Name them, such as --where user=u-17.")
    runs = selection.runs().select("id", "agent", "steps", "started_at").collect()
    started = pl.col("started_at")
    steps, first, last = runs.select(pl.col("steps").sum(), first=started.min(), last=started.max()).row(0)
    agents = runs.group_by("agent").len().sort("len", "agent", descending=[True, False])
    return Doomed(runs["id"].to_list(), steps, first, last, dict(agents.iter_rows()))


def prune(store: Store, run_ids: Sequence[str], *, payloads_only: bool = False) -> Pruned:
    """The ids are noted first and the runs leave reports last, so an interrupted prune can be run again."""
    root = store.root
    with store.naming_damage(), writing(root) as writer:
        derive(writer, InProcess(), workers=1)  # So that no rewritten file is one that still waits to be assembled.
        remember_pruned(root, run_ids, payloads_only=payloads_only)
        holders = catalog.files_of(writer.db, run_ids)
        added: list[NewFile] = []
        retired: list[File] = []
        sources: set[str] = set()
        for file, held in holders.items():
            if not file.day:
                spans = scan(root, "spans", [file]).collect()
                sources.update(spans.filter(pl.col("run_id").is_in(held))["source"].unique())
                kept = without_pruned(root, spans)
                added += [] if kept.is_empty() else [write_spans(root, kept)]
            elif payloads_only:
                continue
            else:
                added += without_runs(root, file, held)
            retired.append(file)
        writer.commit(added=added, retired=retired)
        writer.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    remains = tidy(root) + sorted((root / DAMAGED).glob("*"))
    return Pruned(sorted(path for path in map(Path, sources) if path.exists()), remains)
