"""Limits, and damage of any kind: the result is spans or a refusal."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loupe_core.importers import format_versions, limits, read_content
from loupe_core.importers.fields import EARLIEST, LATEST
from loupe_core.schema.tables import span_frame
from tests.support.trace_files import FILES, clean, lines, observation, read, step

GOOD = lines([step(1)]).encode()
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=25)
SNIPPETS = [b"", b'"', b"\n", b"{", b"}", b"[", b"]", b",", b"\\", b"\0", b"\xff", b"\\ud83d", b"NaN", b"1e999", b"-"]
EDITS = st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(SNIPPETS) | st.binary(max_size=4))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "x", "{", "[1]", "\ud83d", "1e999"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["input", "total", "attributes"]), inner)
    ),
    max_leaves=4,
)


def assert_sound(spans):
    span_frame(spans, sources=["a"] * len(spans), versions=format_versions())
    for span in spans:
        if span.record == "span":
            assert EARLIEST <= span.started_at < LATEST
            content = read_content(span.format, span.kind, span.payload.decode())
            assert "loupe.not_converted" not in content.attributes
            json.dumps(
                [content.input, content.output, content.attributes], allow_nan=False, ensure_ascii=False
            ).encode()


@pytest.mark.parametrize("name", FILES)
@SEEDED
@given(edits=st.lists(EDITS, max_size=4), keep=st.just(1) | st.floats(0, 1))
def test_a_mutated_file_gives_spans_or_a_refusal(name, edits, keep):
    data = FILES[name]
    for place, removed, added in edits:
        at = int(place * len(data))
        data = data[:at] + added + data[at + removed :]
    data = data[: int(keep * len(data))]
    spans, reading = read(data, name)
    assert_sound(spans)
    assert all(problem.text.isprintable() for problem in reading.problems)
    assert 0 <= reading.resume_at <= len(data)


@pytest.mark.parametrize(
    "record",
    [
        step(model="m", input_tokens=1, cost_usd=1, error="e", input="i", output="o", attributes={}, replayed=False),
        {"type": "run_start", "id": "r", "started_at": "2026-11-15T12:00:00Z", "tags": [], "forked_from_step": 1},
        observation(metadata={}, usage={}, costDetails={}, tags=[], output="", modelParameters={}, toolDefinitions={}),
        {"id": "t", "name": "n", "timestamp": "2026-11-15T12:00:00Z", "metadata": {}, "observations": [observation()]},
    ],
)
@settings(SEEDED, max_examples=60)
@given(data=st.data())
def test_any_field_may_hold_anything(record, data):
    changes = data.draw(st.dictionaries(st.sampled_from(sorted(record)), VALUES, min_size=1, max_size=3))
    spans, reading = read(json.dumps(record | changes) + "\n", "a.jsonl")
    assert spans or reading.problems
    assert_sound(spans)


@pytest.mark.parametrize("template", [b"%s", b'{"type":"step","run_id":"r","idx":0,"input":%s}'])
def test_deep_nesting_is_refused_and_the_next_line_read(template):
    spans, reading = read(GOOD + template % (b"[" * 200_000 + b"]" * 200_000) + b"\n" + GOOD, "a.jsonl")
    assert len(spans) == 2
    assert "nested deeper" in reading.problems[0].text


def test_nesting_within_the_limit_is_read_and_can_be_shown():
    [span] = clean(lines([step(kind="tool", output="DEEP")]).replace('"DEEP"', "[" * 500 + "]" * 500))
    shown = json.dumps(read_content("sdk", "tool", span.payload.decode()).output)
    assert (shown.count("["), shown.index('"')) == (500, 63)


def test_an_endless_line_is_refused_without_being_read_to_its_end(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 2 * limits.MIB)
    data = gzip.compress(GOOD + b'{"a":"') + gzip.compress(b"x" * 8 * limits.MIB) * 1024
    spans, reading = read(data, "a.jsonl.gz")
    assert len(spans) == 1
    assert (reading.problems[0].text, reading.problems[0].line) == (limits.TOO_LARGE, 2)


def test_too_many_values_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_VALUES", 1000)
    spans, reading = read(lines([step(output=[0] * 1000), step(1)]), "a.jsonl")
    assert (len(spans), reading.problems[0].text) == (1, limits.TOO_MANY_VALUES)


def test_a_file_of_nothing_but_faults_is_given_up(monkeypatch):
    monkeypatch.setattr(limits, "BAD_RECORDS_IN_A_ROW", 30)
    _, reading = read(GOOD + b'{"a":}\n' * 100, "a.jsonl")
    assert (reading.more_problems, reading.problems[-1].text) == (10, limits.TOO_MANY_REFUSED)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"started_at": "1970-01-01T00:00:00Z"}, "start time is 1970-01-01"),
        ({"started_at": "soon"}, "started_at is 'soon'"),
        ({"started_at": None, "cost_usd": -1}, "started_at is missing"),
    ],
)
def test_a_bad_required_field_is_refused_with_its_line_step_and_field(fields, words):
    spans, reading = read(lines([step(0), step(7, **fields)]), "a.jsonl")
    [problem] = reading.problems
    assert (len(spans), problem.line, reading.bad_fields) == (1, 2, [])
    assert problem.text.startswith("step 7 of run 'r': ")
    assert words in problem.text
