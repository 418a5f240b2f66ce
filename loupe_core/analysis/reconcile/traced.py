"""The traces' side of a reconciliation: a month's calls, summed the way that bills are."""

import re
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from loupe_core.analysis.attribute_names import attribute_names
from loupe_core.analysis.costs.month import next_month, whole_month
from loupe_core.analysis.periods import DAY
from loupe_core.analysis.pricing import CLASS_TOKENS, GAPS, billed_by, summed_charges
from loupe_core.analysis.sampling import DROPPED_PER_CALL, IS_SAMPLED, with_rates
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import run_usage
from loupe_core.schema.bills import Tokens
from loupe_core.schema.dimensions import ATTRIBUTE, Dimension, dimension_named

_LIKE_A_PROJECT = re.compile(r"(?i)project|workspace|team|account")
_MAX_ATTRIBUTES = 6


@dataclass(frozen=True)
class Traced:
    """The calls of one day to one model. Figures called whole include the estimate for sampled-out traffic.

    Attributes:
        provider: The one that sends the bill.
        projects: The value of each dimension that may name the bill's project.
        variance: Of `sampled_out_usd`.
        list_usd: The whole at list prices. None if the model is not on the list.
        search_usd: The part of the whole that is fees for web searches.
    """

    day: date
    provider: str | None
    model: str | None
    projects: dict[str, str | None]
    calls: int
    calls_without_cost: int
    usd: float
    sampled_out_usd: float
    variance: float
    list_usd: float | None
    search_usd: float
    whole_tokens: Tokens


def project_dimensions(selection: Selection) -> list[Dimension]:
    """Those whose values may be the names of a bill's projects."""
    attributes = list(filter(_LIKE_A_PROJECT.search, attribute_names(selection.snapshot)))[:_MAX_ATTRIBUTES]
    return [*map(dimension_named, ("service", "agent", *(ATTRIBUTE + name for name in attributes), "environment"))]


def traced_calls(selection: Selection, month: date, projects: list[Dimension]) -> list[Traced]:
    """The month has the same runs as in the cost review. Within it, a call belongs to its own day, as on a bill."""
    current = whole_month(selection, month)
    usage = with_rates(run_usage(current, *projects), current).with_columns(
        selection.day().clip(month, next_month(month) - DAY),
        sampled_run=pl.when(IS_SAMPLED).then("run_id"),
        **{f"project_{number}": pl.col(one.name) for number, one in enumerate(projects)},
    )
    names = [f"project_{number}" for number in range(len(projects))]
    by, keys = ["day", *names, "sample_rate"], ["day", *names, "provider", "model"]
    cost, weight = pl.col("cost_usd"), 1 + DROPPED_PER_CALL
    one_hour = pl.col("cache_write_1h_tokens").fill_null(0)
    tokens = CLASS_TOKENS | {"cache_write": CLASS_TOKENS["cache_write"] - one_hour, "cache_write_1h": one_hour}
    searches = pl.when(~pl.col("stated")).then(pl.col("web_searches") * pl.col("web_search_rate"))
    runs = (
        summed_charges(usage, selection.prices, by=[*by, "sampled_run"])
        .group_by(*keys, "sampled_run")
        .agg(
            pl.col("calls").sum(),
            *((tokens[name] * weight).sum().alias(name) for name in Tokens._fields),
            calls_without_cost=pl.sum_horizontal(GAPS).sum(),
            usd=cost.sum(),
            sampled_out_usd=(cost * DROPPED_PER_CALL).sum(),
            search_usd=(searches * weight).sum(),
            # Horvitz and Thompson's estimate. A sampler keeps or drops whole runs.
            variance=(cost * weight).sum() * (cost * DROPPED_PER_CALL).sum(),
        )
    )
    at_list = summed_charges(usage, replace(selection.prices, entries=(), discounts=()), by=by)
    listed = at_list.group_by(keys).agg(list_usd=(pl.col("rated_usd") * weight).sum().replace(0, None))
    sums = runs.drop("sampled_run").group_by(keys).sum().join(listed, on=keys, nulls_equal=True).sort(keys)
    return [
        Traced(
            **{name: row[name] for name in row.keys() & Traced.__dataclass_fields__ if name != "provider"},
            provider=billed_by(row["provider"], row["model"]),
            projects={one.name: row[name] for one, name in zip(projects, names, strict=True)},
            whole_tokens=Tokens(*(row[name] for name in Tokens._fields)),
        )
        for row in sums.collect().iter_rows(named=True)
    ]
