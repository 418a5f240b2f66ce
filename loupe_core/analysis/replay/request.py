"""The Chat Completions request that repeats a recorded call."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from loupe_core.analysis.run.messages import message_of
from loupe_core.importers.call_details import request_settings
from loupe_core.importers.decoding import unwrapped
from loupe_core.importers.messages.parts import OPENAI_PARTS
from loupe_core.schema.spans import Content

Json = dict[str, Any]
Obstacle = Literal["no_content", "cut_off", "kept_by_provider"]

_AS_THEY_ARE = (
    *("temperature", "top_p", "seed", "frequency_penalty", "presence_penalty"),
    *("max_tokens", "stop", "reasoning_effort", "verbosity"),
)
_MESSAGE_KEYS = ("role", "content", "name", "tool_calls", "tool_call_id", "refusal", "reasoning_content")
_CHOICES = {"auto": "auto", "none": "none", "required": "required", "any": "required"}
# What exporters leave where they shortened or removed content.
_CUT = re.compile(
    r"(\[|<|\()(\.\.\.|…)? ?(content |output |value |message )?truncated[^\]>)\n]{0,80}[\]>)]\W*$"
    r"|(\.\.\.|…) ?truncated\W*$|^__REDACTED__$|^<redacted>$|^redacted-by-litellm$|@@@langfuseMedia:",
    re.IGNORECASE,
)
_START_OF_MESSAGES = re.compile(
    r'\s*[\[{][\s\[{]*"(role"\s*:\s*"(system|developer|user|assistant|model|tool)"'
    r'|(messages|parts|contents|choices|lc)"\s*:)'
)


class Request(NamedTuple):
    """`body` has no model. `dropped` names what the recorded request had and this API cannot express."""

    body: Json
    dropped: tuple[str, ...]


def obstacle(content: Content) -> Obstacle | None:
    """Why the call cannot be sent again."""
    if not (content.input and content.input["messages"]):
        return "no_content"
    if content.attributes.get("previous_response_id") or content.attributes.get("conversation"):
        return "kept_by_provider"
    return "cut_off" if any(map(is_cut_off, content.input["messages"])) else None


def is_cut_off(message: Any) -> bool:
    """A limit on an attribute's length leaves broken JSON, which is then read as the text of one message."""
    content = message.get("content") if isinstance(message, dict) else message
    parts = content if isinstance(content, list) else [content]
    texts = (
        part.get("text") or str(part.get("image_url") or "")[:200] if isinstance(part, dict) else part for part in parts
    )
    return any(
        _CUT.search(text[-200:]) or (_START_OF_MESSAGES.match(text) and isinstance(unwrapped(text), str))
        for text in texts
        if isinstance(text, str)
    )


def has_result_without_call(request: Request) -> bool:
    """The trace lost a tool call, so any model would refuse the request."""
    messages = request.body["messages"]
    asked = [call["id"] for message in messages for call in _calls(message)]
    return any(one.get("role") == "tool" and one.get("tool_call_id") not in asked for one in messages)


def request_of(content: Content) -> Request:
    settings = request_settings(content.attributes)
    dropped: list[str] = []
    body: Json = {"messages": _with_call_ids(_joined(_message(one, dropped) for one in content.input["messages"]))}
    if not content.input.get("tools") and any(message_of(one).calls for one in (*body["messages"], content.output)):
        dropped.append("tool definitions that the trace does not have")
    if tools := [*_functions(content.input.get("tools") or (), dropped)]:
        body["tools"] = tools
    if isinstance(reasoning := settings.get("reasoning"), dict) and reasoning.get("effort"):
        settings["reasoning_effort"] = settings.pop("reasoning")["effort"]
    if isinstance(choice := settings.get("tool_choice"), dict) and choice.get("disable_parallel_tool_use"):
        settings["parallel_tool_calls"] = False
    for name, value in settings.items():
        if name in ("tool_choice", "parallel_tool_calls") and not content.input.get("tools"):
            continue
        if (sent := _setting(name, value, tools)) is None:
            dropped.append(name)
        else:
            body[name] = sent
    return Request(body, tuple(dict.fromkeys(dropped)))


def _message(message: Json, dropped: list[str]) -> Json:
    kept = {key: message[key] for key in _MESSAGE_KEYS if key in message}
    if message.get("tool_results"):
        dropped.append("results of built-in tools")
    if isinstance(parts := kept.get("content"), list):
        kinds = [part.get("type") if isinstance(part, dict) else "text" for part in parts]
        dropped += (f"{kind} parts of messages" for kind in kinds if kind not in OPENAI_PARTS)
        kept["content"] = [part for part, kind in zip(parts, kinds, strict=True) if kind in OPENAI_PARTS] or ""
    return kept


def _joined(messages: Iterable[Json]) -> list[Json]:
    """Some tracers record each parallel tool call as a message. The API wants the results right after each one."""
    joined: list[Json] = []
    for message in messages:
        last = joined[-1] if joined else {}
        if _calls(last) and _calls(message) and not message.get("content"):
            last["tool_calls"] = [*_calls(last), *_calls(message)]
        else:
            joined.append(message)
    return joined


def _with_call_ids(messages: list[Json]) -> list[Json]:
    """The API needs an id on each tool call and result. Gemini has none, and gives the results in order."""
    unanswered: list[str] = []
    for n, message in enumerate(messages):
        if calls := _calls(message):
            message["tool_calls"] = [call | {"id": call.get("id") or f"call_{n}_{k}"} for k, call in enumerate(calls)]
            unanswered = [call["id"] for call in message["tool_calls"]]
        elif message.get("role") == "tool" and unanswered:
            message["tool_call_id"] = message.get("tool_call_id") or unanswered[0]
            unanswered = [one for one in unanswered if one != message["tool_call_id"]]
    return messages


def _calls(message: Json) -> list[Json]:
    calls = message.get("tool_calls")
    return calls if isinstance(calls, list) and all(isinstance(call, dict) for call in calls) else []


def _functions(tools: Any, dropped: list[str]) -> Iterator[Json]:
    for tool in tools:
        if isinstance(tool, dict) and tool.get("type") == "function" and isinstance(tool.get("function"), dict):
            yield tool
        else:
            name = tool.get("name") or tool.get("type") or next(iter(tool), "") if isinstance(tool, dict) else tool
            dropped.append(f"the built-in tool {name}")


def _setting(name: str, value: Any, tools: list[Json]) -> Any:
    """The value for Chat Completions, or None if there is none."""
    if name == "response_format":
        return _response_format(value)
    if name == "tool_choice":
        return _tool_choice(value, [tool["function"].get("name") for tool in tools]) if tools else None
    if name == "parallel_tool_calls":
        return value if tools else None
    return value if name in _AS_THEY_ARE else None


def _tool_choice(choice: Any, names: list[Any]) -> Any:
    match choice:
        case {"function": {"name": name}} | {"name": name} | {"toolName": name} | str(name) if name in names:
            return {"type": "function", "function": {"name": name}}
        case {"type": str(mode)} | str(mode):
            return _CHOICES.get(mode.lower())
    return None


def _response_format(given: Any) -> Json | None:
    match given:
        case {"type": "json_schema", "json_schema": dict()} | {"type": "json_object" | "text"}:
            return dict(given)
        case {"type": "json_schema" | "json", "schema": dict()}:  # As Responses, Anthropic and the AI SDK have it.
            schema = {key: given[key] for key in ("name", "description", "schema", "strict") if key in given}
            return {"type": "json_schema", "json_schema": {"name": "output"} | schema}
        case {"type": "json"} | "json" | "json_object":
            return {"type": "json_object"}
    return None
