"""OpenTelemetry's attribute values, ids and times, in each spelling that exporters use."""

import base64
import math
import re
from functools import lru_cache
from typing import Any

from loupe_core.importers import fields
from loupe_core.importers.bad_fields import bad_field

Json = dict[str, Any]

_is_plain_id = re.compile(r"0*+[0-9a-f]+").fullmatch  # Nearly every id. It is not all zeros.
_is_hex = re.compile(r"(?:0x)?((?:[0-9a-fA-F]{16}){1,2})").fullmatch
_is_base64 = re.compile(r"[\w+/-]{22}==|[\w+/-]{11}=", re.ASCII).fullmatch
_EVENT_TIMES = ("time", "observedTime", "timestamp")
_VALUE_KEYS = {"stringvalue", "intvalue", "doublevalue", "boolvalue", "bytesvalue", "arrayvalue", "kvlistvalue"}


def folded(value: Any) -> Json:
    """An object with its keys in lower case and without underscores, so that `spanId` and `span_id` are one."""
    return {_fold(key): item for key, item in value.items()} if isinstance(value, dict) else {}


@lru_cache(maxsize=512)
def _fold(key: str) -> str:
    return key.lower().replace("_", "")


def first(keys: Json, *names: str) -> Any:
    return next((keys[name] for name in names if keys.get(name) is not None), None)


def objects(value: Any) -> list[Json]:
    """The objects in an array that may be absent."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def attribute_map(value: Any) -> Json:
    """Plain attributes, from a list of keys and typed values or from a map."""
    if isinstance(value, dict):
        return value
    return {str(pair["key"]): plain(pair.get("value")) for pair in map(folded, objects(value)) if "key" in pair}


def plain(value: Any) -> Any:
    """The value inside an `AnyValue`."""
    if not isinstance(value, dict):
        return value
    typed = folded(value)
    if typed.keys() == {"type", "value"}:  # Go's console exporter
        return typed["value"]
    kind = next((key for key, item in typed.items() if key in _VALUE_KEYS and item is not None), None)
    if kind is None:
        return None if typed.keys() <= _VALUE_KEYS else value
    if kind == "arrayvalue":
        return [plain(item) for item in objects(folded(typed[kind]).get("values"))]
    if kind == "kvlistvalue":
        return attribute_map(folded(typed[kind]).get("values"))
    return integer(typed[kind]) if kind == "intvalue" else typed[kind]


def integer(value: Any) -> Any:
    """Protobuf's JSON writes a 64-bit integer as a string."""
    try:
        return int(value) if isinstance(value, str) else value
    except ValueError:
        return value


def finite(number: float) -> float | str:
    """JSON has no NaN or infinity, so those become text."""
    return number if math.isfinite(number) else "NaN" if math.isnan(number) else str(number)


def identifier(value: Any, field: str) -> str | None:
    """An id in lower-case hex, from hex or base64. Any other id stays unchanged. An id of zeros gives None."""
    if isinstance(value, str):
        return value if _is_plain_id(value) else _text_id(value)
    return None if value is None else fields.identifier(value, field)


def _text_id(value: str) -> str | None:
    if match := _is_hex(value):
        value = match[1].lower()
    elif _is_base64(value):
        value = base64.urlsafe_b64decode(value).hex()
    return value if value.strip("0") or 0 < len(value) < 16 else None


def _microseconds(nanoseconds: Any, field: str, *, strict: bool) -> int | None:
    """A time whose field says that it is in nanoseconds, so that no other unit is guessed."""
    if nanoseconds is None or nanoseconds == "":
        return None
    try:
        return int(float(nanoseconds) if isinstance(integer(nanoseconds), str) else nanoseconds) // 1000
    except (TypeError, ValueError, OverflowError):
        bad_field(f"{field} is {fields.shown(nanoseconds)}, not a time in nanoseconds", strict=strict)
        return None


def time_of(keys: Json, name: str, *, strict: bool = False) -> int | None:
    """The time called `name`, in microseconds. Raises BadField."""
    key = name.lower()
    if (nanoseconds := first(keys, f"{key}unixnano", f"{key}ns")) is not None:
        return _microseconds(nanoseconds, f"{name}UnixNano", strict=strict)
    match keys.get(key):
        case [int(seconds), int(nanoseconds)]:  # JavaScript's HrTime
            return seconds * 10**6 + nanoseconds // 1000
        case other:
            return fields.timestamp(other, name, strict=strict)


def event_time(keys: Json) -> int | None:
    """When an event or a log record happened, or None if its time cannot be read."""
    try:
        return next(filter(None, (time_of(keys, name, strict=True) for name in _EVENT_TIMES)), None)
    except fields.BadField:
        return None
