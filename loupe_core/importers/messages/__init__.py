"""Convert any provider's or framework's conversation, or its JSON text, to OpenAI chat form.

A shape is recognised by its keys, not by the provider's name. A value that is not a conversation, such as a plain
prompt or truncated JSON, becomes the text of one message. Results share message objects, so do not change one in place.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from loupe_core.importers.decoding import dumps, loads, unwrapped
from loupe_core.importers.messages.parts import Json, Parts, as_text, first, is_part
from loupe_core.importers.messages.tools import as_tools, is_offered_tool
from loupe_core.importers.messages.turns import convert, is_fragment, is_turn

__all__ = ["as_reply", "as_request", "as_tools", "plain_content", "unconverted"]

_CONVERSATIONS = ("messages", "contents", "input", "prompt", "prompts")
_SYSTEMS = ("system", "system_instruction", "systemInstruction", "instructions", "system_prompt")
_REQUEST_KEYS = {"model", "tools", "config", *_SYSTEMS}
# Where a response keeps its message: OpenAI, Gemini, LangChain; then Responses and Bedrock, and most others.
_ALTERNATIVES = ("choices", "candidates", "generations")
_WRAPPERS = ("message", "delta", "output", "content")
_LONGEST_KEPT = 1 << 16  # Bytes of one message.
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class _Item(NamedTuple):
    """One element of a conversation, converted."""

    messages: list[Json]
    is_fragment: bool
    is_plain_turn: bool


def as_request(value: Any, *, system: Any = None) -> Json | None:
    """Convert a model call's input to `{"messages": [...], "tools": [...] or None}`, or None when it is empty.

    `system` is for sources that record the instructions apart. Messages in OpenAI form pass through unchanged.
    """
    if turns := _plain_turns(value):
        return {"messages": _instructed(_joined(turns), system), "tools": None}
    body, tools = unwrapped(value), None
    if isinstance(body, dict) and _is_request(body):
        config = body["config"] if isinstance(body.get("config"), dict) else {}
        system = first(config | body, *_SYSTEMS) or system
        tools = first(config | body, "tools", "toolConfig", "functions")
        value = first(body, *_CONVERSATIONS)
        body = unwrapped(value)

    items = _items(body, written=value)
    messages = _instructed(_converted([item for item in items if not is_offered_tool(item)], "user"), system)
    offered = as_tools(tools) or as_tools([item["content"] for item in items if is_offered_tool(item)])
    return {"messages": messages, "tools": offered or None} if messages or offered else None


def as_reply(value: Any) -> Json | None:
    """Convert a model call's output to one assistant message, or None when it is empty.

    Of several choices the first is taken. Results of tools that the provider ran itself go under `tool_results`.
    """
    body = unwrapped(value)
    inner = _message_of(body)
    messages = _converted(_items(inner, written=value if inner is body else inner), "assistant")
    if not messages:
        return None
    reply = _merged([message for message in messages if message["role"] != "tool"])
    results = [message for message in messages if message["role"] == "tool"]
    return reply | ({"tool_results": results} if results else {})


def plain_content(content: Any) -> str | list[Json] | None:
    """A message's content as one string, unless it holds more than text."""
    parts = Parts()
    parts.add(content)
    return parts.joined()


def unconverted(**sides: tuple[Any, Any]) -> Json:
    """From pairs of a value and its conversion, return the values that are whole requests or responses.

    Those hold more than messages.
    """
    return {
        name: value
        for name, (value, converted) in sides.items()
        if isinstance(value, dict) and isinstance(converted, dict) and not value.keys() <= converted.keys()
    }


def _is_request(body: Json) -> bool:
    """An application's own object may also have an `input` or a `prompt`. Such an object is kept whole."""
    if is_turn(body) or not (keys := body.keys() & _CONVERSATIONS):
        return False
    return bool(keys & {"messages", "contents"} or body.keys() & _REQUEST_KEYS or len(body) == 1)


