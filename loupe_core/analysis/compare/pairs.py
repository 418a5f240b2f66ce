"""Pairs of runs, one from each side, that are worth a diff."""

import json
from typing import Any, Literal, NamedTuple

import polars as pl

from loupe_core.analysis.compare.sides import comparable_runs
from loupe_core.analysis.selection import Selection
from loupe_core.importers import read_content
from loupe_core.schema.tables import IS_LLM_CALL

_MOST_PAIRS = 6
_MOST_READ = 300  # Runs a side whose input is read: it is kept only in their payloads.
_COLUMNS = ("id", "agent", "started_at", "duration_ms", "steps", "outcome")


class Pair(NamedTuple):
    kind: Literal["same_input", "typical", "slow"]
    baseline: dict[str, Any]
    candidate: dict[str, Any]
    input: str | None = None


def pairs(baseline: Selection, candidate: Selection) -> list[Pair]:
    """Runs with the same input where there are any, else a typical and a slow run of each side."""
    before, after = (
        comparable_runs(side).filter(pl.col("outcome") != "unfinished").select(_COLUMNS).collect(engine="streaming")
        for side in (baseline, candidate)
    )
    if before.is_empty() or after.is_empty():
        return []
    shared = after.join(before.select("agent").unique(), on="agent")["agent"]
    keys = ["agent", "input"] if len(shared) else ["input"]
    # Close to a swap, the two sides have the fewest other differences.
    latest = _with_inputs(before.top_k(_MOST_READ, by=["started_at", "id"]), baseline)
    earliest = _with_inputs(after.bottom_k(_MOST_READ, by=["started_at", "id"]), candidate)
    if same := _same_input(latest, earliest, keys):
        return same
    if len(shared):
        before, after = (side.filter(agent=shared.mode().min()) for side in (before, after))
    return [
        Pair("typical", _at_quantile(before, 0.5), _at_quantile(after, 0.5)),
        Pair("slow", _at_quantile(before, 0.95), _at_quantile(after, 0.95)),
    ]


def _same_input(before: pl.DataFrame, after: pl.DataFrame, keys: list[str]) -> list[Pair]:
    """One pair for each input: first those that only the candidate failed, then those that it slowed most."""
    first, second = (
        side.sort("started_at", "id").group_by(keys).agg(pl.struct(_COLUMNS).first().alias(name))
        for name, side in (("a", before), ("b", after))
    )
    a, b = pl.col("a").struct, pl.col("b").struct
    ranked = first.join(second, on=keys).sort(
        (a["outcome"] != "failed") & (b["outcome"] == "failed"),
        b["duration_ms"] - a["duration_ms"],
        a["id"],
        descending=True,
    )
    return [Pair("same_input", *row) for row in ranked.head(_MOST_PAIRS).select("a", "b", "input").iter_rows()]


def _at_quantile(runs: pl.DataFrame, q: float) -> dict[str, Any]:
    exact = runs.filter(pl.col("duration_ms") == pl.col("duration_ms").quantile(q, interpolation="nearest"))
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
    return text.encode(errors="replace").decode()  # Half a surrogate pair has no place in a frame.
