"""The peak memory of all of an ingest's processes together, at 200,000 runs against 20,000."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil

from tests.benchmarks.harness import Workload, empty_store, report
from tests.support.cli import COMMAND

WORKLOADS = (Workload(200_000), Workload(20_000))
_SAMPLE_SECONDS = 0.1


def resident_megabytes(process):
    """Of a process and all below it. Pages that they share count once for each."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total / 1e6


def peak_megabytes(*arguments):
    """Of one `loupe` command."""
    peak = 0
    with psutil.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as command:
        while command.poll() is None:
            peak = max(peak, resident_megabytes(command))
            time.sleep(_SAMPLE_SECONDS)
    return peak


def ingest_peak(workload, path):
    store = empty_store()
    peak = peak_megabytes("ingest", path, "--store", store, "--workers", "2")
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
