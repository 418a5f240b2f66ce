"""`loupe ingest` on two cores, as a whole process, against one process that only calls `json.loads` on each line."""

import os
import subprocess
import sys

from tests.benchmarks.harness import Workload, empty_store, in_turn, loupe, report, seconds
from tests.benchmarks.workload import ENCODERS

RUNS = 40_000
TINY_FILES = Workload(50_000, "jsonl", runs_per_file=1)

_BASELINE = """
import json, pathlib, sys
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    with path.open("rb") as file:
        for line in file:
            json.loads(line)
"""


def ingest_seconds(workload, path):
    store = empty_store()
    taken = seconds(loupe, "ingest", path, "--store", store, "--workers", "2")
    workload.check(store)
    return taken


def against_json_loads(workload):
    baseline = [sys.executable, "-c", _BASELINE, workload.traces]
    ours, theirs = in_turn(
        lambda: ingest_seconds(workload, workload.traces), lambda: seconds(subprocess.check_call, baseline)
    )
    detail = f"{ours:.1f} s against {theirs:.1f} s, {workload.totals['steps'] / ours:,.0f} spans a second"
    return report(f"{workload.format} against json.loads", ours / theirs, "×", detail, must=1.5, aim=0.75)


def uses_both_cores(label, workload, path):
    store, before = empty_store(), sum(os.times()[2:4])
    taken = seconds(loupe, "ingest", path, "--store", store, "--workers", "2")
    busy = (sum(os.times()[2:4]) - before) / taken
    workload.check(store)
    return report(f"cores busy, {label}", busy, "", f"{taken:.1f} s", must=1.4, aim=1.8, at_least=True)


def main():
    held = [against_json_loads(Workload(RUNS, format)) for format in ENCODERS]
    held.append(uses_both_cores("one file", Workload(RUNS), Workload(RUNS).one_file))
    held.append(uses_both_cores("50,000 files", TINY_FILES, TINY_FILES.traces))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
