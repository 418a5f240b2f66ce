"""Read the store into sums by agent and quarter-hour. The detectors work on these alone.

Each fact goes into the slot in which it became known: a call when it ended, and a run when it ended or was given up.
"""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from loupe_core.analysis.alerts.timeline import Timeline, slot_of
from loupe_core.analysis.day_cache import PART_DAY, kept_by_day
from loupe_core.analysis.failures.origins import own_errors
from loupe_core.analysis.pricing import ALL_INPUT_USD, summed_charges
from loupe_core.analysis.selection import FAILED, IN_FLIGHT, IS_TIMED, Selection
from loupe_core.analysis.sums import usage
from loupe_core.schema.tables import IS_FORK, IS_REPLAY, IS_RETRIEVAL, IS_TOOL_CALL

_RUN_DAY = pl.col("started_at").dt.date().alias("part_day")
_LATEST_SCORE = timedelta(days=7)  # Later scores, as from a new judge run over old traces, say nothing about now.
_IS_TRAFFIC = ~pl.col("trivial") & ~IS_FORK


@dataclass(frozen=True, eq=False)
class Sums:
    """Every frame has `agent` and `slot`, and may have several rows for one pair.

    Attributes:
        starts: `runs` that started.
        ends: `runs` that ended, how many `failed`, how many are `timed`, and the sum of their `log_ms`.
        charges: By `model` and `start_slot` (the run's): `usd`, `unpriced_calls`, `input_tokens`, `cached_tokens`, and
            `cacheable_usd`, which is what the input costs with no cache hit, less what it costs with only hits.
        tools: By `tool`: the `runs` that called it, the sum of each run's `failed_share`, `calls` and `failed_calls`.
        errors: By `kind`, `name` and `signature`: the `runs` that had this error.
        scores: By `name`, in the slot in which they were given: the scored `runs`, and the `total` of their values.
    """

    timeline: Timeline
    starts: pl.DataFrame
    ends: pl.DataFrame
    charges: pl.DataFrame
    tools: pl.DataFrame
    errors: pl.DataFrame
    scores: pl.DataFrame


def read_sums(selection: Selection, timeline: Timeline) -> Sums:
    recent = selection.between(timeline.start, timeline.end)
    starts, ends, costs, tools, errors = (
        timeline.place(kept_by_day(query, recent)) for query in (_starts, _ends, _charges, _tools, _errors)
    )
    return Sums(
        timeline, starts, ends, timeline.place(costs, "start_slot"), tools, errors, timeline.place(_scores(recent))
    )


def _starts(selection: Selection) -> pl.DataFrame:
    runs = selection.runs().filter(_IS_TRAFFIC)
    return runs.group_by(_RUN_DAY, "agent", slot_of(pl.col("started_at"))).agg(runs=pl.len()).collect()


def _ends(selection: Selection) -> pl.DataFrame:
    ended = pl.col("ended_at")
    known = pl.when(pl.col("outcome") == "unfinished").then(ended + IN_FLIGHT).otherwise(ended)
    log_ms = pl.when(IS_TIMED).then(pl.col("duration_ms").clip(1).log())
    runs = selection.runs().filter(_IS_TRAFFIC).select(_RUN_DAY, "agent", slot_of(known), failed=FAILED, log_ms=log_ms)
    return (
        runs.group_by("part_day", "agent", "slot")
        .agg(pl.col("failed", "log_ms").sum(), runs=pl.len(), timed=pl.col("log_ms").count())
        .collect()
    )


def _charges(selection: Selection) -> pl.DataFrame:
    start = slot_of(pl.col("run_started_at")).alias("start_slot")
    keys: list[str | pl.Expr] = [PART_DAY, "agent", slot_of(pl.col("ended_at")), start, IS_RETRIEVAL.alias("embedding")]
    lines = summed_charges(usage(selection).filter(~IS_REPLAY), selection.prices, by=keys)
    is_prompt = ~pl.col("embedding")
    return (
        lines.select(
            "part_day",
            "agent",
            "slot",
            "start_slot",
            "model",
            "unpriced_calls",
            usd="cost_usd",
            input_tokens=pl.when(is_prompt).then("input_tokens"),
            cached_tokens=pl.when(is_prompt).then("cache_read_tokens"),
            cacheable_usd=pl.when(is_prompt).then(ALL_INPUT_USD["input"] - ALL_INPUT_USD["cache_read"]),
        )
        .group_by("part_day", "agent", "slot", "start_slot", "model")
        .sum()
        .collect()
    )


def _tools(selection: Selection) -> pl.DataFrame:
    calls = selection.steps().filter(IS_TOOL_CALL)
    # The steps of a run lie together, and a number is faster to group by than an id.
    run, failed = pl.col("run_id").rle_id(), pl.col("error").is_not_null()
    by_run = (
        calls.select(PART_DAY, "agent", "tool", "ended_at", run=run, failed=failed)
        .group_by("run", "tool")
        .agg(
            pl.col("part_day", "agent").first(), pl.col("ended_at").max(), calls=pl.len(), failed_calls=pl.sum("failed")
        )
        .with_columns(slot_of(pl.col("ended_at")), failed_share=pl.col("failed_calls") / pl.col("calls"))
    )
    sums = by_run.group_by("part_day", "agent", "tool", "slot")
    return sums.agg(pl.col("calls", "failed_calls", "failed_share").sum(), runs=pl.len()).collect(engine="streaming")


def _errors(selection: Selection) -> pl.DataFrame:
    keys = ("agent", "kind", "name", "signature")
    by_run = own_errors(selection).group_by(PART_DAY, *keys, "run_id").agg(pl.col("ended_at").min())
    return by_run.group_by("part_day", *keys, slot_of(pl.col("ended_at"))).agg(runs=pl.len())


def _scores(selection: Selection) -> pl.DataFrame:
    runs = selection.runs().filter(_IS_TRAFFIC).select("agent", "ended_at", run_id="id")
    scores = selection.run_scores().join(runs, on="run_id").filter(pl.col("at") <= pl.col("ended_at") + _LATEST_SCORE)
    sums = scores.group_by("agent", "name", slot_of(pl.max_horizontal("at", "ended_at")))
    return sums.agg(runs=pl.len(), total=pl.col("value").sum()).collect()