def _instructed(messages: list[Json], system: Any) -> list[Json]:
    if system is not None and (instructions := plain_content(_without_role(unwrapped(system)))):
        stated = (plain_content(message.get("content")) for message in messages if message["role"] == "system")
        if instructions not in stated:
            return [{"role": "system", "content": instructions}, *messages]
    return messages


def _without_role(system: Any) -> Any:
    if isinstance(system, list):
        return [_without_role(item) for item in system]
    return first(system, "parts", "content") if isinstance(system, dict) and is_turn(system) else system


def _items(body: Any, *, written: Any) -> list[Any]:
    """The turns of a conversation. Other structured data stays unchanged."""
    while isinstance(body, list) and len(body) == 1 and isinstance(body[0], list) and not is_turn(body[0]):
        body = body[0]  # LangChain's batch of one.
    if body is None or body in ("", [], {}):
        return []
    items = body if isinstance(body, list) else [body]
    if any(map(is_turn, items)):
        return items
    if len(items) == 1 and isinstance(items[0], str):
        return items
    return [items] if any(map(is_part, items)) else [as_text(written)]


def _plain_turns(value: Any) -> list[_Item] | None:
    """The fast path for JSON text of a list of turns. Recently seen turns come from a cache, without decoding."""
    if not (isinstance(value, str) and value.startswith("[")):
        return None
    try:
        turns = _kept(map(bytes, _split(value)), "user")
    except (ValueError, RecursionError):
        return None
    return turns if all(turn.is_plain_turn for turn in turns) else None


def _converted(items: list[Any], default_role: str) -> list[Json]:
    return _joined(_kept(map(dumps, items), default_role))


def _kept(texts: Iterable[bytes], default_role: str) -> list[_Item]:
    return [(_recent if len(text) <= _LONGEST_KEPT else _item)(text, default_role) for text in texts]


def _item(text: bytes, default_role: str) -> _Item:
    item = loads(text)
    is_plain_turn = is_turn(item) and not is_offered_tool(item)
    return _Item(convert(item, default_role=default_role), is_fragment(item), is_plain_turn)


_recent = lru_cache(maxsize=512)(_item)  # Every request repeats the conversation so far.


def _joined(items: list[_Item]) -> list[Json]:
    """The Responses API splits an assistant's turn into items: reasoning, text, and each call. They are joined."""
    messages: list[Json] = []
    after_fragment = False
    for converted, fragment, _ in items:
        for message in converted:
            if (fragment or after_fragment) and messages and message["role"] == messages[-1]["role"] == "assistant":
                messages[-1] = _merged([messages[-1], message])
            else:
                messages.append(message)
        after_fragment = fragment
    return messages


def _merged(messages: list[Json]) -> Json:
    reply: Json = {}
    for message in messages:
        reply |= message
    contents = [message.get("content") for message in messages]
    reply["role"] = "assistant"
    if len(contents) != 1 or isinstance(contents[0], list):
        reply["content"] = plain_content(contents)
    if len(messages) > 1:
        if thoughts := [as_text(thought) for message in messages if (thought := message.get("reasoning_content"))]:
            reply["reasoning_content"] = "\n".join(thoughts)
        if calls := [call for message in messages for call in message.get("tool_calls") or ()]:
            reply["tool_calls"] = calls
    return reply


def _message_of(body: Any) -> Any:
    """Go down from a whole response to its message or its items."""
    if isinstance(body, list) and body and isinstance(body[0], dict) and is_turn(body[0].get("message")):
        body = body[0]  # A bare list of choices.
    if not isinstance(body, dict) or is_turn(body):
        return body
    if isinstance(choice := first(body, *_ALTERNATIVES), list) and choice:
        while isinstance(choice, list) and choice:
            choice = choice[0]
        if isinstance(choice, dict):
            if isinstance(message := first(choice, "message", "delta", "content"), dict):
                return message
            if "text" in choice and choice.keys() & {"finish_reason", "generation_info"}:
                return choice["text"]
    for key in _WRAPPERS:
        inner = _message_of(body.get(key))
        if is_turn(inner) or (isinstance(inner, list) and any(map(is_turn, inner))):
            return inner
    return body
