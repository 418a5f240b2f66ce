"""The download from a trace's log view: one run, whose rows have a depth instead of a trace id and a parent."""

import re

from loupe_core.importers.fields import count, identifier
from loupe_core.importers.langfuse.observations import observation
from loupe_core.importers.langfuse.rows import Row
from loupe_core.schema.spans import Span

_FILE_NAME = re.compile(r"trace-([\w-]+)[^/\\]*$")
_LOOK_BACK = 200


class LogView:
    """The rows of one file, in its order. The run is named by the file, `trace-<id>.json`, else by its first row."""

    def __init__(self, file_name: str) -> None:
        named = _FILE_NAME.search(file_name)
        # A file that someone has called trace-1.json or trace-export.json names no trace.
        self._run_id = identifier(named[1], "id") if named and re.search(r"[0-9a-fA-F]{12}", named[1]) else None
        self._by_depth: dict[int, list[Span]] = {}

    def span(self, row: Row, payload: bytes) -> Span:
        self._run_id = self._run_id or identifier(row.id, "id")
        span, depth = observation(row, payload, run_id=self._run_id), count(row.depth, "depth") or 0
        remove_id_from_name(span, row)
        # Rows may be sorted by time. So the nearest shallower row is not the parent if it has already ended.
        above = self._by_depth.get(depth - 1, [])[: -_LOOK_BACK - 1 : -1]
        if above and not span.parent_id:
            span.parent_id = next((other for other in above if _covers(other, span)), above[0]).span_id
        self._by_depth.setdefault(depth, []).append(span)
        return span


def remove_id_from_name(span: Span, row: Row) -> None:
    if span.name:
        span.name = span.name.removesuffix(f" ({str(row.id)[:8]})").strip() or None


def _covers(outer: Span, inner: Span) -> bool:
    return outer.ended_at is None or outer.ended_at >= (inner.ended_at or inner.started_at or 0)
