"""What an observation's metadata adds. Langfuse keeps there all that the OpenTelemetry span said."""

from contextlib import suppress
from typing import Any

from loupe_core.importers import conventions
from loupe_core.importers.decoding import loads, unwrapped
from loupe_core.importers.fields import BadField, text
from loupe_core.importers.langfuse.rows import by_column, mapping
from loupe_core.spans import Span


def metadata_of(cell: Any) -> dict[str, Any]:
    """Metadata is the user's to fill, so it may be no object at all."""
    try:
        return mapping(cell, "metadata")
    except BadField:
        return {}


def section(metadata: dict[str, Any], name: str) -> dict[str, Any]:
    """What is under `name`: an object, its JSON text, or flat keys that start with `name.`."""
    nested, prefix = unwrapped(metadata.get(name)), f"{name}."
    flat = {key.removeprefix(prefix): value for key, value in metadata.items() if key.startswith(prefix)}
    return nested | flat if isinstance(nested, dict) else flat


def describe(span: Span, metadata: dict[str, Any]) -> None:
    """Fill the fields that are still unset."""
    span.scope = text(section(metadata, "scope").get("name"))
    span.service = service(metadata)
    if attributes := section(metadata, "attributes"):
        with suppress(BadField):  # Langfuse has made its own columns of these, and the columns are checked.
            conventions.describe(span, attributes)
    span.provider = span.provider or text(metadata.get("ls_provider"))
    if span.kind == "other" and metadata.get("langgraph_node") == "tools" and _answers_a_tool_call(span):
        span.kind = "tool"


def service(metadata: dict[str, Any]) -> str | None:
    name = text(section(metadata, "resourceAttributes").get("service.name"))
    return None if name and name.startswith("unknown_service") else name


def _answers_a_tool_call(span: Span) -> bool:
    """Older LangGraph tools are plain SPANs, as are their node and its plumbing. Only a tool gives a tool message."""
    if span.error:
        return span.name != "tools" and not (span.name or "").startswith(("Runnable", "ChannelWrite", "_write"))
    output = unwrapped(by_column(loads(span.payload or b"{}")).get("output"))
    return isinstance(output, dict) and "tool_call_id" in output
