"""What a store was told to forget is in none of its files, and stays away."""

import io
import json
import secrets
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from datetime import timedelta

import pytest

from loupe_core import ingest, open_store
from loupe_core.ingestion.receiver.inbox import Inbox
from loupe_core.ingestion.watch import Watcher
from loupe_core.store import Store, catalog
from loupe_core.store.writer import Writer
from tests.support.browser import eventually
from tests.support.cli import loupe
from tests.support.records import START, jsonl, llm, run, tool, write
from tests.support.storage import (
    append,
    files_holding,
    flip_bit,
    langfuse_call,
    langfuse_trace,
    live_files,
    otlp_call,
    otlp_line,
    otlp_span,
    run_ids,
    runs,
)
from tests.support.stores import content

SECRET, KEPT = "hunter2", "anyone may read this"
ADAS_RUNS = [f"{1:032x}", "lf-ada"]
OTHER_RUNS = [f"{2:032x}", "lf-bob"]


def otlp_of(user, trace, text, span=1):
    messages = f'[{{"role": "user", "parts": [{{"type": "text", "content": "{text}"}}]}}]'
    return otlp_line(otlp_call(trace, span, user__id=user, gen_ai__input__messages=messages, own=text, events=[text]))


@pytest.fixture
def traces(tmp_path):
    """Ada's text is in attributes, events, inputs, metadata, a trace without observations, and refused lines."""
    folder = tmp_path / "traces"
    folder.mkdir()
    (folder / "otlp.jsonl").write_text(otlp_of("ada", 1, SECRET) + otlp_of("bob", 2, KEPT))
    (folder / "langfuse.jsonl").write_text(
        langfuse_trace("lf-ada", userId="ada", input=SECRET)
        + langfuse_call("lf-ada", output=SECRET, metadata={"note": SECRET})
        + langfuse_trace("lf-ada-alone", userId="ada", input=SECRET)
        + langfuse_trace("lf-bob", userId="bob")
        + langfuse_call("lf-bob", input=KEPT)
    )
    bad_step = runs(9)[0][2] | {"started_at": {"password": SECRET + "!" * 80}}
    (folder / "refused.jsonl").write_text(f"{jsonl([bad_step])}my password's {SECRET}\n")
    return folder


@pytest.fixture
def store(traces, tmp_path):
    ingest(traces, tmp_path / "store")
    assert {path.suffix for path in files_holding(tmp_path / "store", SECRET)} == {".parquet", ".sqlite"}
    return tmp_path / "store"


def prune(store, *flags, where="user=ada"):
    return loupe("prune", "--where", where, *flags, "--store", store)


def ways_back(traces, store):
    """Yield at once, and after each thing that reads the sources again."""
    yield
    for path in list(traces.iterdir()):
        path.with_name(f"copy-{path.name}").write_bytes(b"\n" + path.read_bytes())
    ingest(traces, store)
    yield
    loupe("ingest", "--rebuild", "--store", store)
    yield
    (store / "catalog.sqlite").unlink()
    loupe("ingest", traces, "--rebuild", "--store", store)
    yield


def test_pruned_runs_are_gone_for_good(traces, store):
    result = prune(store, "--yes", "--json")

    assert result.status == 0
    assert "1 trace with no steps" in result.err
    assert "still hold" in result.err
    assert result.json == {
        "runs": 3,
        "steps": 2,
        "scores": 0,
        "sources": [str(traces / "langfuse.jsonl"), str(traces / "otlp.jsonl")],
    }
    for _ in ways_back(traces, store):
        assert run_ids(store) == OTHER_RUNS
        assert not files_holding(store, SECRET)
        assert KEPT in str(open_store(store).trace("lf-bob"))


def test_payloads_only_keeps_the_numbers_and_a_full_prune_can_follow(traces, store):
    before = content(store, attributes=False)
    assert prune(store, "--payloads-only", "--yes").status == 0
    for _ in ways_back(traces, store):
        assert content(store, attributes=False) == before
        assert not files_holding(store, SECRET)
        assert KEPT in str(open_store(store).trace("lf-bob"))
    assert open_store(store).trace("lf-ada").steps[0].output is None

    prune(store, "--yes")
    prune(store, "--payloads-only", "--yes", where="user=bob")
    ingest(write(traces / "late.jsonl", run("lf-ada")), store)
    assert run_ids(store) == OTHER_RUNS


def test_no_content_stores_the_same_numbers_and_is_remembered(traces, store, tmp_path):
    bare = tmp_path / "bare"
    write(traces / "sdk.jsonl", run("sdk", llm(input=SECRET), tool("search", output=SECRET)))
    ingest(traces, store)
    loupe("ingest", traces, "--no-content", "--store", bare)
    for _ in ways_back(traces, bare):
        assert content(bare, attributes=False) == content(store, attributes=False)
        assert not files_holding(bare, SECRET)
    assert [problem[:6] for problem in Store.at(bare).source(traces / "refused.jsonl").problems] == ["line 1", "line 2"]


