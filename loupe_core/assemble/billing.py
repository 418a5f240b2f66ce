"""Prepare each call's usage for pricing, after its twins have added what they know."""

import polars as pl

from loupe_core.schema.spans import MEDIA_TOKENS
from loupe_core.schema.tables import HAS_USAGE, USAGE

_MEDIA = ("video", "image", "audio")  # Video is first because it has no count of cache reads.


def billed_usage(steps: pl.DataFrame) -> pl.DataFrame:
    return _fit_media(_without_unbilled(steps))


def _without_unbilled(steps: pl.DataFrame) -> pl.DataFrame:
    """Until here, an unbilled call keeps its usage, which shows that its twins and its parents only repeat it."""
    if not steps["unbilled"].count():
        return steps
    unbilled = pl.col("unbilled").is_not_null() & (pl.col("is_call") | HAS_USAGE)
    return steps.with_columns(
        pl.when(~unbilled).then(pl.col(USAGE)),
        counted=pl.col("counted") & ~(unbilled & pl.col("is_call")),
        left_out=pl.coalesce("left_out", pl.when(unbilled).then("unbilled")),
    )


def _fit_media(steps: pl.DataFrame) -> pl.DataFrame:
    """Make the tokens by medium fit inside the other counts, so that sums of many calls can be priced.

    Few sources say how much of a medium was cached. As little is assumed as the counts allow.
    """
    if not any(steps[name].count() for name in MEDIA_TOKENS):
        return steps
    steps = steps.with_columns(
        fresh_left=_count("input") - _count("cache_read") - _count("cache_write"),
        read_left=_count("cache_read"),
        output_left=_count("output") - _count("reasoning"),
    )
    for medium in _MEDIA:
        steps = steps.with_columns(**_fitted(medium))
    return steps.drop("fresh_left", "read_left", "output_left")


def _fitted(medium: str) -> dict[str, pl.Expr]:
    """The medium's counts, and what is left for the other media."""
    whole, read, read_name = _count(f"input_{medium}"), pl.lit(0), f"cache_read_{medium}"
    fresh_left, output_left = pl.col("fresh_left").clip(0), pl.col("output_left").clip(0)
    counts = {}
    if f"{read_name}_tokens" in MEDIA_TOKENS:
        read = counts[read_name] = pl.max_horizontal(_count(read_name), whole - fresh_left).clip(0, "read_left")
    fresh = (whole - read).clip(0, fresh_left)
    output = _count(f"output_{medium}").clip(0, output_left)
    counts |= {f"input_{medium}": fresh + read, f"output_{medium}": output}
    left = {
        "fresh_left": fresh_left - fresh,
        "read_left": pl.col("read_left") - read,
        "output_left": output_left - output,
    }
    return {f"{name}_tokens": pl.when(count > 0).then(count) for name, count in counts.items()} | left


def _count(name: str) -> pl.Expr:
    return pl.col(f"{name}_tokens").fill_null(0)
