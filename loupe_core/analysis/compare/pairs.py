"""Pairs of runs, one from each side, that show what the verdict found."""

import json
from typing import Any, Literal, NamedTuple

import polars as pl

from loupe_core.analysis.compare.comparing import Judged
from loupe_core.analysis.compare.metrics import LATENCY, Metric, Result
from loupe_core.analysis.compare.strata import Frames
from loupe_core.analysis.selection import Selection
from loupe_core.importers import read_content
from loupe_core.schema.tables import IS_LLM_CALL

_MOST_PAIRS = 6
_MOST_READ = 300  # The most runs per side whose input is read. This is slow, because inputs are only in the payloads.
_COLUMNS = ("id", "agent", "started_at", "kind", "value", "harm")


class Pair(NamedTuple):
    """Each run has `id` and `value`, which is that of the metric that the pair shows."""

    kind: Literal["same_input", "typical", "worst"]
    baseline: dict[str, Any]
    candidate: dict[str, Any]
    shows: Result
    input: str | None = None


def pairs(found: Judged) -> list[Pair]:
    """Runs with the same input where there are any, else a typical and a bad candidate beside a typical baseline."""
    shows = next(iter(found.comparison.findings), None) or Result(LATENCY)
    before, after = _with_values(found, shows)
    if before.is_empty() or after.is_empty():
        return []
    shared = after.join(before.select("agent").unique(), on="agent")["agent"]
    keys = ["agent", "input"] if len(shared) else ["input"]
    # Close to a swap, the two sides have the fewest other differences. But a rare failure must be among those read.
    first = ["harm"] if shows.metric.is_rate else []
    latest = before.top_k(_MOST_READ, by=["started_at", "id"])
    earliest = after.bottom_k(_MOST_READ, by=[*first, "started_at", "id"], reverse=[*map(bool, first), False, False])
    latest, earliest = map(_with_inputs, (latest, earliest), found.selections)
    if same := _same_input(latest, earliest, keys, shows):
        return same
    before, after = _of_one_kind(before, after, by_harm=shows.metric.is_rate or found.comparison.is_paired)
    if shows.metric.is_rate:
        return [Pair("worst", _at_quantile(before, 0), _at_quantile(after, 1), shows)]
    typical = _at_quantile(before, 0.5)
    worst = Pair("worst", typical, _at_quantile(after, 0.95), shows)
    if found.comparison.is_paired:  # This task differs most, so it is not typical.
        return [worst]
    return [Pair("typical", typical, _at_quantile(after, 0.5), shows), worst]


def _of_one_kind(before: pl.DataFrame, after: pl.DataFrame, *, by_harm: bool) -> Frames:
    """Like for like: the runs of one agent and tenant, or one task. It has the most runs, or else the most harm."""
    first, second = (side.group_by("kind").agg(pl.col("harm").mean(), runs=pl.len()) for side in (before, after))
    size = pl.min_horizontal("runs", "runs_right") * (pl.col("harm_right") - pl.col("harm") if by_harm else 1)
    kinds = first.join(second, on="kind").sort(size, "kind")["kind"]
    return (before.filter(kind=kinds[-1]), after.filter(kind=kinds[-1])) if len(kinds) else (before, after)


def _with_values(found: Judged, shows: Result) -> Frames:
    """`harm` rises with what the verdict found: it is the value, or its negative if the value fell."""
    metric: Metric = shows.metric
    has_fallen = (shows.candidate or 0) < (shows.baseline or 0)

    def rows(runs: pl.DataFrame, tools: pl.DataFrame) -> pl.DataFrame:
        if shows.tool:
            runs = runs.select("id", "agent", "started_at", "kind").join(tools.filter(tool=shows.tool), on="id")
        value = pl.col(metric.column).cast(pl.Float64)
        return runs.with_columns(value=value, harm=-value if has_fallen else value).drop_nulls("value").select(_COLUMNS)

    before, after = map(rows, found.matched.runs, found.matched.tools)
    return before, after


def _same_input(before: pl.DataFrame, after: pl.DataFrame, keys: list[str], shows: Result) -> list[Pair]:
    """One pair for each input, the largest difference first."""
    run, harm = pl.struct(_COLUMNS), pl.col("harm")
    first, second = (side.sort("started_at", "id").group_by(keys) for side in (before, after))
    # For a rate, the run that failed is the one to see. For other metrics, an extreme run would mislead.
    a, b = (run.get(harm.arg_min()), run.get(harm.arg_max())) if shows.metric.is_rate else (run.first(), run.first())
    difference = pl.col("b").struct["harm"] - pl.col("a").struct["harm"]
    joined = first.agg(a=a).join(second.agg(b=b), on=keys).filter(difference > 0 if shows.has_moved else True)
    ranked = joined.sort(difference, pl.col("a").struct["id"], descending=True).head(_MOST_PAIRS)
    return [Pair("same_input", row["a"], row["b"], shows, row["input"]) for row in ranked.iter_rows(named=True)]


def _at_quantile(runs: pl.DataFrame, q: float) -> dict[str, Any]:
    exact = runs.filter(pl.col("harm") == pl.col("harm").quantile(q, interpolation="nearest"))
    return exact.sort("id").row(0, named=True)


def _with_inputs(runs: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    """A run's input is that of its first step or, when that has none, what the user says in its first model call."""
    _, steps, spans = selection.snapshot.of_runs(runs["id"])
    first_call = pl.col("idx") == pl.col("idx").filter(IS_LLM_CALL).min().over("run_id")
    openers = steps.filter((pl.col("idx") == 0) | first_call).select("run_id", "span_id", "idx", "kind").collect()
    records = (
        spans.filter(pl.col("span_id").is_in(openers["span_id"].implode()), record="span")
        .select("run_id", "span_id", "format", "payload")
        .drop_nulls("payload")
        .join(openers.lazy(), on=["run_id", "span_id"])
        .sort("idx", "payload")
    )
    inputs: dict[str, str] = {}
    for record in records.collect(engine="streaming").iter_rows(named=True):
        if record["run_id"] not in inputs:
            value = read_content(record["format"], record["kind"], record["payload"]).input
            if text := _request(value):
                inputs[record["run_id"]] = text
    found = pl.DataFrame({"id": list(inputs), "input": list(inputs.values())}, schema={"id": str, "input": str})
    return runs.join(found, on="id")


def _request(value: Any) -> str:
    """The system prompt is left out: it may hold the date, and is often what was changed."""
    if isinstance(value, dict) and isinstance(messages := value.get("messages"), list):
        said = (one.get("content") for one in messages if isinstance(one, dict) and one.get("role") == "user")
        return "\n".join(filter(None, map(_request, said)))
    if not value:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)
    return text.encode(errors="replace").decode()  # Polars cannot hold half a surrogate pair.
