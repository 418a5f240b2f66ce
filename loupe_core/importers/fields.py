"""Turn a source's field into the type that `Span` wants, or say which field is wrong and why.

Each function returns None for a field that is absent or empty, and passes a bad value to `bad_field`. Use `strict` for
a field that the record cannot do without.
"""

import math
import re
import reprlib
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from loupe_core.importers.bad_fields import BadField as BadField
from loupe_core.importers.bad_fields import bad_field
from loupe_core.importers.decoding import dumps, unwrapped

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_ISO_TO_THE_SECOND = re.compile(r"\d{4}-?\d\d-?\d\d[Tt ]\d\d:?\d\d:?\d\d")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{3})+")
_BRIEF = reprlib.Repr()
_BRIEF.maxlevel = 2
_from_iso = datetime.fromisoformat
_is_hex = re.compile(r"[0-9a-fA-F]{16}(?:[0-9a-fA-F]{16})?").fullmatch

EARLIEST = (datetime(2000, 1, 1, tzinfo=UTC) - EPOCH) // _MICROSECOND
LATEST = (datetime(2101, 1, 1, tzinfo=UTC) - EPOCH) // _MICROSECOND


def shown(value: Any) -> str:
    """A value as a message quotes it: short, on one line, and without control characters."""
    quoted = repr(value[:60]) if isinstance(value, str) else _BRIEF.repr(value)
    return quoted if len(quoted) <= 60 else f"{quoted[:59]}…"


def text(value: Any) -> str | None:
    """A name or a message. Anything but a string is given as JSON."""
    if isinstance(value, str):
        return value or None
    return None if value is None else dumps(value).decode()


def labels(value: Any) -> list[str] | None:
    """Tags: a list, its JSON text, or one tag alone."""
    if not value:
        return None
    items = unwrapped(value)
    return [label for item in (items if isinstance(items, list) else [items]) if (label := text(item))] or None


def identifier(value: Any, field: str, *, strict: bool = False) -> str | None:
    """An id. Those of OpenTelemetry's form are lower-cased, so that they match across formats."""
    if isinstance(value, str):
        return lower if (lower := value.lower()) != value and _is_hex(value) else value or None
    if value is None:
        return None
    if type(value) is int:
        return str(value)
    bad_field(f"{field} is {shown(value)}, not an id", strict=strict)
    return None


def amount(value: Any, field: str, *, strict: bool = False) -> float | None:
    """A finite number that is not negative, also when written as text."""
    if value is None or value == "":
        return None
    try:
        number = float(value) if type(value) in (int, float, str, Decimal) else math.nan
    except (ValueError, OverflowError):
        number = math.nan
    if not 0 <= number < math.inf:
        bad_field(f"{field} is {shown(value)}, not a number that is 0 or more", strict=strict)
        return None
    return number


def count(value: Any, field: str, *, strict: bool = False) -> int | None:
    """A whole number that is not negative, also when written as text or as `12.0`."""
    if type(value) is int and 0 <= value < 2**53:
        return value
    if isinstance(value, str) and _GROUPED.fullmatch(value):
        message = f"{field} is {shown(value)}, which may be grouped in thousands; write it as plain digits"
        bad_field(message, strict=strict)
        return None
    number = amount(value, field, strict=strict)
    if number is not None and not (number.is_integer() and number < 2**53):
        bad_field(f"{field} is {shown(value)}, not a count", strict=strict)
        return None
    return None if number is None else int(number)


def timestamp(value: Any, field: str, *, strict: bool = False) -> int | None:
    """Microseconds since 1970, from ISO 8601 (UTC unless it names a zone) or a Unix time in s, ms, µs or ns."""
    if isinstance(value, str):
        if len(value) > 19 and value[16] == ":":  # The usual form, which gets a fast path.
            try:
                if (moment := _from_iso(value)).tzinfo:
                    return round(moment.timestamp() * 1e6)  # A float is exact to the microsecond until after 2100.
            except ValueError:
                pass
        value = value.strip('" ').removesuffix(" UTC")
        if not value:
            return None
        try:
            value = _from_iso(value.upper()) if _ISO_TO_THE_SECOND.match(value) else Decimal(value)
        except (ValueError, ArithmeticError):
            bad_field(f"{field} is {shown(value)}, not a time like 2026-09-14T09:15:02.120Z", strict=strict)
            return None
    if isinstance(value, datetime):
        return ((value if value.tzinfo else value.replace(tzinfo=UTC)) - EPOCH) // _MICROSECOND
    return None if value is None else _unix_time(value, field, strict=strict)


def _unix_time(value: Any, field: str, *, strict: bool) -> int | None:
    """Guess the unit of a Unix time. Only one unit can give a year between 2000 and 2100."""
    if type(value) in (int, float, Decimal) and (number := Decimal(value)).is_finite() and 0 <= number < 10**20:
        if not number:
            return 0
        for microseconds in (number * 10**6, number * 1000, number, number / 1000):
            if EARLIEST <= microseconds < LATEST:
                return round(microseconds)
    bad_field(f"{field} is {shown(str(value))}, not a time in the years 2000 to 2100", strict=strict)
    return None
