"""Whatever happens to a source file, the store ends as one clean read of the same records would leave it."""

import gzip
import json
import os
import shutil
from datetime import timedelta

import pytest

from loupe_core import ingest, open_store
from loupe_core.ingestion import deriving
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.pipeline import ingest_files, prepare
from loupe_core.store import Store
from loupe_core.store.ledger import NO_STEPS
from tests.support.cli import loupe
from tests.support.records import START, jsonl, write
from tests.support.storage import (
    append,
    clean_content,
    files_on_disk,
    langfuse_call,
    langfuse_trace,
    live_files,
    otlp_call,
    otlp_line,
    otlp_span,
    run_ids,
    runs,
    stored_records,
)
from tests.support.stores import content

RECORDS_A_RUN = 5


def listed(store):
    return {os.path.basename(source.path): source.spans for source in Store.at(store).sources()}  # noqa: PTH119


def test_ingesting_twice_changes_nothing(traces, store):
    write(traces / "good.jsonl", *runs(1, 2))
    (traces / "bad.json").write_text('{"hello": 1}')
    (traces / "notes.txt").write_text("not data")
    (traces / "half.jsonl").write_text(jsonl(*runs(3))[:-20])
    first = ingest(traces, store)
    before = Store.at(store).revision(), files_on_disk(store)

    second = ingest(traces, store)

    assert (Store.at(store).revision(), files_on_disk(store)) == before
    assert (second.files, second.spans) == (0, 0)
    assert list(second.problems) == list(first.problems) == [str(traces / "bad.json")]


def test_a_trace_split_over_files_is_one_run(traces, store):
    (records,) = runs(1)
    for number, record in enumerate(reversed(records)):
        write(traces / f"{number}.jsonl", [record])
        ingest(traces, store)
    assert content(store) == clean_content(records)


def test_a_late_root_moves_its_run_to_the_day_before_and_leaves_the_others(traces, store):
    (traces / "children.jsonl").write_text(otlp_line(otlp_call(1, 2, parent=1), otlp_call(2, 1, tokens=7)))
    ingest(traces, store)
    (traces / "root.jsonl").write_text(otlp_line(otlp_span(1, 1, at=START - timedelta(hours=10))))
    ingest(traces, store)

    found = open_store(store).runs().sort("id").select("started_at", "steps", "total_input_tokens").collect()
    assert found.rows() == [(START - timedelta(hours=10), 2, 100), (START, 1, 7)]
    assert open_store(store).steps("since=2026-11-02").collect()["input_tokens"].to_list() == [7]
    assert files_on_disk(store) == live_files(store)


def test_an_appended_file_is_read_from_where_it_stopped(traces, store):
    log = write(traces / "log.jsonl", *runs(1))
    ingest(traces, store)
    append(log, jsonl(*runs(2)) + "oops\n")
    report = ingest(traces, store)

    assert report.spans == 3
    assert [problem.partition(":")[0] for problem in report.problems[str(log)]] == ["line 11"]
    assert stored_records(store) == 2 * RECORDS_A_RUN
    assert listed(store) == {"log.jsonl": 6}


def test_a_half_written_line_waits(traces, store):
    log, text = traces / "log.jsonl", jsonl(*runs(1, 2))
    for start in range(0, len(text), 97):
        append(log, text[start : start + 97])
        assert not ingest(traces, store).problems
    assert content(store) == clean_content(*runs(1, 2))
    assert stored_records(store) == 2 * RECORDS_A_RUN


@pytest.mark.parametrize("name", ["export.json", "export.jsonl.gz"])
def test_a_file_that_is_still_being_copied_is_refused_until_it_is_whole(traces, store, name):
    (records,) = runs(1)
    data = gzip.compress(jsonl(records).encode()) if name.endswith(".gz") else json.dumps(records, indent=1).encode()
    (traces / name).write_bytes(data[:-60])
    assert ingest(traces, store).problems
    (traces / name).write_bytes(data)
    assert not ingest(traces, store).problems
    assert content(store) == clean_content(records)


@pytest.mark.parametrize("new", [(3,), (3, 4), (3, 4, 5)], ids=["shorter", "same size", "longer"])
def test_a_replaced_file_is_read_again_and_nothing_is_lost(traces, store, new):
    write(traces / "log.jsonl", *runs(1, 2))
    ingest(traces, store)
    write(traces / "log.jsonl", *runs(*new))
    assert not ingest(traces, store).problems
    assert content(store) == clean_content(*runs(1, 2, *new))


def test_a_file_that_is_emptied_and_fills_again(traces, store):
    log = write(traces / "log.jsonl", *runs(1))
    ingest(traces, store)
    log.write_text("")
    ingest(traces, store)
    append(log, jsonl(*runs(2, 3)))
    ingest(traces, store)
    assert content(store) == clean_content(*runs(1, 2, 3))


