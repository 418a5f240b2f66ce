"""Turn a stored payload into what a reader sees."""

import gc
from collections.abc import Sequence
from typing import Any

from loupe_core.importers.decoding import dumps, loads
from loupe_core.importers.registry import FORMATS
from loupe_core.schema.spans import Content, Kind

_SHOWN_DEPTH = 64  # pydantic and browsers fail at much smaller depths than the importers do.


def read_content(
    format: str,
    kind: Kind,
    payload: str,
    *,
    resource: str | None = None,
    logs: Sequence[str] = (),
    shared: bool = False,
) -> Content:
    """The step's input, output and attributes, all fit for JSON. What cannot be converted is shown as text.

    `shared` saves a copy for a caller that only reads: steps that repeat a message then hold the same object.
    """
    try:
        found = FORMATS[format].content(kind, payload, resource, logs)
        values = [found.input, found.output, found.attributes]
        values = values if shared else loads(dumps(values))
        given, result, attributes = _shallow(values, _SHOWN_DEPTH) if _is_deep(values) else values
    except Exception as error:  # One bad step must not stop its run from opening.
        return Content(attributes={"payload": payload, "loupe.not_converted": type(error).__name__})
    return Content(given, result, attributes)


def _is_deep(value: Any) -> bool:
    """Whether the value is nested deeper than is shown. The garbage collector lists a whole level in one call."""
    level = [value]
    return all(level := gc.get_referents(*level) for _ in range(_SHOWN_DEPTH))


def _shallow(value: Any, depth: int) -> Any:
    """The same value, with everything below `depth` as JSON text."""
    if not isinstance(value, dict | list):
        return value
    if not depth:
        return dumps(value).decode()
    if isinstance(value, list):
        return [_shallow(item, depth - 1) for item in value]
    return {key: _shallow(item, depth - 1) for key, item in value.items()}
