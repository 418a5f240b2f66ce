"""The files of a store: how many there are, and what other engines and readers beside a writer see in them."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import duckdb
import polars as pl
import pytest

from loupe_core import ingest
from loupe_core.errors import LoupeError
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.pipeline import ingest_files
from loupe_core.store import Store
from loupe_core.store.files import write_records
from loupe_core.store.location import is_on_network
from loupe_core.store.writer import tidy, writing
from tests.support.cli import loupe
from tests.support.records import START, jsonl, llm, run, write
from tests.support.storage import append, clean_content, files_on_disk, live_files, runs, stored_records
from tests.support.stores import content


def test_compaction_bounds_the_files_and_readers_see_only_whole_commits(store, tmp_path):
    log, numbers = tmp_path / "log.jsonl", range(4, 34)

    def keep_writing():
        for number in numbers:
            append(log, jsonl(*runs(number)))
            ingest(log, store)
            assert len(live_files(store, "spans")) <= 8
            assert len(live_files(store, "runs")) <= 5

    def totals(snapshot):
        of_runs = snapshot.runs().select(pl.len(), pl.col("total_input_tokens").sum()).collect().row(0)
        return *of_runs, snapshot.steps().select(pl.col("input_tokens").sum()).collect().item()

    counts = []
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(keep_writing)
        while not writer.done():
            count, by_runs, by_steps = Store.at(store).read(totals)
            assert by_runs == by_steps == sum(1000 + number for number in range(1, count + 1))
            counts.append(count)
            time.sleep(0.01)
        writer.result()

    assert counts == sorted(counts)
    assert len(set(counts)) > 1
    assert content(store) == clean_content(*runs(1, 2, 3, *numbers))
    assert stored_records(store) == 5 * 33


def test_two_writers_store_a_file_once(store, tmp_path):
    write(tmp_path / "traces" / "c.jsonl", *runs(4, 5))
    with ThreadPoolExecutor(4) as pool:
        assert sum(report.spans for report in pool.map(ingest, [tmp_path / "traces"] * 4, [store] * 4)) == 6
    assert stored_records(store) == 5 * 5


def test_a_snapshot_outlasts_a_running_writers_commit_and_a_reader_outlasts_its_exit(store, tmp_path):
    def late_span(number):
        return write(tmp_path / f"{number}.jsonl", [runs(1)[0][2] | {"idx": number}])

    def steps(snapshot):
        return snapshot.steps().collect().height

    old = Store.at(store).snapshot()
    ingest_files(Store.at(store), discover([late_span(7)]))
    assert steps(old) == 9

    late = [late_span(8)]

    def overtaken(snapshot):
        frame = snapshot.steps()
        if late:
            ingest(late.pop(), store)
        return frame.collect().height

    assert Store.at(store).read(overtaken) == 11


def test_a_file_that_will_not_be_deleted_is_tried_again(store, tmp_path, monkeypatch):
    def refuse_parquet(path, real=Path.unlink, **options):
        if path.suffix == ".parquet":
            raise PermissionError("open in another process, as Windows says")
        real(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refuse_parquet)
        ingest(write(tmp_path / "again.jsonl", *runs(1)), store)
        assert set(tidy(store)) == files_on_disk(store) - live_files(store) != set()
    assert tidy(store) == []
    assert files_on_disk(store) == live_files(store)


def test_duckdb_globs_runs_and_steps_to_the_same_totals(store, tmp_path):
    for number in range(12):
        late = run(f"late{number % 6}", *[llm(cache_read_tokens=5)] * number, at=START + timedelta(days=number % 3))
        ingest(write(tmp_path / f"{number}.jsonl", late), store)
    summary = loupe("summary", "--json", "--store", store).json

    def query(columns, files):
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
            return db.execute(f"SELECT {columns} FROM read_parquet(?, hive_partitioning = true)", [files]).fetchone()

    of_runs = query("count(*), sum(steps), sum(total_input_tokens), count(DISTINCT date)", f"{store}/runs/*/*.parquet")
    assert of_runs == (summary["runs"], summary["steps"], summary["input_tokens"], 3)
    sums = "count(*), count(*) FILTER (kind = 'llm' AND counted), sum(input_tokens), sum(cache_read_tokens)"
    expected = tuple(summary[key] for key in ("steps", "llm_calls", "input_tokens", "cache_read_tokens"))
    assert query(sums, f"{store}/steps/*/*.parquet") == expected
    assert query(sums, loupe("files", "steps", "--json", "--store", store).json) == expected


@pytest.mark.parametrize(
    ("folder", "expected"), [("/mnt/team share/store", True), ("/mnt/team share/local/store", False), ("/var", False)]
)
def test_a_network_share_is_told_by_the_nearest_mount(tmp_path, folder, expected):
    mounts = tmp_path / "mounts"
    mounts.write_text("sda / ext4 rw\nnas:/x /mnt/team\\040share nfs4 rw\nsdb /mnt/team\\040share/local xfs rw\n")
    assert is_on_network(Path(folder), mounts=mounts) is expected


def test_a_file_that_a_worker_wrote_to_a_disk_of_its_own_is_not_committed(store, tmp_path):
    [elsewhere] = write_records(tmp_path / "elsewhere", "spans", Store.at(store).snapshot().spans().collect())
    before = Store.at(store).revision()
    with pytest.raises(LoupeError, match="Share the store"), writing(store) as writer:
        writer.commit(added=[elsewhere], pending=True)
    assert Store.at(store).revision() == before
