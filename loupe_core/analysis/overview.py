"""Totals, failing tools, latency and spend. `by` adds groupings, such as `selection.day("run_started_at")`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.pricing import TOTALS
from loupe_core.analysis.pricing.checks import MissingRate, missing_rates
from loupe_core.analysis.sampling import sampled_agents
from loupe_core.analysis.selection import FAILED, IS_TIMED, Selection
from loupe_core.analysis.sums import run_counts, sums
from loupe_core.schema.sums import MODEL_SUMS, RUN_TIMES, TOOL_SUMS

NO_MODEL = "unknown"
MODEL = pl.col("model").fill_null(NO_MODEL)

Keys = Sequence[str | pl.Expr]


_RUNS, _DURATIONS = pl.col("runs"), pl.col("durations_us")


def _with_percentiles(rows: pl.LazyFrame, by: Keys, **figures: pl.Expr) -> pl.DataFrame:
    """`figures`, `p50_ms` and `p95_ms` of each group of sums. With no `by`, always one row."""
    every = _DURATIONS.explode(empty_as_null=False, keep_nulls=False)
    groups = (rows.group_by(by).agg(every, **figures) if by else rows.select(every.implode(), **figures)).collect()
    # One call for both percentiles is several times faster than two aggregations.
    both = [durations.quantile([0.5, 0.95], interpolation="linear") for durations in groups["durations_us"]]
    percentiles = pl.DataFrame(both, dict.fromkeys(("p50_ms", "p95_ms"), pl.Float64), orient="row") / 1000
    return groups.drop("durations_us").hstack(percentiles)


@dataclass(frozen=True)
class Headline:
    runs: int
    trivial_runs: int  # Among `runs`, but left out of the failure rate and the latency.
    in_flight_runs: int  # Among `runs`, but left out of the failure rate.
    far_off_runs: int  # Those with a step whose clock is wrong.
    coding_agent_runs: int
    failure_rate: float | None
    p50_ms: float | None
    p95_ms: float | None
    cost_usd: float | None
    reported_cost_usd: float | None
    unpriced_calls: int
    calls_without_usage: int
    missing_rates: list[MissingRate]
    sampled: pl.DataFrame = field(compare=False)


def headline(selection: Selection) -> Headline:
    counts = {name: pl.col(name).sum() for name in ("far_off_runs", "coding_agent_runs")}
    runs = _run_figures(
        selection,
        [],
        trivial_runs=_RUNS.filter("trivial").sum(),
        in_flight_runs=_RUNS.filter(selection.in_flight).sum(),
        **counts,
    )
    lines = daily_charges(selection)
    return Headline(
        **runs.row(0, named=True),
        **lines.select(TOTALS).drop("llm_calls").row(0, named=True),
        missing_rates=missing_rates(lines, selection.prices),
        sampled=sampled_agents(selection),
    )


def _run_figures(selection: Selection, by: Keys, **more: pl.Expr) -> pl.DataFrame:
    rated = _RUNS * selection.is_rated
    rows = sums(selection, RUN_TIMES).with_columns(
        pl.when(IS_TIMED).then(_DURATIONS), rated=rated, failed=rated * FAILED
    )
    failure_rate = pl.col("failed").sum() / pl.col("rated").sum().replace(0, None)
    return _with_percentiles(rows, by, runs=_RUNS.sum(), failure_rate=failure_rate, **more)


def tools(selection: Selection, by: Keys = (), **more: pl.Expr) -> pl.DataFrame:
    """Calls, failures, failure rate and latency of each tool, with the most failures first."""
    counts = {"calls": pl.col("calls").sum(), "failures": pl.col("causes").list.len().sum()}
    rows = _with_percentiles(sums(selection, TOOL_SUMS), ["tool", *by], **counts, **more)
    rated = rows.with_columns(failure_rate=pl.col("failures") / pl.col("calls"))
    return rated.sort("failures", "calls", "tool", descending=[True, True, False])


def failing_tools(selection: Selection) -> pl.DataFrame:
    """`tools`, with `common_error`: the tool's most frequent error, with its numbers and ids masked."""
    return tools(selection, common_error=pl.col("causes").explode().drop_nulls().mode().min())


def run_latency(selection: Selection, by: Keys) -> pl.DataFrame:
    return _with_percentiles(sums(selection, RUN_TIMES).filter(IS_TIMED), by, runs=_RUNS.sum()).sort(pl.all())


def model_latency(selection: Selection, by: Keys = ()) -> pl.DataFrame:
    """The latency of chat and embedding calls."""
    return _with_percentiles(sums(selection, MODEL_SUMS), [MODEL, *by], calls=pl.col("calls").sum()).sort(pl.all())


def spend(selection: Selection, by: Sequence[str]) -> pl.DataFrame:
    """`TOTALS` by `day`, `agent` or `model`, highest cost first. Calls that name no model go under `NO_MODEL`."""
    totals = daily_charges(selection).with_columns(MODEL).group_by(by).agg(TOTALS)
    return totals.sort(pl.col("cost_usd").fill_null(-1).neg(), pl.exclude("cost_usd"))


def models(selection: Selection) -> pl.DataFrame:
    """The spend and the latency of each model."""
    return spend(selection, ["model"]).join(model_latency(selection), on="model", how="left", maintain_order="left")


def agents(selection: Selection) -> pl.DataFrame:
    """The runs, failure rate, latency and spend of each agent, with the highest spend first."""
    rows = _run_figures(selection, ["agent"]).join(spend(selection, ["agent"]), on="agent", how="left")
    return rows.sort("cost_usd", "agent", descending=[True, False], nulls_last=True)


def daily_run_latency(selection: Selection) -> pl.DataFrame:
    return run_latency(selection, [selection.day("run_started_at")])


def daily_spend(selection: Selection, by: str) -> pl.DataFrame:
    return spend(selection, ["day", by]).sort("day", by)


def daily_tools(selection: Selection) -> pl.DataFrame:
    return tools(selection, [selection.day("run_started_at")]).sort("day", "tool")


def daily_model_latency(selection: Selection) -> pl.DataFrame:
    return model_latency(selection, [selection.day("run_started_at")])


def busiest(rows: pl.DataFrame, key: str, *, most: int) -> list[str]:
    """The values of `key` with the most calls."""
    totals = rows.group_by(key).agg(pl.col("calls").sum())
    return sorted(totals.top_k(most, by=["calls", key])[key])


@dataclass(frozen=True, eq=False)
class Summary:
    headline: Headline
    totals: dict[str, int]
    outcomes: dict[str, int]
    tools: pl.DataFrame
    models: pl.DataFrame
    agents: pl.DataFrame


def summary(selection: Selection) -> Summary:
    chat_tokens = pl.col("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
    totals = daily_charges(selection).select(
        pl.col("llm_calls").sum(),
        chat_tokens.filter(~pl.col("embedding")).sum(),
        embedding_tokens=pl.col("input_tokens").filter("embedding").sum(),
    )
    outcomes = run_counts(selection).group_by("outcome").agg(pl.col("runs", "steps").sum()).collect()
    return Summary(
        headline(selection),
        {"steps": int(outcomes["steps"].sum())} | totals.row(0, named=True),
        dict(outcomes.select("outcome", "runs").sort("runs", "outcome", descending=True).iter_rows()),
        failing_tools(selection),
        models(selection),
        agents(selection),
    )
