"""One item of a conversation as OpenAI messages. An item that holds tool results becomes several."""

from typing import Any

from loupe_core.importers.decoding import unwrapped
from loupe_core.importers.messages.parts import OPENAI_PARTS, Json, Parts, first, tool_message, type_of

_OPENAI_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_ROLES = {
    **{role: role for role in _OPENAI_ROLES},
    **dict.fromkeys(("ai", "model", "chatbot", "tool-call"), "assistant"),
    "human": "user",
    "tool-response": "tool",
}
_BODIES = {"content", "contents", "parts", "blocks", "text", "toolCalls", "function_call", "reasoning_content"}
_FOREIGN_KEYS = {"parts", "blocks", "contents", "additional_kwargs", "type"}


def is_turn(item: Any) -> bool:
    """Whether the value is a message, or an item that can be converted to one."""
    item = _unpacked(item)
    if not isinstance(item, dict):
        return False
    if item.get("role") in _OPENAI_ROLES or "tool_calls" in item or item.keys() - {"role"} == {"parts"}:
        return True
    return bool(_role(item) and not _BODIES.isdisjoint(item)) or is_fragment(item)


def is_fragment(item: Any) -> bool:
    """Whether the value is one of the Responses API's items that have no role: reasoning, a call or its output."""
    if not isinstance(item, dict) or "role" in item:
        return False
    return type_of(item) == "reasoning" or type_of(item).endswith(("_call", "_call_output"))


def convert(item: Any, *, default_role: str) -> list[Json]:
    """Convert one item. A value that is not a message becomes the content of one."""
    item = _unpacked(item)
    if _is_openai(item):
        return [item]
    parts = Parts()
    if is_fragment(item) or not is_turn(item):
        parts.add(item)
        return _messages("assistant" if is_fragment(item) or parts.calls else default_role, parts)

    role = _role(item) or default_role
    extra = item["additional_kwargs"] if isinstance(item.get("additional_kwargs"), dict) else {}
    content = first(item, "parts", "contents", "blocks", "content", "text")
    if thought := first(extra | item, "reasoning_content", "reasoning", "thinking"):
        parts.add({"type": "reasoning", "text": thought})
    parts.add(content)
    if role == "tool" and not parts.results and not parts.calls:
        shown = parts.joined() if "content" not in item else content
        return [tool_message(extra | item | {"content": shown})]
    calls = unwrapped(first(item, "tool_calls", "toolCalls") or extra.get("tool_calls") or item.get("function_call"))
    for call in calls if isinstance(calls, list) else [calls]:
        if isinstance(call, dict):
            parts.add_call(call)
    parts.add(item.get("refusal"))
    return _messages("assistant" if parts.calls else role, parts, name=item.get("name"))


def _messages(role: str, parts: Parts, *, name: Any = None) -> list[Json]:
    message: Json = {"role": role, "content": parts.joined()}
    if parts.thoughts:
        message["reasoning_content"] = "\n".join(parts.thoughts)
    if parts.calls:
        message["tool_calls"] = parts.calls
    if parts.results and not (parts.content or parts.thoughts or parts.calls):
        return parts.results
    if name:
        message["name"] = name
    # A result follows the call that it answers, and comes before what the user says next.
    return [message, *parts.results] if role == "assistant" else [*parts.results, message]


def _role(item: Json) -> str | None:
    if isinstance(role := item.get("role"), str) and role:
        role = role.lower().removeprefix("messagerole.")
        return _ROLES.get(role, role)
    # LangChain and AutoGen name the role in the type: `human`, `AIMessageChunk`, `UserMessage`.
    label = type_of(item).lower().removesuffix("chunk").removesuffix("message")
    return _ROLES.get(label) if label != "function" else None


def _unpacked(item: Any) -> Any:
    """Take a message out of the wrappers that LangChain and Koog serialise it in."""
    if isinstance(item, list) and len(item) == 2 and isinstance(item[0], str) and item[0] in _ROLES:
        return {"role": item[0], "content": item[1]}
    if isinstance(item, dict):
        asks = item.get("finish_reason") == "tool_calls" or (item.get("role") == "tool" and "tool_call_id" not in item)
        if asks and (calls := _koog_calls(item.get("content"))):
            return {"role": "assistant", "content": None, "tool_calls": calls}
        if "lc" in item and isinstance(item.get("kwargs"), dict) and isinstance(path := item.get("id"), list) and path:
            return {"type": path[-1]} | item["kwargs"]
        if item.keys() == {"type", "data"} and isinstance(item["data"], dict):
            return {"type": item["type"]} | item["data"]
    return item


def _koog_calls(content: Any) -> list[Any]:
    """Koog writes the model's tool calls as the content of its reply, and later of a `tool` message."""
    calls = unwrapped(content)
    found = isinstance(calls, list) and all(isinstance(c, dict) and c.keys() >= {"id", "function"} for c in calls)
    return calls if found else []


def _is_openai(item: Any) -> bool:
    if not isinstance(item, dict) or item.get("role") not in _OPENAI_ROLES or not _FOREIGN_KEYS.isdisjoint(item):
        return False
    content, calls = item.get("content"), item.get("tool_calls") or []
    if not isinstance(content, list):
        plain = isinstance(content, str) or (content is None and bool(calls or "content" in item))
    else:
        plain = all(isinstance(part, dict) and type_of(part) in OPENAI_PARTS & part.keys() for part in content)
    return plain and isinstance(calls, list) and all(map(_is_openai_call, calls)) and "toolCalls" not in item


def _is_openai_call(call: Any) -> bool:
    function = call.get("function") if isinstance(call, dict) and "type" in call else None
    return isinstance(function, dict) and isinstance(function.get("arguments"), str)
