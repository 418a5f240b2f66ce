"""Notice what a spreadsheet does to a CSV export: it rewrites times, and takes long ids for numbers."""

import re
from contextlib import suppress
from typing import Any

from loupe_core.importers.fields import BadField, amount, shown, timestamp

_REMEDY = "a spreadsheet seems to have rewritten it, so use the file as Langfuse exported it"
_EXPONENT = re.compile(r"\d(?:[.,]\d+)?[Ee][+-]\d+|\d{1,3}(?:[.,]\d{3}){3,}")
_ROUNDED = re.compile(r"[\d-]{10}[ T][\d:]{8}(?:\.(\d{1,2}|000+))?")
_LONGEST_CELL = 32_767  # In Excel.
_WHOLE_SECOND = 10**6


def check(columns: dict[str, Any]) -> None:
    """Raise BadField for a cell that no longer holds what Langfuse wrote."""
    for field in ("id", "traceId", "parentObservationId"):
        if _EXPONENT.fullmatch(columns.get(field) or ""):
            raise BadField(f"{field} is {shown(columns[field])}, a number where an id was; {_REMEDY}")
    if len(metadata := columns.get("metadata") or "") == _LONGEST_CELL and not metadata.endswith("}"):
        raise BadField(f"metadata is cut short, so tool calls cannot be recognised; {_REMEDY}")
    times = {}
    for field in ("startTime", "endTime", "timestamp"):
        cell = columns.get(field)
        try:
            if _EXPONENT.fullmatch(cell or ""):
                raise BadField(f"{field} is {shown(cell)}, which has lost digits")
            times[field] = timestamp(cell, field)
        except BadField as error:
            raise BadField(f"{error}; {_REMEDY}") from None
    start, end = times["startTime"], times["endTime"]
    rounded = start and end and all(_ROUNDED.fullmatch(columns[field]) for field in ("startTime", "endTime"))
    if start and end and rounded and _contradicts_latency((end - start) / _WHOLE_SECOND, columns):
        raise BadField(f"startTime is {shown(columns['startTime'])}, which has lost its milliseconds; {_REMEDY}")


def _contradicts_latency(seconds: float, columns: dict[str, Any]) -> bool:
    """Latency is in seconds in some files and in milliseconds in others, so either may agree."""
    cell = columns.get("latencyms") or columns.get("latency") or ""
    with suppress(BadField):
        latency = amount(cell.replace(",", "."), "latency")
        return latency is not None and min(abs(latency - seconds), abs(latency / 1000 - seconds)) > 0.002
    return False
