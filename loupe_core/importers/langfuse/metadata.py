"""What an observation's metadata adds. Langfuse keeps there all that the OpenTelemetry span said."""

from contextlib import suppress
from functools import partial
from typing import Any

from loupe_core.importers import conventions
from loupe_core.importers.bad_fields import ignoring_bad_fields
from loupe_core.importers.decoding import unwrapped
from loupe_core.importers.fields import BadField, text
from loupe_core.importers.langfuse.rows import mapping
from loupe_core.schema.spans import Span


def metadata_of(cell: Any) -> dict[str, Any]:
    """Metadata is the user's to fill, so it may be no object at all."""
    try:
        return mapping(cell, "metadata", strict=True)
    except BadField:
        return {}


def section(metadata: dict[str, Any], name: str) -> dict[str, Any]:
    """What is under `name`: an object, its JSON text, or flat keys that start with `name.`."""
    nested, prefix = unwrapped(metadata.get(name)), f"{name}."
    flat = {key.removeprefix(prefix): value for key, value in metadata.items() if key.startswith(prefix)}
    return nested | flat if isinstance(nested, dict) else flat


def describe(span: Span, metadata: dict[str, Any]) -> None:
    """Fill the fields that are still unset."""
    scope = section(metadata, "scope")
    span.scope, span.service = text(scope.get("name")), service(metadata)
    if attributes := section(metadata, "attributes"):
        with suppress(BadField):  # Langfuse has made its own columns of these, and the columns are checked.
            ignoring_bad_fields(partial(conventions.describe, version=text(scope.get("version"))), span, attributes)
    span.provider = span.provider or text(metadata.get("ls_provider"))
    span.user = span.user or text(metadata.get("user_id") or metadata.get("langfuse_user_id"))


def service(metadata: dict[str, Any]) -> str | None:
    name = text(section(metadata, "resourceAttributes").get("service.name"))
    return None if name and name.startswith("unknown_service") else name
