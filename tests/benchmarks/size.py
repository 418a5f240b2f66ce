"""The size of the input against that of the whole store."""

import sys

from tests.benchmarks.harness import Workload, empty_store, loupe, report
from tests.benchmarks.ingest import RUNS
from tests.benchmarks.workload import ENCODERS


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def shrinks(workload):
    store = empty_store()
    loupe("ingest", workload.traces, "--store", store)
    workload.check(store)
    given, kept = megabytes(workload.traces), megabytes(store)
    detail = f"{given:.0f} MB to {kept:.1f} MB, of which spans/ has {megabytes(store / 'spans'):.1f}"
    return report(f"{workload.format} against its store", given / kept, "×", detail, must=8, aim=15, at_least=True)


def main():
    held = [shrinks(Workload(RUNS, format)) for format in ENCODERS]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
