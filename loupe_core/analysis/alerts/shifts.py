"""The measures of an agent's runs that are watched for a change: failures, latency, tools, cache, cost and scores."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from operator import mul

import numpy as np
import polars as pl

from loupe_core.analysis.alerts.baseline import FIRST_DAYS, Rule, Series
from loupe_core.analysis.alerts.cusum import Episode, find_episodes
from loupe_core.analysis.alerts.incident import MIN_USD, MINOR_HARM, Incident, Kind, Shift
from loupe_core.analysis.alerts.sums import Sums
from loupe_core.analysis.alerts.timeline import DAY, Timeline
from loupe_core.analysis.scores import direction
from loupe_core.schema.settings import Settings

FAILURES = Rule(margin=lambda usual: np.maximum(0.01, usual / 2), min_runs=5, floor=4, is_rate=True, is_skewed=True)
# The value is the logarithm of milliseconds. The margin is 25%, and at least a quarter of a second.
LATENCY = Rule(margin=lambda usual: np.log1p(np.maximum(0.25, 250 / np.exp(usual))), min_runs=10)
CACHE_MISSES = Rule(margin=lambda usual: np.full_like(usual, 0.15), min_runs=10, floor=2)
COST_PER_RUN = Rule(margin=lambda usual: np.maximum(1e-6, usual / 2), min_runs=10, floor=MIN_USD, is_skewed=True)
SCORES = Rule(margin=lambda usual: 0.05 * np.maximum(1, np.abs(usual)), min_runs=10)

# An incident that has the measure's own values, with its slots' rows, and how much the rise adds up to.
_Found = tuple[Incident, pl.DataFrame, float]


def failure_rises(sums: Sums) -> Iterator[Incident]:
    rows = _by_slot(sums.ends, "runs", "failed").with_columns(value=pl.col("failed") / pl.col("runs"))
    for incident, _, extra in _watch("failure_rise", rows, FAILURES, sums.timeline):
        yield replace(incident, harmed_runs=extra)


def latency_rises(sums: Sums) -> Iterator[Incident]:
    """The level is the geometric mean, which a few very slow runs do not move much."""
    rows = _by_slot(sums.ends, "timed", "log_ms").with_columns(runs="timed", value=pl.col("log_ms") / pl.col("timed"))
    for incident, high, _ in _watch("latency_rise", rows, LATENCY, sums.timeline, shown=np.exp):
        yield replace(incident, harmed_runs=MINOR_HARM * float(high["runs"].sum()))


def failing_tools(sums: Sums) -> Iterator[Incident]:
    """Each run counts once, with the share of its calls that failed. So one run that retries is not an incident."""
    rows = _by_slot(sums.tools.rename({"tool": "subject"}), "runs", "failed_share")
    failing = rows.filter(pl.col("failed_share").sum().over("agent", "subject") >= FAILURES.floor)
    rates = failing.with_columns(value=pl.col("failed_share") / pl.col("runs"))
    for incident, _, extra in _watch("failing_tool", rates, FAILURES, sums.timeline):
        yield replace(incident, harmed_runs=extra / 2)  # A run can recover from it.


def cache_drops(sums: Sums) -> Iterator[Incident]:
    rows = _with_runs(sums, "input_tokens", "cached_tokens", "cacheable_usd").filter(pl.col("input_tokens") > 0)
    cached = rows.filter(pl.col("cached_tokens").sum().over("agent") > 0)
    misses = cached.with_columns(value=1 - pl.col("cached_tokens") / pl.col("input_tokens"), stakes="cacheable_usd")
    for incident, _, extra in _watch("cache_drop", misses, CACHE_MISSES, sums.timeline, shown=lambda miss: 1 - miss):
        yield replace(incident, usd=extra)


def cost_rises(sums: Sums) -> Iterator[Incident]:
    rows = _with_runs(sums, "usd", "unpriced_calls").filter(pl.col("unpriced_calls") == 0, pl.col("usd") > 0)
    costs = rows.with_columns(value=pl.col("usd") / pl.col("runs"))
    for incident, _, extra in _watch("spend_spike", costs, COST_PER_RUN, sums.timeline):
        yield replace(incident, usd=extra)


def score_drops(sums: Sums, settings: Settings) -> Iterator[Incident]:
    """A score whose direction is unknown is not watched."""
    for (name,), scores in sums.scores.group_by("name"):
        if better := direction(name, settings):
            rows = _by_slot(scores.rename({"name": "subject"}), "runs", "total")
            rows = rows.with_columns(value=-better * pl.col("total") / pl.col("runs"))
            for incident, high, extra in _watch("score_drop", rows, SCORES, sums.timeline, shown=partial(mul, -better)):
                # The scored runs represent all runs. A score that falls to zero counts as a failure.
                size = max(1, *np.abs(high["value"].to_numpy()))
                during = pl.col("slot").is_between(high["slot"][0], high["slot"][-1])
                runs = sums.ends.filter(during, agent=incident.agent)["runs"].sum()
                yield replace(incident, harmed_runs=extra / size * max(1, float(runs) / float(high["runs"].sum())))


def _with_runs(sums: Sums, *columns: str) -> pl.DataFrame:
    """Sums of calls by the slot in which their run started, with the number of those runs."""
    calls = _by_slot(sums.charges.with_columns(slot="start_slot"), *columns)
    return calls.join(_by_slot(sums.starts, "runs"), on=["agent", "subject", "slot"], nulls_equal=True)


def _by_slot(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    subject = "subject" if "subject" in rows else pl.lit(None, pl.String).alias("subject")
    return rows.group_by("agent", subject, "slot").agg(pl.col(columns).cast(pl.Float64).sum())


def _watch(
    kind: Kind, rows: pl.DataFrame, rule: Rule, timeline: Timeline, *, shown: Callable[[float], float] = float
) -> Iterator[_Found]:
    """`rows` have `runs`, `value` and perhaps `stakes`, by `agent`, `subject` and `slot`."""
    rows = rows.filter(pl.col("runs") > 0).sort("slot")
    for (agent, subject), own in rows.group_by("agent", "subject"):
        slots, runs, values = (own[name].to_numpy() for name in ("slot", "runs", "value"))
        if slots[-1] - slots[0] < (FIRST_DAYS - 1) * DAY:
            continue
        stakes = own["stakes"].to_numpy() if "stakes" in own else runs
        series = Series(slots, timeline.day_of[slots], runs, values, stakes)
        for episode in find_episodes(series, rule, timeline):
            high = episode.rows
            incident = Incident(
                kind,
                agent,
                subject,
                since=timeline.time(slots[high.start]),
                facts=_shift(series, episode, timeline, shown),
                opened=timeline.time(episode.opened),
                ended=timeline.time(episode.ended) if episode.ended else None,
                ending=episode.ending,
            )
            yield incident, own[high], float((values[high] - episode.usual) @ stakes[high])


def _shift(series: Series, episode: Episode, timeline: Timeline, shown: Callable[[float], float]) -> Shift:
    runs = series.runs[episode.rows]
    usual, level = (np.average(values, weights=runs) for values in (episode.usual, series.values[episode.rows]))
    last = timeline.time(series.slots[episode.rows][-1] + 1)
    return Shift(float(shown(usual)), float(shown(level)), int(runs.sum()), last, episode.has_recovered)
