"""The selected runs, read a group at a time so that memory stays flat."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from loupe_core.analysis.pricing import PriceBook
from loupe_core.analysis.selection import Selection
from loupe_core.assemble.copies import best_copies
from loupe_core.model import Trace
from loupe_core.store import Snapshot
from loupe_core.tables import PAYLOADS
from loupe_core.traces import opened

Row = dict[str, Any]

_STEPS_A_GROUP = 3000


class StoredRun(NamedTuple):
    trace: Trace
    steps: list[Row]  # Rows of `steps/`, by idx.
    records: list[Row]  # Rows of `spans/` without payloads, one for each id: what the source itself said.


def stored_runs(selection: Selection) -> Iterator[StoredRun]:
    in_order = selection.runs().select("id", "steps", "started_at").sort("started_at", "id")
    groups = in_order.group_by((pl.col("steps") + 1).cum_sum() // _STEPS_A_GROUP, maintain_order=True).agg("id")
    for run_ids in groups.collect()["id"]:
        # Each group is read from a snapshot of its own: an export may outlast the files that it began with.
        yield from selection.snapshot.store.read(partial(_read, run_ids.to_list()))


def _read(run_ids: list[str], snapshot: Snapshot) -> list[StoredRun]:
    runs, steps, lazy_spans = snapshot.of_runs(run_ids)
    spans = lazy_spans.collect()
    records = defaultdict(list)
    for row in best_copies(spans.filter(pl.col("record") != "log").drop(*PAYLOADS, "source")).iter_rows(named=True):
        records[row["run_id"]].append(row)
    return [
        StoredRun(run.trace(), run.steps.to_dicts(), records[run.run.id])
        for run in opened(runs, steps, spans.lazy(), prices=PriceBook())
    ]
