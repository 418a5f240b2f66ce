"""Weeks of steady traffic with something planted in them. Days are counted from `FIRST`, a Monday."""

import random
from datetime import UTC, datetime, timedelta

from tests.support.records import llm, run

FIRST = datetime(2026, 9, 7, tzinfo=UTC)


def on(day, hour=0.0):
    return FIRST + timedelta(days=day, hours=hour)


def call(rng, *, seconds=2, tokens=10_000, model="gpt-4.1", cached=0.0, **fields):
    """With the defaults, it costs about two cents."""
    size = round(tokens * rng.uniform(0.9, 1.1))
    duration = seconds * rng.uniform(0.8, 1.2)
    return llm(0, duration, model=model, tokens=(size, 0), cache_read_tokens=round(size * cached), **fields)


def traffic(
    agent, days, make=lambda rng, day, n: ([call(rng)], {}), *, runs=lambda day: 16, hours=(8, 16), first=FIRST
):
    """Evenly spaced runs. `make` gives the steps of a day's nth run, and its options for `run`, or its `score`."""
    rng, found = random.Random(agent), []
    for day in days:
        for n in range(count := runs(day)):
            steps, options = make(rng, day, n)
            start = first + timedelta(days=day, hours=hours[0] + (hours[1] - hours[0]) * n / count)
            score, run_id = options.pop("score", None), f"{agent}-{day}-{n}"
            records = run(run_id, *steps, agent=agent, at=start, **options)
            if score:
                name, value, delay = score
                given = (start + delay).isoformat()
                records.append({"type": "score", "run_id": run_id, "name": name, "value": value, "at": given})
            found.append(records)
    return found
