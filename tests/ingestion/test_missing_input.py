"""What the figures may lack is counted and named: refusals, bad fields, unrecognised calls and skipped files."""

import json
import shutil
from pathlib import Path

import pytest

from loupe_core import ingest
from loupe_core.store import Store
from tests.support.cli import loupe
from tests.support.otel import START_NS, otlp_span, request
from tests.support.records import llm, run, step, write
from tests.support.storage import append, files_holding
from tests.support.trace_files import lines, observation, zipped

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": 5}
UNKNOWN_CALL = {"acme.usage.prompt_tokens": 5}


def line(number, attributes, start, end, **fields):
    times = {"startTimeUnixNano": START_NS + start * 10**9, "endTimeUnixNano": START_NS + end * 10**9}
    return json.dumps(request(otlp_span(attributes, spanId=f"{number:016x}", **times, **fields))) + "\n"


def unrecognised_calls(traces, store):
    assert not ingest(traces, store).problems
    return Store.at(store).missing_input().unrecognised_calls


def test_which_spans_are_possible_calls(traces, store):
    possible = {
        "tokens": line(1, UNKNOWN_CALL, 0, 1),
        "model": line(2, {"acme.llm.model": "gpt-4o"}, 0, 1),
        "event": line(3, {}, 0, 1, events=[("metadata", {"completionTokens": 5})]),
        "operation": line(4, CHAT | {"gen_ai.operation.name": "ponder"}, 0, 1),
        "langfuse": lines([observation(type="SPAN")]),
        "sdk": lines(run("r", step("chat", "ask", model="gpt-4o"))),
    }
    others = {
        "database": line(5, {"model": "User", "device.model.name": "Pixel", "acme.max_tokens": 9}, 0, 1),
        "chain": line(6, UNKNOWN_CALL | {"openinference.span.kind": "CHAIN"}, 0, 1),
    }
    for name, text in (possible | others).items():
        (traces / f"{name}.jsonl").write_text(text)
    assert unrecognised_calls(traces, store) == len(possible)
    paths = Store.at(store).missing_input().unrecognised_call_paths
    assert [Path(path).stem for path in paths] == sorted(possible)


@pytest.mark.parametrize("in_turns", [False, True])
def test_a_span_that_overlaps_a_recognised_call_is_not_counted(traces, store, in_turns):
    (traces / "calls.jsonl").write_text(line(1, CHAT, 2, 8) + line(2, CHAT, 3, 4))
    if in_turns:
        ingest(traces, store)
    wrapper, inside, before, after = (0, 10), (6, 6), (1, 2), (8, 9)
    for number, times in enumerate([wrapper, inside, before, after], 3):
        append(traces / "others.jsonl", line(number, UNKNOWN_CALL, *times))
    assert unrecognised_calls(traces, store) == 2
    append(traces / "others.jsonl", line(9, UNKNOWN_CALL, 3, 4, traceId="b" * 32))
    assert unrecognised_calls(traces, store) == 3


def test_the_commands_and_the_store_name_each_kind(traces, store):
    write(traces / "fields.jsonl", run("r", *[llm(cost_usd=-1)] * 25))
    (traces / "calls.jsonl").write_text(line(1, UNKNOWN_CALL, 0, 1))
    (traces / "refused.json").write_text('{"theme": "dark"}')
    (traces / "costs.xlsx").write_bytes(zipped({"[Content_Types].xml": "<Types/>"}))
    for name in ("notes.txt", "deleted.txt", ".hidden.txt"):
        (traces / name).write_text("2026-11-15T12:00:00Z started\n2026-11-15T12:00:01Z stopped")

    ingested = loupe("ingest", traces, "--store", store)
    (traces / "deleted.txt").unlink()

    missing = Store.at(store).missing_input()
    assert (missing.refused_paths, missing.bad_fields) == ((str(traces / "refused.json"),), 25)
    assert (ingested.status, "3 files were skipped" in ingested.err) == (1, True)
    for text in (ingested.err, loupe("sources", "--store", store).out):
        assert "calls.jsonl: 1 possible model call was not recognised" in text
        assert "fields.jsonl: and 5 more bad fields were ignored" in text
        assert "loupe sources --skipped" in text
    listed = loupe("sources", "--json", "--store", store).json
    assert [(one["spans"], one["unrecognised_calls"]) for one in listed] == [(1, 1), (26, 0), (0, 0)]
    workbook, notes = loupe("sources", "--skipped", "--json", "--store", store).json
    assert (notes["path"], notes["reason"]) == (str(traces / "notes.txt"), "no trace records were found in it")
    assert "Excel workbook" in workbook["reason"]
    assert workbook["reason"] in loupe("sources", "--skipped", "--store", store).out


def test_a_store_without_content_does_not_quote_a_bad_field(traces, store):
    write(traces / "a.jsonl", run("r", llm(cost_usd="a secret")))
    assert ingest(traces, store, content=False).problems
    assert not files_holding(store, "a secret")


def test_a_store_of_format_1_answers_without_a_migration(tmp_path):
    old = Store.at(shutil.copytree(Path(__file__).parents[1] / "fixtures" / "store-v1", tmp_path / "old"))
    assert (old.missing_input().refused_paths, old.skipped_sources()) == (("/traces/refused.json",), [])


def test_warnings_can_be_dismissed_until_the_next_problem(traces, store):
    for name in ("deleted.jsonl", "live.jsonl"):
        (traces / name).write_text(line(1, CHAT, 0, 1) + "{broken\n" + line(2, UNKNOWN_CALL, 2, 3))
    (traces / "refused.json").write_text('{"theme": "dark"}')
    ingest(traces, store)
    (traces / "deleted.jsonl").unlink()

    assert "Dismissed the warnings of 2 sources" in loupe("sources", "--dismiss", "--store", store).err

    append(traces / "live.jsonl", line(3, CHAT, 4, 5))
    assert [Path(path).name for path in ingest(traces, store).problems] == ["refused.json"]
    missing = Store.at(store).missing_input()
    assert (len(missing.refused_paths), missing.unrecognised_calls) == (1, 0)
    append(traces / "live.jsonl", "{broken\n" + line(4, CHAT, 6, 7))
    assert len(ingest(traces, store).problems) == 2
