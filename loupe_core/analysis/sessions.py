"""Sessions: the runs that share a session id. A filter chooses sessions, and never cuts one short."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby, islice
from typing import Any

import polars as pl

from loupe_core.analysis.listing import Sort
from loupe_core.analysis.pricing import GAPS, known_sum
from loupe_core.analysis.run.exchange import Exchange, exchange_of
from loupe_core.analysis.run.failure import error_count, failure_of
from loupe_core.analysis.scores.figures import means_of_runs
from loupe_core.analysis.search import matching
from loupe_core.analysis.selection import FAILED, Selection
from loupe_core.analysis.sums import costed_runs
from loupe_core.analysis.traces import OpenRun, open_runs
from loupe_core.errors import LoupeError
from loupe_core.schema.model import Run
from loupe_core.schema.tables import milliseconds_between

SORTS = {
    "started": Sort(pl.col("started_at"), descending=True),
    "duration": Sort(pl.col("duration_ms"), descending=True),
    "cost": Sort(pl.col("cost_usd"), descending=True),
    "runs": Sort(pl.col("runs"), descending=True),
    "failed": Sort(pl.col("failed_runs"), descending=True),
    "user": Sort(pl.col("user"), descending=False),
    "agent": Sort(pl.col("agent"), descending=False),
}
_SESSION = pl.col("session")


@dataclass(frozen=True, eq=False)
class SessionList:
    """`rows` are in order, and describe whole sessions. `with_costs` adds what some of them cost.

    A row has `id`, its first run's `user` and `agent`, `started_at`, `ended_at`, `duration_ms`, `runs`, `failed_runs`,
    and `other_runs`: how many of its runs do not pass the filter.
    """

    rows: pl.DataFrame
    runs_without_session: int
    is_complete: bool  # False if a search stopped at its limit.


def list_sessions(
    selection: Selection, *, sort: str = "started", reverse: bool = False, search: str = "", limit: int | None = None
) -> SessionList:
    """The sessions with at least one selected run, which must hold the text of `search`. `limit` stops a search."""
    if sort not in SORTS:
        raise LoupeError(f"Sessions cannot be sorted by {sort!r}: use {', '.join(SORTS)}.")
    runs = selection.runs().select("id", "session").collect()
    in_sessions = runs.drop_nulls("session")
    chosen = in_sessions.group_by("session").agg(selected=pl.len())
    whole = _sessions(selection, selection.unfiltered().runs().join(chosen.lazy(), on="session", how="semi"))
    rows = whole.join(chosen, left_on="id", right_on="session")
    rows = rows.with_columns(other_runs=pl.col("runs") - pl.col("selected")).drop("selected")
    key, descending = SORTS[sort]
    rows = with_costs(selection, rows) if sort == "cost" else rows
    rows = rows.sort(key, "started_at", "id", descending=[descending != reverse, True, False], nulls_last=True)
    is_complete = True
    if search:
        found = list(islice(_matching(selection, search, rows, in_sessions), None if limit is None else limit + 1))
        rows, is_complete = rows.filter(pl.col("id").is_in(found[:limit])), limit is None or len(found) <= limit
    return SessionList(rows, runs.height - in_sessions.height, is_complete)


def _matching(selection: Selection, text: str, sessions: pl.DataFrame, runs: pl.DataFrame) -> Iterator[str]:
    """The ids of those `sessions` in which one of `runs` holds the text, in their order."""
    in_order = sessions.select(session="id").join(runs, on="session", maintain_order="left")
    session_of = dict(zip(in_order["id"], in_order["session"], strict=True))
    return (session for session, _ in groupby(matching(selection, text, list(session_of)), session_of.__getitem__))


def with_costs(selection: Selection, sessions: pl.DataFrame) -> pl.DataFrame:
    """Add `cost_usd` and the `GAPS` to rows of a `SessionList`."""
    if "cost_usd" in sessions:
        return sessions
    first, last = sessions.select(pl.col("started_at").min(), pl.col("ended_at").max()).row(0)
    days = selection.unfiltered().between(first, last and last + timedelta(seconds=1))
    runs = costed_runs(days).filter(_SESSION.is_in(sessions["id"].implode()))
    totals = runs.group_by(id=_SESSION).agg(known_sum("cost_usd"), pl.col(GAPS).sum()).collect()
    return sessions.join(totals, on="id", how="left", maintain_order="left").with_columns(pl.col(GAPS).fill_null(0))


def _sessions(selection: Selection, runs: pl.LazyFrame) -> pl.DataFrame:
    labels = runs.select("id", "session", "user", "agent", "started_at", "ended_at", failed=FAILED & selection.is_rated)
    sessions = (
        labels.sort("started_at", "id")
        .group_by("session")
        .agg(
            pl.col("user", "agent").first(ignore_nulls=True),
            pl.col("started_at").min(),
            pl.col("ended_at").max(),
            runs=pl.len(),
            failed_runs=pl.col("failed").sum(),
        )
    )
    named = sessions.rename({"session": "id"})
    return named.with_columns(duration_ms=milliseconds_between("started_at", "ended_at")).collect()


@dataclass(frozen=True, eq=False)
class Session:
    totals: dict[str, Any]  # A row of `with_costs`, without `other_runs`.
    id: str
    first_day: date
    users: tuple[str, ...]
    run_ids: tuple[str, ...]  # Oldest first.


def find_session(selection: Selection, id_or_prefix: str) -> Session:
    """A whole session, by its id or a unique prefix of it, whatever the selection's filters."""
    id_or_prefix = selection.settings.aliases.get("session", {}).get(id_or_prefix, id_or_prefix)
    runs = selection.unfiltered().runs()
    ids = runs.filter(_SESSION.str.starts_with(id_or_prefix)).select(_SESSION.unique().sort().head(2))
    found = ids.collect()["session"].to_list()
    if not found or not id_or_prefix:
        raise LoupeError(f"No session's id begins with {id_or_prefix!r}. `loupe sessions` lists them.")
    if len(found) > 1 and found[0] != id_or_prefix:
        examples = " and ".join(found)
        raise LoupeError(f"Several sessions begin with {id_or_prefix!r}, such as {examples}. Give more of the id.")
    own = runs.filter(session=found[0]).sort("started_at", "id").collect()
    totals = with_costs(selection, _sessions(selection, own.lazy())).row(0, named=True)
    users = tuple(own["user"].drop_nulls().unique(maintain_order=True))
    return Session(totals, found[0], own.select(selection.day()).item(0, 0), users, tuple(own["id"]))


