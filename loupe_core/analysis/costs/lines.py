"""A period's spend as a small frame, from which most of the review is summed without another look at the steps."""

from collections.abc import Collection
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.costs.one_offs import OneOff, run_ids
from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.overview import MODEL
from loupe_core.analysis.periods import DAY
from loupe_core.analysis.pricing import CLASS_TOKENS, CLASS_USD, charges
from loupe_core.analysis.selection import Selection
from loupe_core.schema.tables import IS_RETRIEVAL

CLASSES = tuple(CLASS_TOKENS)
IS_MEASURED = pl.col("has_tokens") & pl.col("cost_usd").is_not_null()
# Embeddings are bridged apart from chat: many cheap calls would show as more calls, offset by a cheaper mix.
GROUP = ("agent", "embedding")


class Spend(NamedTuple):
    """One period: its `cost_lines` and `run_counts`."""

    lines: pl.DataFrame
    runs: pl.DataFrame

    @property
    def runs_by_agent(self) -> pl.DataFrame:
        return self.runs.group_by("agent").agg(pl.col("runs").sum())


def spend_of(selection: Selection) -> Spend:
    return Spend(cost_lines(daily_charges(selection)), run_counts(selection, selection.runs()))


def without_one_offs(selection: Selection, spend: Spend, one_offs: Collection[OneOff]) -> Spend:
    """`spend_of(selection)` with those runs left out. Only their days are read again."""
    if not one_offs:
        return spend
    ids, days = run_ids(one_offs), [one.day for one in one_offs]
    steps = selection.between(min(days), max(days) + DAY).steps().with_columns(selection.day("run_started_at"))
    kept = steps.filter(pl.col("day").is_in(days), ~pl.col("run_id").is_in(ids))
    again = charges(kept, selection.prices, by=["day", "agent", IS_RETRIEVAL.alias("embedding")]).collect()
    lines = pl.concat([spend.lines.filter(~pl.col("day").is_in(days)), cost_lines(again)], how="diagonal")
    return Spend(lines, run_counts(selection, selection.runs().filter(~pl.col("id").is_in(ids))))


def cost_lines(lines: pl.DataFrame) -> pl.DataFrame:
    """Rows of `daily_charges`, with `CLASS_count` tokens and `CLASS_usd` for each of `CLASSES`.

    The dollars are null unless a line `IS_MEASURED`. A stated cost is shared out as its list price would be, or
    failing that by tokens.
    """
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


def run_counts(selection: Selection, runs: pl.LazyFrame) -> pl.DataFrame:
    """The `runs` of each `agent` and `day`, which the bridge divides by. Trivial runs are left out."""
    return (
        runs.filter(~pl.col("trivial")).group_by("agent", selection.day()).agg(runs=pl.len().cast(pl.Int64)).collect()
    )
