"""The time until all of a page is drawn, and the server's peak memory. The browser shares the cores with the server.

A first visit is to a new server, as soon as it answers, from a browser with an empty cache.
"""

import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from loupe_core.reports import formatting
from loupe_core.store import Store
from tests.benchmarks.harness import CACHE, REPEATS, TEN_MILLION_STEPS, demo_store, report, seconds
from tests.benchmarks.memory import resident_megabytes
from tests.benchmarks.workload import END
from tests.support.browser import chromium, eventually, new_page, serve_in_new_process
from tests.support.records import llm, run, tool, write

# Each page's path, what its script draws last, and how many charts it has at least.
PAGES = {
    "overview": ("", ".st-key-attention", 2),
    "costs": ("costs", '[data-testid="stDownloadButton"]', 3),
    "compare": ("compare", ".st-key-timeline", 3),
    "sessions": ("sessions", ".st-key-session-notes", 0),
}
_DRAWN = """([last, fewest]) => {
  const charts = [...document.querySelectorAll('[data-testid="stPlotlyChart"]')];
  return document.querySelector(last) && !document.querySelector('[data-testid="stSkeleton"]')
    && charts.length >= fewest && charts.every((chart) => chart.querySelector(".main-svg"));
}"""
_BARE_PAGE = """
import sys
import plotly.graph_objects as go
import streamlit as st
if st.runtime.exists():
    st.plotly_chart(go.Figure(go.Bar(x=[1, 2, 3], y=[3, 1, 2])))
else:
    import pandas  # Like Loupe's server, this one loads its libraries before it answers.
    go.Figure(go.Bar()).to_json()
    quiet = {"server.address": "127.0.0.1", "server.headless": True, "server.fileWatcherType": "none"}
    st.App(__file__).run(config={**quiet, "browser.gatherUsageStats": False, "server.port": int(sys.argv[2])})
"""
_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
_RELOADS, _READING_SECONDS = 5, 4  # A person looks at the page between reloads.


def visit(page, url, last, charts):
    page.goto(url, wait_until="commit")
    page.wait_for_function(_DRAWN, arg=[last, charts], polling=50, timeout=120_000)


@contextmanager
def every(interval, action):
    stop = threading.Event()

    def repeat():
        while not stop.wait(interval):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def serving(*arguments, memory):
    with serve_in_new_process(*arguments, **_QUIET) as url:
        server = next(child for child in psutil.Process().children() if "serve" in child.cmdline())
        with every(0.2, lambda: memory.append(resident_megabytes(server))):
            yield url


def first_visits(browser, server, pages):
    """The seconds for the server's start, and for each page. Each page gets a browser of its own."""
    began = time.perf_counter()
    with server() as url:
        times = [time.perf_counter() - began]
        for path, *drawn in pages:
            page = new_page(browser)
            times.append(seconds(visit, page, f"{url}/{path}", *drawn))
            page.context.close()
    return times


def against_demo_and_bare_page(browser, memory):
    (CACHE / "bare.py").write_text(_BARE_PAGE)
    bare = partial(serve_in_new_process, command=(sys.executable, CACHE / "bare.py"), **_QUIET)
    large, demo = (partial(serving, "--store", one, memory=memory) for one in (TEN_MILLION_STEPS.store, demo_store()))
    servers = ((large, PAGES.values()), (demo, PAGES.values()), (bare, [("", ".main-svg", 1)] * 2))
    rounds = [[first_visits(browser, *server) for server in servers] for _ in range(REPEATS)]
    at_scale, on_demo, (_, *bare_visits) = (map(median, zip(*own, strict=True)) for own in zip(*rounds, strict=True))
    print(f"The server answers after {next(at_scale):.1f} s, and on the demo after {next(on_demo):.1f} s.")
    floor = median(bare_visits)
    for name, big, small in zip(PAGES, at_scale, on_demo, strict=True):
        yield report(f"{name}, against the demo", big / small, "×", f"{big:.1f} s, {small:.1f} s", must=1.3, aim=1)
        yield report("  the demo, against a bare page", small / floor, "×", f"{floor:.1f} s", must=1.3, aim=0.7)


def reload_seconds(page, url, *drawn):
    def reload():
        page.wait_for_timeout(_READING_SECONDS * 1000)
        return seconds(visit, page, url, *drawn)

    visit(page, url, *drawn)
    return median(reload() for _ in range(_RELOADS))


def while_traces_arrive(browser, memory):
    """A file of ten runs arrives each second, on the store's last day."""
    with TemporaryDirectory(dir=CACHE) as scratch:
        store, traces, numbers = Path(scratch, "store"), Path(scratch, "traces"), count()
        shutil.copytree(TEN_MILLION_STEPS.store, store)
        traces.mkdir()

        def arrive():
            number, steps = next(numbers), (llm(model="gpt-4.1-mini"), tool("read_faq"))
            facts = {"agent": "support-bot", "at": END - timedelta(minutes=55, seconds=-number), "session": str(number)}
            write(traces / f"{number}.jsonl", *(run(f"new-{number}-{n}", *steps, **facts) for n in range(10)))

        def has_read_all():
            return len(Store.at(store).sources()) == known + len(list(traces.iterdir()))

        known, page = len(Store.at(store).sources()), new_page(browser)
        with serving(traces, "--store", store, memory=memory) as url:
            for name, (path, *drawn) in PAGES.items():
                times = []
                for traffic in (nullcontext(), every(1, arrive)):
                    eventually(has_read_all)
                    with traffic:
                        times.append(reload_seconds(page, f"{url}/{path}", *drawn))
                idle, busy = times
                detail = f"{busy:.1f} s against {idle:.1f} s"
                yield report(f"{name}, reload as traces arrive", busy / idle, "×", detail, must=1.3, aim=1)
            visit(page, f"{url}/?since=2026-10-01", *PAGES["overview"][1:])
            page.get_by_text(formatting.number(TEN_MILLION_STEPS.runs + 10 * next(numbers)), exact=True).wait_for()


def main():
    memory = []
    with chromium() as browser:
        held = [*against_demo_and_bare_page(browser, memory), *while_traces_arrive(browser, memory)]
    held.append(report("the server's peak memory", max(memory) / 1000, " GB", must=2, aim=1))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
