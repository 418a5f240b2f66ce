"""The real `openai` and `anthropic` clients against a loopback server."""

import asyncio
import gc
import json
import socket
import ssl
from dataclasses import dataclass
from operator import attrgetter
from types import SimpleNamespace

import anthropic
import openai
import pydantic
import pytest

from loupe_core import import_any, sdk
from tests.support import model_replies as replies
from tests.support.loopback import event_stream, json_reply, scripted_server

SYSTEM, QUESTION = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Weather?"}
SCHEMA = {"type": "object", "properties": {}}
FUNCTION = {"name": "weather", "parameters": SCHEMA, "strict": True}
NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the usual ones would be most of the time here.


@dataclass
class Api:
    library: object
    resource: str
    request: dict
    whole: dict
    events: list
    events_to_half_a_sentence: int

    def client(self, server, *, asynchronous=False):
        prefix = "Async" * asynchronous
        name, wrap = ("OpenAI", sdk.wrap_openai) if self.library is openai else ("Anthropic", sdk.wrap_anthropic)
        http = getattr(self.library, f"Default{prefix}HttpxClient")(verify=NO_CERTIFICATES, trust_env=False)
        make = getattr(self.library, prefix + name)
        return wrap(wrap(make(base_url=server.url, api_key="test", max_retries=0, http_client=http)))

    def of(self, server, **options):
        return attrgetter(self.resource)(self.client(server, **options))


CHAT = Api(
    openai,
    "chat.completions",
    {"model": "gpt-4o", "messages": [SYSTEM, QUESTION], "tools": [{"type": "function", "function": FUNCTION}]},
    replies.CHAT,
    replies.CHAT_EVENTS,
    2,
)
RESPONSES = Api(
    openai,
    "responses",
    {"model": "gpt-4o", "instructions": "Be brief.", "input": "Weather?", "tools": [{"type": "function"} | FUNCTION]},
    replies.RESPONSE,
    replies.RESPONSE_EVENTS,
    5,
)
MESSAGES = Api(
    anthropic,
    "messages",
    {"model": "claude-test", "max_tokens": 99, "system": "Be brief.", "messages": [QUESTION]}
    | {"tools": [{"name": "weather", "input_schema": SCHEMA}]},
    replies.MESSAGE,
    replies.MESSAGE_EVENTS,
    6,
)
each_api = pytest.mark.parametrize("api", [CHAT, RESPONSES, MESSAGES], ids=attrgetter("resource"))


def only_step(recording):
    [trace] = import_any(recording.path.read_bytes())
    [step] = trace.steps
    return step


def assert_whole_call(recording, api):
    step = only_step(recording)
    assert (step.kind, step.model, step.error) == ("llm", api.whole["model"], None)
    assert (step.input_tokens, step.output_tokens, step.cache_read_tokens, step.reasoning_tokens) == (100, 20, 60, 5)
    assert (step.cache_write_tokens, step.cache_write_1h_tokens) == ((30, 25) if api is MESSAGES else (None, None))
    assert step.input["messages"] == [SYSTEM, QUESTION]
    assert [tool["function"]["name"] for tool in step.input["tools"]] == ["weather"]
    assert (step.output["content"], step.output["reasoning_content"]) == ("Let me look.", "Think.")
    [call] = step.output["tool_calls"]
    assert (call["id"], call["function"]["name"]) == ("call_1", "weather")
    assert json.loads(call["function"]["arguments"]) == {"city": "Oslo"}
    assert "abandoned" not in step.attributes


def create(resource, request):
    resource.create(**request)


def parse(resource, request):
    resource.parse(**request)


def raw(resource, request):
    resource.with_raw_response.create(**request)


def lazy(resource, request):
    with resource.with_streaming_response.create(**request) as response:
        response.parse()


async def async_create(resource, request):
    await resource.create(**request)


def stream(resource, request):
    list(resource.create(**request, stream=True))


def raw_stream(resource, request):
    list(resource.with_raw_response.create(**request, stream=True).parse())


