"""How far the forecast and a straight line are from each month's true total: `python -m tests.benchmarks.forecast`.

Both are made at the start of every day from the 5th on, from the traces up to then. All the traces are synthetic.
The company needs `../shared/workload/make_company.py`, or its path in `LOUPE_MAKE_COMPANY`.
"""

import math
import os
import random
import subprocess
import sys
import tempfile
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from statistics import fmean

from loupe_core import ingest
from loupe_core.analysis.clock import Clock
from loupe_core.analysis.costs.forecast import forecast
from loupe_core.analysis.costs.month import month_of, next_month
from loupe_core.analysis.daily import daily_charges
from tests.support.records import llm, run, write
from tests.support.stores import selection_of

COMPANY = Path(os.environ.get("LOUPE_MAKE_COMPANY", Path(__file__).parents[3] / "shared/workload/make_company.py"))
SEEDS = (7, 8, 9)
FIRST_DAY = 5


def company(folder, seed):
    arguments = [folder, "--seed", str(seed), "--until", "2027-01-01"]
    subprocess.run([sys.executable, COMPANY, *arguments], check=True, stdout=subprocess.DEVNULL)
    return [date(2026, month, 1) for month in (10, 11, 12)]


def startup(folder, seed):
    """Six months of a small firm. Its traffic wanders, and each seed puts the events on other days."""
    rng, first = random.Random(seed), date(2026, 1, 1)
    swap, launch, closure, backfill, holiday = (rng.randrange(20, 170) for _ in range(5))
    records, wander = [], 1.0
    for n in range(181):
        day = first + timedelta(n)
        wander *= rng.lognormvariate(0, 0.03)
        works = day.weekday() not in (4, 5) and not holiday <= n < holiday + 5  # Its weekend is Friday and Saturday.
        agents = {  # Runs a day, and the tokens of a run.
            "consumer-chat": (
                12 * 1.006**n * wander * (1.5 if day.weekday() >= 5 else 1),
                40_000 if n < swap else 12_000,
            ),
            "back-office": (10 * works * (n < closure or 0.2), 40_000),
            "weekly-digest": (20 * (day.weekday() == 0), 50_000),
            "launch": (min(15, 3 * (n - launch)) * (n > launch), 30_000),
            "indexer": (60 if backfill <= n < backfill + 2 else 2, 50_000),
        }
        for agent, (runs, tokens) in agents.items():
            for _ in range(math.floor(runs * rng.lognormvariate(0, 0.25) + rng.random())):
                call = llm(model="gpt-4.1", tokens=(int(tokens * rng.lognormvariate(0, 0.7)), 300))
                at = datetime.combine(day, time(rng.randrange(24)), UTC)
                records.append(run(f"run-{len(records)}", call, agent=agent, at=at))
    write(folder / "traces" / "runs.jsonl", *records)
    return [date(2026, month, 1) for month in range(1, 7)]


def backtest(selection, months):
    """For each day: the relative error of the forecast and of the straight line, and whether the range held."""

    def spend(since, until):
        return daily_charges(selection.between(since, until))["cost_usd"].sum()

    for first in months:
        truth, length = spend(first, next_month(first)), (next_month(first) - first).days
        for elapsed in range(FIRST_DAY - 1, length):
            today = first + timedelta(elapsed)
            parts = tuple(part for part in selection.snapshot.parts if str(part.day) < str(today))
            then = replace(
                selection,
                snapshot=replace(selection.snapshot, parts=parts),
                clock=Clock(datetime.combine(today, time(), UTC)),
            )
            ahead, line = forecast(then, month_of(then, first)), spend(first, today) * length / elapsed
            yield abs(ahead.usd / truth - 1), abs(line / truth - 1), ahead.low_usd <= truth <= ahead.high_usd


def main(seeds):
    print("Story    Seed  Days  Forecast: mean, worst  Straight line: mean, worst  In range")
    is_worse = False
    for story in (startup, company) if COMPANY.exists() else (startup,):
        for seed in seeds:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                months = story(folder, seed)
                ingest(folder / "traces", folder / "store")
                ours, line, held = zip(*backtest(selection_of(folder / "store"), months), strict=True)
            errors = f"{fmean(ours):>14.1%} {max(ours):>6.1%} {fmean(line):>20.1%} {max(line):>6.1%}"
            print(f"{story.__name__:8} {seed:>4} {len(ours):>5}  {errors} {fmean(held):>9.0%}", flush=True)
            is_worse |= fmean(ours) > fmean(line)
    return int(is_worse)


if __name__ == "__main__":
    sys.exit(main([int(seed) for seed in sys.argv[1:]] or SEEDS))
