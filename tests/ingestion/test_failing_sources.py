"""A source that cannot be read costs only itself, and only for as long as that lasts."""

import errno
import io
import os
from pathlib import Path

import pytest

from loupe_core import ingest
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.pipeline import ingest_files, prepare
from loupe_core.store import Store
from tests.support.records import jsonl, write
from tests.support.storage import append, clean_content, run_ids, runs, stored_records
from tests.support.stores import content


def open_as(monkeypatch, target, opener):
    """Tests may run as root, whom permissions do not stop, and no disk has a bad sector on demand."""
    real = Path.open
    monkeypatch.setattr(Path, "open", lambda path, *a, **k: opener(path) if path == target else real(path, *a, **k))


def deny(path):
    raise PermissionError(errno.EACCES, "Permission denied")


def failing_from(offset, error):
    class Failing(io.FileIO):
        def read(self, size=-1):
            if size > 4096 and self.tell() >= offset:
                raise error
            return super().read(size)

    return Failing


def test_an_unreadable_file_is_named_and_later_read_from_where_it_stopped(traces, store, monkeypatch):
    log = write(traces / "log.jsonl", *runs(1))
    ingest(traces, store)
    append(log, jsonl(*runs(2)))
    write(traces / "other.jsonl", *runs(3))
    with monkeypatch.context() as patch:
        open_as(patch, log, deny)
        assert ingest(traces, store).problems == {str(log): ["cannot be read: Permission denied"]}
        assert run_ids(store) == ["r1", "r3"]

    report = ingest(traces, store)
    assert (report.spans, report.problems) == (3, {})
    assert content(store) == clean_content(*runs(1, 2, 3))


def test_an_unreadable_folder_is_named_until_it_can_be_read(traces, store, monkeypatch):
    write(traces / "private" / "a.jsonl", *runs(1))
    with monkeypatch.context() as patch:
        patch.setattr(
            os, "scandir", lambda path, real=os.scandir: (deny if path == str(traces / "private") else real)(path)
        )
        assert ingest(traces, store).problems == {str(traces / "private"): ["cannot be read: Permission denied"]}
    assert not ingest(traces, store).problems
    assert not Store.at(store).sources(with_problems=True)
    assert run_ids(store) == ["r1"]


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), RuntimeError("unforeseen")])
def test_a_file_that_keeps_failing_halfway_is_not_stored_again_and_again(traces, store, monkeypatch, error):
    log = write(traces / "log.jsonl", *runs(*range(4), padding=400_000))
    open_as(monkeypatch, log, failing_from(1 << 20, error))
    assert ingest(traces, store).problems
    before = Store.at(store).revision()
    assert ingest(traces, store).problems
    assert Store.at(store).revision() == before


def test_a_file_that_vanishes_is_named_once(traces, store):
    gone = write(traces / "gone.jsonl", *runs(1))
    ingest(traces, store)
    append(gone, jsonl(*runs(2)))
    write(traces / "stays.jsonl", *runs(3))
    listing = discover([traces])
    gone.unlink()

    assert list(ingest_files(prepare(store), listing).problems) == [str(gone)]
    ingest(traces, store)
    assert not Store.at(store).sources(with_problems=True)
    assert content(store) == clean_content(*runs(1, 3))


@pytest.mark.parametrize("after", [range(2), range(100, 170)], ids=["truncated", "replaced"])
@pytest.mark.parametrize("done_bytes", [0, 1], ids=["once it is planned", "between rounds"])
def test_a_big_file_that_changes_is_read_again(traces, store, small_pieces, after, done_bytes):
    log = write(traces / "log.jsonl", *runs(*range(60)))
    changes = [runs(*after)]

    def change_once(progress):
        if progress.done_bytes >= done_bytes and changes:
            write(log, *changes.pop())

    assert not ingest_files(prepare(store), discover([traces]), on_progress=change_once).problems
    wanted = {f"r{n}" for n in after}
    assert [row for row in content(store)[1] if row[0] in wanted] == clean_content(*runs(*after))[1]


def test_a_file_that_is_truncated_in_the_middle_of_a_read_is_read_again(traces, store, monkeypatch):
    log = write(traces / "log.jsonl", *runs(*range(4), padding=400_000))

    class Shrinking(io.FileIO):
        def read(self, size=-1):
            if size > 4096 and self.tell() >= 1 << 20:
                os.truncate(log, 1 << 20)
            return super().read(size)

    with monkeypatch.context() as patch:
        open_as(patch, log, Shrinking)
        assert not ingest(traces, store).problems
    assert run_ids(store) == ["r0", "r1", "r2"]
    write(log, *runs(*range(4), padding=400_000))
    assert not ingest(traces, store).problems
    assert stored_records(store) == 20


@pytest.mark.skipif(os.name != "posix", reason="needs links and names that are not text")
def test_links_that_loop_or_lead_nowhere_and_a_name_that_is_not_text(traces, store):
    write(traces / "deep" / "a.jsonl", *runs(1))
    (traces / "deep" / "up").symlink_to(traces)
    (traces / "self.jsonl").symlink_to(traces / "self.jsonl")
    (traces / "dangling.jsonl").symlink_to(traces / "nothing")
    report = ingest(traces, store)
    assert (report.spans, report.problems) == (3, {})

    try:
        write(traces / os.fsdecode(b"caf\xe9.jsonl"), *runs(2))
    except OSError:
        pytest.skip("this file system takes only text as names")
    assert list(ingest(traces, store).problems.values()) == [["has a name that is not valid text: rename it"]]