@pytest.mark.parametrize("answer", ["", "n\n", "y\n"])
def test_it_shows_what_will_go_and_asks(store, monkeypatch, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    result = prune(store)
    assert "This permanently deletes 3 runs (2 steps)" in result.err
    expected = (0, OTHER_RUNS) if answer == "y\n" else (2, sorted(ADAS_RUNS + OTHER_RUNS))
    assert (result.status, run_ids(store)) == expected


def test_an_empty_filter_and_one_that_matches_nothing_delete_nothing(store):
    assert prune(store, "--yes", where="").status == 2
    assert "nothing was deleted" in prune(store, "--yes", where="user=nobody").err
    assert len(run_ids(store)) == 4


def test_retention_deletes_what_started_before_a_date(traces, store):
    ingest(write(traces / "new.jsonl", run("new", at=START + timedelta(days=1))), store)
    prune(store, "--yes", where="until=2026-11-03")
    assert run_ids(store) == ["new"]
    assert not files_holding(store, SECRET)
    assert not (store / "runs" / "date=2026-11-02").exists()


def test_it_names_a_source_by_the_name_it_has_now(traces, store):
    (traces / "otlp.jsonl").rename(traces / "otlp.jsonl.1")
    ingest(traces, store)
    assert str(traces / "otlp.jsonl.1") in prune(store, "--yes", "--json").json["sources"]


def test_it_covers_what_a_killed_receiver_left_in_the_inbox(store):
    Inbox(Store.at(store)).append((otlp_of("ada", 3, SECRET) + otlp_of("bob", 4, KEPT)).encode(), suffix=".jsonl")
    assert prune(store, "--yes").status == 0
    assert run_ids(store) == sorted([*OTHER_RUNS, f"{4:032x}"])
    assert not files_holding(store, SECRET)


def test_it_works_beside_a_running_watcher(traces, store):
    with Watcher([traces], Store.at(store)):
        append(traces / "otlp.jsonl", otlp_of("ada", 1, SECRET, span=2))
        eventually(lambda: len(content(store)[1]) == 5)
        assert prune(store, "--yes").status == 0
        append(traces / "otlp.jsonl", otlp_of("ada", 1, SECRET, span=3) + otlp_of("bob", 5, KEPT))
        eventually(lambda: run_ids(store) == sorted([*OTHER_RUNS, f"{5:032x}"]))
        assert not files_holding(store, SECRET)


def test_it_names_a_damaged_file_that_it_cannot_clean(store):
    (path,) = live_files(store, "spans")
    flip_bit(path, 100)
    loupe("ingest", "--rebuild", "--store", store)
    result = prune(store, "--yes")
    assert result.status == 1
    assert f"{path.name}.damaged may still hold them" in result.err


@pytest.mark.parametrize("harm", [lambda data: b"garbage", lambda data: data.replace(b"lf-ada", b"lf-ade", 1)])
def test_a_damaged_list_of_pruned_runs_stops_the_ingest(traces, store, harm):
    prune(store, "--yes")
    path = store / "pruned.parquet"
    path.write_bytes(harm(path.read_bytes()))
    (traces / "again.jsonl").write_text(otlp_of("ada", 1, SECRET))
    result = loupe("ingest", traces, "--store", store)
    assert result.status == 2
    assert "pruned.parquet" in result.err
    assert run_ids(store) == OTHER_RUNS


def test_an_id_with_a_nul_is_pruned_and_not_the_id_that_it_starts_with(tmp_path):
    store = tmp_path / "store"
    ingest(write(tmp_path / "a.jsonl", run("a"), run("a\0b", llm(input=SECRET), agent="diary")), store)
    assert prune(store, "--yes", where="agent=diary").status == 0
    assert run_ids(store) == ["a"]
    assert not files_holding(store, SECRET)


def test_retention_reaches_log_records_whose_spans_never_came(tmp_path):
    store, path = tmp_path / "store", tmp_path / "logs.jsonl"
    record = {
        "traceId": f"{7:032x}",
        "spanId": f"{1:016x}",
        "timeUnixNano": str(int(START.timestamp()) * 10**9),
        "eventName": "gen_ai.user.message",
        "body": {"stringValue": SECRET},
    }
    path.write_text(json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}) + "\n")
    ingest(path, store)
    for where in ("until=2026-11-01", "user=bob", "tag=x"):
        prune(store, "--yes", where=where)
    assert files_holding(store, SECRET)
    prune(store, "--yes", where="until=2026-11-03")
    assert not files_holding(store, SECRET)


