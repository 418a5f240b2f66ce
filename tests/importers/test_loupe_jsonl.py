"""The fields of Loupe JSONL."""

import json

import pytest

from loupe_core.importers import read_content
from loupe_core.schema.spans import Span
from tests.support.trace_files import NOON_US, clean, facts, lines, read, step

LABELS = {"service": "s", "environment": "prod", "release": "1.2", "session": "c", "user": "u"}


def test_a_step():
    counts = {"input_tokens": 100, "output_tokens": 20, "cache_read_tokens": 30, "cache_write_tokens": 9}
    same = counts | {"cache_write_1h_tokens": 4, "reasoning_tokens": 5, "provider": "p", "service_tier": "flex"}
    same |= {"error": "boom", "replayed": True}
    spans = clean(lines([step(10, parent_idx=0, model="m", cost_usd=0.5, **same)]))
    ids = ("sdk", "r", "000000000000000b", "0000000000000001")
    times = {"started_at": NOON_US, "ended_at": NOON_US + 1_500_000}
    same |= {"scope": "convention:loupe"}
    assert facts(spans) == [
        Span(*ids, kind="llm", name="größe", sequence=10, response_model="m", reported_cost_usd=0.5, **times, **same)
    ]


def test_the_start_and_end_of_a_run():
    same = LABELS | {"tags": ["eu"], "parent_run_id": "p", "forked_from_step": 0}
    start = {"type": "run_start", "id": "r", "name": "bot", "started_at": "2026-11-15T13:00:00+01:00", **same}
    end = {"type": "run_end", "id": "r", "ended_at": "2026-11-15T12:00:00", "status": "error"}
    assert facts(clean(lines([start, end, end | {"status": "ok"}]))) == [
        Span("sdk", "r", "", record="run_start", run_name="bot", started_at=NOON_US, **same),
        Span("sdk", "r", "", record="run_end", ended_at=NOON_US, error="error"),
        Span("sdk", "r", "", record="run_end", ended_at=NOON_US),
    ]


def test_an_unknown_status_is_not_guessed():
    spans, reading = read(lines([{"type": "run_end", "id": "r", "status": "cancelled"}]))
    assert not spans
    assert "status is 'cancelled'" in reading.problems[0].text


@pytest.mark.parametrize("time", [NOON_US // 10**6, NOON_US / 10**6, NOON_US // 1000, NOON_US, f"{NOON_US}000"])
def test_unix_times_in_any_unit(time):
    assert clean(lines([step(started_at=time)]))[0].started_at == NOON_US


def test_parts_larger_than_their_whole_are_added():
    parts = {"cache_read_tokens": 1000, "cache_write_1h_tokens": 50, "reasoning_tokens": 70}
    [span] = clean(lines([step(input_tokens=5, output_tokens=10, **parts)]))
    assert (span.input_tokens, span.cache_write_tokens, span.output_tokens) == (1055, 50, 80)


def test_content_with_nan_and_half_a_surrogate_pair():
    record = step(name="cut \ud83d", input="Hi", output="Hello", attributes={"score": float("nan")}, extra=1)
    [span] = clean(json.dumps(record))
    content = read_content("sdk", "llm", span.payload.decode())
    assert span.name == "cut \ufffd"
    assert content.input == {"messages": [{"role": "user", "content": "Hi"}], "tools": None}
    assert content.output == {"role": "assistant", "content": "Hello"}
    assert content.attributes == {"score": "NaN", "extra": 1}


def test_a_payload_that_cannot_be_converted_is_shown_as_it_is():
    assert read_content("sdk", "llm", "[oops").attributes["payload"] == "[oops"
