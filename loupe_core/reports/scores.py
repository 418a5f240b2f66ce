"""`loupe scores`, and how scores appear in the other reports and on the pages."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal

import polars as pl

from loupe_core.analysis.scores import direction
from loupe_core.analysis.scores.figures import PREFIX, score_totals
from loupe_core.analysis.selection import Selection
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import UNKNOWN, percent, plural, some
from loupe_core.reports.links import Link, link, session_link
from loupe_core.reports.parts import Cell, Lines
from loupe_core.reports.report import Block, Report
from loupe_core.reports.table import Column, Row, Table, count_column, time_column
from loupe_core.schema.model import Run
from loupe_core.schema.settings import Settings

SHOWN_NAMES = 3  # As columns of a table that is about something else.
_LONGEST_TITLE = 24
_LABELS_SHOWN = 3

Better = Literal["higher", "lower"]


class ScoreTotalsDocument(Document, frozen=True):
    """One score name. `count` includes `unmatched`. `mean` counts each run once, and is null for categories."""

    name: str
    count: int
    runs: int
    coverage: float | None
    mean: float | None
    unmatched: int
    better: Better | None
    labels: dict[str, int]


class ScoreDocument(Document, frozen=True):
    """One score of a run. `idx` is the step that it judges, if it judges one."""

    name: str
    value: float | None
    label: str | None
    comment: str | None
    idx: int | None
    span_id: str | None
    session: str | None
    user: str | None
    at: datetime | None


class ScoredRun(Run):
    """A run, with its mean of each score."""

    scores: dict[str, float]


class ScoresReport(Report):
    def __init__(self, selection: Selection) -> None:
        super().__init__(selection)
        self._totals, self._settings = score_totals(selection), selection.settings
        self._store_has_scores = bool(selection.snapshot.score_files)

    def document(self) -> list[ScoreTotalsDocument]:
        return [
            ScoreTotalsDocument.from_row(
                row,
                better=_better(row["name"], self._settings),
                labels={one["label"]: one["count"] for one in row["labels"]},
            )
            for row in self._totals.iter_rows(named=True)
        ]

    def blocks(self) -> Iterator[Block]:
        if self._totals.is_empty():
            hint = "The store has no scores. Ingest a CSV file with the columns trace_id, name and value to add some."
            yield Lines(["No run that passes the filter has a score." if self._store_has_scores else hint])
            return
        yield totals_table(self._totals, self._settings)
        measured = self._totals.drop_nulls("mean")["name"]
        if unclear := [name for name in measured if direction(name, self._settings) is None]:
            remedy = 'In loupe.toml, write better = "higher" or "lower" under [scores.NAME].'
            yield Lines([f"Loupe does not know which way is better for {some(unclear)}. {remedy}"], "notes")


def with_scores(run: Run, means: dict[str, float]) -> ScoredRun:
    return ScoredRun(**dict(run), scores=means)


def score_text(value: float | None) -> str:
    """At most three decimals, or three significant digits for a very small value."""
    if value is None:
        return UNKNOWN
    return f"{value:.3g}" if abs(value) < 0.1 else f"{value:,.3f}".rstrip("0").rstrip(".")


def mean_text(mean: float | None, is_binary: bool | None) -> str:
    return percent(mean) if is_binary else score_text(mean)


def mean_columns(names: Iterable[str], *, digits: int | None = None) -> list[Column]:
    """For rows with a field `score:NAME`. With `digits`, the values line up."""

    def text(value: float | None) -> str:
        return score_text(value) if value is None or digits is None or 0 < abs(value) < 0.01 else f"{value:,.{digits}f}"

    return [Column(PREFIX + name, _short(name), "right", text) for name in names]


def totals_table(totals: pl.DataFrame, settings: Settings) -> Table:
    """`totals` come from `score_totals`."""
    columns = [
        Column("name", "Score", link=_worst_runs),
        Column("mean", "Mean", "right", mean_text, extra_keys=("is_binary",)),
        Column("better", "Better", tone=lambda row: "muted"),
        count_column("runs", "Runs"),
        Column("coverage", "Coverage", "right", percent),
        count_column("count", "Count"),
        count_column("unmatched", "No run", tone=lambda row: "warn" if row["unmatched"] else None),
        Column("labels", "Labels", format=_labels_text, tone=lambda row: "muted"),
    ]
    rows: list[Row] = [row | {"better": _better(row["name"], settings)} for row in totals.iter_rows(named=True)]
    unmatched = int(totals["unmatched"].sum())
    unused = [key for key in ("unmatched", "labels") if not any(row[key] for row in rows)]
    notes = [
        f"The mean of {row['name']} leaves out {plural(row['without_value'], 'label')} with no number."
        for row in rows
        if row["mean"] is not None and row["without_value"]
    ]
    if unmatched:
        matches = f"{plural(unmatched, 'score')} {'matches' if unmatched == 1 else 'match'}"
        notes.append(
            f"{matches} no run in the store. No mean includes such scores. Check their ids, or add their traces."
        )
    return Table([one for one in columns if one.key not in unused], rows, "Scores", " ".join(notes))


def run_scores_table(scores: pl.DataFrame, tz: str) -> Table:
    """`scores` come from `scores_of_run`."""
    columns = [
        Column("name", "Score"),
        Column("value", "Value", format=_result_text, extra_keys=("label",)),
        Column("idx", "For", format=_target_text, extra_keys=("is_for_session",), link=_target_link),
        time_column("at", f"Given ({tz})", tz, seconds=False),
        Column("user", "By"),
        Column("comment", "Comment", format=lambda comment: comment or "", max_length=400),
    ]
    unused = [key for key in ("at", "user", "comment") if not scores[key].count()]
    return Table([one for one in columns if one.key not in unused], scores, "Scores")


def run_scores_line(scores: pl.DataFrame) -> list[str | Cell]:
    """The scores of one run in a few words each."""
    pieces: list[str | Cell] = []
    for row in scores.iter_rows(named=True):
        result = Cell(_result_text(row["value"], row["label"]), tone="strong")
        pieces += [" · " if pieces else "Scores: ", f"{row['name']} ", result]
        if row["idx"] or row["is_for_session"]:  # Step 0 is usually the whole run.
            pieces += [" for ", Cell(_target_text(row["idx"], row["is_for_session"]), _target_link(row))]
    return pieces


def _better(name: str, settings: Settings) -> Better | None:
    sign = direction(name, settings)
    return None if sign is None else "higher" if sign > 0 else "lower"


def _worst_runs(row: Row) -> Link | None:
    sort = None if row["mean"] is None else PREFIX + row["name"]
    return link("runs", score=row["name"], sort=sort) if row["runs"] else None


def _labels_text(labels: list[Row]) -> str:
    shown = ", ".join(f"{one['label']} {one['count']:,}" for one in labels[:_LABELS_SHOWN])
    return f"{shown}, …" if labels[_LABELS_SHOWN:] else shown


def _result_text(value: float | None, label: str | None) -> str:
    if value is None:
        return label or UNKNOWN
    return f"{score_text(value)} ({label})" if label else score_text(value)


def _target_text(idx: int | None, is_for_session: bool) -> str:
    return "the session" if is_for_session else "the run" if idx is None else f"step {idx}"


def _target_link(row: Row) -> Link | None:
    if row["is_for_session"]:
        return session_link(row["session"])
    return None if row["idx"] is None else link("run", id=row["run_id"], step=row["span_id"])


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_TITLE else f"{name[: _LONGEST_TITLE - 1]}…"