@pytest.mark.parametrize("bad", ['"idx": ?', '"idx": 1 1'], ids=["same length", "other length"])
def test_a_mended_line_is_read_also_if_the_file_has_grown(traces, store, bad):
    log, (before, middle, after) = traces / "log.jsonl", map(jsonl, runs(1, 2, 3, padding=9000))
    log.write_text(before + middle.replace('"idx": 1', bad) + after)
    assert ingest(traces, store).problems
    log.write_text(before + middle + after + jsonl(*runs(4)))
    assert not ingest(traces, store).problems
    assert content(store) == clean_content(*runs(1, 2, 3, 4))


def test_a_renamed_file_is_not_stored_again(traces, store):
    write(traces / "a.jsonl", *runs(1))
    ingest(traces, store)
    (traces / "a.jsonl").rename(traces / "b.jsonl")
    ingest(traces, store)
    append(traces / "b.jsonl", jsonl(*runs(2)))
    ingest(traces, store)
    assert listed(store) == {"b.jsonl": 6}
    assert stored_records(store) == 2 * RECORDS_A_RUN


@pytest.mark.parametrize("rotated", ["app.jsonl.1", "app-2026-11-02.jsonl"])
def test_a_log_that_grew_just_before_it_was_rotated_is_not_stored_again(traces, store, rotated):
    log = write(traces / "app.jsonl", *runs(1, padding=100_000))
    ingest(traces, store)
    append(log, jsonl(*runs(2)))
    log.rename(traces / rotated)
    write(log, *runs(3))
    ingest(traces, store)

    assert content(store) == clean_content(*runs(1, 2, 3))
    assert listed(store) == {"app.jsonl": 3, rotated: 6}
    assert stored_records(store) == 3 * RECORDS_A_RUN


def test_logs_that_all_move_up_a_number_after_the_listing_are_not_stored_again(traces, store):
    for number in (1, 2):
        write(traces / f"app.log.{number}", *runs(number, padding=number))
    ingest(traces, store)
    append(traces / "app.log.2", "\n")
    stale = discover([traces])
    for number in (2, 1):
        (traces / f"app.log.{number}").rename(traces / f"app.log.{number + 1}")
    assert ingest_files(Store.at(store), stale).spans == 0


def test_copies_count_once_and_a_deleted_source_loses_nothing(traces, store):
    log = write(traces / "a.jsonl", *runs(1, 2))
    ingest(traces, store)
    shutil.copy2(log, traces / "same-time.jsonl")
    shutil.copy(log, traces / "new-time.jsonl")
    (traces / "packed.jsonl.gz").write_bytes(gzip.compress(log.read_bytes()))
    ingest(traces, store)
    assert set(listed(store).values()) == {6}
    for path in traces.iterdir():
        path.unlink()
    ingest(traces, store)
    assert content(store) == clean_content(*runs(1, 2))


@pytest.mark.parametrize("tail", [9000, 900_000], ids=["hashed whole", "between the samples"])
def test_files_that_differ_only_in_the_middle_are_not_taken_for_copies(traces, store, tail):
    for number in (1, 2):
        path = traces / f"{number}.jsonl"
        path.write_text(json.dumps({"prompt": "x" * 9000, **json.loads(langfuse_call(f"t{number}")), "z": "x" * tail}))
        os.utime(path, (1e9, 1e9))
        ingest(traces, store)
    assert run_ids(store) == ["t1", "t2"]


def test_a_listing_older_than_the_ledger_reads_nothing_twice(traces, store):
    log = write(traces / "log.jsonl", *runs(1))
    stale = discover([traces])
    append(log, jsonl(*runs(2)))
    ingest(traces, store)
    assert ingest_files(Store.at(store), stale).spans == ingest(traces, store).spans == 0


def test_a_big_file_is_read_in_pieces_and_rounds_with_right_line_numbers(traces, store, small_pieces):
    lines = jsonl(*runs(*range(100))).splitlines(keepends=True)
    bad = [1, 150, 333, 504]
    for number in bad:
        lines.insert(number - 1, '{"type": "step", broken}\n')
    log = traces / "big.jsonl"
    log.write_text("".join(lines))
    target, revisions = prepare(store), set()

    report = ingest_files(target, discover([traces]), on_progress=lambda _: revisions.add(target.revision()))

    assert len(revisions) > 2
    assert [problem.partition(":")[0] for problem in report.problems[str(log)]] == [f"line {n}" for n in bad]
    assert (report.spans, stored_records(store)) == (300, 100 * RECORDS_A_RUN)
    assert content(store) == clean_content(*runs(*range(100)))


def test_a_round_that_ends_after_a_files_first_record_goes_on_with_the_rest(traces, store, small_pieces):
    (traces / "big.json").write_text("".join(langfuse_call(f"t{n}", input="x" * 40_000) for n in range(3)))
    assert not ingest(traces, store).problems
    assert run_ids(store) == ["t0", "t1", "t2"]


