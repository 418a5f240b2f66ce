"""Which runs a prune deletes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.store import Snapshot, catalog

_SHOWN = ("id", "agent", "steps", "started_at")


@dataclass(frozen=True)
class PrunePlan:
    """What a prune would delete, to show before it does."""

    run_ids: Sequence[str]
    steps: int
    first: datetime | None
    last: datetime | None
    by_agent: dict[str, int]
    without_steps: int
    forks: int


def plan_prune(selection: Selection) -> PrunePlan:
    if not selection.filters:
        raise LoupeError("An empty filter would prune every run. Name the runs, such as --where user=u-17.")
    chosen = selection.runs().select(_SHOWN).collect()
    runs = _with_forks(chosen, selection.snapshot)
    agents = runs.group_by("agent").len().sort("len", "agent", descending=[True, False])
    everything = runs
    # One record does not state everything about its trace, so it cannot show that a value is absent.
    if all(one.dimension.is_stated and not one.excludes for one in selection.conditions):
        everything = pl.concat([runs, _traces_without_steps(selection)], how="diagonal")
    started = pl.col("started_at")
    steps, first, last = everything.select(pl.col("steps").sum(), first=started.min(), last=started.max()).row(0)
    ids = everything["id"].to_list()
    by_agent = dict(agents.iter_rows())
    return PrunePlan(ids, steps, first, last, by_agent, len(ids) - runs.height, forks=runs.height - chosen.height)


def _traces_without_steps(selection: Selection) -> pl.DataFrame:
    """Langfuse traces and OTLP logs whose steps never arrived. No report shows them, but they hold text."""
    with catalog.connect(selection.snapshot.store.root) as db:
        records = selection.snapshot.of_runs(catalog.runs_without_steps(db)).spans
    since, until = selection.bounds
    started = pl.col("started_at")
    tests = [started >= since if since else True, started < until if until else True]
    chosen = records.filter(*tests, *(one.test() for one in selection.conditions))
    return chosen.select(id="run_id", started_at=started).unique("id").collect()


def _with_forks(runs: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """A fork holds copies of its parent's messages, under a later date and without its user."""
    forks = snapshot.runs().drop_nulls("forked_from_step").select(*_SHOWN, "parent_run_id").collect()
    while True:
        children = forks.join(runs, left_on="parent_run_id", right_on="id", how="semi").join(runs, on="id", how="anti")
        if children.is_empty():
            return runs
        runs = pl.concat([runs, children.select(_SHOWN)])
