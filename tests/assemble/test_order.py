"""Any order, split and repeat of the same spans gives the same store."""

import json
import tempfile
from pathlib import Path

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from loupe_core import ingest
from tests.support.spans import assembled, span
from tests.support.stores import content

IDS = st.sampled_from("abcdef")
SPANS = st.builds(
    span,
    IDS,
    st.none() | IDS,
    st.integers(0, 3),
    st.none() | st.integers(0, 5),
    run=st.sampled_from("xy"),
    kind=st.sampled_from(["llm", "llm", "tool", "agent", "retrieval", "other"]),
    tokens=st.sampled_from([None, (0, 0), (100, 10), (100, 11)]),
    scope=st.sampled_from([None, "one", "two"]),
    call_id=st.sampled_from([None, "p", "q"]),
    error=st.sampled_from([None, "boom"]),
    request_model=st.sampled_from([None, "m", "n"]),
    user=st.sampled_from([None, "u", "v"]),
    tags=st.sampled_from([None, ["a"], ["b", "a"]]),
)


@settings(max_examples=120)
@given(st.lists(SPANS, min_size=1, max_size=14), st.randoms(use_true_random=False))
def test_order_and_repeats_do_not_matter_and_parents_come_first(spans, random):
    steps, runs = assembled(*spans)

    again = spans + random.sample(spans, len(spans) // 2)
    random.shuffle(again)
    assert [frame.rows() for frame in assembled(*again)] == [steps.rows(), runs.rows()]
    assert steps.height == len({(one.run_id, one.span_id) for one in spans})
    assert steps.select((pl.col("idx") == pl.int_range(pl.len()).over("run_id")).all()).item()
    assert steps.filter(pl.col("parent_idx") >= pl.col("idx")).is_empty()
    twins = steps.join(steps, left_on=["run_id", "twin_of"], right_on=["run_id", "idx"])
    assert (twins["counted_right"] | twins["twin_run_id_right"].is_not_null()).all()
    assert not twins["counted"].any()


def as_otlp(one):
    operation = {"llm": "chat", "tool": "execute_tool", "agent": "invoke_agent"}.get(one.kind)
    values = {"operation.name": operation, "response.id": one.call_id, "usage.input_tokens": one.input_tokens}
    hours = 10 * 3600 * (one.started_at // 10**6 % 4)  # So that a late span can move its run to another day.
    record = {
        "traceId": one.run_id,
        "spanId": one.span_id,
        "parentSpanId": one.parent_id or "",
        "name": one.name,
        "startTimeUnixNano": one.started_at * 1000 + hours * 10**9,
        "endTimeUnixNano": (one.ended_at or 0) * 1000,
        "attributes": [{"key": f"gen_ai.{k}", "value": {"stringValue": str(v)}} for k, v in values.items() if v],
    }
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"scope": {"name": one.scope or ""}, "spans": [record]}]}]})


@settings(max_examples=15)
@given(st.lists(st.tuples(SPANS, st.integers(0, 2)), min_size=3, max_size=12))
def test_spans_that_arrive_in_several_ingests_give_the_same_store(placed):
    with tempfile.TemporaryDirectory() as scratch:
        traces = Path(scratch, "traces")
        traces.mkdir()
        for batch in (2, 0, 1):
            lines = [as_otlp(one) + "\n" for one, place in placed if place == batch]
            (traces / f"{batch}.jsonl").write_text("".join(lines))
            assert not ingest(traces, Path(scratch, "in turns")).problems
        ingest(traces, Path(scratch, "at once"))

        runs, steps, scores = content(Path(scratch, "at once"))
        assert len(runs) == len({one.run_id for one, _ in placed})
        assert content(Path(scratch, "in turns")) == (runs, steps, scores)
