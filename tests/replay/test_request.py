import pytest

from loupe_core.analysis.replay.checks import checks_of
from loupe_core.analysis.replay.judgements import preferred
from loupe_core.analysis.replay.request import obstacle, request_of
from loupe_core.importers.messages import as_request
from loupe_core.schema.spans import Content
from tests.support.loopback import json_reply, scripted_server

HELLO = [{"role": "user", "content": "Hello"}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": CITY}}
FORCED = {"type": "function", "function": {"name": "weather"}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "output", "schema": CITY}}


@pytest.mark.parametrize(
    ("attributes", "sent", "dropped"),
    [
        (
            {"gen_ai.request.temperature": 0.0, "gen_ai.request.seed": "7", "gen_ai.request.max_tokens": 50},
            {"temperature": 0, "seed": 7, "max_tokens": 50},
            (),
        ),
        (
            {"llm.invocation_parameters": '{"max_completion_tokens": 9, "tool_choice": "required", "top_k": 3}'},
            {"max_tokens": 9, "tool_choice": "required"},
            ("top_k",),
        ),
        (
            {"reasoning": {"effort": "low"}, "text": {"format": {"type": "json_schema", "schema": CITY}}},
            {"reasoning_effort": "low", "response_format": FORMAT},
            (),
        ),
        (
            {"tool_choice": {"type": "tool", "name": "weather"}, "thinking": {"budget_tokens": 2000}},
            {"tool_choice": FORCED},
            ("thinking",),
        ),
        (
            {"tool_choice": {"type": "any"}, "response_format": FORMAT},
            {"tool_choice": "required", "response_format": FORMAT},
            (),
        ),
        ({"stop": "1", "text": {"verbosity": "low"}}, {"stop": "1", "verbosity": "low"}, ()),
        ({"logit_bias": {"5": 1}, "web_search_options": {}}, {}, ("logit_bias", "web_search_options")),
        (
            {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
            {"tool_choice": "auto", "parallel_tool_calls": False},
            (),
        ),
        ({"tool_choice": {"type": "web_search"}}, {}, ("tool_choice",)),
    ],
)
def test_settings_are_carried_over_or_named(attributes, sent, dropped):
    request = request_of(Content({"messages": HELLO, "tools": [WEATHER, {"type": "web_search"}]}, None, attributes))
    assert request.body == {"messages": HELLO, "tools": [WEATHER], **sent}
    assert request.dropped == ("the built-in tool web_search", *dropped)


@pytest.mark.parametrize(
    ("recorded", "expected"),
    [
        ('[{"role": "user", "parts": [{"type": "text", "content": "Wh', "cut_off"),
        ("A long text... [truncated]", "cut_off"),
        ("<truncated due to size exceeding limit>", "cut_off"),
        ("__REDACTED__", "cut_off"),
        ("Why is my output truncated?", None),
        ('{"role": "admin"} is what it sent. Why?', None),
        (None, "no_content"),
    ],
)
def test_which_content_is_whole(recorded, expected):
    assert obstacle(Content(as_request(recorded))) == expected


def asks(arguments, name="weather"):
    return {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": name, "arguments": arguments}}]}


@pytest.mark.parametrize(
    ("answer", "reason", "unusual"),
    [
        (asks('{ "city":"Oslo" }'), "tool_calls", {}),
        (asks('{"city": "Rome"}'), None, {"same_arguments": False}),
        (asks('{"city": 5}'), None, {"same_arguments": False, "valid": False}),
        (asks('{"city": "Os'), "length", {"same_arguments": False, "valid": False, "cut_off": True}),
        (asks("{}", "made_up"), None, {"same_action": False, "same_arguments": None, "valid": False}),
        ({"content": " "}, "stop", {"same_action": False, "same_arguments": None, "empty": True}),
        (
            {"content": "Sorry, I’m unable to help with that."},
            "stop",
            {"same_action": False, "same_arguments": None, "refused": True},
        ),
    ],
)
def test_the_checks_of_one_answer(answer, reason, unusual):
    usual = dict.fromkeys(("same_action", "same_arguments", "valid"), True) | {"uses_tools": "tool_calls" in answer}
    usual |= dict.fromkeys(("empty", "refused", "cut_off"), False)
    assert checks_of({"tools": [WEATHER]}, asks('{"city": "Oslo"}'), answer, reason) == usual | unusual


def test_parallel_tool_calls_are_sent_as_one_message_with_ids():
    call = {"role": "assistant", "tool_calls": [{"id": None, "function": {"name": "weather", "arguments": "{}"}}]}
    result = {"role": "tool", "content": "Rain", "tool_call_id": None}
    request = request_of(Content({"messages": [*HELLO, call, call, result, result]}))
    _, asked, *results = request.body["messages"]
    ids = [one["id"] for one in asked["tool_calls"]]
    assert len({*filter(None, ids)}) == 2 and [one["tool_call_id"] for one in results] == ids
    assert request.dropped == ("tool definitions that the trace does not have",)


def test_structured_output_is_held_against_its_schema_and_no_reference_is_fetched():
    def is_valid(text, schema):
        request = {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}
        return checks_of(request, {"content": "{}"}, {"content": text}, "stop")["valid"]

    assert [is_valid(text, CITY) for text in ('{"city": "Oslo"}', "{}", "Oslo")] == [True, False, False]
    with scripted_server(json_reply(False)) as server:
        assert is_valid("{}", {"$ref": f"{server.url}/schema"})
    assert server.requests == []


def test_a_judges_choice_is_its_last_line():
    answers = ["A", "Both are fine.\n**B**", "Answer: tie.", "A or B", "A good answer would say more than this", ""]
    assert list(map(preferred, answers)) == ["A", "B", "TIE", None, None, None]
