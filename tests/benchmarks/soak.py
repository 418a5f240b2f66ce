"""Eight processes append and rotate, a bucket fills, `loupe serve` watches and takes spans, and five readers query.

The store starts in format 1, so the server and the readers also race to migrate it.

Run `python -m tests.benchmarks.soak`. It fails if a run or a score is lost or doubled, if a reader sees an error or a
part of a commit, or if files or memory keep growing. The traces are synthetic.
"""

import http.client
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import psutil
import pytest

from loupe_core import open_store
from loupe_core.schema.tables import TABLES
from loupe_core.store import Store
from tests.support.browser import eventually, serve_in_new_process
from tests.support.buckets import s3_server, use_s3
from tests.support.records import jsonl, llm, run, scored
from tests.support.storage import files_on_disk, live_files, otlp_call, otlp_line, stored_records
from tests.support.stores import assert_sums_agree

WRITERS, READERS = 8, 5
MOST_LIVE_FILES = 13 * len(TABLES)
TOKENS = 123  # In each run's one model call. With the count of an old call, it would be taken for its twin.
OLD_STORE = Path(__file__).parents[1] / "fixtures" / "store-v1"
_SCORED_RUN = jsonl(*scored(run("RUN", llm(tokens=(TOKENS, 10), input="synthetic " * 200))))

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
    uploaded: int
    received: int
    reads: int
    rows_a_record: float
    live_files: list[int]  # Sampled throughout, as the next two.
    files_on_disk: list[int]
    server_bytes: list[int]


def soak(folder, *, seconds):
    traces, store = folder / "traces", shutil.copytree(OLD_STORE, folder / "store")
    traces.mkdir()
    old_runs, _, old_steps, old_tokens = Store.at(store).read(_totals)
    ended = threading.Event()
    with ExitStack() as stack:
        s3 = stack.enter_context(s3_server())
        use_s3(stack.enter_context(pytest.MonkeyPatch.context()), s3.url)
        bucket = s3.new_bucket()
        pool = stack.enter_context(ThreadPoolExecutor(WRITERS + READERS + 2))
        stack.callback(ended.set)

        def is_running():
            return not ended.is_set()

        readers = [pool.submit(_read, store, is_running) for _ in range(READERS)]
        url = stack.enter_context(serve_in_new_process(traces, bucket.address, "--store", store))
        (server,) = (child for child in psutil.Process().children() if str(store) in child.cmdline())
        writers = [pool.submit(_write, traces / f"agent{number}.jsonl", seconds) for number in range(WRITERS)]
        sender, uploader = pool.submit(_send, url, is_running), pool.submit(_upload, bucket, is_running)
        samples = []
        while not all(writer.done() for writer in writers):
            samples.append(
                (len(live_files(store)), sum(len(names) for *_, names in os.walk(store)), server.memory_info().rss)
            )
            time.sleep(0.5)
        ended.set()
        written, uploaded, received = sum(one.result() for one in writers), uploader.result(), sender.result()
        reads, with_score = sum(reader.result() for reader in readers), written + uploaded
        runs = with_score + received
        expected = (old_runs + runs, old_runs + runs, old_steps + runs + with_score, old_tokens + TOKENS * runs)
        eventually(lambda: Store.at(store).read(_totals) == expected and not any(store.glob("inbox/received-*")))
        eventually(lambda: len(Store.at(store).sources(with_problems=True)) == 1)  # The old store has a refused file.

    assert Store.at(store).read(_totals) == expected
    assert open_store(store).runs("outcome!=ok,agent=bot").collect().is_empty()
    assert open_store(store).scores().collect().height == with_score
    assert files_on_disk(store) == live_files(store)
    rows_a_record = stored_records(store) / (4 * with_score + received)
    return Soaked(written, uploaded, received, reads, rows_a_record, *zip(*samples, strict=True))


def _write(path, seconds):
    command = [sys.executable, "-S", "-c", _WRITER, path, _SCORED_RUN, str(seconds)]
    return int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def _upload(bucket, is_running):
    uploaded = 0
    while is_running():
        bucket.put(f"{uploaded}.jsonl", _SCORED_RUN.replace("RUN", f"object-{uploaded}"))
        uploaded += 1
        time.sleep(0.25)
    return uploaded


def _send(url, is_running):
    sent = 0
    while is_running():
        body = otlp_line(*(otlp_call(sent + n, 1, tokens=TOKENS) for n in range(100, 105)))  # Not the old ids.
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
    """Runs, distinct runs, steps and tokens, which all tables must agree on."""
    sums = pl.col("steps", "total_input_tokens").sum()
    totals = snapshot.runs().select(pl.len(), pl.col("id").n_unique(), sums).collect().row(0)
    assert totals[0] == totals[1]
    assert totals[2:] == snapshot.steps().select(pl.len(), pl.col("input_tokens").sum()).collect().row(0)
    if snapshot.has_sums:
        assert_sums_agree(snapshot)
    return totals


def main():
    with tempfile.TemporaryDirectory() as folder:
        result = soak(Path(folder).resolve(), seconds=120)
    half = len(result.server_bytes) // 2
    early, late = max(result.server_bytes[:half]), max(result.server_bytes[half:])
    print(f"Runs: {result.written:,} written, {result.uploaded:,} uploaded and {result.received:,} received")
    print(f"Reads: {result.reads:,}, with no error")
    print(f"Rows in spans/ for each record: {result.rows_a_record:.2f}")
    print(f"Most files: {max(result.live_files)} live, {max(result.files_on_disk):,} with the retired ones")
    print(f"Peak memory of the server: {early >> 20} MiB in the first minute, {late >> 20} MiB in the second")
    assert max(result.live_files) <= MOST_LIVE_FILES
    assert late <= 1.5 * early


if __name__ == "__main__":
    main()
