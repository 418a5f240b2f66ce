"""A bucket gives what a folder gives, with one fetch for each version of an object."""

import subprocess
import threading

import pytest

from loupe_core import ingest
from loupe_core.ingestion import pipeline, planning
from loupe_core.ingestion.buckets import objects
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.pipeline import ingest_files, prepare
from loupe_core.store import Store
from tests.support.browser import free_port
from tests.support.buckets import error, use_s3
from tests.support.cli import COMMAND, loupe
from tests.support.records import jsonl, scored
from tests.support.storage import clean_content, files_on_disk, flip_bit, live_files, run_ids, runs, stored_records
from tests.support.stores import content
from tests.support.trace_files import FILES


def fill(bucket, count):
    for number in range(count):
        bucket.put(f"{number:02}.jsonl", jsonl(*scored(*runs(number))))
    return clean_content(*scored(*runs(*range(count))))


def ledger_of(store, root):
    sources = Store.at(store).sources() + Store.at(store).skipped_sources()
    return [(one.path.removeprefix(str(root)), one.format, one.spans, one.problems) for one in sources]


def test_every_container_and_name_gives_what_a_folder_gives(bucket, traces, store, tmp_path):
    hidden = jsonl(*runs(9)).encode()
    files = FILES | {
        "a b/größe+100%25#?.jsonl": jsonl(*runs(1)).encode(),
        "bad.json": b'{"resourceSpans": [',
        "notes.txt": b"Nothing to read here.",
        "empty.jsonl": b"",
        **dict.fromkeys([".hidden/a.jsonl", "a.jsonl.part", "copy/catalog.sqlite", "copy/inbox/a.jsonl"], hidden),
    }
    for name, data in files.items():
        bucket.put(f"prod/{name}", data)
        (traces / name).parent.mkdir(parents=True, exist_ok=True)
        (traces / name).write_bytes(data)
    for marker in ("prod", "prod/folder/"):
        bucket.put(marker, b"")
    bucket.put("production/other.jsonl", hidden)

    ingest(traces, tmp_path / "local")
    report = ingest(f"{bucket.address}/prod/", store)
    assert content(store) == content(tmp_path / "local")
    assert ledger_of(store, f"{bucket.address}/prod") == ledger_of(tmp_path / "local", traces)
    assert list(report.problems) == [f"{bucket.address}/prod/bad.json"]
    assert len(bucket.keys("get")) == len(set(bucket.keys("get"))) == len(FILES) + 3
    assert {seen.kind for seen in bucket.requests} == {"list", "head", "get"}

    bucket.requests.clear()
    bucket.delete("prod/bad.json")
    assert ingest(f"{bucket.address}/prod", store).problems == {}
    assert not bucket.keys("get")
    assert not Store.at(store).sources(with_problems=True)


def test_each_version_is_fetched_once_and_only_what_was_appended_is_stored(bucket, store):
    whole = jsonl(*runs(1, 2))
    versions = [whole[:-20], whole, jsonl(*runs(3, 4)), jsonl(*runs(5, 6, 7)), jsonl(*runs(8))]
    for number, text in enumerate(versions, 1):
        bucket.put("log.jsonl", text)
        for address in (bucket.address, f"{bucket.address}/log.jsonl"):
            assert not ingest(address, store).problems
        assert bucket.keys("get") == ["log.jsonl"] * number
    assert content(store) == clean_content(*runs(*range(1, 9)))
    assert stored_records(store) == sum(map(len, runs(*range(1, 9))))
    assert [source.spans for source in Store.at(store).sources()] == [3]


def test_an_object_that_is_replaced_after_the_listing(bucket, store):
    bucket.put("log.jsonl", jsonl(*runs(1, 2)))
    listing = discover([bucket.address])
    bucket.put("log.jsonl", jsonl(*runs(3)))
    assert not ingest_files(prepare(store), listing).problems
    ingest(bucket.address, store)
    assert (run_ids(store), bucket.keys("get")) == (["r3"], ["log.jsonl"])


def test_ranges_of_two_versions_are_never_joined(bucket, store, monkeypatch):
    monkeypatch.setattr(objects, "_REQUEST_BYTES", 1000)
    bucket.put("log.jsonl", jsonl(*runs(1, 2, 3)))

    def replace_once(seen):
        if seen.kind == "get" and len(bucket.keys("get")) == 2:
            bucket.put("log.jsonl", jsonl(*runs(4, 5, 6)))

    bucket.intercept = replace_once
    assert not ingest(bucket.address, store).problems
    assert content(store) == clean_content(*runs(4, 5, 6))


