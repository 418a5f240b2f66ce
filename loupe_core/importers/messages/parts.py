"""The pieces of one message, in any provider's spelling, sorted into text, reasoning, tool calls and tool results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from loupe_core.importers.decoding import dumps, unwrapped

Json = dict[str, Any]

OPENAI_PARTS = {"text", "image_url", "input_audio", "file", "refusal"}
_TEXTS = {"text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"}
_THOUGHTS = {"reasoning", "thinking", "redacted_thinking", "redacted_reasoning", "reasoning_content"}
_CALLS = ("tool_call", "tool_use", "function_call", "function")
_RESULTS = ("tool_call_response", "tool_result", "tool_return", "function_result", "_call_output")
_CALL_IDS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "ref", "id")
_TOOL_NAMES = ("name", "toolName", "tool_name")

# Gemini, Bedrock and Genkit give a part no type: its one key says what it is.
_KEYED = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse", "toolRequest"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult", "toolResponse"), "tool_result"),
    **dict.fromkeys(("reasoningContent", "reasoning"), "reasoning"),
    "text": "text",
}
_BESIDE_THE_KEY = {"thought", "thought_signature", "thoughtSignature", "metadata"}


@dataclass
class Parts:
    """What one message holds."""

    content: list[Json] = field(default_factory=list)
    thoughts: list[str] = field(default_factory=list)
    calls: list[Json] = field(default_factory=list)
    results: list[Json] = field(default_factory=list)

    def add(self, part: Any) -> None:
        """Sort a part or a list of them. One of an unknown type is kept as JSON text."""
        if isinstance(part, list):
            for item in part:
                self.add(item)
        elif isinstance(part, dict):
            self._add_typed(_typed(part))
        else:
            self._add_text(part)

    def _add_typed(self, part: Json) -> None:
        label = type_of(part)
        if label in _THOUGHTS:
            self.thoughts += filter(None, [_thought(part)])
        elif label.endswith(_RESULTS):
            self.results.append(tool_message(part))
        elif label.endswith(_CALLS) and first(part, "function", *_TOOL_NAMES):
            self.add_call(part)
        elif label.endswith("_call") and "id" in part:  # One of OpenAI's built-in tools, such as `web_search_call`.
            details = {key: value for key, value in part.items() if key not in ("type", "id", "call_id")}
            self.add_call(part | {"name": label.removesuffix("_call"), "arguments": details})
        elif label in _TEXTS and (text := first(part, "text", "content", "refusal")) is not None:
            self._add_text(text)
        elif label in OPENAI_PARTS - {"text"} and label in part:
            self.content.append(part)
        elif url := _image_url(label, part):
            self.content.append({"type": "image_url", "image_url": {"url": url}})
        elif part.keys() != {"cachePoint"}:
            self._add_text(part["json"] if part.keys() == {"json"} else part)

    def add_call(self, call: Json) -> None:
        """Add a tool call, unless it is here already: some sources list each both as a part and as a call."""
        function = call["function"] if isinstance(call.get("function"), dict) else call
        arguments = first(function, "arguments", "args", "input", "tool_kwargs")
        call_id = first(call, *_CALL_IDS)
        converted = {
            "id": call_id,
            "type": "function",
            "function": {
                "name": first(function, *_TOOL_NAMES),
                "arguments": "{}" if arguments is None else as_text(arguments),
            },
        }
        name = converted["function"]["name"]
        if not call_id or all((known["id"], known["function"]["name"]) != (call_id, name) for known in self.calls):
            self.calls.append(converted)

    def joined(self) -> str | list[Json] | None:
        """The content as one string when it is all text."""
        if any(part["type"] != "text" for part in self.content):
            return self.content
        return "\n".join(part["text"] for part in self.content) or None

    def _add_text(self, value: Any) -> None:
        if value is not None and value != "":
            self.content.append({"type": "text", "text": as_text(value)})


def first(mapping: Mapping[str, Any], *keys: str) -> Any:
    """The first of these values that is not None."""
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def as_text(value: Any) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else dumps(value).decode()


def type_of(part: Json) -> str:
    """A part's type in snake case, or "" when it has none."""
    label = first(part, "type", "part_kind", "block_type")
    return label.replace("-", "_") if isinstance(label, str) else ""


def is_part(value: Any) -> bool:
    """Whether the value is a part of a message, and not an application's own data."""
    label = type_of(_typed(value)) if isinstance(value, dict) else ""
    return label in _TEXTS or label in _THOUGHTS or label.endswith((*_CALLS, *_RESULTS))


def _typed(part: Json) -> Json:
    """Add a type to a part that has only one key. An object with more keys is the application's own data."""
    keys = [key for key, value in part.items() if value is not None and key not in _BESIDE_THE_KEY]
    if len(keys) != 1 or keys[0] not in _KEYED:
        return part
    inner = part[keys[0]]
    label = "reasoning" if part.get("thought") else _KEYED[keys[0]]
    return (inner if isinstance(inner, dict) else {"text": inner}) | {"type": label}


def tool_message(result: Json) -> Json:
    """The `tool` message for a tool's result."""
    value = first(result, "response", "result", "output", "content")
    if isinstance(value, dict) and value.keys() == {"type", "value"}:  # Vercel
        value = value["value"]
    elif isinstance(inner := unwrapped(value), dict) and type_of(inner) == "function_result":  # Microsoft's agents
        value = inner.get("result", inner)
    content: Any = "" if value is None else as_text(value)
    if isinstance(value, list) and value and all(map(_is_block, value)):
        parts = Parts()
        parts.add(value)
        content = parts.joined() or ""
    message = {"role": "tool", "tool_call_id": first(result, *_CALL_IDS), "content": content}
    return message | ({"name": name} if (name := first(result, *_TOOL_NAMES)) else {})


def _is_block(value: Any) -> bool:
    """Whether the value is a content block, and not an item of a list that a tool returned."""
    if not isinstance(value, dict):
        return False
    label = type_of(value)
    return (label in _TEXTS and "text" in value) or label == "image" or value.keys() in ({"text"}, {"json"})


def _thought(value: Any) -> str:
    """The readable text of a reasoning part. Encrypted reasoning has none."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(_thought, value)))
    if isinstance(value, dict):
        keys = ("thinking", "reasoning", "reasoningText", "reasoning_content", "text", "content", "summary")
        return next(filter(None, (_thought(value.get(key)) for key in keys)), "")
    return value if isinstance(value, str) else ""


def _image_url(label: str, part: Json) -> str | None:
    source = first(part, "source", "inline_data", "inlineData", "file_data", "fileData", "media")
    source = source if isinstance(source, dict) else part
    media = str(first(source, "media_type", "mediaType", "mime_type", "mimeType", "contentType") or "")
    if "image" not in label and part.get("modality") != "image" and not media.startswith("image/"):
        return None
    url = first(source, "url", "uri", "image_url", "image", "file_uri", "fileUri")
    if isinstance(url, str):
        return url
    data = first(source, "data", "content")
    return f"data:{media};base64,{data}" if isinstance(data, str) else None
