import os
import signal
import subprocess
import time

import pytest
from polars.exceptions import PanicException

from loupe_core.ingestion import watch
from loupe_core.ingestion.pipeline import prepare
from loupe_core.ingestion.watch import Watcher
from loupe_core.store import Store
from tests.support.browser import eventually, free_port
from tests.support.cli import COMMAND, loupe
from tests.support.records import jsonl, llm, run, write
from tests.support.storage import (
    append,
    clean_content,
    files_holding,
    files_on_disk,
    flip_bit,
    live_files,
    run_ids,
    runs,
)
from tests.support.stores import content


@pytest.fixture
def traces(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "RESCAN_SECONDS", 0.05)
    return write(tmp_path / "traces" / "first.jsonl", *runs(1)).parent


@pytest.fixture
def store(tmp_path):
    return prepare(tmp_path / "store").root


def wait_for(store, *numbers):
    expected = clean_content(*runs(*numbers))
    eventually(lambda: Store.at(store).read(lambda _: content(store)) == expected)


@pytest.mark.parametrize("poll", [False, True], ids=["by events alone", "by rescans alone"])
def test_new_files_subfolders_renames_and_appends(traces, store, tmp_path, monkeypatch, poll):
    if not poll:
        monkeypatch.setattr(watch, "RESCAN_SECONDS", 3600)
        monkeypatch.setattr(watch, "_LONGEST_REST_SECONDS", 3600)
    with Watcher([traces], Store.at(store), poll=poll):
        wait_for(store, 1)
        write(traces / "new.jsonl", *runs(2))
        wait_for(store, 1, 2)
        write(traces / "a" / "b" / "deep.jsonl", *runs(3))
        wait_for(store, 1, 2, 3)
        write(traces / "upload.part", *runs(4)).rename(traces / "upload.jsonl")
        wait_for(store, 1, 2, 3, 4)
        write(tmp_path / "outside" / "moved.jsonl", *runs(5)).parent.rename(traces / "moved in")
        wait_for(store, 1, 2, 3, 4, 5)
        append(traces / "first.jsonl", jsonl(*runs(6)))
        wait_for(store, 1, 2, 3, 4, 5, 6)
    assert files_on_disk(store) == live_files(store)


def test_bad_files_never_stop_it(traces, store):
    start, step = runs(9)[0][:2]
    (traces / "cut.json").write_text('{"resourceSpans": [')
    (traces / "noise.pb").write_bytes(bytes(range(256)) * 9)
    write(traces / "odd.jsonl", [start | {"name": "\ud800", "forked_from_step": 10**30}, step | {"idx": 10**30}])
    with Watcher([traces], Store.at(store)) as watcher:
        eventually(lambda: len(Store.at(store).sources(with_problems=True)) == 3)
        write(traces / "good.jsonl", *runs(2))
        eventually(lambda: {"r1", "r2"} <= set(run_ids(store)))
        assert watcher.error is None


def test_it_rests_and_commits_nothing_while_nothing_changes(traces, monkeypatch):
    monkeypatch.setattr(watch, "RESCAN_SECONDS", 0.3)
    (traces / "bad.json").write_text('{"hello": 1}')
    (traces / "half.jsonl").write_text('{"type": "run_st')
    if os.name == "posix":
        (traces / "loop").symlink_to(traces)
    store, passes = prepare(traces / "store"), []

    with Watcher([traces], store, on_report=lambda report: passes.append(time.monotonic())):
        wait_for(store.root, 1)
        assert loupe("ingest", traces / "first.jsonl", "--store", traces / "another store").status == 0
        settled = len(passes) + 2
        eventually(lambda: len(passes) >= settled)
        revision = store.revision()
        eventually(lambda: len(passes) >= settled + 3)

    assert store.revision() == revision
    assert passes[settled + 2] - passes[settled] >= 2 * watch.RESCAN_SECONDS
    assert [source.path for source in store.sources()] == [
        str(traces / name) for name in ("bad.json", "first.jsonl", "half.jsonl")
    ]


def test_a_folder_that_goes_away_and_comes_back(traces, store, tmp_path):
    with Watcher([traces], Store.at(store)) as watcher:
        wait_for(store, 1)
        away = traces.rename(tmp_path / "away")
        eventually(lambda: "is not there" in (watcher.error or ""))
        append(away / "first.jsonl", jsonl(*runs(2)))
        away.rename(traces)
        wait_for(store, 1, 2)
        eventually(lambda: watcher.error is None)


def test_it_names_damage_and_goes_on_after_a_rebuild_beside_it(traces, store):
    with Watcher([traces], Store.at(store)) as watcher:
        wait_for(store, 1)
        (path,) = live_files(store, "steps")
        flip_bit(path, 100)
        write(traces / "more.jsonl", *runs(1, 2))
        eventually(lambda: str(path) in (watcher.error or ""))
        assert loupe("ingest", "--rebuild", "--store", store).status == 0
        write(traces / "last.jsonl", *runs(3))
        wait_for(store, 1, 2, 3)
        eventually(lambda: watcher.error is None)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no SIGTERM to handle")
def test_the_command_works_beside_others_and_ends_cleanly(traces, store, tmp_path):
    with subprocess.Popen([*COMMAND, "watch", traces, "--poll", "--store", store], stderr=subprocess.PIPE) as process:
        try:
            wait_for(store, 1)
            assert loupe("ingest", write(tmp_path / "other.jsonl", *runs(2)), "--store", store).status == 0
            write(traces / "again.jsonl", *runs(1, 3))
            wait_for(store, 1, 2, 3)
        finally:
            process.send_signal(signal.SIGTERM)
        assert b"Read 3 spans from 1 file." in process.stderr.read()
    assert process.returncode == 0
    assert files_on_disk(store) == live_files(store)


def test_a_panic_in_polars_does_not_end_it(traces, store, monkeypatch):
    def panic(*arguments, **options):
        raise PanicException("out of bounds")

    with Watcher([traces], Store.at(store)) as watcher:
        with monkeypatch.context() as patch:
            patch.setattr(watch, "ingest_files", panic)
            eventually(lambda: "out of bounds" in (watcher.error or ""))
        write(traces / "new.jsonl", *runs(2))
        wait_for(store, 1, 2)


@pytest.mark.parametrize("command", ["watch", "serve"])
def test_the_commands_take_no_content(traces, store, command):
    write(traces / "private.jsonl", run("private", llm(input="hunter2")))
    options = ["--no-browser", "--port", str(free_port())] if command == "serve" else []
    with subprocess.Popen([*COMMAND, command, traces, "--no-content", "--store", store, *options]) as process:
        try:
            eventually(lambda: "private" in run_ids(store))
        finally:
            process.terminate()
    assert not files_holding(store, "hunter2")
