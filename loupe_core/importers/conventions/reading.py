"""A span's input and output, from its attributes and events. This runs only when a run is opened."""

from collections.abc import Sequence
from typing import Any, get_args

from loupe_core.importers.conventions import genai, logfire, loupe
from loupe_core.importers.conventions.base import Attributes, Event, Slot, Unread
from loupe_core.importers.conventions.registry import CONVENTIONS
from loupe_core.importers.conventions.values import decoded
from loupe_core.importers.messages import as_reply, as_request, as_tools, plain_content
from loupe_core.schema.spans import Content, Kind

_CONVERTED_SLOTS = ("request", "reply")
_PLAIN = str | None
_SOURCES = {
    slot: [source for convention in CONVENTIONS.values() for source in convention.content.get(slot, ())]
    for slot in get_args(Slot)
}


def content(kind: Kind, attributes: Attributes, events: Sequence[Event] = ()) -> Content:
    """Find the input and output. Every other attribute is kept, and the other events under `otel.events`."""
    unread = Unread(kind, dict(attributes), [])
    for event in [*events, *logfire.packed_events(unread.attributes)]:
        _add_event(unread, event)
    exact = loupe.exact_content(unread.attributes)
    found = Content(exact.get("input", _input(unread)), exact.get("output", _output(unread)), unread.attributes)
    if unread.events:
        found.attributes["otel.events"] = [event._asdict() for event in unread.events]
    return found


def _add_event(unread: Unread, event: Event) -> None:
    moved = [key for key in genai.CARRIED_BY_EVENTS if key in event.attributes and key not in unread.attributes]
    unread.attributes |= {key: event.attributes[key] for key in moved}
    rest = {key: value for key, value in event.attributes.items() if key not in moved}
    if rest or not moved:
        unread.events.append(event._replace(attributes=rest))


def _input(unread: Unread) -> Any:
    if unread.kind == "tool":
        return _arguments(decoded(_take(unread, "arguments", "input")))
    value = _take(unread, "request")
    if unread.kind != "llm" and value is None:
        return _arguments(decoded(_take(unread, "input")))
    request = as_request(_take(unread, "input") if value is None else value, system=_take(unread, "system"))
    if request is None:
        return None
    messages = [
        one if isinstance(one.get("content", ()), _PLAIN) else one | {"content": plain_content(one.get("content"))}
        for one in request["messages"]
    ]
    return {"messages": messages, "tools": request["tools"] or as_tools(_take(unread, "tools")) or None}


def _output(unread: Unread) -> Any:
    if unread.kind == "tool":
        return decoded(_take(unread, "result", "output"))
    value = _take(unread, "reply")
    if unread.kind != "llm" and value is None:
        return decoded(_take(unread, "output"))
    reply = as_reply(_take(unread, "output") if value is None else value)
    return reply and {"role": "assistant", "content": None} | reply


def _arguments(call: Any) -> Any:
    """Decorators record a call as `args` and `kwargs`. With keywords alone, those are the arguments."""
    only_keywords = isinstance(call, dict) and "kwargs" in call and call.keys() <= {"args", "kwargs"}
    return call["kwargs"] if only_keywords and not call.get("args") else call


def _is_object(value: Any) -> bool:
    return isinstance(decoded(value) if isinstance(value, str) and value.lstrip()[:1] == "{" else value, dict)


def _take(unread: Unread, *slots: Slot) -> Any:
    """The first value that any convention has for these slots."""
    for slot in slots:
        for source in _SOURCES[slot]:
            if (value := unread.attributes.get(source) if isinstance(source, str) else source(unread)) is None:
                continue
            # A whole request or response holds more than its messages, so it stays among the attributes.
            whole = (unread.kind == "llm" or slot in _CONVERTED_SLOTS) and _is_object(value)
            if isinstance(source, str) and not whole:
                del unread.attributes[source]
            return value
    return None
