"""A restart, and a watcher's rescan, over 50,000 files that have not changed. And how soon a new file is in."""

import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from loupe_core.ingestion.pipeline import prepare
from loupe_core.ingestion.watch import Watcher
from loupe_core.store import Store
from tests.benchmarks.harness import in_turn, loupe, report, seconds
from tests.benchmarks.ingest import TINY_FILES
from tests.benchmarks.workload import write_traces
from tests.support.browser import eventually


def first_pass(traces, store):
    """The seconds from a watcher's start to the end of its first pass, which is what each rescan repeats."""
    done, start = threading.Event(), time.perf_counter()
    with Watcher([traces.resolve()], Store.at(store), on_report=lambda report: done.set()):
        assert done.wait(60)
        return time.perf_counter() - start


def slowest_arrival(*, poll):
    """The longest that one of ten new files takes to reach the store."""
    with TemporaryDirectory() as folder:
        traces, store = Path(folder, "traces").resolve(), prepare(Path(folder, "store"))
        traces.mkdir()

        def arrive(seed):
            write_traces(traces, runs=1, seed=seed)
            return seconds(eventually, lambda: len(store.read(lambda now: now.runs().collect())) > seed)

        with Watcher([traces], store, poll=poll):
            return max(map(arrive, range(10)))


def main():
    traces, store = TINY_FILES.traces, TINY_FILES.store
    revision = Store.at(store).revision()
    restart, rescan = in_turn(
        lambda: seconds(loupe, "ingest", traces, "--store", store), lambda: first_pass(traces, store)
    )
    assert Store.at(store).revision() == revision, "something was read again"
    held = [
        report("loupe ingest, whole process", restart, " s", must=3, aim=1),
        report("a watcher's pass", rescan, " s", must=3, aim=1),
        report("a new file, by its event", slowest_arrival(poll=False), " s", must=2, aim=1),
        report("a new file, by --poll", slowest_arrival(poll=True), " s", must=2, aim=1),
    ]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
