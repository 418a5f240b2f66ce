"""Phoenix's dataframe of spans. It has a column for each id and attribute, and nests the values of some attributes."""

from typing import Any

from loupe_core.importers.otlp.values import Json, objects

# The first words of the attribute names that Phoenix turns into nested objects.
_NAMESPACES = {"llm", "gen_ai", "openinference", "input", "output", "tool", "embedding", "retrieval", "session", "user"}


def ids(keys: Json) -> Json:
    return {key.removeprefix("context."): keys[key] for key in ("context.traceid", "context.spanid") if key in keys}


def attributes(row: Json, nested: Json, *, kind: Any) -> Json:
    """Flat attributes, from the row's `attributes.*` columns, its nested attributes and its span kind."""
    columns = {key.removeprefix("attributes."): item for key, item in row.items() if key.startswith("attributes.")}
    flat: Json = {}
    for key, item in (nested | columns).items():
        is_nested = (key in _NAMESPACES and isinstance(item, dict)) or (key in columns and key.startswith("llm."))
        flat |= _flattened(key, item) if is_nested else {key: item}
    if isinstance(kind, str) and kind.lower() in ("llm", "tool", "agent", "embedding"):
        flat.setdefault("openinference.span.kind", kind)
    return flat


def _flattened(key: str, value: Any) -> Json:
    if isinstance(value, list) and value and len(objects(value)) == len(value):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {key: value}
    return {path: leaf for name, item in value.items() for path, leaf in _flattened(f"{key}.{name}", item).items()}