def test_a_newer_assembler_derives_history_again_without_its_sources(traces, store, monkeypatch):
    log = write(traces / "log.jsonl", *runs(1, 2))
    ingest(traces, store)
    log.unlink()
    spans, parts = live_files(store, "spans"), live_files(store, "runs")
    monkeypatch.setattr(deriving, "ASSEMBLER_VERSION", deriving.ASSEMBLER_VERSION + 1)
    ingest(traces, store)
    assert live_files(store, "spans") == spans
    assert live_files(store, "runs").isdisjoint(parts)
    assert content(store) == clean_content(*runs(1, 2))


@pytest.mark.parametrize("batches", [["traces", "calls"], ["calls", "traces"], ["traces calls"]])
def test_langfuse_traces_are_refused_only_while_they_have_no_observations(traces, store, batches):
    texts = {"traces": langfuse_trace("t1", userId="ada") + langfuse_trace("t2"), "calls": langfuse_call("t1")}
    for batch in batches:
        for name in batch.split():
            (traces / f"{name}.jsonl").write_text(texts[name])
        problems = ingest(traces, store).problems
        assert problems == ({} if run_ids(store) else {str(traces / "traces.jsonl"): [NO_STEPS]})
    assert open_store(store).runs().select("id", "user").collect().rows() == [("t1", "ada")]

    append(traces / "traces.jsonl", langfuse_trace("t3"))
    assert not ingest(traces, store).problems


def test_the_refusal_of_a_deleted_file_goes_with_it(traces, store):
    (traces / "bad.json").write_text('{"hello": 1}')
    assert loupe("ingest", traces, "--store", store).status == 1
    (traces / "bad.json").unlink()
    assert loupe("ingest", traces, "--store", store).status == 0
    assert listed(store) == {}


def test_hidden_unfinished_and_empty_files_and_stores_are_passed_over(traces):
    for name in (".hidden.jsonl", ".git/a.jsonl", "a.jsonl.part", "b.jsonl.tmp"):
        write(traces / name, *runs(9))
    (traces / "empty.json").touch()
    write(traces / "runs" / "a.jsonl", *runs(1))
    for store in (traces / "one", traces / "two", traces / "one"):
        assert not ingest(traces, store).problems
        assert listed(store) == {"a.jsonl": 3}


def test_paths_with_spaces_brackets_and_percent_signs(tmp_path):
    traces, store = tmp_path / "my traces [1] 50%20", tmp_path / "a store [ab] 100%25 #é date=x"
    write(traces / "run [2] %s.jsonl", *runs(1, 2))
    for command in (
        ["ingest", traces],
        ["prune", "--where", "agent=bot", "--payloads-only", "--yes"],
        ["ingest", traces, "--rebuild"],
        ["show", "r1"],
    ):
        assert loupe(*command, "--store", store).status == 0
    assert content(store) == clean_content(*runs(1, 2))
    assert files_on_disk(store) == live_files(store)


@pytest.mark.parametrize("run_id", ["a\0b", "😀", 'a"\\', "1e3"], ids=ascii)
def test_a_run_of_any_id_counts_once_when_it_comes_again(traces, store, run_id):
    for name in ("first.jsonl", "again 😀.jsonl"):
        (traces / name).write_text(langfuse_call(run_id) + langfuse_call(name))
        ingest(traces, store)
    assert run_ids(store) == sorted([run_id, "first.jsonl", "again 😀.jsonl"])


def test_a_file_with_a_time_centuries_away_is_read_once(traces, store):
    log = write(traces / "log.jsonl", *runs(1))
    for added in ("", jsonl(*runs(2))):
        append(log, added)
        os.utime(log, (1e10, 1e10))
        assert [ingest(traces, store).spans for _ in range(2)] == [3, 0]


@pytest.mark.parametrize("whole", ["", otlp_line(otlp_call(1, 1))], ids=["first line", "later line"])
def test_a_file_that_was_cut_short_is_named(traces, store, whole):
    (traces / "cut.jsonl").write_text(whole + otlp_line(otlp_call(2, 1))[:100], newline="")
    (traces / "notes.txt").write_text("not data")
    said = f"{traces / 'cut.jsonl'}: its last 100 bytes are half written"
    assert said in loupe("ingest", traces, "--store", store).err
    assert said in loupe("sources", "--store", store).out
    assert list(listed(store)) == ["cut.jsonl"]


@pytest.mark.parametrize("folder", ["runs", "inbox"])
def test_no_store_is_made_where_it_would_hide_traces(traces, folder):
    write(traces / folder / "a.jsonl", *runs(1))
    result = loupe("ingest", traces, "--store", traces)
    assert result.status == 2
    assert str(traces / folder) in result.err
    assert list(traces.iterdir()) == [traces / folder]
