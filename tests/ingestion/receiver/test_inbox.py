import os
import time

import pytest

from loupe_core import ingest
from loupe_core.ingestion.pipeline import prepare
from loupe_core.ingestion.receiver.inbox import Inbox
from tests.support.records import jsonl, llm, run, step
from tests.support.storage import run_ids


@pytest.fixture
def inbox(tmp_path):
    return Inbox(prepare(tmp_path / "store"))


def add(inbox, run_id, extra=""):
    return inbox.append((jsonl(run(run_id, llm())) + extra).encode(), suffix=".jsonl")


def read(inbox):
    ingest(inbox.folder, inbox.store.root)
    return sorted(inbox.store.snapshot().runs().collect()["id"])


def test_a_segment_goes_only_when_all_of_it_is_committed(inbox):
    segment = add(inbox, "a")
    inbox.sweep()
    assert read(inbox) == ["a"]
    add(inbox, "b")
    inbox.sweep()
    assert read(inbox) == ["a", "b"]
    inbox.sweep()
    assert not segment.exists()
    assert inbox.store.sources() == []


def test_another_server_may_delete_an_open_segment(inbox):
    first = add(inbox, "a")
    read(inbox)
    Inbox(inbox.store).sweep()
    assert add(inbox, "b") != first
    assert read(inbox) == ["a", "b"]


def test_what_a_killed_server_left_is_read_and_then_deleted(inbox):
    add(inbox, "a", '{"type": "run_start", "id": "never answ')
    (inbox.folder / "received-1.pb.tmp").write_bytes(b"half")
    with Inbox(inbox.store) as successor:
        add(successor, "b")
        assert read(successor) == ["a", "b"]
    assert list(inbox.folder.glob("received-*")) == []


def test_a_refusal_outlives_its_segment(inbox):
    segment = add(inbox, "a", '{"type": "step", "run_id": "a"}\n')
    read(inbox)
    inbox.sweep()
    [source] = inbox.store.sources()
    assert not segment.exists()
    assert "idx is missing" in source.problems[0]


def test_a_file_that_someone_else_put_there_stays(inbox):
    add(inbox, "a").rename(inbox.folder / "mine.jsonl")
    add(inbox, "b")
    read(inbox)
    inbox.sweep()
    assert [path.name for path in inbox.folder.glob("*.jsonl")] == ["mine.jsonl"]


def test_a_clean_stop_ingests_and_deletes_what_is_waiting(inbox):
    with inbox:
        add(inbox, "a")
    assert run_ids(inbox.store.root) == ["a"]
    assert list(inbox.folder.glob("received-*")) == []


@pytest.mark.parametrize("content", [True, False])
def test_a_store_without_content_deletes_a_segment_as_soon_as_it_is_read(tmp_path, content):
    inbox = Inbox(prepare(tmp_path / "store", content=content))
    segment = add(inbox, "a")
    os.utime(segment, (time.time() + 3600,) * 2)  # So that it is not idle, however slow the test is.
    read(inbox)
    inbox.sweep_after_ingest()
    assert segment.exists() == content


def test_the_notes_of_all_deleted_segments_share_one_entry(inbox):
    for run_id in "abc":
        inbox.append(jsonl(run(run_id, step("chat", "ask", model="gpt-4o", cost_usd=-1))).encode(), suffix=".jsonl")
        read(inbox)
        inbox.sweep()
    [source] = inbox.store.sources()
    assert (source.path, source.unrecognised_calls, len(source.bad_fields)) == (str(inbox.folder), 3, 3)
