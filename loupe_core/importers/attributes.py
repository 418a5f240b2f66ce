"""A record's attributes and its prompt: the short scalars that runs can be filtered and grouped by."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from loupe_core.importers.attribute_names import (
    METADATA,
    ONLY_FOR_PROMPT,
    PROMPT_NAMES,
    PROMPT_VERSIONS,
    attribute_name,
    is_metadata,
)
from loupe_core.importers.conventions.loupe import KIND
from loupe_core.importers.conventions.values import decoded, label
from loupe_core.importers.decoding import loads, unwrapped
from loupe_core.schema.attributes import pack
from loupe_core.schema.spans import Span, prompt_label

Scalars = dict[str, str]

EXPORTED = "loupe.attributes"  # In Loupe's export: JSON of the attributes whose names would be left out.
_DEEPEST = 8
_BRACKETS = ("{}", "[]", '{"', '["', "{'", "['", "[{", "[[", "{ ", "{\n", "[\n")
_NOT_PLAIN = frozenset('"{[')
_ABSENT = frozenset(("", "None", "null", "undefined", "NaN", "nan"))
_PROMPT_PARTS = ONLY_FOR_PROMPT.union(PROMPT_NAMES, PROMPT_VERSIONS)
_COMMIT_LENGTH = 8  # As LangSmith shows it.


def from_attributes(attributes: Mapping[str, Any]) -> Scalars:
    """The scalars among OpenTelemetry attributes."""
    found: Scalars = {}
    if KIND in attributes:  # Loupe's export. Its `metadata` is everything that the step's source recorded.
        found = as_given(unwrapped(attributes.get(EXPORTED)))
        attributes = {key: value for key, value in attributes.items() if key != METADATA}
    for key in filter(attribute_name, attributes):
        value = attributes[key]
        if type(value) is str and value not in _ABSENT and value[0] not in _NOT_PLAIN:  # Nearly all values.
            found[attribute_name(key) or key] = value
        else:
            _add(found, key, value, 0, in_metadata=is_metadata(key))
    return found


def from_metadata(metadata: Mapping[str, Any]) -> Scalars:
    """The scalars of a metadata object. Nested names are joined with dots, also through JSON text."""
    found: Scalars = {}
    for key in filter(attribute_name, metadata):
        _add(found, key, metadata[key], 0, in_metadata=True)
    return found


def as_given(attributes: Any, prefix: str = "", depth: int = 0) -> Scalars:
    """The scalars of an object in which the user listed a run's attributes. No name is left out."""
    found: Scalars = {}
    for key, value in attributes.items() if isinstance(attributes, dict) and depth < _DEEPEST else ():
        if isinstance(value, dict):
            found |= as_given(value, f"{prefix}{key}.", depth + 1)
        elif text := value if isinstance(value, str) else _number_or_boolean(value):
            found[f"{prefix}{key}"] = text
    return found


def describe(span: Span, found: Scalars) -> None:
    """Set the span's attributes, and its prompt if they name one."""
    if not _PROMPT_PARTS.isdisjoint(found):
        name, version, hidden = _prompt_keys(*found)
        number = found[version][:_COMMIT_LENGTH] if version == "lc_hub_commit_hash" else found.get(version)
        span.prompt = span.prompt or prompt_label(found.get(name), number)
        for key in hidden:
            del found[key]
    if found:
        span.attributes = pack(found.items())


@lru_cache(maxsize=256)
def of_resource(resource: bytes) -> str | None:
    """The packed attributes of a resource, from its JSON."""
    return pack(item for item in from_attributes(loads(resource)).items() if item[0] not in ONLY_FOR_PROMPT)


@lru_cache(maxsize=256)
def _prompt_keys(*names: str) -> tuple[str, str, list[str]]:
    name, version = (next((key for key in keys if key in names), "") for keys in (PROMPT_NAMES, PROMPT_VERSIONS))
    return name, version, [key for key in names if key in ONLY_FOR_PROMPT]


def _add(found: Scalars, key: str, value: Any, depth: int, *, in_metadata: bool) -> None:
    name = attribute_name(key) or key
    if isinstance(value, str) and value[:1] == '"':  # Some SDKs write every value as JSON.
        value = decoded(value)
    if isinstance(value, str) and value.startswith(_BRACKETS):
        # Under any other key, JSON text is more likely to be content than a set of labels.
        value = unwrapped(value) if in_metadata else None
        if isinstance(value, str):
            return
    if not isinstance(value, dict):
        if text := label(value) if isinstance(value, str) else _number_or_boolean(value):
            found.setdefault(name, text)
    elif depth < _DEEPEST:
        prefix = "" if name == METADATA else f"{name}."
        for inner, item in value.items():
            if attribute_name(path := f"{prefix}{inner}"):
                _add(found, path, item, depth + 1, in_metadata=in_metadata)


def _number_or_boolean(value: Any) -> str | None:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))  # JavaScript and Parquet do not distinguish 3 from 3.0.
    return str(value) if isinstance(value, int | float) else None
