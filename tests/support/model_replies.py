"""One answer, whole and streamed, as each model API sends it: a thought, a sentence and a call of `weather`."""

ARGUMENTS = '{"city": "Oslo"}'
HALVES = ARGUMENTS[:7], ARGUMENTS[7:]
MODEL = "gpt-4o-2024-08-06"

CHAT_USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 20,
    "total_tokens": 120,
    "prompt_tokens_details": {"cached_tokens": 60},
    "completion_tokens_details": {"reasoning_tokens": 5},
}
CHAT_MESSAGE = {
    "role": "assistant",
    "content": "Let me look.",
    "reasoning_content": "Think.",
    "tool_calls": [{"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}],
}
_CHAT = {"id": "chatcmpl-1", "created": 1, "model": MODEL}
CHAT = _CHAT | {
    "object": "chat.completion",
    "choices": [{"index": 0, "finish_reason": "tool_calls", "message": CHAT_MESSAGE}],
    "usage": CHAT_USAGE,
}


def _chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return _CHAT | {"object": "chat.completion.chunk", "choices": [choice]}


_FIRST_HALF = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "weather", "arguments": HALVES[0]}}
CHAT_EVENTS = [
    _chunk(role="assistant", reasoning_content="Think."),
    _chunk(content="Let me "),
    _chunk(content="look."),
    _chunk(tool_calls=[_FIRST_HALF]),
    _chunk(tool_calls=[{"index": 0, "function": {"arguments": HALVES[1]}}]),
    _chunk("tool_calls"),
    _chunk() | {"choices": [], "usage": CHAT_USAGE},
]

_THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Think."}]}
_TEXT = {"type": "output_text", "text": "Let me look.", "annotations": []}
_SENTENCE = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [_TEXT]}
_CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "weather", "arguments": ARGUMENTS}
RESPONSE = {
    "id": "resp_1",
    "object": "response",
    "created_at": 1,
    "model": MODEL,
    "status": "completed",
    "output": [_THOUGHT, _SENTENCE, _CALL],
    "usage": {
        "input_tokens": 100,
        "output_tokens": 20,
        "input_tokens_details": {"cached_tokens": 60},
        "output_tokens_details": {"reasoning_tokens": 5},
    },
}
_IN_SENTENCE = {"output_index": 1, "content_index": 0, "item_id": "msg_1", "sequence_number": 0, "logprobs": []}
RESPONSE_EVENTS = [
    {"type": "response.created", "response": RESPONSE | {"status": "in_progress", "output": [], "usage": None}},
    {"type": "response.output_item.added", "output_index": 0, "item": _THOUGHT},
    {"type": "response.output_item.added", "output_index": 1, "item": _SENTENCE | {"content": []}},
    {"type": "response.content_part.added", "part": _TEXT | {"text": ""}} | _IN_SENTENCE,
    {"type": "response.output_text.delta", "delta": "Let me "} | _IN_SENTENCE,
    {"type": "response.output_text.delta", "delta": "look."} | _IN_SENTENCE,
    {"type": "response.output_item.done", "output_index": 1, "item": _SENTENCE},
    {"type": "response.completed", "response": RESPONSE},
]

_TOOL_USE = {"type": "tool_use", "id": "call_1", "name": "weather", "input": {"city": "Oslo"}}
MESSAGE = {
    "id": "msg_1",
    "type": "message",
    "role": "assistant",
    "model": "claude-sonnet-4-5-20250929",
    "stop_reason": "tool_use",
    "content": [
        {"type": "thinking", "thinking": "Think.", "signature": "s"},
        {"type": "text", "text": "Let me look."},
        _TOOL_USE,
    ],
    "usage": {
        "input_tokens": 10,
        "output_tokens": 20,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 30,
        "cache_creation": {"ephemeral_1h_input_tokens": 25, "ephemeral_5m_input_tokens": 5},
        "output_tokens_details": {"thinking_tokens": 5},
    },
}


def _block(index, start, delta_type, key, *pieces):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    for piece in pieces:
        yield {"type": "content_block_delta", "index": index, "delta": {"type": delta_type, key: piece}}
    yield {"type": "content_block_stop", "index": index}


_STARTED = MESSAGE | {"content": [], "stop_reason": None, "usage": MESSAGE["usage"] | {"output_tokens": 1}}
MESSAGE_EVENTS = [
    {"type": "message_start", "message": _STARTED},
    *_block(0, {"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", "Think."),
    *_block(1, {"type": "text", "text": ""}, "text_delta", "text", "Let me ", "look."),
    *_block(2, _TOOL_USE | {"input": {}}, "input_json_delta", "partial_json", *HALVES),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 20}},
    {"type": "message_stop"},
]
