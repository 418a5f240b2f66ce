"""Totals, failing tools, latency and spend. `by` adds groupings, such as `selection.day("run_started_at")`."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from loupe_core.analysis.coding_agents import CODING_AGENT_RUNS
from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.failures.signatures import exception, signature
from loupe_core.analysis.pricing import TOTALS
from loupe_core.analysis.pricing.checks import MissingRate, missing_rates
from loupe_core.analysis.sampling import sampled_agents
from loupe_core.analysis.selection import FAILED, IS_TIMED, Selection
from loupe_core.schema.tables import IS_LLM_CALL, IS_MODEL_CALL, IS_RETRIEVAL, IS_TOOL_CALL

NO_MODEL = "unknown"
MODEL = pl.col("model").fill_null(NO_MODEL)

Keys = Sequence[str | pl.Expr]


def _percentiles(durations: pl.Expr) -> dict[str, pl.Expr]:
    return {f"p{rank}_ms": durations.quantile(rank / 100, interpolation="linear") for rank in (50, 95)}


_PERCENTILES = _percentiles(pl.col("duration_ms"))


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
    runs = selection.runs().select(
        **_run_figures(selection), far_off_runs=(pl.col("far_off_steps") > 0).sum(), coding_agent_runs=CODING_AGENT_RUNS
    )
    lines = daily_charges(selection)
    return Headline(
        **runs.collect().row(0, named=True),
        **lines.select(TOTALS).drop("llm_calls").row(0, named=True),
        missing_rates=missing_rates(lines, selection.prices),
        sampled=sampled_agents(selection),
    )


def _run_figures(selection: Selection) -> dict[str, pl.Expr]:
    return {
        "runs": pl.len(),
        "trivial_runs": pl.col("trivial").sum(),
        "in_flight_runs": selection.in_flight.sum(),
        "failure_rate": pl.when(selection.is_rated).then(FAILED).mean(),
        **_percentiles(pl.when(IS_TIMED).then("duration_ms")),
    }


def tools(selection: Selection, by: Keys = ()) -> pl.DataFrame:
    """Calls, failures, failure rate and latency of each tool, with the most failures first."""
    return (
        selection.steps()
        .filter(IS_TOOL_CALL)
        .select("tool", *by, "duration_ms", failed=pl.col("error").is_not_null())
        .group_by(pl.exclude("duration_ms", "failed"))
        .agg(calls=pl.len(), failures=pl.col("failed").sum(), **_PERCENTILES)
        .with_columns(failure_rate=pl.col("failures") / pl.col("calls"))
        .sort("failures", "calls", "tool", descending=[True, True, False])
        .collect()
    )


def failing_tools(selection: Selection) -> pl.DataFrame:
    """`tools`, with `common_error`: the tool's most frequent error, with its numbers and ids masked."""
    errors = selection.steps().filter(IS_TOOL_CALL, pl.col("error").is_not_null()).group_by("tool", "error").len()
    common = (
        errors.group_by("tool", common_error=signature(exception(pl.col("error"))))
        .agg(pl.col("len").sum())
        .sort("len", "common_error", descending=[True, False])
        .group_by("tool")
        .agg(pl.col("common_error").first())
    )
    return tools(selection).join(common.collect(), on="tool", how="left", maintain_order="left")


def run_latency(selection: Selection, by: Keys) -> pl.DataFrame:
    latency = selection.timed_runs().group_by(by).agg(runs=pl.len(), **_PERCENTILES)
    return latency.sort(pl.all()).collect()


def model_latency(selection: Selection, by: Keys = ()) -> pl.DataFrame:
    """The latency of chat and embedding calls. A call of zero length has no recorded end: it is counted, not timed."""
    # Two scans are faster than one: most rows are chat calls, and finding those needs only two columns.
    kinds = [selection.steps().filter(IS_LLM_CALL), selection.steps().filter(IS_RETRIEVAL, IS_MODEL_CALL)]
    calls = pl.concat(kinds).with_columns(pl.when(pl.col("duration_ms") > 0).then("duration_ms"))
    return calls.group_by(MODEL, *by).agg(calls=pl.len(), **_PERCENTILES).sort(pl.all()).collect()


def spend(selection: Selection, by: Sequence[str]) -> pl.DataFrame:
    """`TOTALS` by `day`, `agent` or `model`, highest cost first. Calls that name no model go under `NO_MODEL`."""
    totals = daily_charges(selection).with_columns(MODEL).group_by(by).agg(TOTALS)
    return totals.sort(pl.col("cost_usd").fill_null(-1).neg(), pl.exclude("cost_usd"))


def models(selection: Selection) -> pl.DataFrame:
    """The spend and the latency of each model."""
    return spend(selection, ["model"]).join(model_latency(selection), on="model", how="left", maintain_order="left")


def agents(selection: Selection) -> pl.DataFrame:
    """The runs, failure rate, latency and spend of each agent, with the highest spend first."""
    runs = selection.runs().group_by("agent").agg(**_run_figures(selection)).drop("trivial_runs", "in_flight_runs")
    rows = runs.collect().join(spend(selection, ["agent"]), on="agent", how="left")
    return rows.sort("cost_usd", "agent", descending=[True, False], nulls_last=True)


def daily_run_latency(selection: Selection) -> pl.DataFrame:
    return run_latency(selection, [selection.day()])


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
    totals = selection.steps().select(
        pl.len().alias("steps"),
        IS_LLM_CALL.sum().alias("llm_calls"),
        pl.when(~IS_RETRIEVAL).then(chat_tokens).sum(),
        pl.when(IS_RETRIEVAL).then("input_tokens").sum().alias("embedding_tokens"),
    )
    outcomes = selection.runs().group_by("outcome").len().sort("len", "outcome", descending=True)
    return Summary(
        headline(selection),
        totals.collect().row(0, named=True),
        dict(outcomes.collect().iter_rows()),
        failing_tools(selection),
        models(selection),
        agents(selection),
    )
