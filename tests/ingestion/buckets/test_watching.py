"""A watcher lists a bucket's latest partitions often, and the rest seldom."""

import signal
import subprocess
import threading
from datetime import datetime, timedelta
from itertools import product

import pytest
from werkzeug.wrappers import Response

from loupe_core.ingestion.buckets import polling
from loupe_core.ingestion.buckets.polling import Poller
from loupe_core.ingestion.pipeline import existing, prepare
from loupe_core.ingestion.watch import Watcher
from tests.support.browser import eventually
from tests.support.buckets import error
from tests.support.cli import COMMAND
from tests.support.records import jsonl, write
from tests.support.storage import files_on_disk, live_files, run_ids, runs

START = datetime.fromisoformat("2026-10-01")
LAYOUTS = {
    "Collector": "year={0:%Y}/month={0:%m}/day={0:%d}/hour={0:%H}/minute={0:%M}/{1}.json",
    "by service, unpadded": "{1}/{0.year}/{0.month}/{0.day}/a.json",
    "services inside dates": "dt={0:%Y-%m-%d}/{1}/a.json",
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_new_objects_are_found_at_once_and_late_ones_in_the_end(bucket, layout, monkeypatch):
    monkeypatch.setattr(polling, "_PAGE", 2)  # 184 objects then cost as many requests as 92,000.

    def put(day, service):
        bucket.put(key := layout.format(START + timedelta(days=day), service), "{}")
        return f"{bucket.address}/{key}"

    def poll(now):
        bucket.requests.clear()
        return {found.path for found in poller.poll(now).files}

    stored = {put(day, service) for day, service in product(range(92), ["api", "web"])}
    poller = Poller(bucket.address)
    assert poll(0) == stored

    assert len(poll(30)) == 4
    assert len(bucket.requests) <= 12
    assert poller.rest_seconds >= 2 * len(bucket.requests)

    new = {put(91, "batch"), put(92, "api"), put(93, "api")}  # Also a new service, and a new year.
    bucket.put("scores/ratings.csv", "x")
    assert poll(60) >= {*new, f"{bucket.address}/scores/ratings.csv"}

    bucket.put(late := layout.format(START, "api") + "l", "{}")
    assert f"{bucket.address}/{late}" not in poll(900)
    assert f"{bucket.address}/{late}" in poll(930)
    assert f"{bucket.address}/{late}" in poll(960), "a partition that is being filled is listed often"


def test_a_small_bucket_and_one_without_dates_are_always_listed_whole(bucket, monkeypatch):
    for number in range(30):
        bucket.put(f"dated/2026-11-{number + 1:02}/a.json", "{}")
        bucket.put(f"tenants/{number}/a.json", "{}")
    for folder, page, rest_seconds in (("dated", 1000, 10), ("tenants", 2, 32)):
        monkeypatch.setattr(polling, "_PAGE", page)
        poller = Poller(f"{bucket.address}/{folder}")
        assert [len(poller.poll(now).files) for now in (0, 1, 2)] == [30, 30, 30]
        assert poller.rest_seconds == rest_seconds


def test_an_outage_is_shown_delays_no_folder_and_loses_nothing(bucket, traces, store, monkeypatch):
    monkeypatch.setattr(polling, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(polling, "_SECONDS_A_REQUEST", 0)
    target = prepare(store)
    with Watcher(existing([f"{bucket.address}/prod", traces], to_watch=True), target) as watcher:
        eventually(lambda: watcher.error == f"Nothing is in {bucket.address}/prod yet.")
        bucket.put("prod/a.jsonl", jsonl(*runs(1)))
        eventually(lambda: run_ids(store) == ["r1"] and not watcher.error)

        bucket.intercept = lambda seen: error(503, "ServiceUnavailable")
        bucket.put("prod/b.jsonl", jsonl(*runs(2)))
        eventually(lambda: "the storage service is not available" in (watcher.error or ""))
        write(traces / "local.jsonl", *runs(3))
        eventually(lambda: run_ids(store) == ["r1", "r3"])

        bucket.intercept = lambda seen: None
        eventually(lambda: run_ids(store) == ["r1", "r2", "r3"] and not watcher.error)
    assert bucket.keys("get") == ["prod/a.jsonl", "prod/b.jsonl"]
    assert files_on_disk(store) == live_files(store)


def test_it_stops_cleanly_in_the_middle_of_a_listing_that_never_ends(bucket, store):
    listing = threading.Event()

    def endless(seen):
        if seen.kind != "list":
            return None
        listing.set()
        more = "<IsTruncated>true</IsTruncated><NextContinuationToken>x</NextContinuationToken>"
        return Response(f"<ListBucketResult>{more}</ListBucketResult>")

    bucket.intercept = endless
    with subprocess.Popen([*COMMAND, "watch", bucket.address, "--store", store], stderr=subprocess.PIPE) as process:
        try:
            assert b"Watching" in process.stderr.readline()
            assert listing.wait(60)
            process.send_signal(signal.SIGTERM)
            assert (process.wait(30), process.stderr.read()) == (0, b"")
        finally:
            process.kill()
