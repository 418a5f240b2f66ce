"""Scores as metrics of a comparison."""

from datetime import timedelta

import polars as pl

from loupe_core.analysis.compare.metrics import MAIN_WEIGHT, SCORE, Metric
from loupe_core.analysis.compare.notes import ScoreCoverage
from loupe_core.analysis.compare.strata import Frames
from loupe_core.analysis.scores import direction
from loupe_core.schema.settings import Settings

_MAIN_SCORES = 3  # More scores than this share the weight of this many.
_PROMPT = timedelta(hours=1)  # Scores that arrive within this time are never waited for.
_MOST_ARRIVED = 0.9
_LOWER_COVERAGE = 0.8


def with_scores(runs: Frames, scores: pl.DataFrame) -> tuple[Frames, dict[str, int]]:
    """Add a column for each score. Also return, for each, how many runs are too recent to have it."""
    before, after = runs
    both = pl.concat([side.select("id", "started_at") for side in runs])
    known = scores.drop_nulls("value").select("name", "value", "at", id="run_id").join(both, on="id")
    late_runs = {}
    for (name,), rows in sorted(known.partition_by("name", as_dict=True).items()):
        is_late = _is_late(rows, both)
        late_runs[name] = both.filter(is_late).height
        values = rows.filter(~is_late).select("id", pl.col("value").alias(SCORE + name))
        before, after = (side.join(values, on="id", how="left", maintain_order="left") for side in (before, after))
    return (before, after), late_runs


def _is_late(scores: pl.DataFrame, runs: pl.DataFrame) -> pl.Expr:
    """The latest runs have only their quick feedback so far, which can differ from the rest."""
    at, started = pl.col("at"), pl.col("started_at")
    delay, newest = scores.select((at - started).quantile(_MOST_ARRIVED).alias("delay"), at.max()).row(0)
    if delay is None or delay < _PROMPT:
        return pl.lit(False)
    is_late = started > newest - delay
    late_scores, late_runs = (rows.filter(is_late).height for rows in (scores, runs))
    if late_runs in (0, runs.height):
        return pl.lit(False)
    # A batch that scores all runs at once also has long delays, but then the latest runs have their share.
    usual = (scores.height - late_scores) / (runs.height - late_runs)
    return is_late if late_scores / late_runs < _LOWER_COVERAGE * usual else pl.lit(False)


def score_metrics(runs: Frames, scores: pl.DataFrame, settings: Settings) -> list[Metric]:
    binary = set(scores.filter("is_binary")["name"].unique())
    columns = [name for name in runs[0].columns if name.startswith(SCORE)]
    metrics = []
    for column in columns:
        values = pl.concat([side[column] for side in runs]).drop_nulls()
        way = direction(column.removeprefix(SCORE), settings)
        metrics.append(
            Metric(
                column,
                column,
                "rate" if column.removeprefix(SCORE) in binary else "mean",
                weight=MAIN_WEIGHT * min(1, _MAIN_SCORES / len(columns)),
                higher_is_better=way and way > 0,
                zero=float(values.to_numpy().min(initial=0)),
            )
        )
    return metrics


def coverage(metric: Metric, runs: Frames, late_runs: dict[str, int]) -> ScoreCoverage:
    before, after = (side[metric.column].count() / side.height for side in runs)
    return ScoreCoverage(str(metric.score), before, after, late_runs.get(str(metric.score), 0))
