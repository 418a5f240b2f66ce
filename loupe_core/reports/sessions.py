"""`loupe sessions`, `loupe session` and their pages: a list of sessions, and one as a conversation."""

from collections.abc import Iterator
from datetime import datetime

import polars as pl

from loupe_core.analysis.run.totals import duration_ms
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sessions import (
    Session,
    SessionList,
    Turn,
    find_session,
    list_sessions,
    turns,
    with_costs,
)
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import cost, duration, headline_cost, number, plural, short_id, some, timestamp
from loupe_core.reports.links import Link, session_link, user_link
from loupe_core.reports.missing_input import MissingInputDocument
from loupe_core.reports.parts import Card, Cell, Lines
from loupe_core.reports.report import Block, Report
from loupe_core.reports.runs import OUTCOME_TONES
from loupe_core.reports.scores import score_text
from loupe_core.reports.table import Column, Table, cost_column, count_column, time_column
from loupe_core.schema.model import Run

# For each column that the list can be sorted by, the name of that order in `sessions.SORTS`.
SORT_OF_COLUMN = {
    "started_at": "started",
    "user": "user",
    "agent": "agent",
    "runs": "runs",
    "failed_runs": "failed",
    "duration_ms": "duration",
    "cost_usd": "cost",
}
NO_CONTENT = "No input or output was recorded for this run."
NO_REPLY = "No reply was recorded."
_MAX_REMARK = 300  # Characters of an error, or of a comment on a score.
_MAX_MESSAGE = 4000


class ListedSession(Document, frozen=True):
    """A whole session. `other_runs` are those of its `runs` that do not pass the filter."""

    id: str
    user: str | None
    agent: str
    started_at: datetime
    ended_at: datetime
    runs: int
    failed_runs: int
    other_runs: int
    cost_usd: float | None
    unpriced_calls: int
    calls_without_usage: int


class TurnDocument(Document, frozen=True):
    """What the user said in one run and what they got. Null where the source recorded nothing."""

    run_id: str
    input: str | None
    output: str | None
    error: str | None
    scores: dict[str, float]


class SessionDocument(Document, frozen=True):
    """One session. `runs` and `turns` are in the same order, oldest first."""

    id: str
    user: str | None
    cost_usd: float | None
    unpriced_calls: int
    calls_without_usage: int
    runs: list[Run]
    turns: list[TurnDocument]
    missing_input: MissingInputDocument


class SessionsReport(Report):
    def __init__(
        self,
        selection: Selection,
        *,
        sort: str = "started",
        reverse: bool = False,
        search: str = "",
        limit: int | None = None,
    ) -> None:
        super().__init__(selection)
        self._listing = list_sessions(selection, sort=sort, reverse=reverse, search=search, limit=limit)
        self._rows, self._tz = with_costs(selection, self._listing.rows[:limit]), selection.tz

    def document(self) -> list[ListedSession]:
        return [ListedSession.from_row(row) for row in self._rows.iter_rows(named=True)]

    def blocks(self) -> Iterator[Block]:
        if not self._rows.is_empty():
            yield sessions_table(self._rows, self._tz)

    def messages(self) -> Iterator[str]:
        total = self._listing.rows.height
        if not self._listing.is_complete:
            yield f"These are the first {total:,} that match. A higher --limit shows more."
        elif self._rows.height < total:
            yield f"These are the first {self._rows.height:,} of {total:,}. A higher --limit shows more."
        elif not total:
            yield "No session matches."
        yield from list_notes(self._listing)


class SessionReport(Report):
    def __init__(self, selection: Selection, session_id: str) -> None:
        super().__init__(selection)
        self._session, self._tz = find_session(selection, session_id), selection.tz
        self._turns = turns(selection, self._session.run_ids, range(len(self._session.run_ids)))

    def document(self) -> SessionDocument:
        said = [
            TurnDocument(
                one.run.id, "\n\n".join(one.exchange.said) or None, one.exchange.reply or None, one.error, one.scores
            )
            for one in self._turns
        ]
        runs = [one.run for one in self._turns]
        return SessionDocument.from_row(self._session.totals, runs=runs, turns=said, missing_input=self.missing_input)

    def blocks(self) -> Iterator[Block]:
        figures = ", ".join(f"{card.label} {card.value}" for card in session_cards(self._session))
        users = f"  user {some(self._session.users)}" if self._session.users else ""
        yield Lines([" ".join(f"Session {self._session.id}".split()) + users, figures])
        yield Lines(session_caveats(self._session), "warning")
        for turn in self._turns:
            lines = ["  ".join(" ".join(fact.text.split()) for fact in turn_facts(turn, self._tz))]
            for speaker, message in turn_messages(turn):
                first, *rest = message.text.splitlines() or [""]
                lines += [f"  {speaker:<7}{first}", *(f"{'':9}{line}" for line in rest)]
            yield Lines(lines)


