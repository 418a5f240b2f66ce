"""A restart, and a watcher's rescan, over 50,000 files that have not changed."""

import sys
import threading
import time

from loupe_core.store import Store
from loupe_core.watch import Watcher
from tests.benchmarks.harness import in_turn, loupe, report, seconds
from tests.benchmarks.ingest import TINY_FILES


def first_pass(traces, store):
    """The seconds from a watcher's start to the end of its first pass, which is what each rescan repeats."""
    done, start = threading.Event(), time.perf_counter()
    with Watcher([traces.resolve()], Store.at(store), on_report=lambda report: done.set()):
        assert done.wait(60)
        return time.perf_counter() - start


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
    ]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
