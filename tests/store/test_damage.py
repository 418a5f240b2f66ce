"""Damage is named and never gives a wrong number, and `ingest --rebuild` is the way back."""

import errno
import sqlite3
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from loupe_core import ingest
from loupe_core.errors import LoupeError
from loupe_core.store import Store, files
from tests.support.cli import loupe
from tests.support.records import jsonl, write
from tests.support.storage import all_bytes, append, clean_content, files_on_disk, flip_bit, live_files, run_ids, runs
from tests.support.stores import content

READERS = {
    "spans": ["show", "r1", "--json"],
    "steps": ["failures"],
    "runs": ["runs"],
    "sums": ["summary"],
    "run_sums": ["costs"],
}
HARMS = {
    "flipped bit": lambda path: flip_bit(path, path.stat().st_size // 3),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-50]),
    "deleted": lambda path: path.unlink(),
}


def first_file(store, table):
    return Store.at(store).snapshot().paths(table)[0]


def change_catalog(store, statement):
    with closing(sqlite3.connect(store / "catalog.sqlite", isolation_level=None)) as db:
        db.execute(statement)


def assert_named(result, path):
    assert (result.status, result.out) == (2, "")
    assert str(path) in result.err
    assert "loupe ingest --rebuild" in result.err


def assert_rebuilds(store, expected):
    result = loupe("ingest", "--rebuild", "--store", store)
    assert result.status == 0, result.err
    assert content(store) == expected
    assert files_on_disk(store) == live_files(store)
    assert loupe("show", "r1", "--json", "--store", store).status == 0


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("table", READERS)
def test_a_damaged_parquet_file_is_named_and_repaired(store, table, harm):
    whole, path = content(store), first_file(store, table)
    HARMS[harm](path)
    assert_named(loupe(*READERS[table], "--store", store), path)
    assert_rebuilds(store, whole)


@pytest.mark.parametrize("table", ["spans", "steps"])
def test_a_writer_does_not_copy_damage_into_new_files(store, tmp_path, table):
    HARMS["flipped bit"](path := first_file(store, table))
    write(tmp_path / "traces" / "again.jsonl", *runs(1))
    assert_named(loupe("ingest", tmp_path / "traces", "--store", store), path)
    assert_rebuilds(store, clean_content(*runs(1, 2, 3)))


@pytest.mark.parametrize(
    "harm",
    [
        lambda store: (store / "catalog.sqlite").unlink(),
        lambda store: (store / "catalog.sqlite").write_bytes(b""),
        lambda store: (store / "catalog.sqlite").write_bytes(b"garbage" * 1000),
        lambda store: (store / "catalog.sqlite").write_bytes((store / "catalog.sqlite").read_bytes()[:9000]),
        lambda store: change_catalog(store, "UPDATE files SET day = '2026-11-03' WHERE day IS NOT NULL"),
        lambda store: change_catalog(store, "UPDATE files SET retired_at = 1 WHERE id = 1"),
    ],
    ids=["deleted", "emptied", "overwritten", "cut short", "another day", "a live file retired"],
)
def test_a_damaged_catalog_is_named_and_rebuilt_without_the_sources(store, tmp_path, harm):
    whole = content(store)
    for source in (tmp_path / "traces").iterdir():
        source.unlink()
    harm(store)
    for command in (["summary"], ["ingest", tmp_path / "traces"]):
        assert_named(loupe(*command, "--store", store), store / "catalog.sqlite")
    assert_rebuilds(store, whole)


def test_no_flipped_bit_of_the_catalog_changes_what_a_reader_sees(store):
    def read():
        Store.at(store).sources()
        return [(file.name, file.day) for file in Store.at(store).snapshot().files]

    path, random, expected, noticed = store / "catalog.sqlite", Random(1), read(), 0
    sound = path.read_bytes()
    for offset in random.sample([offset for offset, byte in enumerate(sound) if byte], 400):
        flip_bit(path, offset, random.randrange(8))
        try:
            assert read() == expected
        except LoupeError:
            noticed += 1
        path.write_bytes(sound)
    assert noticed > 50


def test_rebuilding_a_sound_store_changes_no_number_and_reads_no_source(store):
    whole, spans, sources = content(store), live_files(store, "spans"), Store.at(store).sources()
    assert_rebuilds(store, whole)
    assert (live_files(store, "spans"), Store.at(store).sources()) == (spans, sources)


def test_a_rebuild_names_what_is_lost_because_its_source_is_gone(store, tmp_path):
    HARMS["flipped bit"](path := first_file(store, "spans"))
    (tmp_path / "traces" / "a.jsonl").rename(tmp_path / "backup.jsonl")

    result = loupe("ingest", "--rebuild", "--store", store)

    assert result.status == 1
    assert f"Lost: spans from {tmp_path / 'traces' / 'a.jsonl'}" in result.err
    assert "Lost: 6 steps of 2 runs (r1, r2)" in result.err
    assert run_ids(store) == ["r3"]
    assert (store / "damaged" / f"{path.name}.damaged").exists()

    ingest(tmp_path / "backup.jsonl", store)
    assert content(store) == clean_content(*runs(1, 2, 3))


def test_a_rebuild_names_what_is_lost_because_its_source_holds_something_else(store, tmp_path):
    HARMS["deleted"](first_file(store, "spans"))
    write(tmp_path / "traces" / "a.jsonl", *runs(2, 4))
    result = loupe("ingest", "--rebuild", "--store", store)
    assert result.status == 1
    assert "Lost: 3 steps of 1 run (r1)" in result.err


def test_a_rebuild_follows_a_source_that_was_renamed(store, tmp_path):
    traces = tmp_path / "traces"
    for old, new in [("a.jsonl", "a.jsonl.1"), ("a.jsonl.1", "a.jsonl.2")]:
        (traces / old).rename(traces / new)
        ingest(traces, store)
    append(traces / "a.jsonl", jsonl(*runs(4)))
    ingest(traces, store)
    HARMS["deleted"](first_file(store, "spans"))
    assert_rebuilds(store, clean_content(*runs(1, 2, 3, 4)))


@pytest.mark.parametrize(
    "command",
    [["summary"], ["sources"], ["ingest", "--rebuild"], ["prune", "--where", "agent=bot", "--yes"], ["ingest", "."]],
    ids=" ".join,
)
def test_a_newer_format_is_refused_with_the_store_untouched(store, tmp_path, monkeypatch, command):
    monkeypatch.chdir(write(tmp_path / "new" / "c.jsonl", *runs(4)).parent)
    change_catalog(store, f"PRAGMA user_version = {files.FORMAT + 1}")
    before = all_bytes(store)
    result = loupe(*command, "--store", store)
    assert result.status == 2
    assert "upgrade Loupe" in result.err
    assert all_bytes(store) == before


def test_a_newer_format_is_known_without_its_catalog(store, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(files, "FORMAT", files.FORMAT + 1)
        ingest(write(tmp_path / "c.jsonl", *runs(4)), store)
    (store / "catalog.sqlite").unlink()
    before = all_bytes(store)
    assert "upgrade Loupe" in loupe("ingest", "--rebuild", "--store", store).err
    assert all_bytes(store) == before


def test_a_rebuild_of_no_store_makes_none(tmp_path):
    assert "There is no store" in loupe("ingest", "--rebuild", "--store", tmp_path / "typo").err
    assert not (tmp_path / "typo").exists()


def test_a_catalog_from_a_backup_is_named_and_costs_no_later_span(store, tmp_path):
    path = store / "catalog.sqlite"
    for number in (4, 5):  # Also once it has been rebuilt.
        backup = path.read_bytes()
        ingest(source := write(tmp_path / "c.jsonl", *runs(number)), store)
        source.unlink()
        path.write_bytes(backup)
        for command in (["summary"], ["ingest", tmp_path / "traces"]):
            assert_named(loupe(*command, "--store", store), path)
        assert_rebuilds(store, clean_content(*runs(*range(1, number + 1))))


def test_a_file_on_a_bad_sector_is_rebuilt(store, monkeypatch):
    whole, bad = content(store), first_file(store, "spans")

    def read_bytes(path, real=Path.read_bytes):
        if path == bad:
            raise OSError(errno.EIO, "Input/output error")
        return real(path)

    monkeypatch.setattr(Path, "read_bytes", read_bytes)
    assert_rebuilds(store, whole)
