"""A period's spend as a small frame. Most of the review is computed from it, without reading the steps again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from loupe_core.analysis.costs.one_offs import OneOff, run_ids
from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.overview import MODEL
from loupe_core.analysis.periods import DAY
from loupe_core.analysis.pricing import CLASS_TOKENS, CLASS_USD, summed_charges
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import run_counts, run_usage
from loupe_core.schema.tables import IS_RETRIEVAL

CLASSES = tuple(CLASS_TOKENS)
ONE_HOUR = "cache_write_1h"  # The part of the class `cache_write` that is kept for an hour, at a higher rate.
IS_MEASURED = pl.col("has_tokens") & pl.col("cost_usd").is_not_null()
# Embeddings have their own bridge. Mixed with chat, many cheap calls would look like more calls and a cheaper model
# mix.
GROUP = ("agent", "embedding")


@dataclass(frozen=True, eq=False)
class Spend:
    """One period, without the runs that are `left_out`. `lines` are its `cost_lines`."""

    selection: Selection
    lines: pl.DataFrame
    left_out: Sequence[str] = ()

    def counted_runs(self) -> pl.LazyFrame:
        """The runs that the bridge divides by. Health checks and other trivial runs are not among them."""
        return self.selection.runs().filter(~pl.col("trivial"), ~pl.col("id").is_in(self.left_out))

    @cached_property
    def runs(self) -> pl.DataFrame:
        """The number of `counted_runs` for each `agent` and `day`."""
        runs = self.counted_runs().with_columns(runs=1) if self.left_out else run_counts(self.selection)
        days = runs.filter(~pl.col("trivial")).group_by("agent", self.selection.day())
        return days.agg(pl.col("runs").sum().cast(pl.Int64)).collect()

    @property
    def runs_by_agent(self) -> pl.DataFrame:
        return self.runs.group_by("agent").agg(pl.col("runs").sum())

    def without(self, one_offs: Collection[OneOff]) -> "Spend":
        """Only the days of the one-offs are read again."""
        if not one_offs:
            return self
        ids, days = run_ids(one_offs), [one.day for one in one_offs]
        narrowed = self.selection.between(min(days), max(days) + DAY)
        calls = run_usage(narrowed).with_columns(narrowed.day("run_started_at"), embedding=IS_RETRIEVAL)
        kept = calls.filter(pl.col("day").is_in(days), ~pl.col("run_id").is_in(ids))
        again = summed_charges(kept, narrowed.prices, by=["day", "agent", "embedding", "sample_rate"]).collect()
        lines = [self.lines.filter(~pl.col("day").is_in(days)), cost_lines(again).select(self.lines.columns)]
        return Spend(self.selection, pl.concat(lines), ids)


def spend_of(selection: Selection) -> Spend:
    return Spend(selection, cost_lines(daily_charges(selection)))


def cost_lines(lines: pl.DataFrame) -> pl.DataFrame:
    """Rows of `daily_charges`, with `CLASS_count` tokens and `CLASS_usd` for each of `CLASSES` and `ONE_HOUR`.

    The dollars are null unless a line `IS_MEASURED`. A stated cost is shared out as its list price would be, or
    failing that by tokens.
    """
    rated = pl.sum_horizontal(CLASS_USD.values())
    tokens = pl.col("input_tokens") + pl.col("output_tokens")
    counts = CLASS_TOKENS | {ONE_HOUR: pl.col(f"{ONE_HOUR}_tokens").fill_null(0)}
    at_rate = CLASS_USD | {ONE_HOUR: counts[ONE_HOUR] * pl.col(f"{ONE_HOUR}_rate") / 1e6}

    def class_usd(name: str) -> pl.Expr:
        share = pl.when(rated > 0).then(at_rate[name] / rated).otherwise(counts[name] / tokens)
        return pl.when(IS_MEASURED).then(pl.when("stated").then(share * pl.col("cost_usd")).otherwise(at_rate[name]))

    return lines.with_columns(
        MODEL,
        *(count.alias(f"{name}_count") for name, count in counts.items()),
        *(class_usd(name).alias(f"{name}_usd") for name in counts),
    )
