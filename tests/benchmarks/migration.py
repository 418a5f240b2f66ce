"""Migrating 10 million steps from format 1, against ingesting them, and its peak memory against that of a tenth."""

import shutil
import sys
import time
from dataclasses import replace

from tests.benchmarks.against_release import ingest_seconds, release_checkout
from tests.benchmarks.harness import TEN_MILLION_STEPS, empty_store, report
from tests.benchmarks.memory import peak_megabytes

A_TENTH = replace(TEN_MILLION_STEPS, runs=TEN_MILLION_STEPS.runs // 10)


def format_1_store(workload):
    store, draft = workload.folder / "store-format-1", workload.folder / "store-format-1.tmp"
    if not store.exists():
        ingest_seconds(release_checkout(), workload.traces, draft)
        draft.rename(store)
    return store


def measured(workload, store, *command):
    """The seconds and the peak memory of a command that leaves the workload in `store`."""
    began = time.perf_counter()
    peak = peak_megabytes(*command, "--store", store)
    taken = time.perf_counter() - began
    workload.check(store)
    return taken, peak


def migrated(workload):
    return measured(workload, shutil.copytree(format_1_store(workload), empty_store()), "files")


def main():
    (taken, peak), (_, small_peak) = migrated(TEN_MILLION_STEPS), migrated(A_TENTH)
    ingest, _ = measured(TEN_MILLION_STEPS, empty_store(), "ingest", TEN_MILLION_STEPS.traces)
    times, peaks = f"{taken:.0f} s against {ingest:.0f} s", f"{peak:,.0f} MB against {small_peak:,.0f} MB"
    held = [
        report("migration, against ingest", taken / ingest, "×", times, must=1, aim=0.3),
        report("its memory, against a tenth", peak / small_peak, "×", peaks, must=2, aim=1.2),
    ]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
