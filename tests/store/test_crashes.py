"""A writer that is killed or runs out of disk leaves a store that opens, and running it again finishes its work.

Every run here has a score, and `content` checks the stored sums against the steps.
"""

import itertools
import os
import shutil
import signal
import time
from dataclasses import dataclass, field
from datetime import timedelta
from random import Random

import pytest

from loupe_core import ingest
from loupe_core.store import Store
from loupe_core.store.files import Damaged
from tests.support import storage
from tests.support.buckets import s3_server, use_s3
from tests.support.cli import loupe
from tests.support.faults import faulty_loupe
from tests.support.records import START, jsonl, llm, run, scored, write
from tests.support.storage import clean_content, files_holding, files_on_disk, flip_bit, live_files
from tests.support.stores import content

pytestmark = pytest.mark.skipif(os.name != "posix", reason="faults are injected into forks")

(SECRET,) = scored(run("private", llm(input="hunter2"), agent="diary"), comment="hunter2")
EMPTY = ([], [], [])


def runs(*numbers):
    return scored(*storage.runs(*numbers))


@pytest.fixture(scope="module")
def faulty():
    with faulty_loupe() as run_loupe:
        yield run_loupe


@dataclass
class Scenario:
    command: list
    after: tuple
    before: list = field(default_factory=list)  # What else a reader may see after a fault.


def in_two_commits(command, before, after, *other_states):
    """The first commit changes the scores, and the second the runs."""
    return Scenario(command, after, [before, (*before[:2], after[2]), *other_states])


def first_ingest(traces, store):
    write(traces / "a.jsonl", *runs(1))
    return in_two_commits(["ingest", traces], EMPTY, clean_content(*runs(1)), "no store")


def late_spans(traces, store):
    one, two = runs(1, 2)
    ingest(write(traces / "a.jsonl", one, two[:2]), store)
    write(traces / "b.jsonl", two[2:])
    return in_two_commits(["ingest", traces], content(store), clean_content(one, two))


def compaction(traces, store):
    """One more span file, score file and part than are tolerated."""
    for number in range(8):
        at = START + timedelta(days=max(0, number - 2))
        ingest(write(traces / f"{number}.jsonl", *scored(run(f"r{number}", at=at))), store)
    assert len(live_files(store, "spans")) == len(live_files(store, "runs")) == 8
    write(traces / "8.jsonl", *scored(run("r8")))
    ingest(traces, merged := shutil.copytree(store, store.with_name("merged")))
    assert [len(live_files(merged, table)) for table in ("spans", "scores", "runs", "sums")] == [1, 1, 6, 6]
    return in_two_commits(["ingest", traces], content(store), content(merged))


def prune(traces, store):
    ingest(write(traces / "a.jsonl", *runs(1), SECRET), store)
    return in_two_commits(["prune", "--where", "agent=diary", "--yes"], content(store), clean_content(*runs(1)))


def rebuild(traces, store):
    ingest(write(traces / "a.jsonl", *runs(1)), store)
    (first,) = live_files(store, "spans")
    ingest(write(traces / "b.jsonl", *runs(2)), store)
    flip_bit(first, 100)
    whole = content(store)
    return Scenario(["ingest", "--rebuild"], whole, [(*clean_content(*runs(2))[:2], whole[2])])


def rebuild_without_catalog(traces, store):
    ingest(write(traces / "a.jsonl", *runs(1)), store)
    (traces / "a.jsonl").unlink()
    whole = content(store)
    (store / "catalog.sqlite").write_bytes(b"garbage" * 100)
    return Scenario(["ingest", "--rebuild"], whole, ["damaged"])


def slow(*scenarios):
    return [pytest.param(one, marks=pytest.mark.slow) for one in scenarios]


def seen(store):
    try:
        return content(store) if any(store.glob("catalog.sqlite")) or any(store.glob("spans")) else "no store"
    except Damaged:
        return "damaged"


def attempts(tmp_path, make):
    """The scenario, with its store as it was, for as long as the caller wants."""
    store, original = tmp_path / "store", tmp_path / "original"
    store.mkdir()
    scenario = make(tmp_path / "traces", store)
    store.rename(original)
    while True:
        shutil.copytree(original, store)
        yield scenario, store
        assert seen(store) in [*scenario.before, scenario.after]
        result = loupe(*scenario.command, "--store", store)
        assert result.status == 0, result.err
        assert content(store) == scenario.after
        assert files_on_disk(store) == live_files(store)
        assert make is not prune or not files_holding(store, "hunter2")
        Store.at(store).snapshot().check()
        shutil.rmtree(store)


@pytest.mark.parametrize("make", [late_spans, prune, *slow(first_ingest, compaction, rebuild, rebuild_without_catalog)])
def test_killed_at_every_stage(faulty, tmp_path, make):
    for stage, (scenario, store) in enumerate(attempts(tmp_path, make), 1):
        status, said = faulty(*scenario.command, "--store", store, kill_at=stage)
        if status != -signal.SIGKILL:
            break
    assert status == 0, said
    assert stage > 8


@pytest.mark.parametrize("make", slow(late_spans, compaction))
def test_killed_at_random_moments(faulty, tmp_path, make):
    random, statuses, seconds = Random(1), [], None
    for scenario, store in itertools.islice(attempts(tmp_path, make), 12):
        began = time.monotonic()
        statuses.append(
            faulty(*scenario.command, "--store", store, kill_after=seconds and random.random() * seconds)[0]
        )
        seconds = seconds or time.monotonic() - began
    assert -signal.SIGKILL in statuses


@pytest.mark.parametrize("make", [late_spans, prune, *slow(compaction)])
def test_the_disk_fills_up_between_writes(faulty, tmp_path, make):
    for stage, (scenario, store) in zip(itertools.count(1, 2), attempts(tmp_path, make)):
        status, said = faulty(*scenario.command, "--store", store, full_from=stage)
        if status == 0:
            break
        assert status == 2
        assert "No space left" in said
        assert scenario.command[0] != "ingest" or files_on_disk(store) == live_files(store)
    assert stage > 5


@pytest.mark.parametrize("make", [first_ingest, rebuild])
def test_the_disk_fills_up_in_the_middle_of_a_write(faulty, tmp_path, make):
    for limit, (scenario, store) in zip(itertools.count(3000, 15_000), attempts(tmp_path, make)):
        status, said = faulty(*scenario.command, "--store", store, file_limit=limit)
        if status == 0:
            break
        assert status == 2
        assert "space" in said
    assert limit > 30_000


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "failure"), [("kill_at", -signal.SIGKILL), ("full_from", 2)])
def test_an_ingest_from_a_bucket_is_interrupted(tmp_path, monkeypatch, fault, failure):
    def from_bucket(traces, store):
        one, two = runs(1, 2)
        bucket.put("a.jsonl", jsonl(one, two[:2]))
        ingest(bucket.address, store)
        bucket.put("a.jsonl", jsonl(one, two))
        return in_two_commits(["ingest", bucket.address], content(store), clean_content(one, two))

    with s3_server() as server:
        use_s3(monkeypatch, server.url)
        bucket = server.new_bucket()
        with faulty_loupe() as faulty:
            for stage, (scenario, store) in zip(itertools.count(1, 2), attempts(tmp_path, from_bucket)):
                status, said = faulty(*scenario.command, "--store", store, **{fault: stage})
                if status != failure:
                    break
    assert (status, stage > 5) == (0, True), said
