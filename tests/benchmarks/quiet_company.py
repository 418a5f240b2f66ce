"""Synthetic traces of ten agents to which nothing happens, though no two days are alike.

Volume, latency, prompt size, failure rates, cache hits and scores all drift from day to day, and a day resembles the
one before. There are weekends, growth, a slow peak hour, heavy tails, sessions, a new agent and a renamed one.
"""

import math
import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tests.support.records import llm, run, tool, write

FIRST, DAYS = datetime(2026, 1, 5, tzinfo=UTC), 120
RENAMED_ON = 70
# The standard deviation of a day's level: of its logarithm, or in points for the cache and the score.
DRIFT = {"runs": 0.2, "seconds": 0.1, "tokens": 0.1, "failures": 0.3, "tool": 0.3, "cache": 0.04, "score": 0.02}
_CARRIED_OVER = 0.6  # The correlation of one day's level with the next.


@dataclass(frozen=True)
class Agent:
    name: str
    runs: float  # On a weekday, at the start.
    hours: tuple[float, float] = (0, 24)
    weekend: float = 1.0
    growth: float = 0.003  # In a day.
    tokens: int = 20_000
    spread: float = 0.4  # Of a run's size and duration, as a lognormal sigma.
    fails: float = 0.02
    cache: float = 0.0
    score: str | None = None
    session_runs: int = 1
    slow_hour: int | None = None
    first_day: int = 0
    renamed_on: int = DAYS


AGENTS = (
    Agent("chat", 150, weekend=1.3, cache=0.6, score="thumbs_up", session_runs=6, slow_hour=19),
    Agent("helpdesk", 80, (8, 18), weekend=0, cache=0.8, score="correctness"),
    Agent("research", 12, (7, 23), weekend=0.4, tokens=300_000, spread=1.2, fails=0.08),
    Agent("nightly-batch", 40, (2, 2.5), tokens=100_000),
    Agent("reviewer", 25, (6, 22), weekend=0.1, tokens=150_000, spread=0.8, cache=0.9),
    Agent("flaky-browser", 40, fails=0.25, spread=0.8),
    Agent("rare-audit", 1.5, (9, 17), weekend=0, tokens=400_000, spread=0.8),
    Agent("taking-off", 10, growth=0.025, tokens=80_000, score="correctness"),
    Agent("newcomer", 50, (6, 22), weekend=0.5, tokens=100_000, first_day=45),
    Agent("mailer", 30, (7, 19), weekend=0.3, renamed_on=RENAMED_ON),
)


def write_quiet_company(folder, seed):
    rng = random.Random(seed)
    for agent in AGENTS:
        levels, records = {name: rng.gauss(0, size) for name, size in DRIFT.items()}, []
        for day in range(agent.first_day, DAYS):
            for name, size in DRIFT.items():
                levels[name] = _CARRIED_OVER * levels[name] + rng.gauss(0, size * math.sqrt(1 - _CARRIED_OVER**2))
            records += _runs_of_day(rng, agent, day, levels)
        write(folder / f"{agent.name}.jsonl", *records)


def _runs_of_day(rng, agent, day, levels):
    midnight = FIRST + timedelta(days=day)
    is_weekend = midnight.weekday() >= 5
    expected = agent.runs * (agent.weekend if is_weekend else 1) * math.exp(agent.growth * day + levels["runs"])
    sessions, hour = expected * 2 / (1 + agent.session_runs), agent.hours[0]
    while sessions and (hour := hour + rng.expovariate(sessions / (agent.hours[1] - agent.hours[0]))) < agent.hours[1]:
        size = rng.lognormvariate(0, agent.spread)  # The runs of a session are alike.
        for turn in range(rng.randint(1, agent.session_runs)):
            yield _one_run(rng, agent, day, midnight + timedelta(hours=hour, minutes=turn), size, levels)


def _one_run(rng, agent, day, start, size, levels):
    stall = 3 * rng.paretovariate(1.5) if rng.random() < 0.03 else 1
    peak = 1.6 if start.hour == agent.slow_hour else 1
    seconds = min(1800, 4 * size * stall * peak * rng.lognormvariate(levels["seconds"], 0.3))
    tokens = min(900_000, round(agent.tokens * size * rng.lognormvariate(levels["tokens"], 0.2)))
    cached = min(1, agent.cache + levels["cache"]) if agent.cache and rng.random() > 0.1 else 0
    steps = [llm(0, seconds, model="gpt-4.1", tokens=(tokens, 400), cache_read_tokens=round(tokens * cached))]
    is_down = rng.random() < 0.02 * math.exp(levels["tool"])
    steps += [tool("fetch", 0, 0.1, error="HTTP 503" if is_down else None)] * (rng.randint(1, 5) if is_down else 1)
    # A long tail of rare causes.
    cause = "".join(random.Random(int(rng.paretovariate(0.7))).choices("ghjklmnpqrstvwxyz", k=6))
    error = f"ToolError: {cause} failed" if rng.random() < agent.fails * math.exp(levels["failures"]) else None
    name, run_id = agent.name if day < agent.renamed_on else f"{agent.name}-v2", f"{rng.getrandbits(96):024x}"
    records = run(run_id, *steps, agent=name, at=start, error=error)
    if agent.score and rng.random() < 0.4:
        quality = 0.85 + levels["score"]
        value = int(rng.random() < quality) if agent.score == "thumbs_up" else min(1, rng.gauss(quality, 0.12))
        given = start + timedelta(seconds=seconds, hours=rng.uniform(0, 24))
        records.append(
            {"type": "score", "run_id": run_id, "name": agent.score, "value": value, "at": given.isoformat()}
        )
    return records
