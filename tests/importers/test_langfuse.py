"""Langfuse's shapes and columns."""

import json
import re

import pytest

from loupe_core import import_any
from loupe_core.importers import read_content
from loupe_core.schema.spans import Span
from tests.support.trace_files import NOON_US, TRACE, clean, facts, observation, read, table

ROWS = [observation(1), observation(2, type="TOOL", level="ERROR", statusMessage="boom", usageDetails={})]
HEAD = {"id": TRACE, "name": "bot", "timestamp": "2026-11-15T12:00:00Z", "tags": ["eu"], "projectId": "p"}
SCORE = {"id": "s", "traceId": TRACE, "name": "tone", "value": 1, "source": "API", "timestamp": HEAD["timestamp"]}


def snake(row):
    return {re.sub("([A-Z])", r"_\1", key).lower(): cell for key, cell in row.items()}


def one(**fields):
    [span] = clean(json.dumps(observation(**fields)))
    return span


def test_an_observation():
    labels = {"environment": "prod", "release": "1", "tags": ["eu"]}
    metadata = {"scope.name": "lib", "resourceAttributes": '{"service.name": "shop"}', "ls_provider": "openai"}
    fields = {"parentObservationId": "B" * 16, "traceName": "bot", "sessionId": "c", "userId": 7, "metadata": metadata}
    span = one(updatedAt='"2026-11-15T12:00:09Z"', modelParameters='{"service_tier": "flex"}', **labels, **fields)
    assert facts([span]) == [
        Span(
            *("langfuse", TRACE, "a000000000000001", "b" * 16),
            **{"kind": "llm", "name": "größe", "response_model": "gpt-4o", "provider": "openai", "scope": "lib"},
            **{"started_at": NOON_US + 120_000, "ended_at": NOON_US + 1_500_000, "updated_at": NOON_US + 9_000_000},
            **{"input_tokens": 100, "output_tokens": 10, "reported_cost_usd": 0.25, "service_tier": "flex"},
            **{"run_name": "bot", "session": "c", "user": "7", "service": "shop", **labels},
        )
    ]


@pytest.mark.parametrize(
    "document",
    [
        HEAD | {"observations": ROWS},
        snake(HEAD) | {"observations": [snake(row) for row in ROWS]},
        HEAD | {"observations": [row | {"traceId": None} for row in ROWS]},
        {"trace": HEAD | {"observations": ROWS}, "observations": ROWS},
        {"exported": {"by": "me"}, "mine": {"traces": [HEAD | {"observations": ROWS}]}},
        {"traces": [HEAD], "observations": ROWS, "scores": [SCORE]},
    ],
    ids=["api", "snake case", "no trace ids", "legacy download", "home-made", "tables"],
)
def test_shapes_with_a_trace(document):
    head, *spans = (one for one in clean(json.dumps(document)) if one.record != "score")
    assert (head.record, head.run_id, head.run_name, head.tags) == ("trace", TRACE, "bot", ["eu"])
    assert facts(spans) == facts(clean(json.dumps(ROWS)))
    assert [(span.kind, span.error) for span in spans] == [("llm", None), ("tool", "boom")]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"data": [HEAD | {"observations": ["a1"]}], "meta": {}}),
        json.dumps({"id": "session", "projectId": "p", "users": [], "totalCost": 1, "traces": [HEAD]}),
        table([HEAD]),
    ],
)
def test_traces_without_observations_are_only_trace_records(text):
    assert [span.record for span in clean(text)] == ["trace"]


@pytest.mark.parametrize(
    "text",
    [json.dumps([SCORE]), table([SCORE]), '{"exportSource": "EVENTS", "files": []}', '{"data": [], "meta": {}}', "[]"],
)
def test_scores_manifests_and_empty_pages_are_no_fault(text):
    assert all(one.record == "score" for one in clean(text))


def test_the_legacy_download_keeps_what_either_copy_has():
    rich = observation(type="SPAN", metadata={"attributes": {"gen_ai.tool.name": "search"}})
    _, span = clean(json.dumps({"trace": HEAD | {"observations": [rich]}, "observations": [rich | {"metadata": "{}"}]}))
    assert (span.kind, span.tool) == ("tool", "search")


def test_the_log_view_gets_its_run_from_the_file_name_and_its_parents_from_depth():
    def row(number, depth, start, end):
        times = {"startTime": f"2026-11-15T12:00:0{start}Z", "endTime": f"2026-11-15T12:00:0{end}Z"}
        return {"id": str(number) * 9, "type": "SPAN", "name": f"work ({str(number) * 8})", "depth": depth, **times}

    text = json.dumps([row(1, 0, 0, 9), row(2, 1, 1, 8), row(3, 1, 2, 3), row(4, 2, 4, 5)])
    spans = clean(text, f"trace-{TRACE} (1).json")
    assert {(span.run_id, span.name) for span in spans} == {(TRACE, "work")}
    assert [span.parent_id and span.parent_id[0] for span in spans] == [None, "1", "1", "2"]
    assert {span.run_id for span in clean(text, "trace-1.json")} == {"1" * 9}


@pytest.mark.parametrize(
    ("fields", "tokens"),
    [
        ({"usageDetails": '{"input": "5", "output": "2"}', "promptTokens": 99}, (5, 2)),
        ({"usageDetails": [["input", 5], ["output", 2]]}, (5, 2)),
        ({"usage": {"input": 5, "output": 2, "unit": "TOKENS", "inputCost": 0.1}}, (5, 2)),
        ({"promptTokens": 5, "completionTokens": 2}, (5, 2)),
        ({"inputUsage": "5", "outputUsage": "2"}, (5, 2)),
        ({"usage": {"input": 5, "unit": "CHARACTERS"}}, (None, None)),
        ({"usageDetails": {"input": 0, "output": 0, "total": 0}}, (None, None)),
        (
            {"metadata": {"attributes.gen_ai.usage.input_tokens": "5", "attributes.gen_ai.usage.output_tokens": "2"}},
            (5, 2),
        ),
    ],
)
def test_tokens(fields, tokens):
    span = one(**{"usageDetails": None} | fields)
    assert (span.input_tokens, span.output_tokens) == tokens


