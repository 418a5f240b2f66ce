"""Simulated sides of a comparison, with what makes real traffic hard: heavy tails, and tool errors in bursts."""

import numpy as np
import polars as pl

from loupe_core.analysis.compare.judging import Criteria, judge
from loupe_core.analysis.compare.sides import Side

TOOLS = ("search", "fetch", "write")


def side(random, runs, *, slowdown=1.0, spread=0.8, tail=0.03, slow_share=0.0):
    """Latency is lognormal, and a share `tail` of it Pareto. `slow_share` of the runs are a 4x slower agent's."""
    is_slow = random.random(runs) < slow_share
    agent = pl.Series(["fast", "slow"], dtype=pl.Categorical).gather(is_slow.astype(int))
    stalls = np.where(random.random(runs) < tail, 3 * (1 + random.pareto(1.5, runs)), 1)
    calls = random.negative_binomial(2, 0.5, (len(TOOLS), runs))
    # In one run of 25 a tool is down: it is retried, and most of its calls fail.
    is_down = random.random(calls.shape) < 0.04
    calls += is_down * random.poisson(5, calls.shape)
    errors = random.binomial(calls, np.where(is_down, 0.8, 0.01))
    tokens = 3000 * random.lognormal(0, 1.1, runs)
    frame = pl.DataFrame(
        {
            "agent": agent,
            "duration_ms": 5000 * slowdown * random.lognormal(0, spread, runs) * stalls * np.where(is_slow, 4, 1),
            "failed": random.random(runs) < 0.05,
            "steps": 2 + 2 * calls.sum(axis=0),
            "tool_calls": calls.sum(axis=0),
            "tool_errors": errors.sum(axis=0),
            "tokens": tokens,
            "cost_usd": tokens * random.lognormal(-13, 0.3, runs),
        }
        | dict.fromkeys(("unpriced", "uncosted", "untallied"), np.zeros(runs, bool))
    )
    tools = pl.DataFrame(
        {
            "agent": pl.concat([agent] * len(TOOLS)),
            "tool": pl.Series(TOOLS).gather(np.repeat(np.arange(len(TOOLS)), runs)),
            "tool_calls": calls.ravel(),
            "tool_errors": errors.ravel(),
            "duration_ms": 300 * random.lognormal(0, 1, calls.size),
        }
    )
    return Side(frame, tools.filter(calls.ravel() > 0))


def comparisons(trials, sizes, *, baseline=None, candidate=None):
    """`baseline` and `candidate` are options of `side`."""
    random = np.random.default_rng(sizes)
    for _ in range(trials):
        yield judge(side(random, sizes[0], **baseline or {}), side(random, sizes[1], **candidate or {}), Criteria())


def false_alarms(trials, sizes, **options):
    """The share of trials in which any metric or tool was called worse or better."""
    return np.mean([one.verdict in ("worse", "better") for one in comparisons(trials, sizes, **options)])


def power(trials, sizes, **options):
    """The share of trials in which median latency was called worse, when it had risen by 35%."""
    slower = comparisons(trials, sizes, baseline=options, candidate={"slowdown": 1.35, **options})
    return np.mean([one.metrics[0].verdict == "worse" for one in slower])
