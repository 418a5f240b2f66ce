import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loupe_core.importers.messages import as_reply, as_request, as_tools
from tests.support.otel import call, says

SCHEMA = {"type": "object"}
CITY = {"city": "Oslo"}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
CALLS = [call("c1", "weather", '{"city":"Oslo"}')]
CONVERSATION = [
    says("system", "Be brief."),
    says("user", "Weather?"),
    says("assistant", None, tool_calls=CALLS),
    says("tool", "Rain", tool_call_id="c1"),
]


def langchain(kind, **fields):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", kind], "kwargs": fields}


REQUESTS = {
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "tools": [{"name": "weather", "input_schema": SCHEMA}],
        "messages": [
            says("user", "Weather?"),
            says("assistant", [{"type": "tool_use", "id": "c1", "name": "weather", "input": CITY}]),
            says("user", [{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "Rain"}]}]),
        ],
    },
    "responses": {
        "instructions": "Be brief.",
        "tools": [{"type": "function", "name": "weather", "parameters": SCHEMA}],
        "input": [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"},
            {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "weather", "arguments": '{"city":"Oslo"}'},
            {"type": "function_call_output", "call_id": "c1", "output": "Rain"},
        ],
    },
    "gemini": {
        "config": {
            "system_instruction": {"parts": [{"text": "Be brief."}]},
            "tools": [{"function_declarations": [{"name": "weather", "parameters": SCHEMA}]}],
        },
        "contents": [
            {"role": "user", "parts": [{"text": "Weather?", "function_call": None}]},
            {"role": "model", "parts": [{"functionCall": {"id": "c1", "name": "weather", "args": CITY}}]},
            {"role": "user", "parts": [{"function_response": {"id": "c1", "response": "Rain"}}]},
        ],
    },
    "bedrock": {
        "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        "toolConfig": {"tools": [{"toolSpec": {"name": "weather", "inputSchema": {"json": SCHEMA}}}]},
        "messages": [
            says("user", [{"text": "Weather?"}]),
            says("assistant", [{"toolUse": {"toolUseId": "c1", "name": "weather", "input": CITY}}]),
            says("user", [{"toolResult": {"toolUseId": "c1", "content": [{"text": "Rain"}]}}]),
        ],
    },
    "vercel": {
        "system": "Be brief.",
        "tools": [json.dumps({"type": "function", "name": "weather", "inputSchema": SCHEMA})],
        "messages": [
            says("user", "Weather?"),
            says("assistant", [{"type": "tool-call", "toolCallId": "c1", "toolName": "weather", "input": CITY}]),
            says("tool", [{"type": "tool-result", "toolCallId": "c1", "output": {"type": "text", "value": "Rain"}}]),
        ],
    },
    "genkit": {
        "tools": [{"name": "weather", "inputSchema": SCHEMA}],
        "messages": [
            says("system", [{"text": "Be brief."}]),
            says("user", [{"text": "Weather?"}]),
            says("model", [{"toolRequest": {"ref": "c1", "name": "weather", "input": CITY}}]),
            says("tool", [{"toolResponse": {"ref": "c1", "output": "Rain"}}]),
        ],
    },
    "langchain serialised": {
        "tools": TOOLS,
        "messages": [
            [
                langchain("SystemMessage", content="Be brief."),
                langchain("HumanMessage", content="Weather?"),
                langchain("AIMessageChunk", content="", tool_calls=[{"id": "c1", "name": "weather", "args": CITY}]),
                langchain("ToolMessage", content="Rain", tool_call_id="c1"),
            ]
        ],
    },
    "langchain in its other forms": [
        ["system", "Be brief."],
        {"type": "human", "data": {"content": "Weather?"}},
        {"type": "ai", "content": "", "additional_kwargs": {"tool_calls": CALLS}},
        {"type": "tool", "content": "Rain", "tool_call_id": "c1"},
        says("tool", TOOLS[0]),
    ],
    "koog's call, and the result of Microsoft Agent Framework": {
        "tools": TOOLS,
        "messages": [
            *CONVERSATION[:2],
            says("tool", json.dumps(CALLS)),
            says(
                "tool",
                [{"type": "tool_call_response", "id": "c1", "response": '{"type":"function_result","result":"Rain"}'}],
            ),
        ],
    },
    "opentelemetry parts": {
        "tools": TOOLS,
        "messages": [
            {"role": "system", "parts": [{"type": "text", "content": "Be brief."}]},
            {"role": "user", "parts": [{"type": "text", "content": "Weather?"}]},
            {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "weather", "arguments": CITY}]},
            {"role": "user", "parts": [{"type": "tool_call_response", "id": "c1", "result": "Rain"}]},
        ],
    },
}

REPLIES = {
    "openai": {"choices": [{"message": says("assistant", "One moment.", reasoning_content="Hm.", tool_calls=CALLS)}]},
    "anthropic": {
        "type": "message",
        "role": "assistant",
        "usage": {"input_tokens": 5},
        "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "x"},
            {"type": "redacted_thinking", "data": "x"},
            {"type": "text", "text": "One moment."},
            {"type": "tool_use", "id": "c1", "name": "weather", "input": CITY},
        ],
    },
    "responses": {
        "output": [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "One moment."}]},
            {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": '{"city":"Oslo"}'},
        ]
    },
    "gemini": {
        "candidates": [
            {
                "content": {
                    "role": "model",
                    "parts": [
                        {"text": "Hm.", "thought": True},
                        {"text": "One moment."},
                        {"function_call": {"id": "c1", "name": "weather", "args": CITY}, "thought_signature": "x"},
                    ],
                }
            }
        ]
    },
    "bedrock": {
        "output": {
            "message": says(
                "assistant",
                [
                    {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "x"}}},
                    {"text": "One moment."},
                    {"toolUse": {"toolUseId": "c1", "name": "weather", "input": CITY}},
                ],
            )
        }
    },
    "langchain, with the call in two places": {
        "generations": [
            [
                {
                    "message": langchain(
                        "AIMessage",
                        content=["One moment.", {"type": "tool_use", "id": "c1", "name": "weather", "input": CITY}],
                        tool_calls=[{"id": "c1", "name": "weather", "args": CITY}],
                        additional_kwargs={"reasoning_content": "Hm."},
                    )
                }
            ]
        ]
    },
    "bare blocks": [
        {"type": "reasoning", "content": "Hm."},
        {"type": "text", "text": "One moment."},
        {"type": "tool-call", "toolCallId": "c1", "toolName": "weather", "args": CITY},
    ],
}


