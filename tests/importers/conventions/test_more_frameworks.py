"""Monocle, any-agent, Logfire's streams and LiteLLM's raw spans."""

import json

import pytest

from tests.support.otel import call, opened, read, says, usage

MONOCLE = {"monocle_apptrace.version": "0.8.15"}


def inference(provider, metadata, events=(), span_type="inference"):
    entities = {"entity.1.type": f"inference.{provider}", "entity.2.type": "model.llm.m", "entity.2.name": "m"}
    return read(MONOCLE | entities | {"span.type": span_type}, events=[*events, ("metadata", metadata)])


def test_a_monocle_call():
    asked = {"tools": [{"tool_id": "c1", "tool_name": "weather", "tool_arguments": "{}"}]}
    events = [
        ("data.input", {"input": ['{"system": "Be brief."}', '{"user": "Hello"}']}),
        ("data.output", {"response": json.dumps(asked)}),
    ]
    span = inference("openai", {"prompt_tokens": 100, "completion_tokens": 10}, events, "inference.framework")
    assert (span.kind, span.provider, span.request_model, usage(span)[:2]) == ("llm", "openai", "m", (100, 10))
    content = opened(span)
    assert content.input["messages"] == [says("system", "Be brief."), says("user", "Hello")]
    assert content.output == says("assistant", None, tool_calls=[call("c1", "weather", "{}")])
    assert [event["name"] for event in content.attributes["otel.events"]] == ["metadata"]


@pytest.mark.parametrize(
    ("provider", "more", "expected"),
    [
        ("openai", {"cache_read_input_tokens": 30, "total_tokens": 110}, (100, 10, 30, None, None)),
        ("anthropic", {"cache_read_input_tokens": 30, "total_tokens": 110}, (130, 10, 30, None, None)),
        ("gemini", {"thoughts_tokens": 5, "total_tokens": 115}, (100, 15, None, None, 5)),
    ],
)
def test_monocle_copies_each_providers_counts(provider, more, expected):
    assert usage(inference(provider, {"prompt_tokens": 100, "completion_tokens": 10} | more)) == expected


def test_monocle_tools_and_agents():
    events = [("data.input", {"input": '{"city": "Oslo"}'}), ("data.output", {"response": "Rain"})]
    tool = read(MONOCLE | {"span.type": "agentic.tool.invocation", "entity.1.name": "weather"}, events=events)
    agent = read(MONOCLE | {"span.type": "workflow", "entity.1.name": "planner"})
    assert (tool.kind, tool.tool, agent.kind, agent.agent) == ("tool", "weather", "agent", "planner")
    assert (opened(tool).input, opened(tool).output) == ({"city": "Oslo"}, "Rain")
    assert read(MONOCLE | {"span.type": "agentic.mcp.invocation"}).kind == "other"


def test_any_agent():
    attributes = {"gen_ai.operation.name": "call_llm", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 9}
    answer = read(attributes | {"gen_ai.output": "Hi"})
    assert (answer.kind, answer.input_tokens, opened(answer).output) == ("llm", 9, says("assistant", "Hi"))
    asks = read(attributes | {"gen_ai.output": '[{"tool.name": "weather", "tool.args": "{}"}]'})
    assert opened(asks).output["tool_calls"][0]["function"] == {"name": "weather", "arguments": "{}"}
    assert opened(read({"gen_ai.tool.name": "weather", "gen_ai.output": "Rain"})).output == "Rain"


def test_a_logfire_stream_is_its_closing_log():
    request = {"gen_ai.operation.name": "chat", "request_data": '{"model": "m"}', "logfire.span_type": "span"}
    opening = read(request)
    log = read(request | {"logfire.span_type": "log", "duration": 2.5, "gen_ai.usage.input_tokens": 100})
    assert (opening.kind, log.kind, log.input_tokens) == ("other", "llm", 100)
    assert opening.started_at - log.started_at == 2_500_000
    assert read(request, status={"code": 2}).kind == "llm"
    assert read(request | {"response_data": "{}"}).kind == "llm"


def test_litellms_raw_span_may_have_any_name():
    raw = {"llm.anthropic.model": "claude", "llm.anthropic.id": "msg_1", "llm.anthropic.speed": "fast"}
    span = read(raw | {"llm.anthropic.usage": "{'input_tokens': 100, 'output_tokens': 10}"}, name="plan")
    assert (span.kind, span.provider, span.response_model, span.call_id) == ("llm", "anthropic", "claude", "msg_1")
    assert (usage(span)[:2], span.service_tier) == ((100, 10), "fast")


@pytest.mark.parametrize(("requested", "expected"), [("team-alias", "openai/gpt-4o"), ("gpt-4o", None)])
def test_litellm_names_the_model_behind_an_alias(requested, expected):
    own = {"litellm.call_id": "1", "litellm.provider.model": "openai/gpt-4o"}
    assert read(own | {"gen_ai.operation.name": "chat", "gen_ai.request.model": requested}).response_model == expected
