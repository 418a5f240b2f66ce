"""The tools offered to a model, as OpenAI function definitions."""

from typing import Any

from loupe_core.importers.decoding import unwrapped
from loupe_core.importers.messages.parts import first

_GROUPS = ("function_declarations", "functionDeclarations", "tools", "toolSpec")
_SCHEMAS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")


def as_tools(value: Any) -> list[Any]:
    """Convert definitions, or JSON text of them. A provider's built-in tool stays as it is."""
    value = unwrapped(value)
    if isinstance(value, list):
        return [tool for item in value for tool in as_tools(item)]
    if not isinstance(value, dict):
        return [value] if value else []
    if (group := first(value, *_GROUPS)) is not None:
        return as_tools(group)
    schema = unwrapped(first(value, *_SCHEMAS))
    if "name" not in value or (schema is None and value.get("type", "function") != "function"):
        return [value]
    if isinstance(schema, dict) and schema.keys() == {"json"}:  # Bedrock
        schema = schema["json"]
    function = {"name": value["name"], "description": value.get("description") or None, "parameters": schema}
    function["strict"] = value.get("strict") or None
    return [{"type": "function", "function": {key: item for key, item in function.items() if item is not None}}]


def is_offered_tool(message: Any) -> bool:
    """Langfuse's LangChain handler lists each offered tool as a `tool` message whose content is the definition."""
    if not isinstance(message, dict) or message.keys() != {"role", "content"} or message["role"] != "tool":
        return False
    content = message["content"]
    definition = content.get("function", content) if isinstance(content, dict) else None
    return isinstance(definition, dict) and "name" in definition and any(key in definition for key in _SCHEMAS)
