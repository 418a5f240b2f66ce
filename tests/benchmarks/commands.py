"""Whole commands at 10 million steps against the same on the demo, and a small `summary` against importing Polars."""

import subprocess
import sys
from functools import partial

from tests.benchmarks.harness import REPEATS, TEN_MILLION_STEPS, demo_store, in_turn, report, seconds
from tests.benchmarks.workload import END
from tests.support.cli import COMMAND

# Both stores end at `END`. Later, a check would only find that the traces have stopped.
COMMANDS = (["summary"], ["costs"], ["swaps"], ["check", "--at", END.isoformat()])


def command_seconds(arguments, store):
    def run():
        done = subprocess.run([*COMMAND, *arguments, "--store", store], capture_output=True)
        assert done.returncode == 0 or (done.returncode, arguments[0]) == (1, "check"), done.stderr

    return seconds(run)


def main():
    stores, held = (TEN_MILLION_STEPS.store, demo_store()), []
    for arguments in COMMANDS:
        large, small = in_turn(*(partial(command_seconds, arguments, one) for one in stores), repeats=REPEATS + 2)
        label, detail = f"{arguments[0]}, against the demo", f"{large:.2f} s against {small:.2f} s"
        held.append(report(label, large / small, "×", detail, must=1.5, aim=1.1))
    importing = partial(seconds, subprocess.check_call, [sys.executable, "-c", "import polars"])
    ours, floor = in_turn(partial(command_seconds, ["summary"], stores[1]), importing, repeats=REPEATS + 4)
    detail = f"{ours:.2f} s against {floor:.2f} s"
    held.append(report("summary, against import polars", ours / floor, "×", detail, must=2, aim=1.5))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
