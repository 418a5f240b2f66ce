"""Which runs a prune deletes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from loupe_core.analysis.attribute_names import attribute_names
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.schema.aliases import with_old_names
from loupe_core.schema.dimensions import closest_name
from loupe_core.schema.filter import Condition, conditions
from loupe_core.store import Snapshot, catalog
from loupe_core.store.forgetting import score_keys
from loupe_core.store.scores import with_runs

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
    by_inner_step: int  # Runs that pass only because one of their steps has a value that the run itself does not.
    copies: int  # Forks and twins of the runs that pass.
    kept_twins: Sequence[str]  # Runs that stay, and that count a call which a deleted run recorded too.
    scores: int
    score_keys: Sequence[str]  # Of those scores that do not name one of `run_ids`.


def plan_prune(selection: Selection) -> PrunePlan:
    if not selection.filters:
        raise LoupeError("An empty filter would prune every run. Name the runs, such as --where user=u-17.")
    snapshot = selection.snapshot
    asked = _conditions(selection)
    in_period = snapshot.runs(*selection.bounds)
    chosen = in_period.filter(True, *(_in_any_record(one, snapshot) for one in asked)).select(_SHOWN).collect()
    by_own_value = in_period.filter(True, *(one.test() for one in asked)).select(pl.len()).collect().item()
    twins = snapshot.steps().drop_nulls("twin_run_id").select(id="run_id", original="twin_run_id").unique().collect()
    runs = _with_copies(chosen, twins, snapshot)
    agents = runs.group_by("agent").len().sort("len", "agent", descending=[True, False])
    everything = runs
    # One record does not state everything about its trace, so it cannot show that a value is absent.
    if all(one.dimension.is_stated and not one.excludes for one in asked):
        everything = pl.concat([runs, _traces_without_steps(selection, asked)], how="diagonal")
    started = pl.col("started_at")
    steps, first, last = everything.select(pl.col("steps").sum(), first=started.min(), last=started.max()).row(0)
    scores = _scores(selection, asked, everything["id"])
    return PrunePlan(
        run_ids=everything["id"].to_list(),
        steps=steps,
        first=first,
        last=last,
        by_agent=dict(agents.iter_rows()),
        without_steps=everything.height - runs.height,
        by_inner_step=chosen.height - by_own_value,
        copies=runs.height - chosen.height,
        kept_twins=sorted(set(twins.join(runs, on="id")["original"]) - set(runs["id"])),
        scores=score_keys(scores).n_unique(),
        score_keys=score_keys(scores.filter(~_is_among("run_id", everything["id"]))).unique().to_list(),
    )


def split_attributes(selection: Selection) -> tuple[list[str], list[str]]:
    """The store's attributes that stay when content is deleted, and those that go.

    Raises if `keep_attributes` seems to misspell one that would go, since nothing brings it back.
    """
    names, keep = set(attribute_names(selection.snapshot)), selection.settings.kept_attributes
    for unknown in sorted(keep - names):
        if meant := closest_name(unknown, names - keep):
            raise LoupeError(
                f"Nothing was deleted: keep_attributes lists {unknown!r}, which no run has. Did you mean {meant!r}? "
                "Fix or remove it in the settings file."
            )
    return sorted(names & keep), sorted(names - keep)


def _conditions(selection: Selection) -> list[Condition]:
    """Deleting an old name leaves the runs with its new name, although a report would show both."""
    aliases = selection.settings.aliases
    asked = [with_old_names(condition, aliases) for one in selection.filters for condition in conditions(one)]
    return [shown if shown.excludes else one for one, shown in zip(asked, selection.conditions, strict=True)]


def _in_any_record(condition: Condition, snapshot: Snapshot) -> pl.Expr:
    """A run has one user, but its steps may name others. An erasure must find those too."""
    if condition.excludes or not condition.dimension.is_stated:
        return condition.test()
    records = snapshot.spans().filter(condition.dimension.record_matches(condition.values))
    ids = records.select("run_id").unique().collect(engine="streaming")
    return condition.test() | pl.col("id").is_in(ids["run_id"].implode())


def _traces_without_steps(selection: Selection, asked: Sequence[Condition]) -> pl.DataFrame:
    """Langfuse traces and OTLP logs whose steps never arrived. No report shows them, but they hold text."""
    with catalog.connect(selection.snapshot.store.root) as db:
        records = selection.snapshot.of_runs(catalog.runs_without_steps(db)).spans
    since, until = selection.bounds
    started = pl.col("started_at")
    tests = [started >= since if since else True, started < until if until else True]
    chosen = records.filter(*tests, *(one.dimension.record_matches(one.values) for one in asked))
    return chosen.select(id="run_id", started_at=started).unique("id").collect()


def _scores(selection: Selection, asked: Sequence[Condition], run_ids: pl.Series) -> pl.DataFrame:
    """The stored scores of these runs, and those that pass the filter by their own user, session and time."""
    scores = with_runs(selection.snapshot.scores().collect(), selection.snapshot)
    chosen = _is_among("run_id", run_ids) | _is_among("found_run", run_ids)
    if all(one.dimension.name in ("user", "session") and not one.excludes for one in asked):
        since, until = selection.bounds
        given = pl.coalesce("at", "source_modified_at")
        tests = [one.dimension.record_matches(one.values) for one in asked] or [pl.col("found_run").is_null()]
        chosen |= pl.all_horizontal(*tests, given >= since if since else True, given < until if until else True)
    return scores.filter(chosen)


def _is_among(column: str, run_ids: pl.Series) -> pl.Expr:
    return pl.col(column).is_in(run_ids.implode()).fill_null(False)


def _with_copies(runs: pl.DataFrame, twins: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """Forks and twins hold copies of a run's messages, often without its user."""
    forks = snapshot.runs().drop_nulls("forked_from_step").select("id", original="parent_run_id").collect()
    copies = snapshot.runs().select(_SHOWN).join(pl.concat([forks, twins]).lazy(), on="id").collect()
    while True:
        found = copies.join(runs, left_on="original", right_on="id", how="semi").join(runs, on="id", how="anti")
        if found.is_empty():
            return runs
        runs = pl.concat([runs, found.select(_SHOWN).unique()])
