"""One call that is recorded in two traces counts once, whichever trace arrives first."""

import json
from random import Random

import pytest

from loupe_core import ingest, open_store
from loupe_core.ingestion import deriving
from tests.support.cli import loupe
from tests.support.records import START
from tests.support.spans import assembled, call, root
from tests.support.storage import files_on_disk, live_files, run_ids
from tests.support.stores import content

DAY = 86_400


def framework(**fields):
    """An agent's run with one call."""
    return [root(run="agent", service="s"), call("c", run="agent", **{"scope": "framework", "service": "s", **fields})]


def client(run="lone", **fields):
    """The client library's own record of a call, as a trace of one span."""
    return call("c", None, run=run, **{"start": 1.1, "end": 1.9, "scope": "client", "service": "s", **fields})


def counted_calls(*spans):
    return assembled(*spans).steps.filter(kind="llm", counted=True)["run_id"].to_list()


def test_the_fuller_trace_counts_and_takes_what_it_lacks():
    steps, runs = assembled(*framework(call_id="m1"), client(call_id="m1", cache_read_tokens=80, provider="openai"))

    calls = steps.filter(kind="llm").select("run_id", "input_tokens", "cache_read_tokens", "left_out", "twin_run_id")
    assert calls.rows() == [("agent", 100, 80, None, None), ("lone", None, None, "twin", "agent")]
    assert runs.select("id", "llm_calls", "total_input_tokens", "trivial").rows() == [
        ("agent", 1, 100, False),
        ("lone", 0, 0, True),
    ]


@pytest.mark.parametrize(
    ("first", "second", "are_twins"),
    [
        ({"call_id": "m1"}, {"call_id": "m1", "tokens": (20, 10)}, True),
        ({"call_id": "m1"}, {}, True),
        ({}, {}, True),
        ({"tokens": None, "error": "429"}, {"tokens": None, "error": "RateLimitError"}, True),
        ({"service": None}, {"service": None}, True),
        ({"call_id": "m1"}, {"call_id": "m2"}, False),
        ({}, {"tokens": (100, 11)}, False),
        ({}, {"scope": "framework"}, False),
        ({}, {"scope": None}, False),
        ({"call_id": "m1"}, {"call_id": "m1", "service": "other"}, False),
        ({"call_id": "m1"}, {"call_id": "m1", "start": 2, "end": 3}, False),
        ({"tokens": None}, {"tokens": None}, False),
        ({"tokens": None, "error": "429"}, {"tokens": None, "error": "429", "request_model": "other"}, False),
    ],
)
def test_what_makes_twins(first, second, are_twins):
    assert counted_calls(*framework(**first), client(**second)) == (["agent"] if are_twins else ["agent", "lone"])


def test_twins_are_one_to_one_and_the_closest_are_paired():
    assert counted_calls(*framework(), client("far", start=1.5, end=5), client("near")) == ["agent", "far"]


def test_three_instrumentations_leave_one_call():
    assert counted_calls(*framework(), client(), client("third", scope="proxy")) == ["agent"]


def otlp(trace, span, scope, start, end, *, tokens=None, cached=None, call_id=None):
    values = {"usage.input_tokens": tokens, "usage.cache_read.input_tokens": cached, "response.id": call_id}
    values |= {"operation.name": "chat", "request.model": "gpt-4o"} if tokens else {"operation.name": "invoke_agent"}
    record = {
        "traceId": trace,
        "spanId": span,
        "startTimeUnixNano": int((START.timestamp() + start) * 1e9),
        "endTimeUnixNano": int((START.timestamp() + end) * 1e9),
        "attributes": [{"key": f"gen_ai.{k}", "value": {"stringValue": str(v)}} for k, v in values.items() if v],
    }
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"scope": {"name": scope}, "spans": [record]}]}]}) + "\n"


def ingest_lines(folder, store, *lines):
    path = folder / f"{len(list(folder.iterdir()))}.jsonl"
    path.write_text("".join(lines))
    assert not ingest(path, store).problems


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_arrival_gives_the_same_store(tmp_path, monkeypatch, seed):
    """Calls compete for twins around midnight, and later copies of a span change its counts and its run's size."""
    random, midnight = Random(seed), DAY - START.hour * 3600
    lines = []
    for _ in range(36):
        trace, start = random.randrange(12), midnight + random.uniform(-4, 4)
        usage = {"tokens": random.choice([100, 100, 200]), "cached": random.choice([None, 50])}
        call_id = random.choice([None, None, "p", "q"])
        span = f"s{random.randrange(3)}"
        lines.append(otlp(f"t{trace}", span, f"scope{trace % 3}", start, start + 3, call_id=call_id, **usage))
    ingest_lines(tmp_path, tmp_path / "at once", *lines)
    monkeypatch.setattr(deriving, "_GROUP_RUNS", 2)
    for start in range(0, len(lines), 4):
        ingest_lines(tmp_path, tmp_path / "in turns", *lines[start : start + 4])

    assert content(tmp_path / "in turns") == content(tmp_path / "at once")
    assert open_store(tmp_path / "at once").steps().collect()["twin_run_id"].count() > 3
    assert files_on_disk(tmp_path / "in turns") == live_files(tmp_path / "in turns")


@pytest.fixture
def twins(tmp_path):
    store = tmp_path / "store"
    ingest_lines(tmp_path, store, otlp("lone", "c", "client", 1, 2, tokens=100, cached=80, call_id="m1"))
    agent = [otlp("agent", "top", "framework", 0, 9), otlp("agent", "c", "framework", 1, 2, tokens=100, call_id="m1")]
    ingest_lines(tmp_path, store, *agent)
    return store


def test_a_later_copy_can_separate_twins_again(twins, tmp_path):
    assert loupe("summary", "--json", "--store", twins).json["input_tokens"] == 100
    ingest_lines(tmp_path, twins, otlp("agent", "c", "framework", 1, 3, tokens=100, call_id="m2"))
    summary = loupe("summary", "--json", "--store", twins).json
    assert (summary["input_tokens"], summary["cache_read_tokens"]) == (200, 80)


def test_a_prune_takes_the_twin_with_the_run_that_counts(twins):
    result = loupe("prune", "--where", "model=gpt-4o", "--yes", "--store", twins)
    assert "including 1 run with copies" in result.err
    assert run_ids(twins) == []


def test_a_prune_of_the_twin_leaves_the_run_as_a_rebuild_would(twins):
    assert loupe("prune", "--where", "model!=gpt-4o", "--yes", "--store", twins).status == 0
    pruned = content(twins)
    assert run_ids(twins) == ["agent"]
    assert loupe("ingest", "--rebuild", "--store", twins).status == 0
    assert content(twins) == pruned