def helper_stream(resource, request):
    with resource.stream(**request) as events:
        list(events)


async def async_stream(resource, request):
    async for _ in await resource.create(**request, stream=True):
        pass


async def async_helper_stream(resource, request):
    async with resource.stream(**request) as events:
        await events.until_done()


@each_api
@pytest.mark.parametrize(
    "way",
    [create, parse, raw, lazy, async_create, stream, raw_stream, helper_stream, async_stream, async_helper_stream],
)
def test_each_way_to_call_is_recorded_once(recording, caplog, api, way):
    reply = event_stream(api.events) if "stream" in way.__name__ else json_reply(api.whole)
    with scripted_server(reply) as server, recording.run():
        if result := way(api.of(server, asynchronous="async" in way.__name__), api.request):
            asyncio.run(result)
    assert len(recording.steps()) == 1
    assert_whole_call(recording, api)
    assert caplog.messages == []


@each_api
@pytest.mark.parametrize("how", ["closed", "dropped", "kept"])
def test_an_abandoned_stream_keeps_what_had_arrived(recording, api, how):
    with scripted_server(event_stream(api.events)) as server, recording.run():
        events = api.of(server).create(**api.request, stream=True)
        assert isinstance(events, api.library.Stream)
        for _ in range(api.events_to_half_a_sentence):
            next(events)
        if how == "closed":
            events.close()
        elif how == "dropped":
            del events
        assert len(recording.steps()) == (how != "kept")
    events = None
    gc.collect()
    step = only_step(recording)
    assert len(recording.steps()) == 1
    assert (step.output["content"], step.error, step.attributes["abandoned"]) == ("Let me ", None, True)
    assert step.input_tokens == (100 if api is MESSAGES else None)


@each_api
def test_an_async_stream_that_is_closed_is_written_then(recording, api):
    async def leave_early(server):
        async with api.of(server, asynchronous=True).stream(**api.request) as events:
            await anext(events)
        assert recording.steps()[0]["attributes"]["abandoned"]

    with scripted_server(event_stream(api.events)) as server, recording.run():
        asyncio.run(leave_early(server))


def test_closing_an_async_stream_ends_the_loop_over_it(recording):
    async def close_at_once(server):
        events = await CHAT.of(server, asynchronous=True).create(**CHAT.request, stream=True)
        return [await events.close() async for _ in events]

    with scripted_server(event_stream(CHAT.events)) as server, recording.run():
        assert len(asyncio.run(close_at_once(server))) == 1


@each_api
def test_a_cancelled_call_is_a_failed_call(recording, api):
    async def give_up(url):
        call = asyncio.create_task(api.of(SimpleNamespace(url=url), asynchronous=True).create(**api.request))
        await asyncio.sleep(0)
        call.cancel()
        await call

    with socket.create_server(("127.0.0.1", 0)) as silent, recording.run(), pytest.raises(asyncio.CancelledError):
        asyncio.run(give_up(f"http://127.0.0.1:{silent.getsockname()[1]}"))
    assert only_step(recording).error == "CancelledError"


COMPACTION = {"type": "compaction", "input_tokens": 1000, "output_tokens": 300, "cache_read_input_tokens": 5}


@pytest.mark.parametrize(
    ("api", "usage", "tokens"),
    [
        (CHAT, {"total_tokens": 420}, (100, 320, 60)),
        (MESSAGES, {"iterations": [COMPACTION, {"type": "message", "input_tokens": 10}]}, (1105, 320, 65)),
    ],
)
def test_tokens_that_a_provider_reports_apart_are_counted(recording, api, usage, tokens):
    with scripted_server(json_reply(api.whole | {"usage": api.whole["usage"] | usage})) as server, recording.run():
        create(api.of(server), api.request)
    step = only_step(recording)
    assert (step.input_tokens, step.output_tokens, step.cache_read_tokens) == tokens


