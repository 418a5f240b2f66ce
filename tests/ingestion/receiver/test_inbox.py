import pytest

from loupe_core import ingest
from loupe_core.ingestion.pipeline import prepare
from loupe_core.ingestion.receiver.inbox import Inbox
from tests.support.records import jsonl, llm, run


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
