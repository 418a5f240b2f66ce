"""`loupe runs` and the Runs page: a list of runs."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from loupe_core.analysis.listing import list_runs, run_rows
from loupe_core.analysis.scores.choosing import parse_test
from loupe_core.analysis.scores.figures import PREFIX, means_of_runs, measured_names
from loupe_core.analysis.selection import Selection
from loupe_core.reports.formatting import duration
from loupe_core.reports.links import link, session_link, user_link
from loupe_core.reports.parts import Tone
from loupe_core.reports.report import Block, Report
from loupe_core.reports.scores import ScoredRun, mean_columns, with_scores
from loupe_core.reports.table import Column, Table, cost_column, count_column, time_column
from loupe_core.schema.model import run_from_row

# For each column that the list can be sorted by, the name of that order in `listing.SORTS`.
SORT_OF_COLUMN = {
    "started_at": "started",
    "agent": "agent",
    "model": "model",
    "outcome": "outcome",
    "steps": "steps",
    "tool_errors": "errors",
    "duration_ms": "duration",
    "tokens": "tokens",
    "total_cost_usd": "cost",
}
OUTCOME_TONES: dict[str, Tone] = {"ok": "muted", "recovered": "warn", "failed": "bad", "unfinished": "bad"}


class RunsReport(Report):
    def __init__(
        self,
        selection: Selection,
        *,
        sort: str = "started",
        reverse: bool = False,
        search: str = "",
        score: str = "",
        limit: int | None = None,
    ) -> None:
        super().__init__(selection)
        listing = list_runs(selection, sort=sort, reverse=reverse, search=search, score=score, limit=limit)
        self._rows = run_rows(selection, tuple(listing.run_ids))
        self._scores = means_of_runs(selection, self._rows["id"].to_list())
        self._score_names = listed_scores(selection, sort=sort, score=score)
        self._is_complete, self._tz = listing.is_complete, selection.tz

    def document(self) -> list[ScoredRun]:
        return [with_scores(run_from_row(row), self._scores[row["id"]]) for row in self._rows.iter_rows(named=True)]

    def blocks(self) -> Iterator[Block]:
        if not self._rows.is_empty():
            yield runs_table(self._rows, self._tz, self._score_names, self._scores)

    def messages(self) -> Iterator[str]:
        if not self._is_complete:
            yield f"These are the first {self._rows.height:,}. A higher --limit shows more."
        elif self._rows.is_empty():
            yield "No run matches."


def listed_scores(selection: Selection, *, sort: str, score: str) -> list[str]:
    """The scores that get a column: the most used one, and any that the list is sorted or filtered by."""
    names = measured_names(selection)
    asked = (sort.removeprefix(PREFIX) if sort.startswith(PREFIX) else "", score and parse_test(selection, score)[0])
    return [name for position, name in enumerate(names) if position == 0 or name in asked]


def runs_table(
    rows: pl.DataFrame,
    tz: str,
    score_names: Sequence[str] = (),
    scores: Mapping[str, Mapping[str, float]] | None = None,
) -> Table:
    """`rows` come from `listing.run_rows`, and `scores` from `means_of_runs`."""
    means = [(scores or {}).get(run_id, {}) for run_id in rows["id"]]
    rows = rows.with_columns(
        pl.Series(PREFIX + name, [one.get(name) for one in means], pl.Float64) for name in score_names
    )
    columns = (
        Column(
            "id", "Run", link=lambda row: link("run", id=row["id"]), tone=lambda row: "code", hint=lambda row: row["id"]
        ),
        time_column("started_at", f"Started ({tz})", tz),
        Column("agent", "Agent"),
        Column("model", "Model", swatch="model"),
        Column("outcome", "Outcome", tone=lambda row: OUTCOME_TONES[row["outcome"]]),
        *mean_columns(score_names),
        count_column("steps", "Steps"),
        count_column("tool_errors", "Tool errors"),
        Column("duration_ms", "Duration", "right", duration),
        count_column("tokens", "Tokens"),
        cost_column("total_cost_usd", "Cost"),
        Column("user", "User", link=lambda row: user_link(row["user"], has_sessions=bool(row["session"]))),
        Column("session", "Session", link=lambda row: session_link(row["session"]), tone=lambda row: "code"),
    )
    unused = [key for key in ("user", "session") if not rows[key].count()]
    return Table([column for column in columns if column.key not in unused], rows)
