"""The first visit to a page over 10 million steps, until all of it is drawn, and the server's peak memory.

Each visit is to a new server, as soon as it answers, from a browser with an empty cache. The browser shares the cores.
A visit from a second such browser, which finds every answer kept, shows how much of the time is the browser's own.
"""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from statistics import median

import psutil

from loupe_core.reports import formatting
from tests.benchmarks.harness import REPEATS, TEN_MILLION_STEPS, report, seconds
from tests.benchmarks.memory import resident_megabytes
from tests.support.browser import chromium, new_page, serve_in_new_process

# Each page's path, and what its script draws last.
PAGES = {
    "overview": ("", ".st-key-attention"),
    "costs": ("costs", '[data-testid="stDownloadButton"]'),
    "compare": ("compare", ".st-key-pairs"),
}
_DRAWN = """(last) => document.querySelector(last) && !document.querySelector('[data-testid="stSkeleton"]')
  && [...document.querySelectorAll('[data-testid="stPlotlyChart"]')].every((chart) => chart.querySelector(".main-svg"))
  && document.querySelector(".main-svg")"""


def visit(page, url, last):
    page.goto(url, wait_until="commit")
    page.wait_for_function(_DRAWN, arg=last, polling=50, timeout=120_000)


@contextmanager
def sampling_memory(samples):
    server = next(child for child in psutil.Process().children() if "serve" in child.cmdline())
    stop = threading.Event()

    def sample():
        while not stop.wait(0.05):
            samples.append(resident_megabytes(server))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def first_visit(browser, name, memory):
    """The seconds for the server's start, the first visit, one agent's view, a reload, and a second browser."""
    path, last = PAGES[name]
    start = time.perf_counter()
    with (
        serve_in_new_process("--store", TEN_MILLION_STEPS.store, stderr=subprocess.DEVNULL) as url,
        sampling_memory(memory),
    ):
        started = time.perf_counter() - start
        page = new_page(browser)
        visits = [seconds(visit, page, f"{url}/{path}{query}", last) for query in ("", "?agent=support-bot", "")]
        if name == "overview":
            visit(page, f"{url}/?since=2026-10-01", last)
            assert page.get_by_test_id("stMetricValue").first.inner_text() == formatting.number(TEN_MILLION_STEPS.runs)
        page.context.close()
        page = new_page(browser)
        visits.append(seconds(visit, page, f"{url}/{path}", last))
        page.context.close()
    return started, *visits


def main():
    assert TEN_MILLION_STEPS.store
    held, memory = [], []
    with chromium() as browser:
        for name in PAGES:
            started, first, filtered, again, second = map(
                median, zip(*(first_visit(browser, name, memory) for _ in range(REPEATS)), strict=True)
            )
            detail = f"start {started:.1f}, one agent {filtered:.1f}, reload {again:.1f}, second browser {second:.1f} s"
            held.append(report(f"{name}, first visit", first, " s", detail, must=3, aim=1))
    held.append(report("the server's peak memory", max(memory) / 1000, " GB", must=2, aim=1))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
