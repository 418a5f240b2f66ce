"""What the benchmarks share: cached inputs and stores, timing, checking the totals, and printing a figure."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median

from loupe_core.demo import write_demo
from tests.benchmarks.workload import END, write_traces
from tests.support.cli import COMMAND

CACHE = Path(os.environ.get("LOUPE_BENCH_DIR") or Path(tempfile.gettempdir(), "loupe-bench"))
# An installed package has its bytecode. Without it, every process would compile Loupe again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
REPEATS = int(os.environ.get("LOUPE_BENCH_REPEATS", "3"))


@dataclass(frozen=True)
class Workload:
    """Synthetic traces, written on first use and kept in `CACHE`."""

    runs: int
    format: str = "otlp"
    content: bool = True
    runs_per_file: int = 2000

    @property
    def folder(self):
        return CACHE / f"{self.format}-{self.runs}-by-{self.runs_per_file}{'' if self.content else '-no-content'}"

    @cached_property
    def totals(self):
        path = self.folder / "totals.json"
        if not path.exists():
            print(f"Writing {self.folder}…", flush=True)
            options = {name: getattr(self, name) for name in self.__dataclass_fields__}
            path.write_text(json.dumps(write_traces(self.folder / "traces", **options)))
        return json.loads(path.read_text())

    @property
    def traces(self):
        assert self.totals
        return self.folder / "traces"

    @cached_property
    def one_file(self):
        """The same lines in a single file."""
        path, draft = self.folder / "all.jsonl", self.folder / "all.jsonl.tmp"
        if not path.exists():
            parts = sorted(self.traces.iterdir())
            with draft.open("wb") as out:
                out.writelines(part.read_bytes() for part in parts)
            draft.replace(path)
        return path

    @cached_property
    def store(self):
        """A store of the traces, kept too. Delete `CACHE` after a change to how stores are written."""
        store = self.folder / "store"
        loupe("ingest", self.traces, "--store", store)
        self.check(store)
        return store

    def check(self, store):
        summary = json.loads(loupe("summary", "--json", "--store", store))
        found = {key: summary[key] for key in self.totals}
        assert found == self.totals, f"{store} holds {found}, not {self.totals}"


TEN_MILLION_STEPS = Workload(1_120_000, "jsonl", content=False)


def demo_store():
    """The demo as it is in December 2026, so that its months are those of the other workloads."""
    folder = CACHE / "demo"
    if not folder.exists():
        write_demo(folder / "traces", now=END)
    loupe("ingest", folder / "traces", "--store", folder / "store")
    return folder / "store"


def loupe(*arguments):
    return subprocess.run([*COMMAND, *arguments], check=True, capture_output=True).stdout


def empty_store():
    store = CACHE / "scratch"
    shutil.rmtree(store, ignore_errors=True)
    return store


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def in_turn(*measures, repeats=REPEATS):
    """The median of each measure. They take turns, so that a machine's changing speed affects all alike."""
    rounds = [[measure() for measure in measures] for _ in range(repeats)]
    return [median(values) for values in zip(*rounds, strict=True)]


def report(label, value, unit, detail="", *, must, aim, at_least=False):
    """Print a figure against its target, and return whether it holds."""
    holds, on_aim = ((value >= bound if at_least else value <= bound) for bound in (must, aim))
    verdict = "aim met" if on_aim else "ok" if holds else "MISSED"
    print(f"{label:<34}{value:>8.2f}{unit:<3} {verdict:<8} (must {must:g}, aim {aim:g})  {detail}", flush=True)
    return holds
