"""Read an observation's metadata, where Langfuse keeps all attributes of the OpenTelemetry span."""

from contextlib import suppress
from functools import partial
from typing import Any

from loupe_core.importers import attributes, conventions
from loupe_core.importers.bad_fields import ignoring_bad_fields
from loupe_core.importers.decoding import dumps, unwrapped
from loupe_core.importers.fields import BadField, text
from loupe_core.importers.langfuse.rows import mapping
from loupe_core.schema.spans import Span

_SECTIONS = ("attributes", "resourceAttributes", "scope")


def metadata_of(cell: Any) -> dict[str, Any]:
    """Users can put anything in the metadata, so it may not be an object."""
    try:
        return mapping(cell, "metadata", strict=True)
    except BadField:
        return {}


def section(metadata: dict[str, Any], name: str) -> dict[str, Any]:
    return _split(metadata)[1].get(name, {})


def _split(metadata: dict[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The user's own metadata, and Langfuse's sections. A section is an object, its JSON text, or flat keys."""
    own: dict[str, Any] = {}
    sections: dict[str, dict[str, Any]] = {}
    for key, value in metadata.items():
        if not key.startswith(_SECTIONS):
            own[key] = value
        elif key in _SECTIONS and isinstance(nested := unwrapped(value), dict):
            sections[key] = nested | sections.get(key, {})
        elif (parts := key.partition("."))[0] in _SECTIONS and parts[2]:
            sections.setdefault(parts[0], {})[parts[2]] = value
        else:
            own[key] = value
    return own, sections


def describe(span: Span, metadata: dict[str, Any]) -> None:
    """Fill the fields of an observation that are still unset."""
    own, sections = _split(metadata)
    scope, otel = sections.get("scope", {}), sections.get("attributes")
    span.scope, scalars = text(scope.get("name")), attributes.from_metadata(own)
    _read_resource(span, sections.get("resourceAttributes"))
    if otel:
        with suppress(BadField):  # Langfuse has made its own columns of these, and the columns are checked.
            ignoring_bad_fields(partial(conventions.describe, version=text(scope.get("version"))), span, otel)
        scalars = attributes.from_attributes(otel) | scalars
    attributes.describe(span, scalars)
    span.provider = span.provider or text(metadata.get("ls_provider"))
    span.user = span.user or text(metadata.get("user_id") or metadata.get("langfuse_user_id"))


def tool_result(metadata: dict[str, Any]) -> Any:
    """For a convention whose result Langfuse does not copy into `output`."""
    return conventions.content("tool", _split(metadata)[1].get("attributes", {})).output


def describe_trace(span: Span, metadata: dict[str, Any]) -> None:
    own, sections = _split(metadata)
    _read_resource(span, sections.get("resourceAttributes"))
    attributes.describe(
        span, attributes.from_attributes(sections.get("attributes", {})) | attributes.from_metadata(own)
    )


def _read_resource(span: Span, resource: dict[str, Any] | None) -> None:
    if resource:
        name = text(resource.get("service.name"))
        span.service = None if name and name.startswith("unknown_service") else name
        span.resource_attributes = attributes.of_resource(dumps(resource))
