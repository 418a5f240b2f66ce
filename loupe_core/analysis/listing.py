"""Runs in order, a page at a time."""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.overview import MODEL
from loupe_core.analysis.scores import direction
from loupe_core.analysis.scores.choosing import check_name, runs_passing
from loupe_core.analysis.scores.figures import PREFIX, score_columns
from loupe_core.analysis.search import matching
from loupe_core.analysis.selection import Selection, with_run_costs
from loupe_core.analysis.sums import costed_runs, run_counts, sums
from loupe_core.errors import LoupeError
from loupe_core.schema.dimensions import dimension_named
from loupe_core.schema.sums import USAGE_SUMS
from loupe_core.schema.tables import BILLABLE, IS_TOOL_CALL


class Sort(NamedTuple):
    key: pl.Expr
    descending: bool


_TOKENS = (pl.col("total_input_tokens") + pl.col("total_output_tokens")).replace(0, None)  # 0 when none is reported.

SORTS = {
    "started": Sort(pl.col("started_at"), descending=True),
    "duration": Sort(pl.col("duration_ms"), descending=True),
    "cost": Sort(pl.col("total_cost_usd"), descending=True),
    "tokens": Sort(_TOKENS, descending=True),
    "steps": Sort(pl.col("steps"), descending=True),
    "errors": Sort(pl.col("tool_errors"), descending=True),
    "agent": Sort(pl.col("agent"), descending=False),
    "model": Sort(pl.col("model"), descending=False),
    "outcome": Sort(pl.col("outcome"), descending=False),
}
MOST_CHOICES = 200


@dataclass(frozen=True, eq=False)
class RunList:
    """The ids of the runs, in order. A search may stop at its limit, and then `is_complete` is false."""

    run_ids: pl.Series
    is_complete: bool = True


def list_runs(
    selection: Selection,
    *,
    sort: str = "started",
    reverse: bool = False,
    search: str = "",
    called: str = "",
    failed_tool: str = "",
    score: str = "",
    limit: int | None = None,
) -> RunList:
    """`called` keeps the runs with any call to that model, and `failed_tool` those with a failed call to that tool.

    `score` is a test such as `correctness<0.5`.
    """
    key, descending = sort_named(selection, sort)
    runs = costed_runs(selection).rename({"cost_usd": "total_cost_usd"}) if sort == "cost" else selection.runs()
    if sort.startswith(PREFIX):
        runs = runs.join(score_columns(selection, [sort.removeprefix(PREFIX)]), on="id", how="left")
    if score:
        runs = runs.join(runs_passing(selection, score), on="id", how="semi")
    if called:
        is_charged = BILLABLE | pl.col("reported_cost_usd").is_not_null()
        runs = _with_step(runs, selection, is_charged & MODEL.eq(called))
    if failed_tool:
        runs = _with_step(
            runs, selection, IS_TOOL_CALL & pl.col("tool").eq(failed_tool) & pl.col("error").is_not_null()
        )
    ordered = runs.sort(key, "started_at", "id", descending=[descending != reverse, True, False], nulls_last=True)
    run_ids = ordered.select("id").collect().to_series()
    if search:
        found = islice(matching(selection, search, run_ids.to_list()), None if limit is None else limit + 1)
        run_ids = pl.Series("id", list(found), dtype=pl.String)
    return RunList(run_ids[:limit], is_complete=limit is None or len(run_ids) <= limit)


def sort_named(selection: Selection, sort: str) -> Sort:
    """One of `SORTS`, or `score:NAME`, which puts the worst first, or the lowest if the direction is unknown."""
    if sort.startswith(PREFIX):
        check_name(selection, name := sort.removeprefix(PREFIX))
        return Sort(pl.col(sort), descending=direction(name, selection.settings) == -1)
    if sort not in SORTS:
        raise LoupeError(f"Runs cannot be sorted by {sort!r}: use {', '.join(SORTS)} or {PREFIX}NAME.")
    return SORTS[sort]


def _with_step(runs: pl.LazyFrame, selection: Selection, test: pl.Expr) -> pl.LazyFrame:
    return runs.join(selection.steps().filter(test).select(id="run_id").unique(), on="id", how="semi")


def run_rows(selection: Selection, run_ids: tuple[str, ...]) -> pl.DataFrame:
    """The `RUNS` rows of some runs, in that order, with their costs and `tokens`."""
    runs, steps, _ = selection.of_runs(run_ids)
    rows = with_run_costs(runs, steps.collect().lazy(), selection.prices).with_columns(tokens=_TOKENS)
    return pl.DataFrame({"id": run_ids}, {"id": pl.String}).join(rows.collect(), on="id", maintain_order="left")


def choices(selection: Selection, key: str) -> list[str]:
    """The most common values of a filter key, in alphabetical order."""
    runs = run_counts(selection) if key in ("agent", "outcome") else selection.runs().with_columns(runs=1)
    values = dimension_named(key).one_row_per_value(runs).select("runs", value=pl.col(key))
    common = values.drop_nulls().group_by("value").sum().top_k(MOST_CHOICES, by=["runs", "value"])
    return sorted(common.collect()["value"])


def model_names(selection: Selection) -> list[str]:
    """Every model that was called, also those that are no run's main model."""
    return sorted(sums(selection, USAGE_SUMS).select(pl.col("model").drop_nulls().unique()).collect()["model"])
