"""What an engineer would notice in a run. Twins, wrappers and replayed steps are in no finding."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.run.calls import Calls
from loupe_core.analysis.run.executions import match_calls
from loupe_core.analysis.run.facets import contents_in_batches
from loupe_core.analysis.run.messages import canonical, message_of
from loupe_core.analysis.run.totals import duration_ms
from loupe_core.analysis.run.tree import END_MS, LABEL, START_MS
from loupe_core.analysis.traces import OpenRun
from loupe_core.importers import format_traits
from loupe_core.schema.spans import Content
from loupe_core.schema.tables import IS_LLM_CALL, IS_TOOL_CALL
from loupe_core.schema.traits import Trait, has_trait

REPEATS = 3  # A second call is usually a retry.
_SHOWN_LOOPS = 2
_WORTH_SAVING_MS = 100
_LISTENING = 0.9  # The share of a listener's time in which a call is under way.
_IS_CALL = pl.col("kind").is_in(["llm", "tool", "retrieval"])


class SlowestStep(NamedTuple):
    idx: int
    label: str
    own_ms: float
    share: float  # Of the run's duration.
    has_sub_steps: bool  # Their time is not in `own_ms`.
    includes_waits: bool  # The source does not say when the tool really started.


class CostliestCall(NamedTuple):
    idx: int
    label: str
    cost_usd: float
    share: float  # Of the run's known cost, which leaves out the calls counted below.
    unpriced_calls: int
    calls_without_usage: int


class SerialCalls(NamedTuple):
    steps: list[int]
    replies: int
    saving_ms: float


class RepeatedCalls(NamedTuple):
    steps: list[int]
    tool: str


Finding = SlowestStep | CostliestCall | SerialCalls | RepeatedCalls


def quick_findings(run: OpenRun) -> list[Finding]:
    """The findings that need no payload."""
    return [*slowest_step(run), *costliest_call(run)]


def content_findings(run: OpenRun, calls: Calls) -> list[Finding]:
    return [*serial_tools(run, calls), *repeated_tools(run)]


def slowest_step(run: OpenRun) -> list[Finding]:
    """By the time that a step took itself: a parent is not slow for waiting on its children."""
    steps = run.steps.with_columns(LABEL, own_ms=pl.Series(_own_times(run.steps), dtype=pl.Float64))
    timed = steps.filter("counted", ~pl.col("wrong_clock"), pl.col("own_ms") > 0, ~_is_listener(steps))
    if timed.is_empty():
        return []
    step = timed.row(timed["own_ms"].arg_max() or 0, named=True)
    share = step["own_ms"] / duration_ms(run.run)
    has_sub_steps = step["own_ms"] < step["duration_ms"]
    includes_waits = step["kind"] == "tool" and _tool_times_include_waits(run)
    return [SlowestStep(step["idx"], step["label"], step["own_ms"], share, has_sub_steps, includes_waits)]


def costliest_call(run: OpenRun) -> list[Finding]:
    priced = run.steps.filter(pl.col("cost_usd") > 0, pl.col("kind") != "agent").with_columns(LABEL)
    if priced.is_empty() or not run.run.total_cost_usd:
        return []
    step = priced.row(priced["cost_usd"].arg_max() or 0, named=True)
    share = step["cost_usd"] / run.run.total_cost_usd
    gaps = (run.run.unpriced_calls, run.run.calls_without_usage)
    return [CostliestCall(step["idx"], step["label"], step["cost_usd"], share, *gaps)]


def serial_tools(run: OpenRun, calls: Calls) -> list[Finding]:
    """Tool calls that one reply asked for, and that would have ended sooner if they had started together."""
    if _tool_times_include_waits(run):
        return []
    rows = run.steps.select(START_MS, END_MS).rows()
    counted = run.steps.select(pl.col("counted") & ~pl.col("wrong_clock")).to_series().to_list()

    def saving(tools: list[int]) -> float:
        times = [rows[idx] for idx in tools]
        return _covered(times) - max((end - start for start, end in times), default=0.0)

    after = {call: [idx for idx in tools if counted[idx]] for call, tools in calls.tools_after.items()}
    suspects = {call: tools for call, tools in after.items() if len(tools) > 1 and saving(tools) >= _WORTH_SAVING_MS}
    batches = []
    for call, content in contents_in_batches(run, list(suspects)):
        asked = message_of(content.output).calls if content.output else ()
        # The arguments are not read: which step ran which call does not matter here.
        matches = match_calls(asked, run, dict.fromkeys(suspects[call], Content()))
        batches.append(sorted(match.attempts[0] for match in matches if match))
    batches = [batch for batch in batches if saving(batch) >= _WORTH_SAVING_MS]
    if not batches:
        return []
    return [SerialCalls([idx for batch in batches for idx in batch], len(batches), sum(map(saving, batches)))]


def repeated_tools(run: OpenRun) -> list[Finding]:
    """The calls made most often with the very same arguments. Arguments that were not recorded are not the same."""
    frequent = run.steps.filter(IS_TOOL_CALL).filter(pl.len().over("tool") >= REPEATS)
    names = dict(frequent.select("idx", "tool").iter_rows())
    alike = defaultdict(list)
    for idx, content in contents_in_batches(run, list(names)):
        if content.input is not None:
            alike[names[idx], canonical(content.input)].append(idx)
    loops = sorted((steps for steps in alike.values() if len(steps) >= REPEATS), key=len, reverse=True)
    return [RepeatedCalls(steps, names[steps[0]]) for steps in loops[:_SHOWN_LOOPS]]


def context_sizes(steps: pl.DataFrame, *, bars: int) -> pl.DataFrame:
    """The input tokens of each model call. With more calls than `bars`, each bar is the largest of several calls."""
    calls = steps.filter(IS_LLM_CALL).drop_nulls("input_tokens")
    stretch = pl.int_range(pl.len()) // max(1, math.ceil(calls.height / bars))
    sizes = calls.select("idx", "input_tokens", pl.col("cache_read_tokens").fill_null(0), stretch=stretch)
    largest = pl.all().get(pl.col("input_tokens").arg_max())
    return sizes.group_by("stretch", maintain_order=True).agg(largest, calls=pl.len()).drop("stretch")


def _tool_times_include_waits(run: OpenRun) -> bool:
    return bool(run.spans.select(has_trait(format_traits(), Trait.TOOL_TIMES_INCLUDE_WAITS).any()).collect().item())


def _is_listener(steps: pl.DataFrame) -> pl.Expr:
    """An `other` step with nothing below it that lasts while calls are made beside it, as a server's open request or a
    queue's reader does. It takes as long as they do, and making it faster would gain nothing."""
    calls = steps.filter(_IS_CALL, ~pl.col("wrong_clock")).select(START_MS, END_MS).sort("start_ms")
    if calls.is_empty():
        return pl.lit(False)
    reached = calls["end_ms"].cum_max()
    starts = pl.select(pl.max_horizontal(calls["start_ms"], reached.shift())).to_series()
    lengths = reached - starts
    before = lengths.cum_sum() - lengths

    def busy_until(time: pl.Expr) -> pl.Series:
        times = steps.select(time).to_series()
        at = (starts.search_sorted(times, side="right").cast(pl.Int64) - 1).clip(0)
        return before[at] + (times - starts[at]).clip(0, lengths[at])

    busy = busy_until(END_MS) - busy_until(START_MS)
    is_leaf = ~pl.col("idx").is_in(pl.col("parent_idx").drop_nulls().implode())
    return (pl.col("kind") == "other") & is_leaf & (pl.lit(busy) >= _LISTENING * pl.col("duration_ms"))


def _own_times(steps: pl.DataFrame) -> list[float]:
    """Each step's duration less that of its children. The HTTP request under a call is the call's own time."""
    is_call = steps.select(_IS_CALL).to_series().to_list()
    holds_call = is_call.copy()
    rows = steps.select("parent_idx", START_MS, END_MS).rows()
    own = steps["duration_ms"].to_list()
    waits: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for idx in reversed(range(len(rows))):
        parent, start, end = rows[idx]
        if idx in waits:
            own[idx] -= _covered((max(since, start), min(until, end)) for since, until in waits.pop(idx))
        if parent is not None and (holds_call[idx] or not is_call[parent]):
            waits[parent].append((start, end))
            holds_call[parent] |= holds_call[idx]
    return own


def _covered(times: Iterable[tuple[float, float]]) -> float:
    """The length of the union of some intervals."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(times):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