@dataclass(frozen=True)
class Turn:
    """One run of a session. `number` counts from 1."""

    number: int
    run: Run
    exchange: Exchange
    errors: int
    error: str | None  # Why the run failed, or else the error of its last step to fail.
    scores: dict[str, float]  # The mean of each name.
    labels: dict[str, str]  # The latest of each name.
    comments: dict[str, str]


def turns(selection: Selection, run_ids: tuple[str, ...], positions: range) -> list[Turn]:
    """The turns at some positions of a session's `run_ids`. Reading content is slow, so a page asks for a few."""
    wanted = run_ids[max(positions.start - 1, 0) : positions.stop]  # The run before them shows what is repeated.
    numbers = {run_id: number for number, run_id in enumerate(run_ids, 1)}
    means = means_of_runs(selection, wanted)
    scores = selection.unfiltered().scores().filter(pl.col("run_id").is_in(wanted)).collect()
    found, previous = [], Exchange((), "")
    for run in open_runs(selection, wanted):
        exchange = exchange_of(run)
        new, error = exchange.without_repeats(previous), _error(run)
        own = scores.filter(run_id=run.run.id)
        texts = (dict(own.select("name", key).drop_nulls().iter_rows()) for key in ("label", "comment"))
        found.append(Turn(numbers[run.run.id], run.run, new, error_count(run), error, means[run.run.id], *texts))
        previous = exchange
    return [turn for turn in found if turn.number - 1 in positions]


def _error(run: OpenRun) -> str | None:
    if failure := failure_of(run):
        return failure.error if failure.is_own or failure.origin is None else run.steps["error"][failure.origin]
    errors = run.steps["error"].drop_nulls().to_list()
    return errors[-1] if errors else None
