"""Counts and means of scores: in total, by day, and for each run. A run counts once in a mean."""

from collections.abc import Sequence

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.store.scores import current_scores

PREFIX = "score:"  # A column or a sort key for one score is called `score:NAME`.
_MOST_LABELS = 20


def score_totals(selection: Selection) -> pl.DataFrame:
    """For each name, the most used first: `count`, `runs`, `coverage`, `mean`, `is_binary`, `unmatched` and `labels`.

    `without_value` counts the matched scores that have only a label.
    A score that matches no run can pass only a filter of dates, by the time at which it was given.
    """
    since, until = selection.bounds
    at = pl.col("at")
    in_period = pl.all_horizontal(True, *([at >= since] if since else []), *([at < until] if until else []))
    unmatched = current_scores(selection.snapshot).filter(
        ~pl.col("is_matched"), in_period.fill_null(True), not selection.conditions
    )
    scores = pl.concat([selection.scores().filter("is_matched").collect(), unmatched])
    counts = scores.group_by("name").agg(
        count=pl.len(),
        runs=pl.col("run_id").filter("is_matched").n_unique(),
        unmatched=(~pl.col("is_matched")).sum(),
        without_value=(pl.col("is_matched") & pl.col("value").is_null()).sum(),
        labels=pl.col("label").filter("is_matched").drop_nulls().sort().value_counts(sort=True).head(_MOST_LABELS),
    )
    means = selection.run_scores().group_by("name").agg(pl.col("is_binary").first(), mean=pl.col("value").mean())
    can_be_scored = ~pl.col("trivial") | pl.col("id").is_in(scores["run_id"].implode())
    all_runs = selection.runs().filter(can_be_scored).select(pl.len()).collect().item() if scores.height else 0
    return (
        counts.join(means.collect(), on="name", how="left")
        .with_columns(coverage=pl.col("runs") / pl.lit(all_runs or None, pl.Float64))
        .sort("runs", "count", "name", descending=[True, True, False])
    )


def daily_means(selection: Selection, name: str) -> pl.DataFrame:
    """`mean` and `runs` by `agent` and by the `day` on which the run started."""
    runs = selection.runs().select("agent", selection.day(), run_id="id")
    scored = selection.run_scores().filter(pl.col("name") == name).join(runs, on="run_id")
    return scored.group_by("day", "agent").agg(mean=pl.col("value").mean(), runs=pl.len()).collect()


def measured_names(selection: Selection) -> list[str]:
    """The names that the selected runs have numbers for, the most used first."""
    counts = selection.run_scores().group_by("name").len()
    return counts.sort("len", "name", descending=[True, False]).collect()["name"].to_list()


def score_columns(selection: Selection, names: Sequence[str]) -> pl.LazyFrame:
    """`id`, and a column `score:NAME` for each name, for the runs that have any of them."""
    means = {PREFIX + name: pl.col("value").filter(pl.col("name") == name).first() for name in names}
    return selection.run_scores().filter(pl.col("name").is_in(names)).group_by(id="run_id").agg(**means)


def means_of_runs(selection: Selection, run_ids: Sequence[str]) -> dict[str, dict[str, float]]:
    """For each of these runs, its mean of each score, whatever the filters are."""
    scores = current_scores(selection.snapshot).filter(pl.col("run_id").is_in(run_ids)).drop_nulls("value")
    means: dict[str, dict[str, float]] = {run_id: {} for run_id in run_ids}
    for run_id, name, value in scores.group_by("run_id", "name").agg(pl.col("value").mean()).sort("name").iter_rows():
        means[run_id][name] = value
    return means


def scores_of_run(selection: Selection, run_id: str, steps: pl.DataFrame) -> pl.DataFrame:
    """Each score of one run, with the `idx` of the step that it judges, if any."""
    scores = current_scores(selection.snapshot).filter(pl.col("run_id") == run_id)
    return scores.join(steps.select("span_id", "idx"), on="span_id", how="left").sort("name", "idx", "at")
