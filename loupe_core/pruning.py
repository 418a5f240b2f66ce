"""Delete runs, or just their content, for good."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.filter import DATE_KEYS
from loupe_core.ingestion.deriving import derive, without_runs
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.executors import InProcess
from loupe_core.ingestion.pipeline import ingest_files
from loupe_core.receiver.inbox import Inbox
from loupe_core.store import Snapshot, Store, catalog, ledger
from loupe_core.store.files import File, NewFile, scan, write_spans
from loupe_core.store.forgetting import discreet, remember_pruned, without_pruned
from loupe_core.store.location import CATALOG, DAMAGED
from loupe_core.store.writer import Writer, tidy, writing
from loupe_core.tables import LABELS

_SHOWN = ("id", "agent", "steps", "started_at")
_INBOX_SECONDS = 20  # Longer than a receiver keeps adding to one segment.


@dataclass(frozen=True)
class Doomed:
    """What a prune would delete, to show before it does."""

    run_ids: Sequence[str]
    steps: int
    first: datetime | None
    last: datetime | None
    by_agent: dict[str, int]
    without_steps: int
    forks: int


@dataclass(frozen=True)
class Pruned:
    """`sources` are the files that still hold the runs, and `remains` the files of the store that might."""

    sources: list[Path]
    remains: list[Path]


@dataclass(frozen=True)
class _Described(Snapshot):
    """In place of the runs, Langfuse traces and OTLP logs whose steps never came. They hold text, in no report."""

    def runs(self, since: datetime | None = None, until: datetime | None = None) -> pl.LazyFrame:
        with catalog.connect(self.store.root) as db:
            rows = self.of_runs(catalog.runs_without_steps(db)).spans
        started = pl.col("started_at")
        rows = rows.filter(started >= since) if since else rows
        return (rows.filter(started < until) if until else rows).rename({"run_id": "id"})


def settle(store: Store) -> list[Path]:
    """Finish what writers have begun, so that a filter sees all the store holds. Return the files that will not go."""
    inbox = Inbox(store)
    segments = [Path(found.path) for found in discover([inbox.folder]).files]
    deadline = time.monotonic() + _INBOX_SECONDS
    while True:
        ingest_files(store, discover(segments))
        inbox.sweep()
        segments = list(filter(Path.exists, segments))
        if not segments or time.monotonic() > deadline:
            return segments + tidy(store.root) + sorted((store.root / DAMAGED).glob("*"))
        time.sleep(0.2)


def doomed(selection: Selection) -> Doomed:
    if not selection.filters:
        raise LoupeError("An empty filter would prune every run. Name them, such as --where user=u-17.")
    chosen = selection.runs().select(_SHOWN).collect()
    runs = _with_forks(chosen, selection.snapshot)
    agents = runs.group_by("agent").len().sort("len", "agent", descending=[True, False])
    everything = runs
    if all(key in (*LABELS, *DATE_KEYS, "tag") for one in selection.filters for key in one.params()):
        described = replace(selection, snapshot=_Described(selection.snapshot.store, (), ())).runs()
        everything = pl.concat([runs, described.select("id", "started_at").unique("id").collect()], how="diagonal")
    started = pl.col("started_at")
    steps, first, last = everything.select(pl.col("steps").sum(), first=started.min(), last=started.max()).row(0)
    ids = everything["id"].to_list()
    by_agent = dict(agents.iter_rows())
    return Doomed(ids, steps, first, last, by_agent, len(ids) - runs.height, forks=runs.height - chosen.height)


def _with_forks(runs: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """A fork holds copies of its parent's messages, under a later date and without its user."""
    forks = snapshot.runs().drop_nulls("forked_from_step").select(*_SHOWN, "parent_run_id").collect()
    while True:
        children = forks.join(runs, left_on="parent_run_id", right_on="id", how="semi").join(runs, on="id", how="anti")
        if children.is_empty():
            return runs
        runs = pl.concat([runs, children.select(_SHOWN)])


def prune(store: Store, run_ids: Sequence[str], *, payloads_only: bool = False) -> Pruned:
    """The ids are noted first and the runs leave reports last, so an interrupted prune can be run again."""
    with store.naming_damage(), writing(store.root) as writer:
        derive(writer, InProcess(), workers=1)  # So that no rewritten file is one that still waits to be assembled.
        remember_pruned(store.root, run_ids, payloads_only=payloads_only)
        _forget_quotations(writer)
        stored_as = _rewrite(writer, run_ids, payloads_only=payloads_only)
        sources = {Path(path) for paths in ledger.holding(writer.db, stored_as).values() for path in paths}
    remains = settle(store)
    return Pruned(sorted(filter(Path.exists, sources)), remains)


def _forget_quotations(writer: Writer) -> None:
    refused = ledger.with_problems(writer.db)
    if (cleaned := discreet(writer.root, refused)) != refused:
        writer.commit(sources=cleaned)
    writer.db.execute("VACUUM")  # SQLite leaves old copies of rows in its pages, and in its log.
    is_busy, *_ = writer.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if is_busy:
        raise LoupeError(f"Another program keeps reading {writer.root / CATALOG}. Close it, and run the prune again.")


def _rewrite(writer: Writer, run_ids: Sequence[str], *, payloads_only: bool) -> set[str]:
    """Replace the files that hold the runs, and return the sources that their spans name."""
    root = writer.root
    added: list[NewFile] = []
    retired: list[File] = []
    sources: set[str] = set()
    for file, held in catalog.files_of(writer.db, run_ids).items():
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
    return sources
