"""The checks behind "Needs attention". Each depends only on its arguments, so its answer can be cached."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.compare import Comparison, Criteria
from loupe_core.analysis.compare.judging import tools_of_both
from loupe_core.analysis.compare.metrics import ALPHA, MARGIN, TOOL_ERROR_RATE, Result, judge_metric
from loupe_core.analysis.compare.sides import load_runs, tool_use
from loupe_core.analysis.failures.groups import failures, most_frequent_new
from loupe_core.analysis.overview import spend
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.silence import silent_agents
from loupe_core.analysis.swaps import Swap
from loupe_core.schema.filter import Filter
from loupe_core.schema.tables import IS_TOOL_CALL

_MOST_SWAPS = 3
_RECENT, _USUAL = timedelta(weeks=1), timedelta(weeks=4)
_FEWEST_RUNS = 3
_SUSPECT_RISE = TOOL_ERROR_RATE.margin(MARGIN) / 2


class RisingTool(NamedTuple):
    """The error rate from `split` to `until` is worse than that from `since` to `split`."""

    result: Result
    since: date
    split: date
    until: date


class UnpricedCalls(NamedTuple):
    calls: int
    models: list[str]  # The one with the most such calls is first.


def swaps_in_force(swaps: Sequence[Swap]) -> list[Swap]:
    """The latest few swaps whose new model is still in use, latest first."""
    current = [
        swap
        for at, swap in enumerate(swaps)
        if not any((later.agent, later.from_model) == (swap.agent, swap.to_model) for later in swaps[at + 1 :])
    ]
    return current[::-1][:_MOST_SWAPS]


def harm_of(selection: Selection, swap: Swap) -> Comparison | None:
    """The swap's comparison, if its verdict is `worse`."""
    comparison = swap.judge(selection, Criteria())
    return comparison if comparison.verdict == "worse" else None


def rising_tools(selection: Selection) -> list[RisingTool]:
    """Tools that failed more in the selection's last week of data than in the four weeks before, the worst first."""
    data = extent(selection)
    if data is None:
        return []
    split = data.until - _RECENT
    usual, recent = Filter(since=split - _USUAL, until=split), Filter(since=split, until=data.until)
    sides = [selection.all_time().where(period) for period in (usual, recent)]
    rates = _tool_rates(sides[0]).join(_tool_rates(sides[1]), on=["agent", "tool"])
    # The test needs a row for every run, so it is kept for the tools that could pass it.
    suspects = rates.filter(pl.col("rate_right") - pl.col("rate") >= _SUSPECT_RISE)["tool"].unique()
    if suspects.is_empty():
        return []
    alpha = ALPHA / rates["tool"].n_unique()
    tools = tools_of_both(*(_use_of(suspects, side) for side in sides))
    results = [judge_metric(TOOL_ERROR_RATE, *rows, alpha=alpha, margin=MARGIN, tool=t) for t, rows in tools.items()]
    return [
        RisingTool(result, split - _USUAL, split, data.until)
        for result in sorted(results, key=lambda result: -(result.change or 0))
        if result.verdict == "worse"
    ]


def _use_of(tools: pl.Series, selection: Selection) -> pl.DataFrame:
    return tool_use(selection.steps().filter(pl.col("tool").is_in(tools.implode())), load_runs(selection))


def _tool_rates(selection: Selection) -> pl.DataFrame:
    calls = selection.steps().filter(IS_TOOL_CALL)
    rates = calls.select("agent", "tool", rate=pl.col("error").is_not_null()).group_by("agent", "tool").mean()
    return rates.collect(engine="streaming")


def new_causes(selection: Selection) -> pl.DataFrame:
    """New failure groups that are too frequent for earlier runs to have missed them by luck."""
    if most_frequent_new(selection) < _FEWEST_RUNS:
        return pl.DataFrame()
    return failures(selection).groups.filter(pl.col("chance") * pl.len() < ALPHA, pl.col("runs") >= _FEWEST_RUNS)


def gone_silent(selection: Selection) -> pl.DataFrame:
    """Each silent `agent`, with the `day` of its last run."""
    return silent_agents(selection).select("agent", selection.day("last_seen"))


def unpriced_calls(selection: Selection) -> UnpricedCalls:
    models = spend(selection, ["model"]).filter(pl.col("unpriced_calls") > 0)
    ordered = models.sort("unpriced_calls", "model", descending=[True, False])
    return UnpricedCalls(int(ordered["unpriced_calls"].sum()), ordered["model"].to_list())
