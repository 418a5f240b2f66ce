"""Find where a JSON object or array ends, without decoding it and without recursion."""

import re

from loupe_core.importers import limits
from loupe_core.importers.containers.source import Source
from loupe_core.importers.limits import OverLimit

# This pattern cannot occur inside one JSON value, so it is always safe to split a file here.
BETWEEN_RECORDS = re.compile(rb"\}[ \t\r\n]{0,16}\n(?=(?:\xef\xbb\xbf)?\{)")

_TO_BRACKET = re.compile(rb'(?>[^"\[\]{}]++|"(?>[^"\\\n]++|\\.)*+")*+')
_MOST_BRACKETS = limits.RECORD_VALUES // 3


class Broken(Exception):
    """A value whose brackets or quotes do not close."""


class Unfinished(Exception):
    """A value that is still open where the data ends."""


def measure(source: Source) -> int:
    """The size in bytes of the object or array that comes next. Also raises OverLimit."""
    size = depth = 0
    for _ in range(_MOST_BRACKETS):
        data = source.data
        at = _TO_BRACKET.match(data, source.at + size).end()  # type: ignore[union-attr]
        size = at - source.at
        if size > limits.RECORD_BYTES:
            raise OverLimit(limits.TOO_LARGE)
        mark = data[at : at + 1]
        if mark in (b"{", b"["):
            size, depth = size + 1, depth + 1
            if depth > limits.NESTING:
                raise OverLimit(limits.TOO_DEEP)
        elif mark in (b"}", b"]"):
            size, depth = size + 1, depth - 1
            if not depth:
                return size
            if BETWEEN_RECORDS.match(data, at):
                raise Broken
        elif data.find(b"\n", at) >= 0:  # In a string.
            raise Broken
        elif source.unused > limits.RECORD_BYTES:
            raise OverLimit(limits.TOO_LARGE)
        elif not source.fetch():
            raise Unfinished
    raise OverLimit(limits.TOO_MANY_VALUES)
