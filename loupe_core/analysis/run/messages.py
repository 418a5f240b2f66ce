"""Messages and values in a form that can be compared: without ids, and with keys in a fixed order."""

import re
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from loupe_core.importers.decoding import dumps, unwrapped

Form = Callable[[Any], str]

_DATA_URL = re.compile(r"data:([\w.+/-]*);base64,([A-Za-z0-9+/=_-]{64,})")
_encode = msgspec.json.Encoder(order="sorted").encode

# The `type` of a tool call or result in a framework's own form, and keys that it must have as well.
_CALL_SHAPES = {
    "tool": {"tool_call_id", "content"},
    "tool_call": {"name", "args"},
    "tool_use": {"name", "input"},
    "tool_result": {"tool_use_id"},
    "function": {"function"},
    "function_call": {"name", "arguments"},
}
_ROLES = ("system", "developer", "user", "assistant", "tool")
_MESSAGE_TYPES = ("system", "human", "ai")  # LangChain has these in place of roles.
_BOOKKEEPING = {"id", "call_id", "tool_call_id", "tool_use_id", "usage", "usage_metadata", "response_metadata"}


class ToolCall(NamedTuple):
    name: str
    arguments: str
    id: str


class Message(NamedTuple):
    role: str
    text: str
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    answers: str = ""  # The id of the call that a tool message answers.

    @property
    def key(self) -> int:
        """Equal for a reply and its copy in a later request, which often lacks the reasoning."""
        return hash((self.role, self.text, *sorted(call[:2] for call in self.calls)))


def canonical(value: Any, *, may_hold_messages: bool = False) -> str:
    """Text as it is, and JSON, also inside a string, compact and with sorted keys. Inline files become a note.

    The ids of tool calls are dropped. With `may_hold_messages`, so are the ids and usage of messages. That suits the
    state that a framework passes between its steps, but not a tool's data, in which `id` is a real value.
    """
    if value is None:
        return ""
    inner = unwrapped(value)
    try:
        text = inner if isinstance(inner, str) else _encode(_without_bookkeeping(inner, may_hold_messages)).decode()
        return _without_files(text)
    except RecursionError:  # Only JSON inside a string can be this deep.
        return str(value)


def as_written(value: Any) -> str:
    """A value for display. Unlike the form for comparing, it is not sorted, and only inline files are removed."""
    return "" if value is None else _without_files(value if isinstance(value, str) else dumps(value).decode())


def request_of(given: Any, form: Form = canonical) -> list[Message]:
    """The messages in a model call's input."""
    return [message_of(message, form) for message in given["messages"]] if given else []


def message_of(message: Any, form: Form = canonical) -> Message:
    """Parse a message in OpenAI chat form. Anything in another form is kept as text."""
    if not isinstance(message, dict):
        return Message("user", form(message))
    calls = message.get("tool_calls")
    return Message(
        str(message.get("role") or "user"),
        _text(message.get("content") or message.get("refusal"), form),
        _text(message.get("reasoning_content"), form),
        tuple(_tool_call(call, form) for call in (calls if isinstance(calls, list) else [calls])) if calls else (),
        str(message.get("tool_call_id") or ""),
    )


def provider_results(reply: Any, form: Form = canonical) -> list[Message]:
    """The results of tools that the provider ran itself, such as a web search."""
    results = reply and reply.get("tool_results")
    return [message_of(result, form) for result in results] if isinstance(results, list) else []


def indented(text: str) -> str:
    """JSON laid out for reading, and any other text as it is."""
    try:
        return msgspec.json.format(text) if text[:1] in ("{", "[") else text
    except (msgspec.DecodeError, RecursionError):
        return text


def _without_files(text: str) -> str:
    """Replace inline files by a description. It has a checksum, so two different images still differ."""
    if ";base64," not in text:
        return text
    return _DATA_URL.sub(
        lambda file: (
            f"[{file[1] or 'file'}, {len(file[2].rstrip('=')) * 3 // 4:,} bytes, "
            f"checksum {zlib.crc32(file[2].encode()):08x}]"
        ),
        text,
    )


def _without_bookkeeping(value: Any, may_hold_messages: bool) -> Any:
    if isinstance(value, list):
        return [_without_bookkeeping(item, may_hold_messages) for item in value]
    if not isinstance(value, dict):
        return value
    kind = value.get("type")
    is_call = isinstance(kind, str) and kind in _CALL_SHAPES and value.keys() >= _CALL_SHAPES[kind]
    is_message = (
        may_hold_messages
        and (value.get("role") in _ROLES or kind in _MESSAGE_TYPES)
        and not value.keys().isdisjoint(("content", "parts", "tool_calls"))
    )
    dropped = _BOOKKEEPING if is_message or is_call else ("tool_call_id",)
    return {
        key: _without_bookkeeping(item, may_hold_messages and not is_call)
        for key, item in value.items()
        if key not in dropped
    }


def _text(content: Any, form: Form) -> str:
    if content is None:
        return ""
    return "\n".join(_part(part, form) for part in content) if isinstance(content, list) else form(content)


def _part(part: Any, form: Form) -> str:
    match part:
        case {"type": "text", "text": text} | {"type": "image_url", "image_url": {"url": text}}:
            return form(text)
    return form(part)


def _tool_call(call: Any, form: Form) -> ToolCall:
    if not isinstance(call, dict):
        return ToolCall("", form(call), "")
    function = call.get("function")
    if not isinstance(function, dict):
        return ToolCall(str(call.get("name") or ""), form(call), str(call.get("id") or ""))
    return ToolCall(str(function.get("name") or ""), form(function.get("arguments")), str(call.get("id") or ""))
