"""Where errors began. An error that was passed up to a parent, or was recorded twice, is counted once."""

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.assemble.names import bare
from loupe_core.schema.signatures import exception, signature
from loupe_core.schema.tables import IS_REPLAY

RUN = "run"  # The `kind` of a run's own error: one that no step recorded.
IS_RUN_ERROR = pl.col("kind") == RUN

_STEP = ("run_id", "idx")
_DESCRIBED = ("kind", "run_started_at", "error", "model", "tool", "name")
_TO_LOCATE = (*_STEP, "span_id", "agent", "started_at", "ended_at")
_TO_RELATE = ("parent_idx", "twin_of", "twin_run_id")
_NO_MESSAGE = r"(?i)^ (error|exception|failed|unknown|unknown error)? *$"
_UNSPACED_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"  # Each character counts as a word.


def own_errors(selection: Selection) -> pl.DataFrame:
    return origins(*_without_replays(selection))


def origins(steps: pl.LazyFrame, runs: pl.LazyFrame) -> pl.DataFrame:
    """`all_errors` without the repeats, and with the columns that locate each.

    A run's own error has no `span_id`. Its `idx` is that of the run's last step, if it has one.
    """
    errors = _errors(steps, runs, *_TO_LOCATE, *_TO_RELATE)
    of_steps, of_runs = errors.filter(~IS_RUN_ERROR), errors.filter(IS_RUN_ERROR, ~_has_no_message("message"))
    repeats = pl.concat([_failed_twins(of_steps), _passed_up(of_steps, steps)])
    own = [of_steps.join(repeats, on=_STEP, how="anti"), _not_from_steps(of_runs, of_steps)]
    return pl.concat(own).drop(_TO_RELATE)


def all_errors(selection: Selection) -> pl.DataFrame:
    """The errors of steps and runs: `name` as reports group it, `message` (without the stack) and `signature`."""
    return _errors(*_without_replays(selection))


def _without_replays(selection: Selection) -> tuple[pl.LazyFrame, pl.LazyFrame]:
    """The steps and runs. A request that a model on trial refused is not a failure in production."""
    return selection.steps().filter(~IS_REPLAY), selection.runs().filter(~IS_REPLAY)


def repeated_by(error: str, errors: pl.DataFrame) -> pl.DataFrame:
    """Those of `errors` that `error` only passes on."""
    outer = pl.select(outer=exception(pl.lit(error))).with_columns(outer_signature=signature(pl.col("outer")))
    return errors.join(outer, how="cross").filter(_outer_repeats_inner()).drop(outer.columns)


def _errors(steps: pl.LazyFrame, runs: pl.LazyFrame, *columns: str) -> pl.DataFrame:
    wanted = list(dict.fromkeys(("run_id", *columns, *_DESCRIBED)))
    has_error = pl.col("error").is_not_null()
    failed_steps = steps.filter(has_error, pl.col("left_out").ne_missing("replayed")).select(wanted)
    failed_runs = runs.filter(has_error).select(
        "error",
        "model",
        "agent",
        "ended_at",
        run_id="id",
        idx=pl.when(pl.col("steps") > 0).then(pl.col("steps") - 1).cast(pl.Int32),
        kind=pl.lit(RUN),
        name="agent",
        started_at="ended_at",
        run_started_at="started_at",
    )
    of_steps, of_runs = pl.collect_all([failed_steps, failed_runs], engine="streaming")
    of_steps = of_steps.with_columns(name=pl.coalesce("tool", bare("name")))
    of_runs = of_runs.join(of_steps, on=["run_id", "error"], how="anti")
    failed = pl.concat([of_steps, of_runs], how="diagonal").select(wanted)
    return failed.join(_described(failed), on=["error", "model"], nulls_equal=True).drop("error", "model", "tool")


def _described(failed: pl.DataFrame) -> pl.DataFrame:
    """A call's own model is masked too, so that the same rate limit is not a new cause after a swap."""
    errors = failed.select("error", "model").unique().with_columns(message=exception(pl.col("error")))
    masked = pl.col("message")
    for model in errors["model"].drop_nulls().unique():
        without_model = pl.col("message").str.replace_all(rf"\b{pl.escape_regex(model)}\b", "<model>")
        masked = pl.when(pl.col("model") == model).then(without_model).otherwise(masked)
    return errors.with_columns(signature=signature(masked))