def test_a_stream_that_outlives_its_run_is_recorded_whole(recording):
    with scripted_server(event_stream(CHAT.events)) as server:
        with recording.run():
            events = CHAT.of(server).create(**CHAT.request, stream=True)
        list(events)
    assert_whole_call(recording, CHAT)


@each_api
def test_a_refused_request_is_a_failed_call(recording, api):
    refusal = json_reply({"error": {"message": "slow down"}}, 429)
    with scripted_server(refusal) as server, recording.run(), pytest.raises(api.library.RateLimitError):
        create(api.of(server), api.request)
    step = only_step(recording)
    assert (step.model, step.output) == (api.request["model"], None)
    assert step.error.startswith("RateLimitError") and "slow down" in step.error


@each_api
def test_an_error_in_a_stream_is_a_failed_call(recording, api):
    events = [*api.events[: api.events_to_half_a_sentence], {"type": "error", "error": {"message": "overloaded"}}]
    with scripted_server(event_stream(events)) as server, recording.run(), pytest.raises(api.library.APIError):
        stream(api.of(server), api.request)
    step = only_step(recording)
    assert "overloaded" in step.error
    assert step.output["content"] == "Let me "


def test_a_reply_that_fails_to_parse_still_counts_its_tokens(recording):
    class Forecast(pydantic.BaseModel):
        degrees: int

    with scripted_server(json_reply(CHAT.whole)) as server, recording.run(), pytest.raises(pydantic.ValidationError):
        CHAT.of(server).parse(**CHAT.request, response_format=Forecast)
    step = only_step(recording)
    assert (step.input_tokens, step.error.partition(":")[0]) == (100, "ValidationError")


@pytest.mark.parametrize("api", [CHAT, MESSAGES], ids=attrgetter("resource"))
def test_messages_given_as_an_iterator_are_both_sent_and_recorded(recording, api):
    with scripted_server(json_reply(api.whole)) as server, recording.run():
        create(api.of(server), api.request | {"messages": iter(api.request["messages"])})
    assert server.requests[0].json()["messages"] == api.request["messages"]
    assert_whole_call(recording, api)


def test_a_copy_of_a_client_records_too_but_only_model_calls_in_a_run(recording):
    with scripted_server(json_reply(MESSAGES.whole)) as server:
        client = MESSAGES.client(server).with_options(timeout=5)
        client.messages.create(**MESSAGES.request)
        with recording.run():
            client.messages.count_tokens(model="claude-test", messages=[QUESTION])
            client.beta.messages.create(**MESSAGES.request)
    assert_whole_call(recording, MESSAGES)


def test_an_embedding_is_a_retrieval_step(recording):
    reply = {"model": "text-embedding-3-small", "data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 7}}
    with scripted_server(json_reply(reply)) as server, recording.run():
        result = CHAT.client(server).embeddings.create(model="text-embedding-3-small", input="tent")
    step = only_step(recording)
    assert result.data[0].embedding == [0.5]
    assert (step.kind, step.model, step.input_tokens) == ("retrieval", "text-embedding-3-small", 7)


def test_a_stream_without_usage_is_a_warning(recording, caplog):
    with scripted_server(event_stream(CHAT.events[:-1])) as server, recording.run():
        stream(CHAT.of(server), CHAT.request)
    assert only_step(recording).input_tokens is None
    assert "include_usage" in caplog.text


def test_no_content_leaves_the_numbers(recording):
    with scripted_server(json_reply(CHAT.whole)) as server, recording.run(content=False):
        create(CHAT.of(server), CHAT.request)
    step = only_step(recording)
    assert (step.input, step.output, step.input_tokens) == (None, None, 100)


@pytest.mark.parametrize("way", [create, stream])
def test_a_client_that_only_looks_like_openai(recording, way):
    completions = SimpleNamespace(create=lambda stream=False, **_: CHAT.events if stream else CHAT.whole)
    sdk.wrap_openai(SimpleNamespace(chat=SimpleNamespace(completions=completions)))
    with recording.run():
        way(completions, CHAT.request)
    assert_whole_call(recording, CHAT)
