"""Every version must open a store of format 1 whole, without its sources. A failed migration changes nothing."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import polars as pl
import pytest

from loupe_core import ingest, open_store
from loupe_core.schema.spans import Span
from loupe_core.schema.tables import TABLES, span_frame
from loupe_core.store import Store, files
from loupe_core.store.files import FORMAT
from loupe_core.store.forgetting import remember_pruned, without_pruned
from tests.support.cli import loupe
from tests.support.faults import faulty_loupe
from tests.support.records import llm, run, write
from tests.support.storage import (
    all_bytes,
    files_holding,
    files_on_disk,
    flip_bit,
    live_files,
    otlp_call,
    otlp_line,
    otlp_span,
    run_ids,
)
from tests.support.stores import content

FIXTURES = Path(__file__).parents[1] / "fixtures"
OTLP_RUN = f"{1:032x}"
posix_only = pytest.mark.skipif(os.name != "posix", reason="faults are injected into forks")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(FIXTURES / "store-v1", tmp_path / "old")


@pytest.fixture(scope="module")
def faulty():
    with faulty_loupe() as run_loupe:
        yield run_loupe


def assert_whole(store):
    summary = loupe("summary", "--json", "--store", store).json
    totals = {"runs": 3, "steps": 6, "llm_calls": 3, "input_tokens": 1200, "output_tokens": 110}
    assert {key: summary[key] for key in totals} == totals
    assert summary["tool_errors"] == {"search": 1}
    assert open_store(store).trace("langfuse-run").run.user == "u-1"
    assert "synthetic answer" in str(open_store(store).trace("langfuse-run").steps[0].output)
    assert "synthetic question" in str(open_store(store).trace("sdk-run").steps[1].input)
    assert open_store(store).trace(OTLP_RUN).steps[1].attributes["note"] == "synthetic"


def assert_sources_are_known(store):
    sources = loupe("sources", "--json", "--store", store).json
    assert [(source["path"], source["format"], len(source["problems"])) for source in sources] == [
        ("/traces/langfuse.jsonl", "langfuse", 0),
        ("/traces/otlp.jsonl", "otlp", 0),
        ("/traces/refused.json", None, 1),
        ("/traces/sdk.jsonl", "sdk", 0),
    ]


def test_the_first_command_upgrades_it_and_says_so(old):
    first, second = (loupe("runs", "--json", "--store", old) for _ in range(2))
    assert f"to format {FORMAT}" in first.err
    assert "Upgrading: 100%" in first.err
    assert "Upgrading" not in second.err
    assert first.json == second.json
    assert Store.at(old).format_version() == FORMAT
    assert files_on_disk(old) == live_files(old)
    assert {files.format_of(path) for path in files_on_disk(old)} == {FORMAT}
    assert_whole(old)
    assert_sources_are_known(old)


def test_it_takes_new_runs_and_late_spans_but_not_the_pruned_run(old, tmp_path):
    write(tmp_path / "new" / "sdk.jsonl", run("new-run", llm()), run("pruned-run", llm()))
    (tmp_path / "new" / "late.jsonl").write_text(otlp_line(otlp_call(1, 3, parent=1, tokens=5)))
    assert not ingest(tmp_path / "new", old).problems
    assert run_ids(old) == [OTLP_RUN, "langfuse-run", "new-run", "sdk-run"]
    assert open_store(old).trace(OTLP_RUN).run.total_input_tokens == 105

    before = content(old)
    assert loupe("ingest", "--rebuild", "--store", old).status == 0
    assert content(old) == before


@pytest.mark.parametrize("with_catalog", [True, False])
def test_it_is_rebuilt_from_its_spans(old, with_catalog):
    if not with_catalog:
        (old / "catalog.sqlite").unlink()
    for table in ("steps", "runs"):
        shutil.rmtree(old / table)
    assert loupe("ingest", "--rebuild", "--store", old).status == 0
    assert Store.at(old).format_version() == FORMAT
    assert_whole(old)


def test_damage_stops_the_migration_and_is_named(old):
    (path,) = live_files(old, "spans")
    flip_bit(path, 100)
    result = loupe("ingest", old / "spans", "--store", old)
    assert result.status == 2
    assert str(path) in result.err
    assert Store.at(old).format_version() == 1


def test_a_no_content_store_keeps_what_it_had_and_takes_no_content(tmp_path):
    store = shutil.copytree(FIXTURES / "store-v1-no-content", tmp_path / "old")
    again = (otlp_span(number, 1, events=[f"synthetic secret {number}"]) for number in (2, 3, 4))
    (tmp_path / "again.jsonl").write_text(otlp_line(*again))

    assert not ingest(tmp_path / "again.jsonl", store).problems

    assert run_ids(store) == [f"{number:032x}" for number in (1, 2, 3, 4)]
    assert [bool(files_holding(store, f"synthetic secret {number}")) for number in (1, 2, 3, 4)] == [1, 0, 0, 0]


def test_a_tools_error_from_format_1_counts_as_content(tmp_path):
    stated = [Span("otlp", "r", "1", kind=kind, error=error) for kind in ("tool", "llm") for error in ("Ann", None)]
    rows = span_frame(stated, sources=[""] * 4, versions={"otlp": 1})
    remember_pruned(tmp_path, ["r"], payloads_only=True)
    kept = without_pruned(tmp_path, rows.with_columns(error_is_content=pl.lit(None, pl.Boolean)), again=True)
    assert [error and "Ann" in error for error in kept["error"]] == [False, None, True, None]


def test_a_new_column_is_null_in_older_files(old, monkeypatch):
    for table in TABLES.values():
        monkeypatch.setitem(table.schema, "added_later", pl.Int64())
    snapshot = Store.at(old).snapshot()
    for rows in (snapshot.runs(), snapshot.steps(), snapshot.spans(), *snapshot.of_runs([OTLP_RUN])):
        assert set(rows.collect()["added_later"]) == {None}


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_read_only_store_opens_and_is_not_touched(old, monkeypatch, upgraded):
    if upgraded:
        open_store(old)
    before = all_bytes(old)
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)  # Permissions do not stop root.
    assert ("read-only" in loupe("runs", "--store", old).err) != upgraded
    assert_whole(old)
    assert_sources_are_known(old)
    assert all_bytes(old) == before


def attempts(tmp_path):
    """A new copy of the old store each time. After the caller's fault it must be whole, in one format or the other."""
    store = tmp_path / "store"
    as_written = content(shutil.copytree(FIXTURES / "store-v1", store))
    open_store(store)
    upgraded = content(store)
    while True:
        shutil.rmtree(store)
        yield shutil.copytree(FIXTURES / "store-v1", store)
        assert content(store) == {1: as_written, FORMAT: upgraded}[Store.at(store).format_version()]
        Store.at(store).snapshot().check()
        ingest([], store)
        assert content(store) == upgraded
        assert len(Store.at(store).sources()) == 4
        assert files_on_disk(store) == live_files(store)


@posix_only
def test_a_migration_survives_a_kill_at_every_stage(faulty, tmp_path):
    for stage, store in enumerate(attempts(tmp_path), 1):
        status, said = faulty("files", "--store", store, kill_at=stage)
        if status != -signal.SIGKILL:
            break
    assert (status, stage > 10) == (0, True), said


@posix_only
@pytest.mark.parametrize(("fault", "first", "step"), [("full_from", 1, 2), ("file_limit", 40_000, 15_000)])
def test_on_a_full_disk_the_old_store_stays_and_is_read(faulty, tmp_path, fault, first, step):
    for moment, store in zip(itertools.count(first, step), attempts(tmp_path)):
        status, said = faulty("files", "--store", store, **{fault: moment})
        assert status == 0, said
        if "could not be upgraded" not in said:
            break
        assert "space" in said
        assert files_on_disk(store) == live_files(store)
    assert moment > first


def test_attributes_come_from_the_stored_payloads(old):
    runs = open_store(old).runs().filter(id=OTLP_RUN).collect()
    assert runs["attributes"].to_list() == [{"note": "synthetic"}]
