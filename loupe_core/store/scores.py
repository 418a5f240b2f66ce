"""Find the run of each stored score, and keep the latest version of each. This happens at query time.

So a score may arrive before its run or long after it, and it never changes the run's files.
"""

from functools import lru_cache

import polars as pl

from loupe_core.schema.tables import SCORE_ARRIVAL, SCORES
from loupe_core.store.reader import Snapshot

_RUN = pl.col("run_id")
# Of the labels good, fair and poor, only the first has a number. A mean of those alone would always be 100%.
_MOST_UNKNOWN_LABELS = 0.05
_IS_FROM_LABEL = pl.col("label").is_not_null() & pl.col("value").is_in([0.0, 1.0]).fill_null(True)
_IS_CATEGORY = (_IS_FROM_LABEL.all() & (pl.col("value").is_null().mean() > _MOST_UNKNOWN_LABELS)).over("name")
_STEP_TYPES = pl.Schema({"found_run": pl.String(), "found_span": pl.String()})


@lru_cache(maxsize=2)
def current_scores(snapshot: Snapshot) -> pl.DataFrame:
    """One row for each score, in the order of `at`. `run_id` and `span_id` are those of `with_runs`."""
    scores = with_runs(snapshot.scores().collect(), snapshot)
    scores = scores.with_columns(
        run_id=pl.coalesce("found_run", "run_id"), span_id=pl.coalesce("found_span", "span_id")
    )
    # A score for a session is known by its session, not by the run that it counts for.
    target = (
        pl.when(~pl.col("is_for_session")).then(_RUN).alias("target"),
        "span_id",
        pl.when(_RUN.is_null()).then("response_id"),
        pl.when("is_for_session").then("session"),
    )
    latest = pl.coalesce("updated_at", "at", SCORE_ARRIVAL[0])
    # Langfuse repeats a step's score in the columns of its observation, and again in those of its trace.
    copy_rank = pl.col("is_copy").cast(pl.Int8) * (1 + pl.col("span_id").is_null())
    return (
        scores.lazy()
        .sort(latest, *SCORE_ARRIVAL, "value", "label", "comment")
        .filter(pl.struct(*target, "name", "score_id", "user", "is_copy").is_last_distinct())
        .filter(copy_rank == copy_rank.min().over("run_id", "name"))
        .with_columns(pl.when(~_IS_CATEGORY).then("value"), is_matched=pl.col("found_run").is_not_null())
        .drop(*_STEP_TYPES, *SCORE_ARRIVAL, "updated_at", "is_copy")
        .sort("at", "run_id", "span_id", "session", "name", "score_id", "user", nulls_last=True)
        .collect(engine="in-memory")
    )


def with_runs(scores: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """Add `found_run` and `found_span` to stored rows, or null if the run is not in the store, and `is_for_session`."""
    is_for_session = pl.all_horizontal(pl.col("run_id", "span_id", "response_id").is_null())
    rows = scores.with_columns(is_for_session=is_for_session & pl.col("session").is_not_null()).with_row_index("row")
    # An evaluator's own span may hold the score, so a response id comes first.
    found = [
        find(wanted, snapshot).select("row", *_STEP_TYPES)
        for find, test in (
            (_by_response, pl.col("response_id").is_not_null()),
            (_by_run, _RUN.is_not_null()),
            (_by_span, _RUN.is_null() & pl.col("span_id").is_not_null()),
            (_by_session, pl.col("is_for_session")),
        )
        if not (wanted := rows.filter(test)).is_empty()
    ]
    matches = pl.concat([pl.Schema({"row": pl.UInt32(), **_STEP_TYPES}).to_frame(), *found]).unique("row", keep="first")
    return rows.join(matches, on="row", how="left", maintain_order="left").select(
        *SCORES, *_STEP_TYPES, "is_for_session"
    )


def _by_run(scores: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    known = scores.lazy().join(snapshot.runs().select(run_id="id"), on="run_id", how="semi")
    return known.select("row", found_run="run_id", found_span="span_id").collect()


def _steps_with(column: str, values: pl.Series, snapshot: Snapshot) -> pl.DataFrame:
    steps = snapshot.steps().filter(pl.col(column).is_in(values.unique().implode()))
    return steps.select("counted", "run_started_at", key=column, found_run="run_id", found_span="span_id").collect()


def _by_response(scores: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """Twins and cached answers share a response id. The best match is in the stated run, or is the counted call."""
    calls = _steps_with("call_id", scores["response_id"], snapshot)
    own = scores.join(calls, left_on=["response_id", "run_id"], right_on=["key", "found_run"], coalesce=False)
    best = calls.sort(~pl.col("counted"), "run_started_at", "found_run", "found_span").unique("key", keep="first")
    anywhere = scores.join(best, left_on="response_id", right_on="key")
    in_order = own.sort(pl.col("found_span").ne_missing(pl.col("span_id")), ~pl.col("counted"), "found_span")
    return pl.concat([part.select("row", *_STEP_TYPES) for part in (in_order, anywhere)])


def _by_span(scores: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """A span id that several runs have names none of them."""
    steps = _steps_with("span_id", scores["span_id"], snapshot).unique("key", keep="none")
    return scores.join(steps, left_on="span_id", right_on="key")


def _by_session(scores: pl.DataFrame, snapshot: Snapshot) -> pl.DataFrame:
    """A session's score counts once: for the last run that started before it was given, or else for the last run."""
    runs = (
        snapshot.runs()
        .filter(pl.col("session").is_in(scores["session"].unique().implode()), ~pl.col("trivial"))
        .select("session", "started_at", found_run="id")
        .sort("started_at", "found_run")
        .collect()
    )
    timed = scores.drop_nulls("at").sort("at")
    before = timed.join_asof(runs, left_on="at", right_on="started_at", by="session", check_sortedness=False)
    last = scores.join(runs.unique("session", keep="last"), on="session")
    both = pl.concat([part.select("row", "found_run") for part in (before.drop_nulls("found_run"), last)])
    return both.with_columns(found_span=pl.lit(None, pl.String))
