"""The selected runs, read one group at a time to limit memory."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.analysis.traces import OpenRun
from loupe_core.assemble.copies import best_copies
from loupe_core.schema.model import Run, Step, Trace
from loupe_core.schema.spans import Content
from loupe_core.schema.tables import PAYLOADS
from loupe_core.store import Snapshot
from loupe_core.store.scores import current_scores

Row = dict[str, Any]

_STEPS_A_GROUP = 3000


class StoredRun(NamedTuple):
    trace: Trace
    steps: list[Row]  # Rows of `steps/`, by idx.
    records: list[Row]  # Rows of `spans/` without payloads, one for each id: what the source itself said.
    scores: list[Row]


def stored_runs(selection: Selection) -> Iterator[StoredRun]:
    in_order = selection.runs().select("id", "steps", "started_at").sort("started_at", "id")
    groups = in_order.group_by((pl.col("steps") + 1).cum_sum() // _STEPS_A_GROUP, maintain_order=True).agg("id")
    for run_ids in groups.collect()["id"]:
        # Each group uses a new snapshot, because files may be replaced during a long export.
        yield from selection.snapshot.store.read(partial(_read, run_ids.to_list()))


def _read(run_ids: list[str], snapshot: Snapshot) -> list[StoredRun]:
    tables = snapshot.of_runs(run_ids)
    runs = [Run(**row) for row in tables.runs.sort("started_at", "id").collect().iter_rows(named=True)]
    if not runs:
        return []  # They have been pruned since the export began.
    steps, spans = tables.steps.sort("run_id", "idx").collect(), tables.spans.collect()
    stored = {run.id: StoredRun(Trace(run=run, steps=[]), [], [], []) for run in runs}
    for row in current_scores(snapshot).filter(pl.col("run_id").is_in(list(stored))).iter_rows(named=True):
        stored[row["run_id"]].scores.append(row)
    for row, content in zip(steps.iter_rows(named=True), _contents(runs[0], steps, spans), strict=True):
        own = stored[row["run_id"]]
        own.steps.append(row)
        own.trace.steps.append(Step(**row, input=content.input, output=content.output, attributes=content.attributes))
    for row in best_copies(spans.filter(pl.col("record") != "log").drop(*PAYLOADS, "source")).iter_rows(named=True):
        if row["run_id"] in stored:
            stored[row["run_id"]].records.append(row)
    return list(stored.values())


def _contents(first: Run, steps: pl.DataFrame, spans: pl.DataFrame) -> Iterable[Content]:
    """Opening a run takes about twelve queries, whatever its size. So the whole group is opened as one long run."""
    row = pl.int_range(pl.len(), dtype=pl.Int32)
    span_id = pl.concat_str("run_id", "span_id", separator="\0")
    joined = steps.with_columns(idx=row, twin_of=pl.col("twin_of") - pl.col("idx") + row, span_id=span_id)
    return OpenRun(first, joined, spans.lazy().with_columns(span_id=span_id)).contents().values()
