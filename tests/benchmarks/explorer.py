"""How the run and diff pages, and `loupe diff`, hold up on long runs.

    python -m tests.benchmarks.explorer

Each figure is a median. The runs are synthetic, and every load is of a run that the server has not opened before.
"""

import argparse
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from loupe_core import ingest, open_store
from tests.benchmarks.workload import write_traces
from tests.support.browser import chromium, new_page, serve_in_new_process
from tests.support.cli import COMMAND

TURNS = {"short": 5, "long": 5_000, "huge": 49_999}  # A run has two steps a turn, and two more.
CLICKS = 15
CLICK_SECONDS = 0.5
DIFF_SECONDS = 3

# Timed in the page: Playwright's own polling is too coarse.
_CLICK = """async (row) => {
  const panels = () => [...document.querySelectorAll(".st-key-step_panel *")].flatMap((host) => host.shadowRoot ?? []);
  const shows = (root) => root.querySelector(".idx")?.textContent === `step ${row.dataset.step}`;
  const start = performance.now();
  row.click();
  while (!panels().some(shows)) await new Promise(requestAnimationFrame);
  return (performance.now() - start) / 1000;
}"""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--loads", type=int, default=5, help="runs of each length to open")
    parser.add_argument("--store", type=Path, help="keep the store here, and use it again if it is there")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        store = options.store or Path(folder, "store")
        if not store.exists():
            fill(store, Path(folder, "traces"), loads=max(2, options.loads))
        runs = open_store(store).runs().select("id", "steps").collect()
        ids = {size: runs.filter(steps=2 * turns + 2)["id"].to_list() for size, turns in TURNS.items()}
        measure_pages(store, ids)
        measure_diff(store, ids)


def fill(store, traces, *, loads):
    for seed, (size, count) in enumerate({"short": loads + 1, "long": loads, "huge": 1}.items()):
        write_traces(traces, runs=count, runs_per_file=1, turns=TURNS[size], seed=seed)
    assert not ingest(traces, store).problems


def measure_pages(store, ids):
    with serve_in_new_process("--store", store, stderr=subprocess.DEVNULL) as url, chromium() as browser:
        page = new_page(browser)
        page.set_default_timeout(120_000)

        def load(run_id):
            page.goto("about:blank")
            start = time.perf_counter()
            page.goto(f"{url}/run?id={run_id}")
            page.get_by_role("treeitem").first.wait_for()
            seconds = time.perf_counter() - start
            page.locator(".findings").wait_for()
            return seconds

        load(ids["short"][0])  # The server's imports and the browser's cache.
        loads = [(load(short), load(long)) for short, long in zip(ids["short"][1:], ids["long"], strict=True)]
        short, long = map(median, zip(*loads, strict=True))
        print(
            f"10,002 steps on screen: {long:.2f} s, {long / short:.2f} times the {short:.2f} s of 12 steps (at most 2)"
        )
        report_clicks(page, "10,002", range(1, CLICKS + 1))

        huge = load(ids["huge"][0])
        print(f"100,000 steps on screen: {huge:.2f} s, {huge / short:.2f} times that of 12 steps")
        start = time.perf_counter()
        page.get_by_role("tree").evaluate("list => list.scrollTo(0, list.scrollHeight)")
        page.locator('.row[data-step="99999"]').wait_for()
        print(f"100,000 steps, scrolled to the last: {time.perf_counter() - start:.2f} s")
        report_clicks(page, "100,000", range(100_000 - CLICKS, 100_000))


def report_clicks(page, size, steps):
    seconds = median(page.locator(f'.row[data-step="{idx}"]').evaluate(_CLICK) for idx in steps)
    print(f"{size} steps, click to step: {seconds:.2f} s, {seconds / CLICK_SECONDS:.2f} of {CLICK_SECONDS} s")


def measure_diff(store, ids):
    def seconds(a, b):
        start = time.perf_counter()
        subprocess.run([*COMMAND, "diff", a, b, "--store", store], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    short, long = (median(seconds(*ids[size][:2]) for _ in range(3)) for size in ("short", "long"))
    print(
        f"loupe diff of two 10,002-step runs: {long:.2f} s, {long / DIFF_SECONDS:.2f} of {DIFF_SECONDS} s, "
        f"{long / short:.1f} times the {short:.2f} s of 12 steps"
    )


if __name__ == "__main__":
    main()
