"""Runs that did far more work than their agent's runs ever do, such as a loop. Their cost is unlikely to recur.

A run is compared with the agent's largest runs on the days around it, and not with the mean. So an agent that often
has large runs has no one-offs, and nor does a change that lasts.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.day_cache import kept_by_day
from loupe_core.analysis.periods import DAY
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import costed_runs, run_counts
from loupe_core.schema.tables import IS_TOOL_CALL

LARGER_BY = 5  # A one-off has this many times the tokens or the model calls of the agent's largest ordinary run.
RARE_DAYS = 3  # Large runs on more days than this are ordinary.
_AROUND = timedelta(days=28)
_MIN_OTHER_DAYS = 6
_MIN_SHARE_OF_DAY = 0.5  # One-offs that together cost less than this share of the agent's usual day are ignored.
_MIN_LOOP_CALLS = 10
_KEYS = ("agent", "day")
_TOKENS = pl.sum_horizontal("total_input_tokens", "total_output_tokens")


@dataclass(frozen=True)
class OneOff:
    """One agent's one-off runs on one day. `calls`, `tokens` and `tool` describe the most expensive of them."""

    agent: str
    day: date
    run_ids: tuple[str, ...]  # The most expensive first.
    cost_usd: float
    is_loop: bool  # It made far more model calls than usual. Otherwise its calls were far larger.
    calls: int
    usual_calls: float
    tokens: int
    usual_tokens: float
    tool: str | None  # The tool that it called most often.
    tool_calls: int


def find_one_offs(selection: Selection) -> list[OneOff]:
    """The one-offs among the selected runs, the most expensive first. The filter does not change what is usual."""
    since, until = selection.bounds
    now = selection.latest_start()
    end = min(until + _AROUND, now) if until else now
    around = selection.unfiltered().between(since - _AROUND if since else None, end)
    days = _unusual_days(around)
    if days.is_empty():
        return []
    runs = _large_runs(around, days)
    selected = selection.runs().select("id").filter(pl.col("id").is_in(runs["id"].implode())).collect()
    in_order = runs.join(selected, on="id").sort("cost_usd", "id", descending=[True, False])
    found = [_one_off(around, group) for group in in_order.partition_by(_KEYS)]
    return sorted(found, key=lambda one: -one.cost_usd)


def run_ids(one_offs: Collection[OneOff]) -> list[str]:
    return [run_id for one in one_offs for run_id in one.run_ids]


def _unusual_days(selection: Selection) -> pl.DataFrame:
    """Each `agent` and `day` with a very large run, and the size of its largest ordinary runs."""
    by_day = run_counts(selection).filter(~pl.col("trivial")).group_by("agent", selection.day())
    days = by_day.agg(top_calls=pl.col("most_calls").max(), top_tokens=pl.col("most_tokens").max()).collect()
    pairs = days.join(days, on="agent", suffix="_other")
    others = pairs.filter((pl.col("day") - pl.col("day_other")).abs().is_between(DAY, _AROUND))
    latest = pl.col("day_other").arg_max()
    sizes = others.group_by(*_KEYS, "top_calls", "top_tokens").agg(
        other_days=pl.len(),
        ordinary_calls=pl.col("top_calls_other").top_k(RARE_DAYS).min().clip(1),
        ordinary_tokens=pl.col("top_tokens_other").top_k(RARE_DAYS).min().replace(0, None),
        latest_day=pl.col("day_other").max(),
        latest_tokens=pl.col("top_tokens_other").get(latest),
    )
    has_ended = (pl.col("latest_day") > pl.col("day")) & (pl.col("latest_tokens") <= 2 * pl.col("ordinary_tokens"))
    unusual = sizes.filter(pl.col("other_days") >= _MIN_OTHER_DAYS, _is_large("top_calls", "top_tokens"))
    return unusual.with_columns(has_ended=has_ended)


def _usual_size(selection: Selection, agent: str, day: date) -> tuple[float, float]:
    """The model calls and the tokens of the agent's median run, on the median one of the days around this day."""
    by_day = kept_by_day(_run_sizes, selection).filter(agent=agent).group_by("day")
    days = by_day.agg(pl.col("calls", "tokens").median())
    others = days.filter((pl.col("day") - day).abs().is_between(DAY, _AROUND))
    calls, tokens = others.select(pl.col("calls", "tokens").median()).row(0)
    return calls, tokens


def _run_sizes(selection: Selection) -> pl.DataFrame:
    part_day = pl.col("started_at").dt.date()
    days = selection.runs().filter(~pl.col("trivial")).group_by("agent", selection.day(), part_day=part_day)
    return days.agg(calls=pl.col("llm_calls").median(), tokens=_TOKENS.median()).collect()


def _is_large(calls: str, tokens: str) -> pl.Expr:
    many_calls = pl.col(calls) >= (LARGER_BY * pl.col("ordinary_calls")).clip(_MIN_LOOP_CALLS)
    return many_calls | (pl.col(tokens) >= LARGER_BY * pl.col("ordinary_tokens"))


def _large_runs(selection: Selection, days: pl.DataFrame) -> pl.DataFrame:
    """The one-off runs of `_unusual_days`, each with its `cost_usd`."""
    narrowed = selection.between(min(days["day"]), max(days["day"]) + DAY)
    is_loop = pl.col("llm_calls") >= (2 * pl.col("ordinary_calls")).clip(_MIN_LOOP_CALLS)
    runs = (
        costed_runs(narrowed)
        .select("id", "agent", narrowed.day(), "llm_calls", "cost_usd", tokens=_TOKENS)
        .join(days.lazy(), on=_KEYS)
        .with_columns(is_loop=is_loop)
        # Larger prompts may be a new habit, so they count only after the agent has returned to its usual size.
        .filter(_is_large("llm_calls", "tokens"), pl.col("is_loop") | pl.col("has_ended"))
        .collect()
    )
    spend = daily_charges(selection).group_by(_KEYS).agg(pl.col("cost_usd").sum())
    usual = spend.group_by("agent").agg(usual_day_usd=pl.col("cost_usd").median())
    costed = runs.filter(pl.col("cost_usd") > 0).join(usual, on="agent")
    return costed.filter(pl.col("cost_usd").sum().over(_KEYS) >= _MIN_SHARE_OF_DAY * pl.col("usual_day_usd"))


def _one_off(selection: Selection, runs: pl.DataFrame) -> OneOff:
    top = runs.row(0, named=True)
    steps = selection.between(top["day"], top["day"] + DAY).steps()
    tools = steps.filter(IS_TOOL_CALL, run_id=top["id"]).group_by("tool").len()
    most_called = tools.sort("len", "tool", descending=[True, False]).collect()
    tool, tool_calls = most_called.row(0) if most_called.height else (None, 0)
    usual_calls, usual_tokens = _usual_size(selection, top["agent"], top["day"])
    return OneOff(
        agent=top["agent"],
        day=top["day"],
        run_ids=tuple(runs["id"]),
        cost_usd=float(runs["cost_usd"].sum()),
        is_loop=top["is_loop"],
        calls=top["llm_calls"],
        usual_calls=usual_calls,
        tokens=top["tokens"],
        usual_tokens=usual_tokens,
        tool=tool,
        tool_calls=tool_calls,
    )
