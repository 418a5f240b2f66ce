"""Opening one run, and ingesting one more small file, at 10 million steps against 100,000.

Both are timed inside one process, as in a server. A command's start-up would hide any difference.
"""

import random
import shutil
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from loupe_core import ingest, open_store
from loupe_core.store import Store
from tests.benchmarks.harness import CACHE, TEN_MILLION_STEPS, Workload, in_turn, report, seconds
from tests.benchmarks.workload import write_traces

WORKLOADS = (TEN_MILLION_STEPS, Workload(11_200, "jsonl", content=False))
_TIMES = 21


def opener(store):
    """Each call times a run that has not been opened yet."""
    runs = Store.at(store).snapshot().runs().select("id", "steps").collect()
    chosen = iter(random.Random(1).sample(range(runs.height), _TIMES))

    def open_run(run_id, steps):
        assert len(open_store(store).trace(run_id).steps) == steps

    return lambda: seconds(open_run, *runs.row(next(chosen)))


def appender(store):
    """Each call times one more file of ten runs. They are spread over the two months, so they touch ten days."""
    seeds, traces = iter(range(2, 2 + _TIMES)), store.with_name(f"{store.name}-traces")

    def measure():
        totals = write_traces(traces, runs=10, format="jsonl", seed=next(seeds), content=False)
        before = steps_in(store)
        taken = seconds(ingest, traces, store)
        assert steps_in(store) == before + totals["steps"]
        return taken

    return measure


def steps_in(store):
    return Store.at(store).snapshot().runs().select("steps").sum().collect().item()


def compare(label, measures):
    large, small = in_turn(*measures, repeats=_TIMES)
    return report(label, large / small, "×", f"{large * 1000:.0f} ms against {small * 1000:.0f} ms", must=2, aim=1)


def main():
    stores = [workload.store for workload in WORKLOADS]
    held = [compare("opening a run", map(opener, stores))]
    with TemporaryDirectory(dir=CACHE) as scratch:
        copies = map(shutil.copytree, stores, map(partial(Path, scratch), ("large", "small")))
        held.append(compare("ingesting one more file", map(appender, copies)))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
