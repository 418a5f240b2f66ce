"""Scores as rows of CSV, JSON or Parquet: a plain file of feedback, or an export from Phoenix or LangSmith."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from loupe_core.importers.bad_fields import bad_field, read_despite_bad_fields
from loupe_core.importers.fields import EARLIEST, LATEST, BadField, shown, text, timestamp
from loupe_core.importers.format import Format, Reader
from loupe_core.importers.otlp.values import identifier
from loupe_core.importers.report import Refuse
from loupe_core.importers.score_values import is_blank, measure, record_of
from loupe_core.schema.scores import Score, usual_direction
from loupe_core.schema.spans import Span

Cells = dict[str, Any]

# For each field, the columns that hold it, best first. Names are compared in lower case, without punctuation.
_COLUMNS = {
    "trace": ("traceid", "contexttraceid", "trace"),
    "run": ("runid", "run"),
    "span": ("spanid", "observationid", "contextspanid"),
    "response": ("responseid",),
    "session": ("sessionid", "conversationid", "threadid", "session"),
    "name": ("scorename", "annotationname", "evaluationname", "evalname", "metricname", "name", "metric", "key"),
    "value": ("score", "scorevalue", "resultscore", "value", "rating", "result"),
    "label": ("label", "scorelabel", "resultlabel", "stringvalue"),
    "comment": ("comment", "comments", "explanation", "resultexplanation", "reason", "reasoning", "note", "notes"),
    "at": ("at", "timestamp", "createdat", "time", "datetime", "date"),
    "updated": ("updatedat", "modifiedat"),
    "id": ("identifier", "scoreid", "feedbackid", "id"),
    "user": ("userid", "user", "author", "annotator", "reviewer", "rater", "judge"),
}
_TARGETS = ("trace", "run", "span", "response", "session")
_SPAN_COLUMNS = frozenset(("starttime", "startedat", "starttimeunixnano"))  # Such a row is a span of some format.
_PUNCTUATION = re.compile(r"[\W_]")
_DAMAGED_ID = re.compile(r"\d(?:[.,]\d+)?[Ee][+-]\d+")
_LONGEST_NAME = 200


def read_score(cells: Cells, *, format: str, refuse: Refuse) -> list[Span]:
    """The score in a row whose columns have one of the known names. A row with no value gives nothing."""
    row = fields_of(cells)
    try:
        found = [_record(row, format)]
    except BadField:
        found = read_despite_bad_fields(_record, row, format, name=f"score {shown(row.get('name', ''))}", refuse=refuse)
    return [record for record in found if record.scores]


def fields_of(cells: Cells) -> Cells:
    """The row by field, without its blank cells."""
    if isinstance(result := cells.get("result"), dict):  # Phoenix
        cells = cells | {"result": None} | {f"result.{key}": value for key, value in result.items()}
    row: Cells = {}
    for field, key in _layout(tuple(cells)):
        if field not in row and not is_blank(cell := cells[key]):
            row[field] = cell.strip() if isinstance(cell, str) else cell
    if "identifier" in cells and is_blank(cells["identifier"]):  # Phoenix replaces an annotation with the same one.
        row.pop("id", None)
    return row


@lru_cache(maxsize=256)
def _layout(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each field with a column that may hold it, best first."""
    by_name = {_plain(key): key for key in reversed(keys)}
    return [(field, by_name[name]) for field, names in _COLUMNS.items() for name in names if name in by_name]


def _plain(key: str) -> str:
    return _PUNCTUATION.sub("", key.lower()) if len(key) < 40 else ""


