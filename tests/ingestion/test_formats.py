"""A format is one entry of the registry. The ledger tracks its version and its state."""

import json
from dataclasses import replace

import pytest

from loupe_core import detect_format, ingest, open_store
from loupe_core.importers.format import Format, Reader
from loupe_core.importers.registry import FORMATS
from loupe_core.ingestion import pipeline
from loupe_core.schema.spans import Content, Span
from loupe_core.store import Store
from tests.support.records import jsonl, write
from tests.support.storage import append, langfuse_call, otlp_call, otlp_line, run_ids, runs, stored_records
from tests.support.trace_files import NOON_US


def meter_reader(file_name, state):
    """A session log: one line names the session, and each later line has the running total of its tokens."""

    def from_value(line, refuse):
        if "meter" not in line:
            return None
        if line["meter"] == "start":
            state.update(session=line["session"], total=0, calls=0)
            return []
        tokens = line["total"] - state.get("total", 0)
        state.update(total=line["total"], calls=state.get("calls", 0) + 1)
        return [step(f"call {state['calls']}", "top", kind="llm", input_tokens=tokens, payload=b'"a call"')]

    def step(span_id, parent_id, **fields):
        times = {"started_at": NOON_US, "ended_at": NOON_US + state["calls"]}
        return Span("meter", state.get("session", "no session"), span_id, parent_id, **times, **fields)

    return Reader(from_value=from_value, finish=lambda refuse: [step("top", None, kind="agent")])


METER = Format(
    name="meter",
    title="Meter log",
    version=1,
    reader=meter_reader,
    splittable=False,
    content=lambda kind, payload, *_: Content(output=json.loads(payload)),
)
BILL = Format(
    name="bill",
    title="Bill",
    version=1,
    reader=lambda *_: Reader(
        is_header=lambda cells: "billed" in cells, from_cells=lambda cells, refuse: [] if "billed" in cells else None
    ),
)


def meter_log(calls, session="s"):
    """Each call takes 10 tokens."""
    start = [{"meter": "start", "session": session}] if calls.start == 1 else []
    return jsonl([*start, *({"meter": "call", "total": 10 * number} for number in calls)])


def tokens_by_run(store):
    return dict(open_store(store).runs().select("id", "total_input_tokens").collect().rows())


@pytest.fixture
def register(monkeypatch):
    return lambda format, **changes: monkeypatch.setitem(FORMATS, format.name, replace(format, **changes))


@pytest.fixture
def files_read(monkeypatch, traces, store):
    """Ingest, and return the name of the file of each piece that was read."""
    names, read_pieces = [], pipeline.read_pieces

    def spy(root, pieces, *rest):
        names.extend(piece.path.removeprefix(str(traces))[1:] for piece in pieces)
        return read_pieces(root, pieces, *rest)

    def run_ingest():
        names.clear()
        ingest(traces, store)
        return sorted(names)

    monkeypatch.setattr(pipeline, "read_pieces", spy)
    return run_ingest


def test_a_registered_format_is_detected_stored_and_shown(traces, store, register):
    register(METER)
    (traces / "a.jsonl").write_text(meter_log(range(1, 3)))
    assert not ingest(traces, store).problems
    assert detect_format(meter_log(range(1, 3))) == "meter"
    trace = open_store(store).trace("s")
    assert (trace.run.outcome, trace.run.tags) == ("ok", [])
    assert [step.output for step in trace.steps] == [None, "a call", "a call"]


def test_a_format_may_store_nothing(traces, store, register):
    register(BILL)
    (traces / "invoice.csv").write_text("model;billed\ngpt-4o;12.50\n")
    assert not ingest(traces, store).problems
    assert [(source.format, source.spans) for source in Store.at(store).sources()] == [("bill", 0)]
    assert stored_records(store) == 0


def test_the_state_follows_a_file_that_grows_and_is_renamed(traces, store, register):
    register(METER)
    log, text = traces / "a.jsonl", meter_log(range(1, 7))
    for start in range(0, len(text), 45):
        append(log, text[start : start + 45])
        assert not ingest(traces, store).problems
        log = log.rename(traces / f"{start}.jsonl")
        ingest(traces, store)
    assert tokens_by_run(store) == {"s": 60}
    assert Store.at(store).snapshot().spans().filter(kind="llm").collect().height == 6


def test_a_replaced_file_starts_without_state(traces, store, register):
    register(METER)
    for text in (meter_log(range(1, 3)), meter_log(range(5, 9))):
        (traces / "a.jsonl").write_text(text)
        ingest(traces, store)
    assert tokens_by_run(store) == {"s": 20, "no session": 80}


@pytest.mark.parametrize("before", ["", jsonl(*runs(*range(5)))], ids=["alone", "after another format"])
def test_a_large_file_is_not_read_in_parallel_if_it_needs_state(traces, store, register, small_pieces, before):
    register(METER)
    (traces / "a.jsonl").write_text(before + meter_log(range(1, 301)))
    assert not ingest(traces, store).problems
    tokens = tokens_by_run(store)
    assert (tokens.pop("s"), len(tokens)) == (3000, 5 if before else 0)


@pytest.mark.parametrize(("splittable", "pieces"), [(True, 5), (False, 1)])
def test_only_a_splittable_format_is_cut_into_pieces(traces, register, small_pieces, files_read, splittable, pieces):
    register(METER, splittable=splittable)
    append(traces / "a.jsonl", meter_log(range(1, 3)))
    files_read()
    append(traces / "a.jsonl", meter_log(range(3, 301)))
    assert len(files_read()) == pieces


@pytest.fixture
def folder_of_everything(traces, files_read):
    write(traces / "sdk.jsonl", *runs(1))
    (traces / "otlp.jsonl").write_text(otlp_line(otlp_call(1, 1)))
    (traces / "mixed.jsonl").write_text(langfuse_call("t1") + otlp_line(otlp_call(2, 1)))
    (traces / "refused.jsonl").write_text(meter_log(range(1, 3), "refused"))
    (traces / "skipped.txt").write_text(meter_log(range(1, 3), "skipped"))
    (traces / "shared.log").write_text(jsonl(*runs(2)) + meter_log(range(1, 3), "shared"))
    files_read()


NOT_FULLY_RECOGNISED = ["refused.jsonl", "shared.log", "skipped.txt"]


def test_a_new_version_reads_only_the_files_that_it_may_change(folder_of_everything, register, files_read):
    register(FORMATS["otlp"], version=FORMATS["otlp"].version + 1)
    assert files_read() == ["mixed.jsonl", "otlp.jsonl", *NOT_FULLY_RECOGNISED]
    assert files_read() == []
    register(FORMATS["sdk"], version=FORMATS["sdk"].version + 1)
    assert files_read() == sorted(["sdk.jsonl", *NOT_FULLY_RECOGNISED])


def test_a_new_format_gets_the_records_that_were_not_recognised(folder_of_everything, store, register, files_read):
    register(METER)
    assert files_read() == NOT_FULLY_RECOGNISED
    assert {"refused", "shared", "skipped"} <= set(run_ids(store))
    assert not Store.at(store).sources(with_problems=True)


def test_an_older_loupe_does_not_read_again_what_a_newer_one_has_read(traces, monkeypatch, files_read):
    write(traces / "log.jsonl", *runs(1))
    (traces / "meter.jsonl").write_text(meter_log(range(1, 3)))
    with monkeypatch.context() as newer:
        newer.setitem(FORMATS, "meter", METER)
        newer.setitem(FORMATS, "sdk", replace(FORMATS["sdk"], version=FORMATS["sdk"].version + 1))
        files_read()
    assert files_read() == []
