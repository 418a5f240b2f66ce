"""How soon `loupe check` raises planted events, and how often it raises nothing real. All the traces are synthetic.

`python -m tests.benchmarks.alerts` runs all parts, and `… company:7 quiet:1` only those. Each part checks at every
midnight, as an incident stays open for a day, and every two hours after a rename. The company needs
`../shared/workload/make_company.py`, or its path in `LOUPE_MAKE_COMPANY`.
"""

import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta

import polars as pl

from loupe_core import ingest
from loupe_core.analysis.alerts import find_incidents
from tests.benchmarks import quiet_company
from tests.benchmarks.forecast import COMPANY
from tests.benchmarks.harness import CACHE, report
from tests.support.stores import selection_of

PARTS = ("company:7", "company:8", "company:9", "quiet:1", "quiet:2", "quiet:3")
DAY, HOUR = timedelta(days=1), timedelta(hours=1)


def on(month, day):
    return datetime(2026, month, day, tzinfo=UTC)


# For each agent of the company to which something happens: from when, and what may rightly be raised. The swap of
# doc-extractor is harmless, but a customer with large documents does make its runs slower and more expensive.
REAL = {
    "support-bot": (on(11, 10), {"score_drop", "swap_worse"}),
    "search-assistant": (on(10, 20), {"swap_worse", "new_failure", "failure_rise", "latency_rise"}),
    "research-agent": (on(11, 17), {"swap_worse", "latency_rise"}),
    "sql-copilot": (on(11, 3), {"swap_worse", "spend_spike"}),
    "doc-extractor": (on(12, 1), {"spend_spike", "latency_rise"}),
    "ops-agent": (on(12, 3), {"spend_spike", "latency_rise"}),
    "code-reviewer": (on(12, 15), {"cache_drop", "spend_spike"}),
}
TARGETS = (  # The label, the agent, the kind, and the most days that it may take.
    ("cache collapse", "code-reviewer", "cache_drop", 3),
    ("score drop", "support-bot", "score_drop", 3),
    ("canary", "search-assistant", "swap_worse", 21),
)


def stored(name, seed):
    folder = CACHE / f"alerts-{name}-{seed}"
    if not folder.exists():
        if name == "company":
            subprocess.run([sys.executable, COMPANY, folder, "--seed", seed], check=True, stdout=subprocess.DEVNULL)
        else:
            quiet_company.write_quiet_company(folder / "traces", seed)
    assert not ingest([folder / "traces", *folder.glob("feedback.csv")], folder / "store").problems
    return selection_of(folder / "store")


def open_at(selection, time):
    return [incident for incident in find_incidents(selection.at(time)) if not incident.ended]


def step_through(selection, first, days, *, renamed):
    """Each incident with the time at which it opened. One that leaves the list and comes back counts twice."""
    found, before = [], set()
    times = {*(first + n * DAY for n in range(1, days + 1)), *(renamed + n * 2 * HOUR for n in range(24))}
    for time in sorted(times):
        incidents = open_at(selection, time)
        found += [(one.opened or time, one) for one in incidents if one.id not in before]
        before = {one.id for one in incidents}
    return found


def false_alarms(found, days):
    for time, one in found:
        print(f"  false: {time:%Y-%m-%d %H:%M} {one.kind} {one.agent}")
    detail = f"{len(found)} in {days} days"
    return report("false alarms a month", len(found) * 30 / days, "", detail, must=1, aim=0.5)


def company(selection):
    days = (on(12, 29) - on(10, 1)).days
    found, holds = step_through(selection, on(10, 1), days, renamed=on(11, 16)), []
    loops = selection.runs().filter(pl.col("llm_calls") > 100)
    began = loops.select(pl.col("started_at").min()).collect().item()
    waits = (timedelta(minutes=minutes) for minutes in range(0, 24 * 60, 5))
    is_raised = ("spend_spike", "ops-agent")
    wait = next((w for w in waits if is_raised in {(i.kind, i.agent) for i in open_at(selection, began + w)}), DAY)
    holds.append(report("loop, from its first run", wait / HOUR * 60, "min", must=60, aim=30))
    for label, agent, kind, most in TARGETS:
        raised = min((time for time, one in found if (one.agent, one.kind) == (agent, kind)), default=on(12, 31))
        holds.append(report(label, (raised - REAL[agent][0]) / DAY, "d", must=most, aim=most / 2))

    def is_real(time, incident):
        since, kinds = REAL.get(incident.agent, (time, ()))
        return time >= since and incident.kind in kinds

    repeats = sum(count - 1 for count in Counter(one.topic for time, one in found if is_real(time, one)).values())
    holds.append(report("real incidents raised again", repeats, "", must=1, aim=0))
    return all([*holds, false_alarms([one for one in found if not is_real(*one)], days)])


def quiet(selection):
    first, days = quiet_company.FIRST, quiet_company.DAYS
    return false_alarms(step_through(selection, first, days, renamed=first + quiet_company.RENAMED_ON * DAY), days)


def main():
    holds = []
    for part in sys.argv[1:] or PARTS:
        name, seed = part.split(":")
        if name == "company" and not COMPANY.exists():
            print(f"{part}: skipped, because {COMPANY} is not there")
            continue
        print(part, flush=True)
        holds.append({"company": company, "quiet": quiet}[name](stored(name, seed)))
    return int(not all(holds))


if __name__ == "__main__":
    sys.exit(main())
