"""Find the observations, traces and scores in every shape of export."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from loupe_core.importers.bad_fields import read_despite_bad_fields
from loupe_core.importers.decoding import dumps, unwrapped
from loupe_core.importers.fields import BadField, shown
from loupe_core.importers.langfuse import scores, spreadsheet
from loupe_core.importers.langfuse.log_view import LogView
from loupe_core.importers.langfuse.observations import KINDS, observation, trace
from loupe_core.importers.langfuse.rows import Row, by_column, column
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Span

_KEYS = {"id", "traceId", "startTime", "type", "parentObservationId"}
_NULL = msgspec.Raw(b"null")
_TRACE_SIGNS = {"observations", "htmlpath", "bookmarked", "projectid", "scores"}
_LABELS = {"name", "tags", "sessionId", "userId", "release"}


class _Trace(Row, rename="camel", omit_defaults=True):
    """A row that may be a trace with its observations, which stay undecoded."""

    observations: list[msgspec.Raw] | None = None
    input: msgspec.Raw = _NULL
    output: msgspec.Raw = _NULL
    scores: msgspec.Raw = _NULL


_decode_outer = msgspec.json.Decoder(_Trace).decode
_decode_row = msgspec.json.Decoder(Row).decode


def is_header(cells: Sequence[str]) -> bool:
    names = {column(cell) for cell in cells if len(cell) < 40}
    return len(names & _KEYS) >= 3 or _is_trace(names) or scores.is_score(names)


class Export:
    """Reads the rows of one file. Each method gives None for what is not Langfuse's."""

    def __init__(self, file_name: str) -> None:
        self._log_view = LogView(file_name)

    def from_json(self, record: bytes, refuse: Refuse) -> list[Span] | None:
        """The fast way to read an observation, or a trace with its observations, whose keys are the API's."""
        try:
            outer = _decode_outer(record)
            if _is_plain_observation(outer):
                return _kept(observation, outer, record, refuse)
            if not (outer.observations and outer.id and outer.timestamp):
                return None
            rows = [_decode_row(raw) for raw in outer.observations]
        except msgspec.DecodeError:
            return None
        if not all(map(_is_plain_observation, rows)):
            return None
        raws, outer.observations = outer.observations, None
        spans = _kept(trace, outer, dumps(outer), refuse)
        for row, raw in zip(rows, raws, strict=True):
            spans += _kept(observation, row, bytes(raw), refuse)
        return spans

    def from_cells(self, cells: dict[str, str], refuse: Refuse) -> list[Span] | None:
        """One row of a CSV file."""
        columns = by_column(cells)
        is_step = _is_observation(columns) or {"traceId", "startTime"} <= columns.keys()
        if not is_step and not _is_trace(set(columns)):
            return scores.from_columns(columns, refuse) if scores.is_score(set(columns)) else None
        try:
            spreadsheet.check(columns)
        except BadField as error:
            refuse(str(error))
            return []
        return (self._observation if is_step else self._trace)(cells, columns, refuse)

    def from_value(self, value: dict[str, Any], refuse: Refuse) -> list[Span] | None:
        columns = by_column(value)
        names = set(columns)
        if _is_observation(columns):
            return self._observation(value, columns, refuse)
        if scores.is_score(names):
            return scores.from_columns(columns, refuse)
        if _is_empty_export(columns) or {"exportsource", "files"} <= names:
            return []
        if _is_trace(names):
            return self._trace(value, columns, refuse)
        if isinstance(inner := value.get("trace"), dict) and isinstance(rows := value.get("observations"), list):
            return self.from_value(inner | {"observations": _merged(inner.get("observations"), rows)}, refuse)
        return None

    def _observation(
        self, value: dict[str, Any], columns: dict[str, Any], refuse: Refuse, *, run_id: str | None = None
    ) -> list[Span]:
        row = msgspec.convert(columns, Row)
        if row.depth is not None and not row.trace_id and not run_id:
            return _kept(self._log_view.span, row, dumps(value), refuse)
        return _kept(lambda row, payload: observation(row, payload, run_id=run_id), row, dumps(value), refuse)

    def _trace(self, value: dict[str, Any], columns: dict[str, Any], refuse: Refuse) -> list[Span]:
        rows = unwrapped(columns.get("observations"))
        rows = rows.get("data") if isinstance(rows, dict) else rows
        own = {key: cell for key, cell in value.items() if column(key) != "observations"}
        spans = _kept(trace, msgspec.convert(columns, Row), dumps(own), refuse)
        run_id = spans[0].run_id if spans else None
        for row in rows if isinstance(rows, list) else ():
            if isinstance(row, dict):  # A list of traces holds only the ids.
                spans += self._observation(row, by_column(row), refuse, run_id=run_id)
        return spans


def _kept(convert: Callable[[Row, bytes], Span], row: Row, payload: bytes, refuse: Refuse) -> list[Span]:
    try:
        spans = [convert(row, payload)]
    except BadField:
        name = f"{'trace' if convert is trace else 'observation'} {shown(row.id or row.name or '')}"
        spans = read_despite_bad_fields(convert, row, payload, name=name, refuse=refuse)
    may_hold_scores = convert is trace or row.comments is not None or row.trace_tags is not None
    return spans + scores.inside(spans[0], row, refuse) if may_hold_scores and spans else spans


def _is_plain_observation(row: Row) -> bool:
    return bool(row.trace_id and row.start_time and row.id) and isinstance(row.type, str) and row.type in KINDS


def _is_observation(columns: dict[str, Any]) -> bool:
    """Lenient, so that a row with a missing column gets a message that names it.

    A row with a span id is OpenTelemetry's.
    """
    signs = len(_KEYS.intersection(columns))
    typed = str(columns.get("type")).strip().upper() in KINDS and bool(columns.keys() & {"traceId", "startTime"})
    return "spanid" not in columns and signs >= 3 and (typed or "parentObservationId" in columns)


def _is_trace(names: set[str]) -> bool:
    if "id" not in names or names & {"traceId", "startTime", "traces", "datatype"}:
        return False
    if "timestamp" not in names:
        return {"name", "observations"} <= names
    return bool(names & _TRACE_SIGNS and names & (_LABELS | {"observations"})) or len(names & _LABELS) >= 4


def _is_empty_export(columns: dict[str, Any]) -> bool:
    """The page after the last, or the download of a trace with no steps."""
    return (columns.get("data") == [] and "meta" in columns) or columns == {"observations": [], "scores": []}


def _merged(repeats: Any, rows: list[Any]) -> list[Any]:
    """The legacy download lists each row twice, and only one of the two has the input, output and metadata."""
    listed = repeats if isinstance(repeats, list) else []
    by_id = {row["id"]: row for row in listed if isinstance(row, dict) and isinstance(row.get("id"), str)}
    merged = []
    for row in rows:
        repeat = by_id.pop(str(row.get("id")), {}) if isinstance(row, dict) else {}
        filled = {key: cell for key, cell in repeat.items() if row.get(key) in (None, "", "{}", {})}
        merged.append(row | filled if filled else row)
    return [*merged, *by_id.values()]