def test_the_attributes_add_the_cache_split():
    attributes = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.cache_read.input_tokens": 40}
    span = one(metadata=json.dumps({"attributes": json.dumps(attributes)}))
    assert (span.input_tokens, span.output_tokens, span.cache_read_tokens) == (100, 10, 40)


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ({"costDetails": {"input": 1, "total": 2}, "totalCost": 3}, 2),
        ({"calculatedTotalCost": 1.5}, 1.5),
        ({"costDetails": {"input": 1, "search": 0.5}}, 1.5),
        ({"costDetails": {"total": 0}, "totalCost": "0"}, None),
    ],
)
def test_cost(fields, cost):
    assert one(**{"totalCost": None} | fields).reported_cost_usd == cost


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"type": "EMBEDDING"}, "retrieval"),
        ({"model": "text-embedding-3-small"}, "retrieval"),
        ({"type": "AGENT"}, "agent"),
        ({"type": "GUARDRAIL"}, "other"),
        *[({"type": "SPAN", "name": name}, "tool") for name in ("execute_tool f", "running tool: f", "ai.toolCall")],
        *[({"type": "SPAN", "name": name}, "other") for name in ("execute_tool (merged)", "running 3 tools")],
        (
            {"type": "SPAN", "metadata": {"attributes.openinference.span.kind": "TOOL", "attributes.tool.name": "t"}},
            "tool",
        ),
        ({"metadata": {"attributes.gen_ai.operation.name": "execute_tool"}}, "tool"),
        ({"metadata": {"attributes": {"gen_ai.operation.name": "chat", "gen_ai.tool.name": "asked for"}}}, "llm"),
    ],
)
def test_kind(fields, kind):
    assert one(usageDetails={}, **fields).kind == kind


def test_only_an_event_ends_when_it_starts():
    assert [one(type=kind, endTime=None).ended_at for kind in ("EVENT", "SPAN")] == [NOON_US + 120_000, None]


@pytest.mark.parametrize("field", ["traceId", "id", "type", "startTime"])
def test_a_missing_column_is_named(field):
    broken = {key: cell for key, cell in ROWS[0].items() if key != field}
    spans, reading = read(json.dumps({"data": [broken, ROWS[1]]}))
    assert len(spans) == 1
    assert f"{field} is missing" in reading.problems[0].text


def test_content_from_json_text():
    question = [{"role": "user", "content": "Hi"}]
    tools = {"search": '{"description": "Finds", "parameters": "{\\"type\\": \\"object\\"}"}'}
    span = one(input=json.dumps(question), output='"Hello"', toolDefinitions=tools, metadata='{"team": "a"}')
    content = read_content("langfuse", "llm", span.payload.decode())
    function = {"name": "search", "description": "Finds", "parameters": {"type": "object"}}
    assert content.input == {"messages": question, "tools": [{"type": "function", "function": function}]}
    assert content.output == {"role": "assistant", "content": "Hello"}
    assert content.attributes["metadata.team"] == "a"


@pytest.mark.parametrize(
    "details",
    [
        {"input": 60, "input_cached_tokens": 40, "output": 6, "output_reasoning_tokens": 4},
        {"input": 100, "cache_read_input_tokens": 40, "output": 10, "reasoning_tokens": 4, "total": 154},
        {"input": 20, "input_cached_tokens": 40, "output": 2, "output_reasoning_tokens": 4},
        {"input": 60, "output": 6},
        {"total": 110},
    ],
    ids=["buckets", "parts not subtracted", "parts subtracted twice", "parts left out", "no counts"],
)
def test_a_row_gives_the_counts_of_the_span_that_it_was_made_from(details):
    stated = {"input_tokens": 100, "cache_read_input_tokens": 40, "output_tokens": 10, "reasoning_tokens": 4}
    span = one(usageDetails=details, metadata={f"attributes.gen_ai.usage.{key}": n for key, n in stated.items()})
    assert (span.input_tokens, span.cache_read_tokens, span.output_tokens, span.reasoning_tokens) == (100, 40, 10, 4)


def test_a_generation_whose_attributes_say_embeddings_is_no_chat():
    metadata = {"attributes.gen_ai.operation.name": "embeddings"}
    span = one(model="voyage-3", usageDetails={"input": 500}, metadata=metadata)
    assert (span.kind, span.input_tokens) == ("retrieval", 500)


@pytest.mark.parametrize(("name", "tokens"), [("anthropic.messages.create", 100), ("second judge", 200)])
def test_the_anthropic_sdks_twin_is_found_in_an_export_without_metadata(name, tokens):
    [trace] = import_any(json.dumps([observation(1, name="anthropic.chat"), observation(2, name=name)]))
    assert trace.run.total_input_tokens == tokens


def test_a_whole_request_and_response_stay_among_the_attributes():
    given = {"messages": [{"role": "user", "content": "Hi"}], "temperature": 0}
    result = {"choices": [{"message": {"role": "assistant", "content": text}} for text in ("One", "Two")]}
    content = read_content("langfuse", "llm", one(input=given, output=result).payload.decode())
    assert (content.input["messages"], content.output["content"]) == (given["messages"], "One")
    assert (content.attributes["input"], content.attributes["output"]) == (given, result)
