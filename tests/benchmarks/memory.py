"""The peak memory of all of an ingest's processes together, at 200,000 runs against 20,000."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil

from tests.benchmarks.harness import Workload, empty_store, report
from tests.support.cli import COMMAND

WORKLOADS = (Workload(200_000), Workload(20_000))
_SAMPLE_SECONDS = 0.02


def resident_megabytes(process):
    """Of a process and all below it. Pages that they share count once for each."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total / 1e6


def ingest_peak(workload, path):
    store, peak = empty_store(), 0
    with psutil.Popen(
        [*COMMAND, "ingest", path, "--store", store, "--workers", "2"], stderr=subprocess.DEVNULL
    ) as ingest:
        while ingest.poll() is None:
            peak = max(peak, resident_megabytes(ingest))
            time.sleep(_SAMPLE_SECONDS)
    workload.check(store)
    return peak


def main():
    held = []
    for label, source in (("files of 2,000 runs", "traces"), ("one file", "one_file")):
        large, small = (ingest_peak(workload, getattr(workload, source)) for workload in WORKLOADS)
        held.append(report(label, large / small, "×", f"{large:,.0f} MB against {small:,.0f} MB", must=2, aim=1.2))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