def test_it_fails_while_another_program_keeps_the_catalogs_old_pages_alive(store, monkeypatch):
    monkeypatch.setattr(catalog, "BUSY_SECONDS", 0.1)
    with closing(sqlite3.connect(store / "catalog.sqlite", isolation_level=None)) as db:
        db.execute("BEGIN")
        db.execute("SELECT * FROM sources").fetchall()
        result = prune(store, "--yes")
    assert result.status == 2
    assert "keeps reading" in result.err
    assert prune(store, "--yes").status == 0
    assert not files_holding(store, SECRET)


def test_a_clock_that_is_set_back_leaves_no_replaced_file(store, monkeypatch):
    later = time.time() + 3600

    def commit(*arguments, real=Writer.commit, **options):
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: later)
            real(*arguments, **options)

    monkeypatch.setattr(Writer, "commit", commit)
    assert prune(store, "--yes").status == 0
    assert not files_holding(store, SECRET)


def test_no_content_says_once_that_stored_content_stays(traces, store, tmp_path):
    said = [loupe("ingest", traces, "--no-content", "--store", one).err for one in (store, store, tmp_path / "new")]
    assert ["already stored stays" in err for err in said] == [True, False, False]


@pytest.mark.parametrize("flags", [(), ("--payloads-only",)], ids=["whole", "payloads"])
def test_forks_go_with_the_run_whose_messages_they_copy(traces, store, flags):
    def fork(name, parent, text):
        start, *rest = run(name, llm(input=text))
        return [start | {"parent_run_id": parent, "forked_from_step": 0}, *rest]

    forks = fork("f1", "lf-ada", SECRET), fork("f2", "f1", SECRET), fork("f3", "lf-bob", KEPT)
    ingest(write(traces / "forks.jsonl", *forks), store)
    assert "2 runs with copies" in prune(store, "--yes", *flags).err
    assert not files_holding(store, SECRET)
    assert KEPT in str(open_store(store).trace("f3"))


@pytest.fixture
def behind_a_gateway(tmp_path):
    """The run's user is a service account. Only its model call names Ada."""
    spans = otlp_span(1, 1, user__id="gateway"), otlp_call(1, 2, parent=1, user__id="ada", events=[SECRET])
    (tmp_path / "a.jsonl").write_text(otlp_line(*spans) + otlp_of("bob", 2, KEPT))
    ingest(tmp_path / "a.jsonl", tmp_path / "store")
    return tmp_path / "store"


def test_it_finds_a_user_whom_only_an_inner_step_names(behind_a_gateway):
    assert "1 run in which only some of the steps pass" in prune(behind_a_gateway, "--yes").err
    assert run_ids(behind_a_gateway) == [f"{2:032x}"]
    assert not files_holding(behind_a_gateway, SECRET)


def test_an_interrupted_prune_is_finished_although_the_matching_step_is_gone(behind_a_gateway, monkeypatch):
    def fail(*arguments):
        raise OSError("interrupted")

    with monkeypatch.context() as patch:
        patch.setattr("loupe_core.pruning.deleting.without_runs", fail)
        assert prune(behind_a_gateway, "--yes").status == 2
    assert prune(behind_a_gateway, "--yes").status == 0
    assert run_ids(behind_a_gateway) == [f"{2:032x}"]


@pytest.mark.parametrize("content_is_stored_first", [True, False])
def test_an_error_that_quotes_a_tools_output_goes_with_the_content(tmp_path, content_is_stored_first):
    def failed_tool(span, status):
        result = {"gen_ai__operation__name": "execute_tool", "gen_ai__tool__call__result": SECRET}
        return otlp_span(1, span, user__id="ada", **result) | {"status": {"code": 2, "message": status}}

    (tmp_path / "a.jsonl").write_text(otlp_line(failed_tool(1, ""), failed_tool(2, "HTTP 503")))
    store = tmp_path / "store"
    ingest(tmp_path / "a.jsonl", store, content=content_is_stored_first)
    if content_is_stored_first:
        assert open_store(store).trace(f"{1:032x}").steps[0].error == SECRET
        prune(store, "--yes", "--payloads-only")

    errors = [step.error for step in open_store(store).trace(f"{1:032x}").steps]
    assert errors == ["The tool reported an error in its output, which this store does not keep.", "HTTP 503"]
    assert not files_holding(store, SECRET)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("Mounting a small disk needs root on Linux.")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_it_frees_a_disk_that_is_completely_full(small_disk, tmp_path):
    def of_user(user, number):
        return run(f"{user}-{number}", llm(input=secrets.token_hex(20_000)), user=user)

    store = small_disk / "store"
    for number in range(3):
        traces = (of_user(user, f"{number}-{n}") for user in ("ada", "ada2", "bob") for n in range(5))
        ingest(write(tmp_path / f"{number}.jsonl", *traces), store)
    with suppress(OSError), (small_disk / "other").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert shutil.disk_usage(small_disk).free == 0

    result = prune(store, "--yes", where="user=ada,user=ada2")

    assert result.status == 0, result.err
    assert len(run_ids(store)) == 15
    assert shutil.disk_usage(small_disk).free > 500_000
