"""The month's spend, grouped in several ways. Frames have the highest cost first, and an unknown cost is null."""

from datetime import date

import polars as pl

from loupe_core.analysis.costs.lines import CLASSES, IS_MEASURED, Spend
from loupe_core.analysis.pricing import GAPS, known_sum
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import costed_runs
from loupe_core.schema.dimensions import DIMENSIONS, Dimension

REVIEWED = [dimension for dimension in DIMENSIONS.values() if dimension.in_cost_review]
EXPENSIVE_RUNS = 10
COST = (known_sum("cost_usd"), pl.col(GAPS).sum())
_RUN_COUNTS = {"runs": pl.len(), "trivial_runs": pl.col("trivial").sum()}
# Health checks and the like are not counted here: they would make every agent's runs look cheap.
_PER_RUN = (pl.col("cost_usd") / (pl.col("runs") - pl.col("trivial_runs")).replace(0, None)).alias("cost_per_run_usd")


def highest_first(frame: pl.DataFrame, *names: str, by: str = "cost_usd") -> pl.DataFrame:
    return frame.sort(by, *names, descending=[True, *(False for _ in names)], nulls_last=True)


def with_share(frame: pl.DataFrame, total_usd: float | None) -> pl.DataFrame:
    """Add each row's `share` of the total."""
    return frame.with_columns(share=pl.col("cost_usd") / pl.lit(total_usd or None, pl.Float64))


def compared(before: Spend, after: Spend, key: str) -> pl.DataFrame:
    """Both periods by `agent` or `model`. A name with no calls in one of the periods spent 0 in it."""
    old = before.lines.group_by(key).agg(total.name.prefix("previous_") for total in COST)
    new = after.lines.group_by(key).agg(*COST, pl.col("calls").sum())
    both = new.join(old, on=key, how="full", coalesce=True).with_columns(
        pl.col("calls", *GAPS).fill_null(0),
        cost_usd=pl.when(pl.col("calls").is_null()).then(0.0).otherwise("cost_usd"),
        previous_cost_usd=pl.when(pl.col("previous_unpriced_calls").is_null()).then(0.0).otherwise("previous_cost_usd"),
    )
    return highest_first(both.with_columns(change_usd=pl.col("cost_usd") - pl.col("previous_cost_usd")), key)


def by_agent(before: Spend, after: Spend, runs: pl.DataFrame) -> pl.DataFrame:
    """`runs` are the `run_rows` of the later period."""
    counts = runs.group_by("agent").agg(**_RUN_COUNTS)
    agents = compared(before, after, "agent").join(counts, on="agent", how="left", maintain_order="left")
    return agents.with_columns(pl.col(*_RUN_COUNTS).fill_null(0), _PER_RUN)


def by_day(lines: pl.DataFrame) -> pl.DataFrame:
    """One row for each day, agent and model, in that order."""
    counts = pl.col("calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
    keys = ("day", "agent", "model")
    return lines.group_by(keys).agg(counts.sum(), *COST).sort(keys)


def daily_totals(days: pl.DataFrame) -> pl.DataFrame:
    """The `cost_usd` of each `day`, from the rows of `by_day`."""
    return days.group_by("day").agg(known_sum("cost_usd")).sort("day")


def daily_by_model(days: pl.DataFrame, *, max_series: int) -> dict[str | None, dict[date, float]]:
    """Each model's spend by day, from the rows of `by_day`. If there are too many, the cheapest are summed as None."""
    paid = days.filter(pl.col("cost_usd") > 0)
    models = highest_first(paid.group_by("model").agg(pl.col("cost_usd").sum()), "model")["model"].to_list()
    named = models if len(models) <= max_series else [*models[: max_series - 1], None]
    series = paid.with_columns(pl.when(pl.col("model").is_in(named)).then("model"))
    return {name: dict(daily_totals(series.filter(pl.col("model").eq_missing(name))).iter_rows()) for name in named}


def by_class(lines: pl.DataFrame) -> pl.DataFrame:
    """Spend for the four token classes, then `embedding`, then `other` (fees, and stated costs with no tokens).

    Only tokens that have a cost are counted, so a row's tokens and dollars describe the same calls.
    """
    chat, embeddings = (lines.filter(IS_MEASURED, embedding=embedding) for embedding in (False, True))
    rows = [(name, chat[f"{name}_count"].sum(), chat.select(known_sum(f"{name}_usd")).item()) for name in CLASSES]
    if embeddings.height:
        rows.append(("embedding", embeddings["input_tokens"].sum(), embeddings["cost_usd"].sum()))
    other = round(float(lines["cost_usd"].sum()) - sum(usd or 0 for *_, usd in rows), 8)
    schema = {"class": pl.String, "tokens": pl.Int64, "cost_usd": pl.Float64}
    return pl.DataFrame([*rows, ("other", None, other)] if other else rows, schema=schema, orient="row")


def run_rows(selection: Selection) -> pl.DataFrame:
    """Each run's cost, with the columns to group it by. It is the only large frame, so the review does not keep it."""
    facts = ("id", "agent", "started_at", "outcome", "trivial", "llm_calls", *(one.column for one in REVIEWED))
    return costed_runs(selection).select(*facts, "cost_usd", *GAPS, in_flight=selection.in_flight).collect()


def by_dimension(runs: pl.DataFrame, dimension: Dimension) -> pl.DataFrame:
    """`name` is null for runs that have none. A run counts under each of its tags."""
    named = dimension.one_row_per_value(runs.lazy())
    groups = named.group_by(name=pl.col(dimension.name)).agg(*COST, **_RUN_COUNTS).collect()
    return highest_first(groups.with_columns(_PER_RUN), "name")


def expensive_runs(runs: pl.DataFrame) -> pl.DataFrame:
    costed = runs.select("id", "agent", "started_at", "outcome", "llm_calls", "cost_usd", *GAPS)
    top = costed.drop_nulls("cost_usd").top_k(EXPENSIVE_RUNS, by=["cost_usd", "id"], reverse=[False, True])
    return highest_first(top, "id")
