"""A period's spend as a small frame, from which most of the review is summed without another look at the steps."""

from typing import NamedTuple

import polars as pl

from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.overview import MODEL
from loupe_core.analysis.pricing import CLASS_TOKENS, CLASS_USD
from loupe_core.analysis.selection import Selection

CLASSES = tuple(CLASS_TOKENS)
IS_MEASURED = pl.col("has_tokens") & pl.col("cost_usd").is_not_null()
# Embeddings are bridged apart from chat: many cheap calls would show as more calls, offset by a cheaper mix.
GROUP = ("agent", "embedding")


class Spend(NamedTuple):
    """One period: its `cost_lines` and `run_counts`."""

    lines: pl.DataFrame
    runs: pl.DataFrame


def cost_lines(selection: Selection) -> pl.DataFrame:
    """`daily_charges`, with `CLASS_count` tokens and `CLASS_usd` for each of `CLASSES`.

    The dollars are null unless a line `IS_MEASURED`. A stated cost is shared out as its list price would be, or
    failing that by tokens.
    """
    lines = daily_charges(selection)
    rated = pl.sum_horizontal(CLASS_USD.values())
    tokens = pl.col("input_tokens") + pl.col("output_tokens")

    def class_usd(name: str) -> pl.Expr:
        share = pl.when(rated > 0).then(CLASS_USD[name] / rated).otherwise(CLASS_TOKENS[name] / tokens)
        return pl.when(IS_MEASURED).then(pl.when("stated").then(share * pl.col("cost_usd")).otherwise(CLASS_USD[name]))

    return lines.with_columns(
        MODEL,
        *(CLASS_TOKENS[name].alias(f"{name}_count") for name in CLASSES),
        *(class_usd(name).alias(f"{name}_usd") for name in CLASSES),
    )


def run_counts(selection: Selection) -> pl.DataFrame:
    """The `runs` of each `agent` that the bridge divides by. Health checks and other trivial runs are left out."""
    agents = selection.runs().filter(~pl.col("trivial")).group_by("agent")
    return agents.agg(runs=pl.len().cast(pl.Int64)).collect()
