"""What the overview puts first. Each check is a function of the selection alone, so its answer can be kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import zip_longest
from pathlib import PurePath

import polars as pl

from loupe_core.analysis.compare import Criteria, wording
from loupe_core.analysis.compare.judging import tools_of_both
from loupe_core.analysis.compare.metrics import ALPHA, MARGIN, TOOL_ERROR_RATE, judge_metric
from loupe_core.analysis.compare.sides import load_runs, tool_use
from loupe_core.analysis.failures.groups import failures, group_id, most_frequent_new
from loupe_core.analysis.overview import NO_MODEL
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.silence import silent_agents
from loupe_core.analysis.swaps import Swap
from loupe_core.reports import formatting
from loupe_core.reports.formatting import plural
from loupe_core.schema.filter import Filter
from loupe_core.schema.tables import IS_TOOL_CALL
from loupe_core.store import Store

MOST_LINES = 5

_MOST_SWAPS = 3
_RECENT, _USUAL = timedelta(weeks=1), timedelta(weeks=4)
_FEWEST_RUNS = 3
_SUSPECT_RISE = TOOL_ERROR_RATE.margin(MARGIN) / 2


@dataclass(frozen=True)
class Concern:
    topic: str
    text: str
    page: str  # The page that says more, and its parameters.
    params: Mapping[str, str] = field(default_factory=dict)


def most_pressing(checks: Sequence[Sequence[Concern]]) -> list[Concern]:
    """Every check gets a line before any gets a second."""
    chosen = [concern for rank in zip_longest(*checks) for concern in rank if concern][:MOST_LINES]
    return [concern for check in checks for concern in check if concern in chosen]


def swaps_in_force(swaps: Sequence[Swap]) -> list[Swap]:
    """The latest few whose new model has not been replaced since, latest first."""
    standing = [
        swap
        for at, swap in enumerate(swaps)
        if not any((later.agent, later.from_model) == (swap.agent, swap.to_model) for later in swaps[at + 1 :])
    ]
    return standing[::-1][:_MOST_SWAPS]


def harmful_swap(selection: Selection, swap: Swap) -> list[Concern]:
    comparison = swap.judge(selection, Criteria())
    if comparison.verdict != "worse":
        return []
    sides = {"baseline": str(swap.baseline), "candidate": str(swap.candidate)}
    return [Concern("Model swap", f"{swap}: {wording.movements(comparison.deciding, 'worse')}", "compare", sides)]


def rising_tools(selection: Selection) -> list[Concern]:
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
        Concern(
            "Failing tool",
            f"{wording.movement(result)} in the week from {formatting.day(split)}",
            "failures",
            {"tool": str(result.tool), "since": str(split - _USUAL), "until": str(data.until)},
        )
        for result in sorted(results, key=lambda result: -(result.change or 0))
        if result.verdict == "worse"
    ]


def _use_of(tools: pl.Series, selection: Selection) -> pl.DataFrame:
    return tool_use(selection.steps().filter(pl.col("tool").is_in(tools.implode())), load_runs(selection))


def _tool_rates(selection: Selection) -> pl.DataFrame:
    calls = selection.steps().filter(IS_TOOL_CALL)
    rates = calls.select("agent", "tool", rate=pl.col("error").is_not_null()).group_by("agent", "tool").mean()
    return rates.collect(engine="streaming")


def new_causes(selection: Selection) -> list[Concern]:
    """New failure groups that are too frequent to have been missed earlier by luck."""
    if most_frequent_new(selection) < _FEWEST_RUNS:
        return []
    groups = failures(selection).groups
    striking = groups.filter(pl.col("chance") * pl.len() < ALPHA, pl.col("runs") >= _FEWEST_RUNS)
    return [
        Concern(
            "New failure",
            f"{group['name']}, in {plural(group['runs'], 'run')}: {group['signature']}",
            "failures",
            {"cause": group_id(group)},
        )
        for group in striking.head(MOST_LINES).iter_rows(named=True)
    ]


def gone_silent(selection: Selection) -> list[Concern]:
    silent = silent_agents(selection).select("agent", selection.day("last_seen"))
    return [
        Concern("Silent agent", f"{agent} has sent no run since {formatting.day(day)}", "runs", {"agent": agent})
        for agent, day in silent.head(MOST_LINES).iter_rows()
    ]


def unpriced_spend(models: pl.DataFrame) -> list[Concern]:
    """`models` is `overview.models`, which the overview has worked out already."""
    unpriced = models.filter(pl.col("unpriced_calls") > 0).sort("unpriced_calls", "model", descending=[True, False])
    if unpriced.is_empty():
        return []
    calls = plural(int(unpriced["unpriced_calls"].sum()), "call")
    others = f" and {plural(unpriced.height - 1, 'other model')}" if unpriced.height > 1 else ""
    model = "an unnamed model" if unpriced["model"][0] == NO_MODEL else unpriced["model"][0]
    return [Concern("Unpriced spend", f"No price is known for {calls} to {model}{others}", "costs")]


def refused_files(store: Store) -> list[Concern]:
    sources = store.sources(with_problems=True)
    if not sources:
        return []
    others = f" and {plural(len(sources) - 1, 'other file')}" if len(sources) > 1 else ""
    return [Concern("Refused input", f"Not all of {PurePath(sources[0].path).name}{others} could be read", "sources")]