def sessions_table(rows: pl.DataFrame, tz: str) -> Table:
    """`rows` come from `sessions.with_costs`."""
    columns = (
        Column("id", "Session", link=lambda row: session_link(row["id"]), tone=lambda row: "code"),
        time_column("started_at", f"Started ({tz})", tz),
        Column("user", "User", link=lambda row: user_link(row["user"])),
        Column("agent", "Agent"),
        count_column("runs", "Runs"),
        count_column("failed_runs", "Failed", tone=lambda row: "bad" if row["failed_runs"] else "muted"),
        Column("duration_ms", "Duration", "right", duration),
        cost_column(title="Cost"),
    )
    others = int(rows["other_runs"].sum())
    note = f"Each row is a whole session, so the figures include {plural(others, 'run')} outside the filter."
    return Table(columns, rows, note=note if others else "")


def list_notes(listing: SessionList) -> list[str]:
    without = listing.runs_without_session
    return [f"Not listed: {plural(without, 'run')} with no session id."] if without else []


def session_cards(session: Session) -> list[Card]:
    totals = session.totals
    return [
        Card("Runs", number(totals["runs"])),
        Card("Failed", number(totals["failed_runs"])),
        Card("Duration", duration(totals["duration_ms"]), help="From the first run's start to the last run's end."),
        Card("Cost", headline_cost(totals["cost_usd"], totals["unpriced_calls"], totals["calls_without_usage"])),
    ]


def session_caveats(session: Session) -> list[str]:
    reasons = {"unpriced_calls": "with no known price", "calls_without_usage": "that recorded no usage"}
    counts = {reason: session.totals[gap] for gap, reason in reasons.items()}
    return [f"The cost leaves out {plural(count, 'call')} {reason}." for reason, count in counts.items() if count]


def turn_facts(turn: Turn, tz: str) -> list[Cell]:
    """The line above a turn. It starts with the link to its run."""
    run = turn.run
    results = turn.labels | {name: score_text(mean) for name, mean in turn.scores.items()}
    return [
        Cell(f"Turn {turn.number:,}: run {short_id(run.id)}", Link("run", {"id": run.id}), "strong", run.id),
        Cell(timestamp(run.started_at, tz), hint=tz),
        Cell(run.agent),
        Cell(duration(duration_ms(run))),
        Cell(cost(run.total_cost_usd, run.unpriced_calls, run.calls_without_usage)),
        *([Cell(run.outcome, tone=OUTCOME_TONES[run.outcome])] if run.outcome != "ok" else []),
        *(Cell(f"{name} {result}", tone="strong") for name, result in sorted(results.items())),
    ]


def turn_messages(turn: Turn) -> list[tuple[str, Cell]]:
    """Who spoke (`User`, `Agent`, `Error`, `Score`, or nobody for a remark), and the text."""
    said, reply = turn.exchange.said, turn.exchange.reply
    messages = [("User", Cell(_shortened(text, _MAX_MESSAGE))) for text in said]
    if reply:
        messages.append(("Agent", Cell(_shortened(reply, _MAX_MESSAGE))))
    else:
        messages.append(("", Cell(NO_REPLY if said else NO_CONTENT, tone="muted")))
    if turn.error:
        others = f" ({turn.errors:,} errors in this run)" if turn.errors > 1 else ""
        error = _shortened(turn.error, _MAX_REMARK) + others
        messages.append(("Error", Cell(error, tone=OUTCOME_TONES[turn.run.outcome])))
    comments = (f"{name}: {_shortened(comment, _MAX_REMARK)}" for name, comment in turn.comments.items())
    return [*messages, *(("Score", Cell(comment, tone="muted")) for comment in comments)]


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters in the run)"
