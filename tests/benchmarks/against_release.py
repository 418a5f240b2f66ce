"""`loupe ingest` of this checkout against that of an earlier release, side by side on the same files.

`LOUPE_BENCH_RELEASE` is a checkout of that release. Without it, the last release is taken from git. Folders given as
arguments are measured instead of the synthetic workloads.
"""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.benchmarks.harness import CACHE, Workload, empty_store, in_turn, report, seconds
from tests.benchmarks.ingest import RUNS
from tests.benchmarks.workload import ENCODERS

RELEASE = "ee95efc"
CHECKOUT = Path(__file__).parents[2]


def release_checkout():
    if named := os.environ.get("LOUPE_BENCH_RELEASE"):
        return Path(named)
    folder = CACHE / f"release-{RELEASE}"
    if not folder.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "loupe_core"], cwd=CHECKOUT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
    return folder


def ingest_seconds(checkout, traces, store=None):
    command = [sys.executable, "-P", "-m", "loupe_core", "ingest", traces, "--store", store or empty_store()]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    return seconds(
        lambda: subprocess.run([*command, "--workers", "2"], env=environment, check=True, capture_output=True)
    )


def compare(label, traces, release):
    now, before = in_turn(lambda: ingest_seconds(CHECKOUT, traces), lambda: ingest_seconds(release, traces))
    return report(
        f"{label} against the release", now / before, "×", f"{now:.1f} s against {before:.1f} s", must=1.1, aim=1
    )


def main():
    folders = {Path(folder).name: folder for folder in sys.argv[1:]}
    folders = folders or {format: Workload(RUNS, format).traces for format in ENCODERS}
    release = release_checkout()
    held = [compare(label, traces, release) for label, traces in folders.items()]
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
