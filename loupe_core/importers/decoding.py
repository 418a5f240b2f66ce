"""Decode and encode JSON with msgspec, and also accept the invalid JSON that real exporters write."""

import json
import math
import re
from typing import Any

import msgspec

from loupe_core.importers.limits import TOO_DEEP, OverLimit

_SURROGATE = re.compile("[\ud800-\udfff]")
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode


def loads(data: str | bytes | msgspec.Raw) -> Any:
    """Decode one JSON value, or raise ValueError. The result can always be written as UTF-8 JSON again.

    msgspec rejects `NaN` and half a surrogate pair, which exporters do write. The standard library reads both: the
    first becomes the text "NaN", the second U+FFFD.
    """
    try:
        try:
            return _decode(data)
        except (msgspec.DecodeError, UnicodeEncodeError):
            source = data if isinstance(data, str) else bytes(data).decode()
            return _made_valid(json.loads(source))
    except RecursionError:
        raise OverLimit(TOO_DEEP) from None


def dumps(value: Any) -> bytes:
    """Encode as compact UTF-8 JSON. Times become ISO text, bytes base64, and anything else unknown its `str`."""
    return _encode(value)


def unwrapped(value: Any) -> Any:
    """The object or array that a string holds as JSON text, however often it was encoded; else the value itself."""
    inner = value
    while isinstance(inner, str) and inner.lstrip()[:1] in ("{", "[", '"'):
        try:
            inner = loads(inner)
        except ValueError:
            return value
    return inner if isinstance(inner, dict | list) else value


def _made_valid(value: Any) -> Any:
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {_made_valid(key): _made_valid(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_made_valid(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value
