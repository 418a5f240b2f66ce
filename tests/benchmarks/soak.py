"""Eight processes append and rotate, `loupe serve` watches them and takes spans, and five readers query.

Run `python -m tests.benchmarks.soak`. It fails if anything is lost or doubled, if a reader sees an error or a part of
a commit, or if files or memory keep growing. The traces are synthetic.
"""

import http.client
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import psutil

from loupe_core import open_store
from loupe_core.store import Store
from tests.support.browser import eventually, serve_in_new_process
from tests.support.records import jsonl, llm, run
from tests.support.storage import files_on_disk, live_files, otlp_call, otlp_line, stored_records

WRITERS, READERS = 8, 5
TOKENS = 100  # In each run's one model call.

# It writes each run in two halves, cut in mid-line, and rotates as Python's logging does: .1 becomes .2, and so on.
_WRITER = """
import os, sys, time
path, text, end = sys.argv[1], sys.argv[2], time.monotonic() + float(sys.argv[3])
runs = rotations = 0
while time.monotonic() < end or runs <= 50:
    data = text.replace("RUN", f"{os.path.basename(path)}-{runs}").encode()
    for half in (data[:1000], data[1000:]):
        with open(path, "ab") as file:
            file.write(half)
        time.sleep(0.02)
    runs += 1
    if runs % 50 == 0:
        rotations += 1
        for age in range(rotations, 0, -1):
            os.replace(f"{path}.{age - 1}" if age > 1 else path, f"{path}.{age}")
print(runs)
"""


@dataclass
class Soaked:
    written: int
    received: int
    reads: int
    rows_a_record: float
    live_files: list[int]  # Sampled throughout, as the next two.
    files_on_disk: list[int]
    server_bytes: list[int]


def soak(folder, *, seconds):
    traces, store = folder / "traces", folder / "store"
    traces.mkdir()
    with serve_in_new_process(traces, "--store", store) as url, ThreadPoolExecutor(WRITERS + READERS + 1) as pool:
        (server,) = (child for child in psutil.Process().children() if str(store) in child.cmdline())
        writers = [pool.submit(_write, traces / f"agent{number}.jsonl", seconds) for number in range(WRITERS)]

        def is_running():
            return not all(writer.done() for writer in writers)

        sender = pool.submit(_send, url, is_running)
        readers = [pool.submit(_read, store, is_running) for _ in range(READERS)]
        samples = []
        while is_running():
            samples.append(
                (len(live_files(store)), sum(len(names) for *_, names in os.walk(store)), server.memory_info().rss)
            )
            time.sleep(0.5)
        written, received = sum(writer.result() for writer in writers), sender.result()
        reads = sum(reader.result() for reader in readers)
        runs = written + received
        expected = (runs, runs, 2 * written + received, TOKENS * runs)
        eventually(lambda: Store.at(store).read(_totals) == expected and not any(store.glob("inbox/received-*")))
        eventually(lambda: not Store.at(store).sources(with_problems=True))

    assert Store.at(store).read(_totals) == expected
    assert open_store(store).runs("outcome!=ok").collect().is_empty()
    assert files_on_disk(store) == live_files(store)
    return Soaked(
        written, received, reads, stored_records(store) / (4 * written + received), *zip(*samples, strict=True)
    )


def _write(path, seconds):
    text = jsonl(run("RUN", llm(tokens=(TOKENS, 10), input="synthetic " * 200)))
    command = [sys.executable, "-S", "-c", _WRITER, path, text, str(seconds)]
    return int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def _send(url, is_running):
    sent = 0
    while is_running():
        body = otlp_line(*(otlp_call(sent + n, 1, tokens=TOKENS) for n in range(1, 6)))
        with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
            connection.request("POST", "/v1/traces", body, {"Content-Type": "application/json"})
            assert connection.getresponse().status == 200
        sent += 5
        time.sleep(0.05)
    return sent


def _read(store, is_running):
    reads, latest = 0, (0, 0, 0, 0)
    while is_running():
        totals = Store.at(store).read(_totals)
        assert all(now >= before for now, before in zip(totals, latest, strict=True))
        for run_id in Store.at(store).read(lambda snapshot: snapshot.runs().select("id").tail(1).collect()["id"]):
            assert open_store(store).trace(run_id).run.id == run_id
        reads, latest = reads + 1, totals
        time.sleep(0.2)
    return reads


def _totals(snapshot):
    """Runs, distinct runs, steps and tokens, which the two tables must agree on."""
    sums = pl.col("steps", "total_input_tokens").sum()
    totals = snapshot.runs().select(pl.len(), pl.col("id").n_unique(), sums).collect().row(0)
    assert totals[0] == totals[1]
    assert totals[2:] == snapshot.steps().select(pl.len(), pl.col("input_tokens").sum()).collect().row(0)
    return totals


def main():
    with tempfile.TemporaryDirectory() as folder:
        result = soak(Path(folder).resolve(), seconds=120)
    half = len(result.server_bytes) // 2
    early, late = max(result.server_bytes[:half]), max(result.server_bytes[half:])
    print(f"Runs: {result.written:,} written and {result.received:,} received, none lost or doubled")
    print(f"Reads: {result.reads:,}, with no error")
    print(f"Rows in spans/ for each record: {result.rows_a_record:.2f}")
    print(f"Most files: {max(result.live_files)} live, {max(result.files_on_disk):,} with the retired ones")
    print(f"Peak memory of the server: {early >> 20} MiB in the first minute, {late >> 20} MiB in the second")
    assert max(result.live_files) <= 40
    assert late <= 1.5 * early


if __name__ == "__main__":
    main()
