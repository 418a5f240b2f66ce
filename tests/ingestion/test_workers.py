"""A process pool and a Dask cluster give what one process gives, also when a worker is killed."""

import multiprocessing
import subprocess
import sys

import psutil
import pytest

from loupe_core import ingest
from loupe_core.errors import LoupeError
from loupe_core.ingestion import pipeline
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.pipeline import ingest_files, prepare
from tests.support.browser import eventually
from tests.support.cli import loupe
from tests.support.records import llm, run, scored, write
from tests.support.storage import clean_content, files_on_disk, live_files, runs
from tests.support.stores import content

RUNS = scored(*runs(*range(120)))


def test_a_worker_that_dies_is_named_and_the_next_ingest_completes(traces, store, small_pieces, monkeypatch):
    monkeypatch.setattr(pipeline, "_POOL_BYTES", 0)
    write(traces / "log.jsonl", *RUNS)
    others = set(multiprocessing.active_children())

    def kill_workers(progress):
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()

    with pytest.raises(LoupeError, match="A worker process died"):
        ingest_files(prepare(store), discover([traces]), workers=2, on_progress=kill_workers)

    ingest(traces, store, workers=2)
    assert content(store) == clean_content(*RUNS)
    assert files_on_disk(store) == live_files(store)
    assert set(multiprocessing.active_children()) == others


def test_a_run_that_fills_every_worker_s_share_is_assembled_once(traces, store, small_pieces, monkeypatch):
    monkeypatch.setattr(pipeline, "_POOL_BYTES", 0)
    long = run("long", *(llm(second, 1) for second in range(200)))
    write(traces / "log.jsonl", long)
    ingest(traces, store, workers=2)
    assert content(store) == clean_content(long)


def test_no_worker_outlives_its_parent():
    script = """if True:
        import time
        from loupe_core.ingestion.executors import open_executor
        with open_executor(2, None) as (executor, _):
            short, long = executor.submit(time.sleep, 0.1), executor.submit(time.sleep, 0.1)
            short.result(), long.result()
            executor.submit(time.sleep, 600), executor.submit(time.sleep, 600)
            print("working", flush=True)
            time.sleep(600)
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        parent.stdout.readline()
        workers = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()

    def has_ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert workers
    eventually(lambda: all(map(has_ended, workers)))


def test_a_dask_cluster_gives_the_same_content_though_a_worker_is_killed(traces, store, small_pieces, tmp_path):
    distributed = pytest.importorskip("distributed")
    write(traces / "log.jsonl", *RUNS)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path / "dask")}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster:
        victims = [psutil.Process(cluster.workers[0].pid)]

        def kill_one(progress):
            if progress.done_bytes and victims:
                victims.pop().kill()

        ingest_files(prepare(store), discover([traces]), scheduler=cluster.scheduler_address, on_progress=kill_one)
        assert not victims
        assert content(store) == clean_content(*RUNS)

        write(traces / "late.jsonl", *runs(500))
        assert loupe("ingest", traces, "--store", store, "--scheduler", cluster.scheduler_address).status == 0
    assert content(store) == clean_content(*RUNS, *runs(500))
    assert files_on_disk(store) == live_files(store)