def _record(row: Cells, format: str) -> Span:
    if "value" not in row and "label" not in row:
        return record_of(format)
    name = text(row.get("name")) or ""
    if not 0 < len(name) <= _LONGEST_NAME:
        raise BadField(f"the name is longer than {_LONGEST_NAME} characters" if name else "the name is missing")
    trace, run, span, response = (_id(row.get(field), field) for field in _TARGETS[:-1])
    session = text(row.get("session"))
    if not (trace or run or span or response or session or "id" in row):
        raise BadField("it has no trace, span or session id")
    value, label = measure(name, row.get("value"), row.get("label"))
    score = Score(
        run_id=trace or run,
        span_id=span or (run if trace and run != trace else None),  # LangSmith calls a span a run.
        response_id=response,
        session=session,
        name=name,
        value=value,
        label=label,
        comment=text(row.get("comment") or None),
        at=_time(row.get("at")),
        updated_at=_time(row.get("updated")),
        user=text(row.get("user")),
    )
    # When a person changes their rating, a table of feedback gets a new row with a new id.
    score.score_id = None if score.user else text(row.get("id"))
    return record_of(format, score)


def _id(cell: Any, field: str) -> str | None:
    if isinstance(cell, str) and _DAMAGED_ID.fullmatch(cell):
        raise BadField(
            f"the {field} id is {shown(cell)}: a spreadsheet has turned it into a number, so use the original"
        )
    if isinstance(cell, float | dict | list):
        raise BadField(f"the {field} id is {shown(cell)}, not an id")
    return identifier(cell, f"the {field} id")


def _time(cell: Any) -> int | None:
    if isinstance(cell, str) and "-" in cell:
        with suppress(ValueError):  # For a score, a day or a minute is exact enough.
            cell = datetime.fromisoformat(cell)
    time = timestamp(cell, "the time")
    if time and not EARLIEST <= time < LATEST:
        bad_field(f"the time is {shown(str(cell))}, outside the years 2000 to 2100")
        return None
    return time or None


@lru_cache(maxsize=256)
def _fields_in(keys: tuple[str, ...]) -> frozenset[str]:
    """The fields that such a row has. It has none if it names no target."""
    found = frozenset(field for field, _ in _layout(keys))
    return frozenset() if found.isdisjoint(_TARGETS) or not _SPAN_COLUMNS.isdisjoint(map(_plain, keys)) else found


def _is_score(fields: Collection[str]) -> bool:
    return "name" in fields and ("value" in fields or "label" in fields)


def _score_columns(keys: Iterable[str]) -> list[str]:
    """A table with no `name` column can have a column for each score, such as `rating`."""
    return [key for key in keys if len(key) < 40 and (usual_direction(key) or _plain(key) == "score")]


def _is_header(cells: Iterable[str]) -> bool:
    keys = tuple(cell for cell in cells if len(cell) < 40)
    if not any(_plain(key) in _TARGET_COLUMNS for key in keys):  # This is asked of every row of every CSV file.
        return False
    fields = _fields_in(keys)
    return _is_score(fields) or bool(fields and "name" not in fields and _score_columns(keys))


def _from_value(value: Cells, refuse: Refuse) -> list[Span] | None:
    return read_score(value, format=FORMAT.name, refuse=refuse) if _is_score(_fields_in(tuple(value))) else None


def _from_cells(cells: Cells, refuse: Refuse) -> list[Span] | None:
    if (found := _from_value(cells, refuse)) is not None or not _is_header(cells):
        return found
    names = _score_columns(cells)
    shared = {key: cells[key] for field, key in _layout(tuple(cells)) if field not in ("value", "label")}
    rows = [shared | {"name": name.strip(), "value": cells[name]} for name in names if not _is_prose(cells[name])]
    return [record for row in rows for record in read_score(row, format=FORMAT.name, refuse=refuse)]


def _is_prose(cell: str) -> bool:
    """A column called `feedback` often holds what the person wrote."""
    return len(cell.split()) > 2


_TARGET_COLUMNS = frozenset(name for field in _TARGETS for name in _COLUMNS[field])
_READER = Reader(from_value=_from_value, is_header=_is_header, from_cells=_from_cells)

FORMAT = Format(name="scores", title="Scores", version=1, reader=lambda *_: _READER)
