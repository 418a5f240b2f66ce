"""What the wrapped clients are billed for, besides the text tokens of a chat."""

import asyncio
import json

import pytest

from loupe_core import sdk
from tests.sdk.test_clients import CHAT, MESSAGES, RESPONSES, async_create, create, each_api, only_step, stream
from tests.support import model_replies as replies
from tests.support.cli import loupe
from tests.support.loopback import event_stream, json_reply, scripted_server

PRICES = """
[[price]]
model = "claude-sonnet*"
input = 1
output = 10
[[price]]
model = "claude-opus*"
input = 5
output = 50
"""


def record(recording, api, reply, way=create, **request):
    with scripted_server(reply) as server, recording.run():
        if result := way(api.of(server, asynchronous=way is async_create), api.request | request):
            asyncio.run(result)


def with_usage(api, **usage):
    return json_reply(api.whole | {"usage": api.whole["usage"] | usage})


def stored(recording, *columns):
    loupe("ingest", recording.path)
    [row] = loupe("sql", f"SELECT {', '.join(columns)} FROM steps", "--json").json
    return tuple(row.values())


def test_a_compaction_is_a_call(recording):
    reply = {"id": "resp_2", "object": "response.compaction", "output": [], "usage": replies.RESPONSE["usage"]}
    with scripted_server(json_reply(reply)) as server, recording.run():
        RESPONSES.of(server).compact(model="gpt-5", input="A long story.")
    step = only_step(recording)
    assert (step.name, step.model, step.input_tokens, step.output_tokens) == ("compact gpt-5", "gpt-5", 100, 20)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("streams", [False, True])
def test_a_text_completion_is_a_call(recording, streams):
    def completion(text, **more):
        return {"id": "cmpl-1", "model": "davinci-002", "choices": [{"index": 0, "text": text}], **more}

    usage = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
    events = event_stream([completion("a "), completion("time", usage=usage)])
    reply = events if streams else json_reply(completion("a time", usage=usage))
    with scripted_server(reply) as server, recording.run():
        list(CHAT.client(server).completions.create(model="davinci-002", prompt="Once upon", stream=streams))
    step = only_step(recording)
    assert (step.kind, step.input_tokens, step.output_tokens) == ("llm", 7, 2)
    assert (step.input["messages"][0]["content"], step.output["content"]) == ("Once upon", "a time")


def test_fast_mode_searches_and_the_region_are_kept(recording):
    usage = {"service_tier": "standard", "speed": "fast", "inference_geo": "us"}
    record(recording, MESSAGES, with_usage(MESSAGES, **usage, server_tool_use={"web_search_requests": 3}))
    assert stored(recording, "service_tier", "web_searches", "input_tokens") == ("fast", 3, 100)
    assert only_step(recording).attributes["usage"]["inference_geo"] == "us"


def test_audio_tokens_and_a_stated_cost_are_kept(recording):
    audio = {"prompt_tokens_details": {"audio_tokens": 70}, "completion_tokens_details": {"audio_tokens": 15}}
    record(recording, CHAT, with_usage(CHAT, **audio, cost=0.25))
    columns = ("input_tokens", "input_audio_tokens", "output_tokens", "output_audio_tokens", "cost_usd")
    assert stored(recording, *columns) == (100, 70, 20, 15, 0.25)


def test_a_search_has_a_fee_but_opening_a_page_has_none(recording):
    items = [{"type": "web_search_call", "action": {"type": action}} for action in ("search", "open_page", "search")]
    record(recording, RESPONSES, json_reply(replies.RESPONSE | {"output": items}))
    assert stored(recording, "web_searches") == (2,)


@pytest.mark.parametrize("way", [create, stream])
def test_an_advisor_is_billed_at_its_own_price(recording, tmp_path, way):
    advice = {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 2000, "output_tokens": 400}
    iterations = [{"type": "message", "input_tokens": 10}, advice | {"cache_read_input_tokens": 1000}]
    last = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"iterations": iterations}}
    events = event_stream([*replies.MESSAGE_EVENTS[:-1], last])
    record(recording, MESSAGES, events if way is stream else with_usage(MESSAGES, iterations=iterations), way)
    (prices := tmp_path / "prices.toml").write_text(PRICES)

    assert loupe("ingest", recording.path).status == 0
    assert loupe("summary", "--prices", prices, "--json").json["cost_by_model"] == {
        "claude-opus-4-6": pytest.approx((3000 * 5 + 400 * 50) / 1e6),
        replies.MESSAGE["model"]: pytest.approx((100 * 1 + 20 * 10) / 1e6),
    }
    assert loupe("runs", "--json").json[0]["model"] == replies.MESSAGE["model"]


@each_api
@pytest.mark.parametrize("way", [create, async_create, stream])
def test_an_answer_from_a_gateways_cache_is_not_billed(recording, api, way):
    reply = event_stream(api.events) if way is stream else json_reply(api.whole)
    reply.headers["x-litellm-cache-key"] = "6b86"
    record(recording, api, reply, way)
    step = only_step(recording)
    assert (step.counted, step.input_tokens) == (False, None)


@pytest.mark.parametrize(("status", "counted"), [("HIT", False), ("MISS", True)])
def test_a_gateways_cache_status(recording, status, counted):
    record(recording, CHAT, json_reply(replies.CHAT, **{"cf-aig-cache-status": status}))
    assert only_step(recording).counted is counted


@pytest.mark.parametrize("content", [True, False])
def test_an_output_schema_is_content(recording, content):
    wanted = {"type": "json_schema", "json_schema": {"name": "forecast", "schema": {"type": "object"}}}
    with scripted_server(json_reply(replies.CHAT)) as server, recording.run(content=content):
        create(CHAT.of(server), CHAT.request | {"response_format": wanted})
    assert only_step(recording).attributes.get("response_format") == (wanted if content else None)


def test_a_responses_tool_stays_strict(recording):
    record(recording, RESPONSES, json_reply(replies.RESPONSE))
    assert only_step(recording).input["tools"] == CHAT.request["tools"]


def test_a_traced_function_that_returns_a_whole_response_is_billed(recording):
    with recording.run():
        sdk.trace_step(kind="llm")(lambda: replies.MESSAGE)()
    assert stored(recording, "model", "input_tokens", "output_tokens") == (replies.MESSAGE["model"], 100, 20)


def test_a_bad_unbilled_field_does_not_lose_the_step(recording):
    line = {"type": "step", "run_id": "r", "idx": 0, "kind": "llm", "started_at": "2026-01-01T09:00:00Z"}
    recording.path.write_text(json.dumps(line | {"input_tokens": 5, "unbilled": "free"}) + "\n")
    assert stored(recording, "input_tokens") == (5,)