def _failed_twins(failed: pl.DataFrame) -> pl.DataFrame:
    """The twins of calls that failed too, in the same run or in another."""
    in_run = failed.join(failed, left_on=["run_id", "twin_of"], right_on=_STEP, how="semi")
    counted = failed.select("kind", twin_run_id="run_id", since="started_at", until="ended_at")
    elsewhere = failed.join(counted, on=["twin_run_id", "kind"]).filter(
        pl.col("started_at") <= pl.col("until"), pl.col("since") <= pl.col("ended_at")
    )
    return pl.concat([in_run.select(_STEP), elsewhere.select(_STEP)])


def _not_from_steps(of_runs: pl.DataFrame, of_steps: pl.DataFrame) -> pl.DataFrame:
    outer = of_runs.select("run_id", outer="message", outer_signature="signature")
    repeated = of_steps.join(outer, on="run_id").filter(_outer_repeats_inner())
    return of_runs.join(repeated, on="run_id", how="anti")


def _passed_up(failed: pl.DataFrame, steps: pl.LazyFrame) -> pl.DataFrame:
    """The failed steps that repeat the error of a failed step below them, or have no message of their own."""
    found = [_repeating_parents(failed, steps)]
    if failed.select(_has_no_message("message").any()).item():  # Such a step would hide the error below it.
        found.append(_repeating_parents(failed.filter(~_has_no_message("message")), steps))
    return pl.concat(found)


def _repeating_parents(failed: pl.DataFrame, steps: pl.LazyFrame) -> pl.DataFrame:
    above = failed.select("run_id", "idx", outer="message", outer_signature="signature")
    below = _under_failed_steps(failed, steps).select("run_id", "message", "signature", idx="parent_idx")
    return below.join(above, on=_STEP).filter(_outer_repeats_inner()).select(_STEP)


def _outer_repeats_inner() -> pl.Expr:
    inner, outer = _words("message"), _words("outer")
    return (
        (pl.col("signature") == pl.col("outer_signature"))
        | _has_no_message("outer")
        | inner.str.contains(outer, literal=True)
        | (outer.str.contains(inner, literal=True) & ~_has_no_message("message"))
    )


def _has_no_message(column: str) -> pl.Expr:
    return _words(column).str.contains(_NO_MESSAGE)


def _words(column: str) -> pl.Expr:
    """A message without its exception type, and with spaces around every word, so that "no" does not match "cannot"."""
    text = pl.col(column).str.replace(r"^[\w.]+(Error|Exception): ", "")
    return (" " + text.str.replace_all(_UNSPACED_SCRIPTS, " $0 ") + " ").str.replace_all(r"\W+", " ")


def _under_failed_steps(failed: pl.DataFrame, steps: pl.LazyFrame) -> pl.DataFrame:
    """The failed steps that have a failed ancestor, with the nearest one as their `parent_idx`."""
    marks = failed.select("run_id", parent_idx="idx")
    # A parent's idx is lower than its children's, so the search upwards can stop at the run's first failed step.
    climbing = failed.with_columns(first=pl.col("idx").min().over("run_id"))
    found, tree = [], None
    while True:
        found.append(climbing.join(marks, on=["run_id", "parent_idx"], how="semi"))
        climbing = climbing.join(marks, on=["run_id", "parent_idx"], how="anti")
        climbing = climbing.filter(pl.col("parent_idx") > pl.col("first"))
        if climbing.is_empty():
            return pl.concat(found)
        if tree is None:
            involved = steps.filter(pl.col("run_id").is_in(climbing["run_id"].unique().implode()))
            tree = involved.select("run_id", parent_idx="idx", next="parent_idx").collect(engine="streaming")
        climbing = climbing.join(tree, on=["run_id", "parent_idx"]).with_columns(parent_idx="next").drop("next")