@pytest.mark.parametrize("encode", [copy.deepcopy, json.dumps])
@pytest.mark.parametrize("shape", REQUESTS)
def test_every_request_shape_gives_the_same_conversation(shape, encode):
    assert as_request(encode(REQUESTS[shape])) == {"messages": CONVERSATION, "tools": TOOLS}


@pytest.mark.parametrize("encode", [copy.deepcopy, json.dumps])
@pytest.mark.parametrize("shape", REPLIES)
def test_every_reply_shape_gives_the_same_message(shape, encode):
    assert as_reply(encode(REPLIES[shape])) == says(
        "assistant", "One moment.", reasoning_content="Hm.", tool_calls=CALLS
    )


def test_openai_messages_pass_through_unchanged():
    picture = [{"type": "text", "text": "See"}, {"type": "image_url", "image_url": {"url": "https://example.com/a"}}]
    messages = [*CONVERSATION, says("user", picture, name="ann"), says("assistant", "A"), says("assistant", "B")]
    assert as_request({"messages": messages, "tools": TOOLS}) == {"messages": messages, "tools": TOOLS}
    assert as_reply(CONVERSATION[2]) == CONVERSATION[2]


@pytest.mark.parametrize(
    "text",
    [
        "Hello",
        '[{"role":"user","parts":[{"type":"text","content":"cut sho',
        '{"reasoning": "Because.", "answer": 3}',
        '{"question": "Which?", "choices": [{"text": "A"}, {"text": "B"}]}',
        '{"parts": [{"sku": 1}], "total": 2}',
        '{"text": "Hi", "language": "en"}',
        '{"input": "x", "expected": "y"}',
        '["a", "b"]',
        "[1, 2]",
    ],
)
def test_what_is_no_conversation_stays_as_it_was_written(text):
    assert as_request(text) == {"messages": [says("user", text)], "tools": None}
    assert as_reply(text) == says("assistant", text)


@pytest.mark.parametrize("empty", [None, "", "{}", [], {"messages": None, "tools": None}])
def test_no_content_gives_no_request(empty):
    assert as_request(empty) is None


def test_instructions_that_are_also_a_message_appear_once():
    assert as_request(CONVERSATION, system="Be brief.")["messages"] == CONVERSATION


def test_results_come_before_what_the_user_says_next():
    blocks = [{"type": "text", "text": "And?"}, {"type": "tool_result", "tool_use_id": "c1", "content": [{"n": 1}]}]
    assert as_request([says("user", blocks)])["messages"] == [
        says("tool", '[{"n":1}]', tool_call_id="c1"),
        says("user", "And?"),
    ]


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}},
        {"inline_data": {"mime_type": "image/png", "data": "AAAA"}},
        {"type": "blob", "modality": "image", "mime_type": "image/png", "content": "AAAA"},
        {"type": "input_image", "image_url": "data:image/png;base64,AAAA"},
    ],
)
def test_images_become_image_urls(part):
    [message] = as_request([says("user", [part])])["messages"]
    assert message["content"] == [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]


def test_an_unknown_part_is_kept_as_json():
    assert as_reply(says("assistant", [{"type": "hologram", "n": 1}]))["content"] == '{"type":"hologram","n":1}'


def test_tools_that_the_provider_ran_are_calls_with_their_results():
    blocks = [
        {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s1", "content": "Found"},
    ]
    assert as_reply(says("assistant", blocks)) == says(
        "assistant",
        None,
        tool_calls=[call("s1", "web_search", "{}")],
        tool_results=[says("tool", "Found", tool_call_id="s1")],
    )
    reply = as_reply({"output": [{"type": "web_search_call", "id": "w1", "status": "completed"}]})
    assert reply["tool_calls"] == [call("w1", "web_search", '{"status":"completed"}')]


def test_a_built_in_tool_stays_as_it_is():
    built_in = [{"type": "web_search_20250305", "name": "web_search"}, {"type": "code_interpreter"}]
    assert as_tools(built_in) == built_in


VOCABULARY = """role type content parts text messages tool_calls function name arguments user assistant tool id choices
message output tool_use tool_result reasoning lc kwargs data system tools toolUse image source additional_kwargs"""
WORDS = st.sampled_from(VOCABULARY.split())


@given(st.recursive(st.none() | st.integers() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner)))
def test_any_json_converts_without_being_changed(value):
    before = copy.deepcopy(value)
    request, reply = as_request(value), as_reply(value)
    assert request is None or all(isinstance(message["role"], str) for message in request["messages"])
    assert reply is None or reply["role"] == "assistant"
    assert value == before


def test_koogs_reply_holds_its_calls_as_text():
    reply = as_reply([says("assistant", json.dumps(CALLS), finish_reason="tool_calls")])
    assert reply == says("assistant", None, tool_calls=CALLS)
