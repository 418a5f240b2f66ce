"""Simulated comparisons, with what makes real traffic hard: heavy tails, bursts of errors, and days that differ."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from loupe_core.analysis.compare.judging import Criteria, judge
from loupe_core.analysis.compare.matching import match
from loupe_core.analysis.compare.scores import score_metrics
from loupe_core.analysis.compare.sides import Side
from loupe_core.schema.settings import Settings

TOOLS = ("search", "fetch", "write")
TENANT, TASK, SCORE = "attr.tenant.id", "attr.task.id", "score:correctness"
_CHANGE_DAY, _DAY_US = 20_000, 86_400_000_000


@dataclass(frozen=True)
class Traffic:
    """One side. Latency is lognormal with `spread`, and a share `tail` of it is Pareto."""

    runs: int = 1000
    days: int = 14
    spread: float = 0.8
    tail: float = 0.03
    slowdown: float = 1
    failures: float = 0.05
    score: float = 0.85  # With a standard deviation of 0.1.
    scored: float = 0.4
    drift: float = 0  # The standard deviation of the logarithm of a day's speed and tokens. Its score moves a fifth.
    memory: float = 0  # The correlation of one day's drift with the next day's.
    outage_days: int = 0  # On each, runs are five times slower, and half of them fail.
    large_tenant: tuple[float, float] = (0.1, 0.1)  # Its share on the first and last day. Its runs are 4 times larger.
    retried: float = 0  # The share of runs that take twice as long, and say so in an attribute.
    breaks_after_days: int | None = None  # From then on, a quarter of one tool's calls fail.
    tasks: bool = False  # Each run is one of a fixed set of tasks, whose sizes differ widely.


@dataclass(frozen=True)
class Story:
    baseline: Traffic
    candidate: Traffic
    same_days: bool = False
    past: Traffic | None = None
    pair: bool = False


def story(both=None, *, same_days=False, past=None, pair=False, **candidate):
    both = both or Traffic()
    return Story(both, replace(both, **candidate), same_days, past, pair)


def side(random, traffic, first_day, *, weather=None, sizes=None):
    """`weather` is the logarithm of a factor for each day that both sides share."""
    runs, days = traffic.runs, traffic.days
    weekdays = np.where((first_day + np.arange(days)) % 7 < 5, 1, 0.45)
    day = random.choice(days, runs, p=weekdays / weekdays.sum())
    drift = random.normal(0, traffic.drift, (3, days))
    for n in range(1, days):
        drift[:, n] = traffic.memory * drift[:, n - 1] + np.sqrt(1 - traffic.memory**2) * drift[:, n]
    is_outage = np.isin(day, random.choice(days, traffic.outage_days, replace=False))
    is_large = random.random(runs) < np.linspace(*traffic.large_tenant, days)[day]
    size = np.where(is_large, 4, 1) if sizes is None else sizes
    stalls = np.where(random.random(runs) < traffic.tail, 3 * (1 + random.pareto(1.5, runs)), 1)
    pace = np.exp(drift[0, day] + (0 if weather is None else weather[day])) * np.where(is_outage, 5, 1)
    pace *= traffic.slowdown * np.where(random.random(runs) < traffic.retried, 2, 1)

    # In one run of 25 a tool is down: it is retried, and most of its calls fail.
    calls = random.negative_binomial(2, 0.5, (len(TOOLS), runs))
    is_down = random.random(calls.shape) < 0.04
    calls += is_down * random.poisson(5, calls.shape)
    error_rate = np.where(is_down, 0.8, np.where(is_outage, 0.5, 0.01))
    if traffic.breaks_after_days is not None:
        error_rate[0] = np.maximum(error_rate[0], 0.25 * (day >= traffic.breaks_after_days))
    errors = random.binomial(calls, error_rate)
    tokens = 3000 * size * random.lognormal(drift[1, day], 1.1 if sizes is None else 0.2)
    score = np.clip(random.normal(traffic.score * np.exp(drift[2, day] / 5), 0.1), 0, 1)
    ids = random.integers(1 << 62, size=runs)
    frame = pl.DataFrame(
        {
            "id": ids,
            "day": first_day + day,
            "started_at": (first_day + day) * _DAY_US + random.integers(_DAY_US, size=runs),
            "duration_ms": 5000 * size * pace * stalls * random.lognormal(0, traffic.spread, runs),
            "failed": random.random(runs) < np.where(is_outage, 0.5, traffic.failures),
            "steps": 2 + 2 * calls.sum(axis=0),
            "tool_calls": calls.sum(axis=0),
            "tool_errors": errors.sum(axis=0),
            "tokens": tokens,
            "cost_usd": tokens * random.lognormal(-13, 0.3, runs),
            SCORE: pl.Series(np.where(random.random(runs) < traffic.scored, score, np.nan), nan_to_null=True),
            TENANT: np.where(is_large, "large", np.char.add("small-", random.integers(8, size=runs).astype(str))),
            TASK: np.arange(runs).astype(str),
        }
    ).with_columns(agent=pl.lit("bot"), unpriced=False, uncosted=False, untallied=False)
    tools = pl.DataFrame(
        {
            "id": np.tile(ids, len(TOOLS)),
            "tool": np.repeat(TOOLS, runs),
            "tool_calls": calls.ravel(),
            "tool_errors": errors.ravel(),
            "duration_ms": 300 * np.tile(np.exp(drift[0, day]), len(TOOLS)) * random.lognormal(0, 1, calls.size),
        }
    )
    return Side(frame, tools.filter(calls.ravel() > 0))


def comparisons(story, trials, *, seed=0):
    random = np.random.default_rng(seed)
    before, after = story.baseline, story.candidate
    first = _CHANGE_DAY - (0 if story.same_days else before.days)
    for _ in range(trials):
        shared = {
            "weather": random.normal(0, 0.3, before.days) if story.same_days else None,
            "sizes": random.lognormal(0, 1, before.runs) if before.tasks else None,
        }
        sides = side(random, before, first, **shared), side(random, after, _CHANGE_DAY, **shared)
        past = story.past and side(random, story.past, first - story.past.days)
        matched, _ = match(
            *sides, adjust=[] if before.tasks else [TENANT], pair_by=TASK if story.pair else None, past=past
        )
        scores = score_metrics(matched.runs, pl.DataFrame({"name": ["correctness"], "is_binary": [False]}), Settings())
        yield judge(matched, Criteria(), scores)[0]


def false_alarms(story, trials):
    """The share of trials in which any metric or tool was called worse or better."""
    return np.mean([any(one.has_moved for one in found.results) for found in comparisons(story, trials)])


def power(story, metric, trials):
    """The share of trials in which the metric was called worse."""
    verdicts = ({one.metric.name: one.verdict for one in found.metrics} for found in comparisons(story, trials))
    return np.mean([one[metric] == "worse" for one in verdicts])


_DRIFTING, _STEADY = Traffic(drift=0.15), Traffic(spread=0.5, tail=0)
_WEEK = replace(_STEADY, days=7, runs=500, drift=0.15)
_CI = Traffic(runs=30, days=1, spread=0.25, tail=0, tasks=True)

HARMLESS = {
    "Steady days": story(),
    "Steady days, 30 runs a side": story(Traffic(runs=30)),
    "Steady days, 1,000 runs against 30": story(runs=30),
    "Days drift by 15%": story(_DRIFTING),
    "Days drift by 15%, one week a side": story(_WEEK),
    "Days drift by 15%, runs nearly equal": story(replace(_WEEK, spread=0.05)),
    "Days drift by 15%, 10,000 runs a side": story(replace(_DRIFTING, runs=10_000)),
    "Days drift by 15%, two days since the change": story(_DRIFTING, days=2, runs=150),
    "Days drift by 15%, one day a side and a past": story(replace(_DRIFTING, days=1, runs=300), past=_DRIFTING),
    "Days drift by 15%, and each keeps half of the last one's drift": story(replace(_DRIFTING, memory=0.5)),
    "An outage of one day": story(outage_days=1),
    "Outages on two days": story(_DRIFTING, outage_days=2),
    "A tool breaks nine days later": story(breaks_after_days=9),
    "A large tenant grows from 10% to 55%": story(large_tenant=(0.55, 0.55)),
    "A large tenant grows day by day": Story(Traffic(large_tenant=(0.05, 0.3)), Traffic(large_tenant=(0.3, 0.7))),
    "Scores on 1% of runs": story(Traffic(scored=0.01)),
    "A 10% canary whose provider drifts by 15%": story(_DRIFTING, same_days=True, runs=110),
    "30 tasks in pairs": story(_CI, pair=True),
}
HARMFUL = {
    "35% slower": (story(slowdown=1.35), "latency_p50"),
    "35% slower, 300 runs a side": (story(Traffic(runs=300), slowdown=1.35), "latency_p50"),
    "A score falls by 10%": (story(score=0.765), SCORE),
    "Failures rise from 5% to 10%": (story(failures=0.1), "failure_rate"),
    "60% slower, one week a side of days that drift by 15%": (story(_WEEK, slowdown=1.6), "latency_p50"),
    "The same, with runs nearly equal": (story(replace(_WEEK, spread=0.1), slowdown=1.6), "latency_p50"),
    "35% slower, hidden by a large tenant that shrinks": (
        story(Traffic(large_tenant=(0.55, 0.55)), large_tenant=(0.1, 0.1), slowdown=1.35),
        "latency_p50",
    ),
    "Half of the runs are retried, and an attribute says so": (story(retried=0.5), "latency_p50"),
    "35% slower in a 10% canary": (story(_STEADY, same_days=True, runs=110, slowdown=1.35), "latency_p50"),
    "35% slower, 30 tasks in pairs": (story(_CI, pair=True, slowdown=1.35), "latency_p50"),
    "The same, without pairs": (story(_CI, slowdown=1.35), "latency_p50"),
}
