"""Langfuse's scores: as rows of their own, inside a trace, and as one array column for each score name."""

from contextlib import suppress
from typing import Any

import msgspec

from loupe_core.importers.decoding import loads, unwrapped
from loupe_core.importers.fields import BadField, shown
from loupe_core.importers.langfuse.rows import Row, by_column, column
from loupe_core.importers.report import Refuse
from loupe_core.importers.score_rows import read_score
from loupe_core.importers.score_values import measure, record_of
from loupe_core.schema.scores import Score
from loupe_core.schema.spans import Span

_TARGETS = {"traceId": "trace_id", "observationid": "span_id", "sessionId": "session_id"}
_SUBJECTS = {"trace": "trace_id", "observation": "span_id", "session": "session_id"}
_OTHER_TARGETS = ("datasetrunid", "experimentid")
_OWN_ARRAYS = frozenset(
    (*Row.__struct_encode_fields__, "input", "observations", "scores", "toolcalls", "toolcallnames", "tooldefinitions")
)
_decode_cells = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def is_score(names: set[str]) -> bool:
    return {"id", "name", "source"} <= names and bool(names & {"datatype", "value"} and names & {"traceId", "datatype"})


def from_columns(columns: dict[str, Any], refuse: Refuse) -> list[Span]:
    """One score, from a row as `by_column` gives it."""
    data_type = str(columns.get("datatype")).strip().upper()
    if data_type in ("TEXT", "CORRECTION"):  # These are no measures.
        return []
    target = {field: columns[name] for name, field in _TARGETS.items() if name in columns}
    if isinstance(subject := unwrapped(columns.get("subject")), dict):
        about = by_column(subject)
        target = {"trace_id": about.get("traceId")}
        if field := _SUBJECTS.get(str(about.get("kind"))):
            target[field] = about.get("id")
    if not target and not any(name in columns for name in _OTHER_TARGETS):
        refuse(f"score {shown(columns.get('name'))} does not say what it judges; fetch it with fields=subject")
        return []
    value, label = columns.get("value"), columns.get("stringvalue")
    if data_type == "CATEGORICAL":  # Exports give a category a number too, which is 0 unless someone has set one.
        value, label = None, label or value
    cells = {name: columns.get(name) for name in ("id", "name", "comment", "timestamp", "createdat", "updatedAt")}
    return read_score(cells | target | {"value": value, "label": label}, format="langfuse", refuse=refuse)


def inside(span: Span, row: Row, refuse: Refuse) -> list[Span]:
    """The scores in the row of a trace or an observation."""
    is_table_export = row.comments is not None or row.trace_tags is not None
    if not span.payload or not (is_table_export or span.record == "trace"):
        return []
    cells = _decode_cells(span.payload)
    found = []
    if (listed := cells.get("scores")) and isinstance(rows := unwrapped(loads(listed)), list):
        for one in rows:
            if isinstance(one, dict):  # A list of traces holds only the ids.
                found += from_columns({"traceId": span.run_id} | by_column(one), refuse)
    elif is_table_export or "bookmarked" in cells:
        names = (
            name for name in cells if column(name) not in _OWN_ARRAYS and column(name.partition(".")[0]) != "metadata"
        )
        if copies := [score for name in names for score in _copies(span, name, unwrapped(loads(cells[name])))]:
            found.append(record_of("langfuse", *copies))
    return found


def _copies(span: Span, name: str, values: Any) -> list[Score]:
    scores = []
    for position, item in enumerate(values if isinstance(values, list) else ()):
        with suppress(BadField):  # The column does not give the type, and a TEXT score is no measure.
            value, label = measure(name, None, item) if isinstance(item, str) else measure(name, item)
            if value is not None or label:
                target: dict[str, Any] = {"run_id": span.run_id, "span_id": span.span_id or None}
                scores.append(
                    Score(**target, name=name, value=value, label=label, score_id=str(position), is_copy=True)
                )
    return scores
