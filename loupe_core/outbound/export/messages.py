"""Messages in OpenAI chat form, written in the two conventions. Recorded messages may have any shape inside."""

from collections.abc import Iterator
from typing import Any

from loupe_core.importers.decoding import dumps
from loupe_core.importers.otlp.values import Json, objects


def text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else dumps(value).decode()


def gen_ai_messages(request: Json | None, reply: Json | None) -> Json:
    attributes = {}
    if request:
        attributes["gen_ai.input.messages"] = text([_with_parts(message) for message in objects(request["messages"])])
        attributes["gen_ai.tool.definitions"] = text([_definition(t) for t in objects(request.get("tools"))] or None)
    if reply:
        finish_reason = "tool_call" if reply.get("tool_calls") else "stop"
        attributes["gen_ai.output.messages"] = text([_with_parts(reply) | {"finish_reason": finish_reason}])
    return attributes


def openinference_messages(request: Json | None, reply: Json | None) -> Json:
    attributes: Json = {}
    if request:
        for n, message in enumerate(objects(request["messages"])):
            attributes.update(_flattened(f"llm.input_messages.{n}.message", message))
        for n, tool in enumerate(objects(request.get("tools"))):
            attributes[f"llm.tools.{n}.tool.json_schema"] = text(tool)
    if reply:
        attributes.update(_flattened("llm.output_messages.0.message", reply))
    return attributes


def _function(call_or_tool: Json) -> Json:
    function = call_or_tool.get("function")
    return function if isinstance(function, dict) else {}


def _definition(tool: Json) -> Json:
    return {"type": "function"} | _function(tool) if _function(tool) else tool


def _with_parts(message: Json) -> Json:
    content = message.get("content")
    if message.get("role") == "tool":
        result = {"type": "tool_call_response", "id": message.get("tool_call_id"), "response": content}
        return {"role": "tool", "parts": [result]}
    parts = [{"type": "reasoning", "content": thought}] if (thought := message.get("reasoning_content")) else []
    parts += map(_part, objects(content) or ([{"type": "text", "text": text(content)}] if content else []))
    for call in objects(message.get("tool_calls")):
        parts.append({"type": "tool_call", "id": call.get("id")} | _function(call))
    return {"role": message.get("role"), "parts": parts}


def _image_url(part: Json) -> Any:
    image = part.get("image_url")
    return image.get("url") if isinstance(image, dict) else image


def _part(part: Json) -> Json:
    if url := _image_url(part):
        return {"type": "uri", "modality": "image", "uri": url}
    return {"type": "text", "content": part.get("text")} if part.get("type") == "text" else part


def _flattened(prefix: str, message: Json) -> Iterator[tuple[str, str | None]]:
    parts = objects(message.get("content"))
    for key in ("role", "name", "tool_call_id", *([] if parts else ["content"])):
        yield f"{prefix}.{key}", text(message.get(key))
    for n, part in enumerate(parts):
        url = _image_url(part)
        yield f"{prefix}.contents.{n}.message_content.type", "image" if url else "text"
        key, value = ("image.image.url", url) if url else ("text", part.get("text", part))
        yield f"{prefix}.contents.{n}.message_content.{key}", text(value)
    for n, call in enumerate(objects(message.get("tool_calls"))):
        yield f"{prefix}.tool_calls.{n}.tool_call.id", text(call.get("id"))
        for key in ("name", "arguments"):
            yield f"{prefix}.tool_calls.{n}.tool_call.function.{key}", text(_function(call).get(key))
