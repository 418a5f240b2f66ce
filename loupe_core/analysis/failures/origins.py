"""The steps at which errors arose: one that only bubbled up, or was recorded twice, is counted once."""

import polars as pl

from loupe_core.analysis.failures.signatures import exception, signature
from loupe_core.analysis.selection import Selection
from loupe_core.assemble.names import bare

_STEP = ("run_id", "idx")
_SAYS_NOTHING = r"(?i)^ (error|exception|failed|unknown|unknown error)? *$"
_UNSPACED_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"  # Each character is taken for a word.


def own_errors(selection: Selection) -> pl.DataFrame:
    """`all_errors` without the repeats, and with what it takes to find each step."""
    failed = all_errors(selection, *_STEP, "parent_idx", "twin_of", "span_id", "agent", "started_at")
    twins = failed.join(failed, left_on=["run_id", "twin_of"], right_on=_STEP, how="semi")
    repeats = pl.concat([twins.select(_STEP), _bubbled(failed, selection)])
    return failed.join(repeats, on=_STEP, how="anti").drop("parent_idx", "twin_of")


def all_errors(selection: Selection, *columns: str) -> pl.DataFrame:
    """Failed steps, with `name` as reports group it, `message` (the error without its stack) and `signature`."""
    failed = (
        selection.steps()
        .filter(pl.col("error").is_not_null(), pl.col("left_out").ne_missing("replayed"))
        .select(*columns, "kind", "run_started_at", "error", "model", "tool", "name")
        .collect(engine="streaming")
    )
    named = failed.with_columns(name=pl.coalesce("tool", bare("name")))
    return named.join(_described(failed), on=["error", "model"], nulls_equal=True).drop("error", "model", "tool")


def _described(failed: pl.DataFrame) -> pl.DataFrame:
    """A call's own model is masked too, so that the same rate limit is no new cause after a swap."""
    errors = failed.select("error", "model").unique().with_columns(message=exception(pl.col("error")))
    masked = pl.col("message")
    for model in errors["model"].drop_nulls().unique():
        without_model = pl.col("message").str.replace_all(rf"\b{pl.escape_regex(model)}\b", "<model>")
        masked = pl.when(pl.col("model") == model).then(without_model).otherwise(masked)
    return errors.with_columns(signature=signature(masked))


def _bubbled(failed: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    """The failed steps that repeat the error of a failed step below them, or say nothing of their own."""
    wordless = _words("message").str.contains(_SAYS_NOTHING)
    found = [_echoes(failed, selection)]
    if failed.select(wordless.any()).item():  # Such a step would hide the error below it from the steps above.
        found.append(_echoes(failed.filter(~wordless), selection))
    return pl.concat(found)


def _echoes(failed: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    above = failed.select("run_id", "idx", outer="message", outer_signature="signature")
    below = _under_failed_steps(failed, selection).select("run_id", "message", "signature", idx="parent_idx")
    inner, outer = _words("message"), _words("outer")
    repeats = (
        (pl.col("signature") == pl.col("outer_signature"))
        | outer.str.contains(_SAYS_NOTHING)
        | inner.str.contains(outer, literal=True)
        | (outer.str.contains(inner, literal=True) & ~inner.str.contains(_SAYS_NOTHING))
    )
    return below.join(above, on=_STEP).filter(repeats).select(_STEP)


def _words(column: str) -> pl.Expr:
    """A message without its exception's type, a space on each side of every word: "no" is then not in "cannot"."""
    text = pl.col(column).str.replace(r"^[\w.]+(Error|Exception): ", "")
    return (" " + text.str.replace_all(_UNSPACED_SCRIPTS, " $0 ") + " ").str.replace_all(r"\W+", " ")


def _under_failed_steps(failed: pl.DataFrame, selection: Selection) -> pl.DataFrame:
    """The failed steps that have a failed ancestor, with the nearest such as their `parent_idx`."""
    marks = failed.select("run_id", parent_idx="idx")
    # A parent's idx is below its children's, so the climb can stop at the run's first failed step.
    climbing = failed.with_columns(first=pl.col("idx").min().over("run_id"))
    found, tree = [], None
    while True:
        found.append(climbing.join(marks, on=["run_id", "parent_idx"], how="semi"))
        climbing = climbing.join(marks, on=["run_id", "parent_idx"], how="anti")
        climbing = climbing.filter(pl.col("parent_idx") > pl.col("first"))
        if climbing.is_empty():
            return pl.concat(found)
        if tree is None:
            steps = selection.steps().filter(pl.col("run_id").is_in(climbing["run_id"].unique().implode()))
            tree = steps.select("run_id", parent_idx="idx", next="parent_idx").collect(engine="streaming")
        climbing = climbing.join(tree, on=["run_id", "parent_idx"]).with_columns(parent_idx="next").drop("next")
