"""One agent, traced by many SDKs. The expected counts are those that the model server sent."""

import gzip
import json
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from loupe_core.importers import otlp
from tests.support.otel import never, opened

FIXTURES = Path(__file__).parents[2] / "fixtures" / "otlp"
# Calls, input, output, cache reads and cache writes.
TOTALS = {
    "openai-v2-content.pb": (10, 18190, 1078, 0, 0),
    "openai-v2-log-events.jsonl": (6, 10593, 421, 0, 0),
    "pydantic-ai-1.0.pb": (10, 16268, 1390, 0, 0),
    "strands-0.2.pb": (10, 20068, 1343, 0, 0),
    "vercel-ai-7.jsonl": (10, 16249, 1486, 12160, 0),
    "litellm.pb": (6, 12742, 756, 7040, 2701),
    "langfuse-openai.pb": (10, 16222, 1401, 10880, 0),
    "mlflow-openai.pb": (6, 9601, 683, 6400, 0),
    "openinference-anthropic.pb": (10, 29105, 1013, 10624, 11843),
    "openinference-openai-agents.pb": (9, 13686, 972, 9344, 0),
    "openllmetry-legacy-anthropic.pb": (10, 28004, 803, 12032, 11240),
    "vercel-ai-5-anthropic.jsonl": (10, 24546, 842, 7680, 12132),
}


@cache
def records(name):
    data = gzip.decompress((FIXTURES / f"{name}.gz").read_bytes())
    if name.endswith(".pb"):
        return otlp.from_protobuf(data, never)
    return [span for line in data.splitlines() for span in otlp.from_value(json.loads(line), never)]


def calls(name):
    """Without the twins that the Anthropic SDK adds."""
    return [span for span in records(name) if span.kind == "llm" and span.scope != "com.anthropic.sdk.python"]


@pytest.mark.parametrize("name", TOTALS)
def test_usage_is_what_the_server_sent(name):
    fields = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
    sums = [sum(getattr(span, field) or 0 for span in calls(name)) for field in fields]
    assert (len(calls(name)), *sums) == TOTALS[name]


@pytest.mark.parametrize("name", TOTALS)
def test_the_one_failed_tool_says_why(name):
    tools = [span for span in records(name) if span.kind == "tool"]
    assert Counter(span.tool or span.name for span in tools)["get_weather"] == 3
    [failed] = [span for span in tools if span.error]
    reasons = ("unknown city: Atlantis", "Error details are redacted.", "ToolRetryError")
    assert failed.error.endswith(reasons)


@pytest.mark.parametrize("name", TOTALS)
def test_the_conversation_is_in_openai_form(name):
    logs = [record for record in records(name) if record.record == "log"]
    contents = [opened(span, [log for log in logs if log.span_id == span.span_id]) for span in calls(name)]
    [last] = [found for found in contents if (found.output["content"] or "").startswith("Paris is wet; Tokyo (東京)")]
    user, asks, *results, asks_again, found = [m for m in last.input["messages"] if m["role"] != "system"]

    assert (user["role"], user["content"]) == ("user", "Compare the weather in Paris and Tokyo.")
    asked = [call for message in (asks, *results) for call in message.get("tool_calls") or ()]
    answers = {message["tool_call_id"]: message["content"] for message in results if message["role"] == "tool"}
    assert [
        (call["function"]["name"], json.loads(call["function"]["arguments"]), answers[call["id"]]) for call in asked
    ] == [
        ("get_weather", {"city": "Paris"}, "14°C and cloudy in Paris"),
        ("get_weather", {"city": "Tokyo"}, "14°C and cloudy in Tokyo"),
    ]
    assert found["tool_call_id"] == asks_again["tool_calls"][0]["id"]