def test_workers_and_a_dask_cluster(bucket, store, tmp_path, small_pieces, monkeypatch):
    monkeypatch.setattr(pipeline, "_POOL_BYTES", 0)
    expected = fill(bucket, 12)
    ingest(bucket.address, store, workers=2)
    assert (content(store), len(bucket.keys("get"))) == (expected, 12)

    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path / "dask")}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, silence_logs=50, **options) as cluster:
        done = loupe("ingest", bucket.address, "--store", tmp_path / "other", "--scheduler", cluster.scheduler_address)
    assert (done.status, content(tmp_path / "other"), len(bucket.keys("get"))) == (0, expected, 24)


def test_a_wrong_address_or_denied_access_is_one_line_and_makes_no_store(bucket, store, monkeypatch):
    def message(*arguments):
        result = loupe(*arguments, "--store", store)
        assert (result.status, result.err.count("\n"), store.exists()) == (2, 1, False)
        return result.err

    for command in ("ingest", "watch", "serve"):
        assert "There is no bucket s3://missing." in message(command, "s3://missing/prod")
    assert f"There is no object or folder {bucket.address}/typo." in message("ingest", f"{bucket.address}/typo")
    assert "address is s3://BUCKET/FOLDER" in message("ingest", "s3a://traces")
    assert "hunter2" not in message("ingest", "s3://key:hunter2@traces/prod")
    assert "cannot be in a bucket" in loupe("summary", "--store", bucket.address).err

    for denied in (["head", "list"], ["list"]):
        bucket.intercept = lambda seen, denied=denied: seen.kind in denied and error(403, "AccessDenied")
        assert f"{bucket.address} cannot be read: access is denied" in message("ingest", bucket.address)
    use_s3(monkeypatch, f"http://127.0.0.1:{free_port()}")
    assert "the storage service is not available" in message("ingest", bucket.address)


@pytest.mark.parametrize("status, code", [(403, "AccessDenied"), (500, "InternalError")])
def test_an_object_that_cannot_be_fetched_costs_only_itself_until_it_can(bucket, store, status, code):
    expected = fill(bucket, 3)
    bucket.intercept = lambda seen: (seen.kind, seen.key) == ("get", "01.jsonl") and error(status, code)
    result = loupe("ingest", bucket.address, "--store", store)
    assert (result.status, run_ids(store)) == (1, ["r0", "r2"])
    assert f"{bucket.address}/01.jsonl: cannot be read" in result.err

    bucket.intercept = lambda seen: None
    assert loupe("ingest", bucket.address, "--store", store).status == 0
    assert content(store) == expected


def test_an_outage_stops_the_ingest_and_the_next_one_continues(bucket, store, monkeypatch):
    monkeypatch.setattr(pipeline, "_TASKS_PER_WORKER", 1)
    monkeypatch.setattr(planning, "PIECE_BYTES", 12 * planning.opening_cost(bucket.address))
    expected = fill(bucket, 40)
    bucket.intercept = lambda seen: seen.key >= "12" and error(503, "ServiceUnavailable")
    result = loupe("ingest", bucket.address, "--store", store)
    assert (result.status, len(run_ids(store))) == (2, 12)
    assert "the storage service is not available" in result.err
    assert max(bucket.keys("head")) < "24"

    bucket.intercept = lambda seen: None
    assert not ingest(bucket.address, store).problems
    assert (content(store), len(bucket.keys("get"))) == (expected, 40)
    assert files_on_disk(store) == live_files(store)


def test_a_kill_in_the_middle_loses_nothing_and_leaves_no_copy(bucket, store, tmp_path, monkeypatch):
    expected = fill(bucket, 6)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    reached, killed = threading.Event(), threading.Event()

    def stall(seen):
        if (seen.kind, seen.key) == ("get", "03.jsonl"):
            reached.set()
            killed.wait(60)

    bucket.intercept = stall
    with subprocess.Popen([*COMMAND, "ingest", bucket.address, "--store", store]) as process:
        assert reached.wait(60)
        process.kill()
    killed.set()
    assert not list((tmp_path / "temporary").iterdir())
    assert not ingest(bucket.address, store).problems
    assert content(store) == expected
    assert files_on_disk(store) == live_files(store)


def test_rebuild_fetches_the_sources_of_a_damaged_file_and_prune_names_them(bucket, store):
    expected = fill(bucket, 2)
    ingest(bucket.address, store)
    flip_bit(live_files(store, "spans").pop(), -1)
    assert loupe("ingest", "--rebuild", "--store", store).status == 0
    assert content(store) == expected

    pruned = loupe("prune", "--where", "since=2000-01-01", "--yes", "--json", "--store", store)
    assert pruned.json["sources"] == [f"{bucket.address}/00.jsonl", f"{bucket.address}/01.jsonl"]
