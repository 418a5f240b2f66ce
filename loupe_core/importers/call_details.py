"""Facts about one call that sources record in many places: a model call's settings, and a tool call's id."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from loupe_core.importers.decoding import loads, unwrapped
from loupe_core.schema.spans import Content

# Keys are compared in lower case and without underscores, so that `max_tokens` and `maxTokens` are the same.
_SETTINGS = {
    name.replace("_", ""): name
    for name in (
        *("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "max_tokens", "stop"),
        *("tool_choice", "parallel_tool_calls", "response_format", "reasoning", "reasoning_effort", "thinking"),
        *("logit_bias", "verbosity", "web_search_options"),
    )
} | {
    **dict.fromkeys(("maxcompletiontokens", "maxoutputtokens", "maxnewtokens"), "max_tokens"),
    "stopsequences": "stop",
    "thinkingconfig": "thinking",
    "effort": "reasoning_effort",
    "outputformat": "response_format",
}
_PREFIX = re.compile(r"^(gen_ai\.request\.|llm\.(request\.|anthropic\.)?|ai\.(settings|prompt)\.|metadata\.ls_)")
# Objects that hold settings: the whole request, or its parameters.
_HOLDER = re.compile(
    r"^input(\.value)?$|(invocation|model(_request)?)[._]?(param(eter)?s|settings)$|^(generation|inference)?_?config$",
    re.IGNORECASE,
)
_NOT_SET: tuple[object, ...] = (
    None,
    "",
    [],
    {},
    "Infinity",
    "NOT_GIVEN",
)  # Langfuse writes Infinity for no token limit.
_FORMAT_HOLDERS = ("text", "output_config")  # In the Responses API, and in Anthropic's.
_IN_FORMAT_HOLDERS = {"format": "response_format", "effort": "effort", "verbosity": "verbosity"}
_CALL_IDS = ("gen_ai.tool.call.id", "tool_call_id", "metadata.tool_call_id", "tool_use_id", "call_id")


def request_settings(attributes: dict[str, Any]) -> dict[str, Any]:
    """The settings that shape a model's reply, such as `temperature`, under the same names for all sources."""
    found: dict[str, Any] = {}
    for key, value in attributes.items():
        name, is_holder = _meaning(key)
        if name == "web_search_options" and value == {}:  # It turns the search on.
            found[name] = value
        elif name and (setting := _decoded(value)) not in _NOT_SET:
            is_text = name == "stop" and not isinstance(setting, list)  # A stop sequence may look like a number.
            found[name] = value if is_text else setting
        elif key in _FORMAT_HOLDERS and isinstance(inner := unwrapped(value), dict):
            found |= request_settings({setting: inner.get(key) for key, setting in _IN_FORMAT_HOLDERS.items()})
        elif is_holder and isinstance(inner := unwrapped(value), dict):
            found = request_settings(inner) | found
    return found


def tool_call_id(content: Content) -> str | None:
    """The id under which a model asked for this tool call. LangChain keeps it in the input or the result."""
    ids = [content.attributes.get(key) for key in _CALL_IDS]
    match unwrapped(content.input):
        case {"type": "tool_call", "id": call_id}:
            ids.append(call_id)
    match unwrapped(content.output):
        case {"tool_call_id": call_id}:
            ids.append(call_id)
    return next((one for one in ids if one and isinstance(one, str)), None)


@lru_cache(maxsize=4096)
def _meaning(key: str) -> tuple[str | None, bool]:
    """The setting that `key` names, and whether it names an object of settings."""
    return _SETTINGS.get(_PREFIX.sub("", key).replace("_", "").lower()), bool(_HOLDER.search(key))


def _decoded(value: Any) -> Any:
    """One source writes 1, another 1.0, and a third "1"."""
    if isinstance(value, str) and value not in _NOT_SET:
        with suppress(ValueError):
            value = loads(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value
