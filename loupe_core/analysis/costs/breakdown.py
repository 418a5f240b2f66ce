"""The month's spend, cut each way. Every frame has the dearest first, and a cost that is unknown is null."""

import polars as pl

from loupe_core.analysis.costs.lines import CLASSES, IS_MEASURED, Spend
from loupe_core.analysis.pricing import GAPS, cost_totals, known_sum
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import DIMENSIONS, Dimension

REVIEWED = [dimension for dimension in DIMENSIONS.values() if dimension.in_cost_review]
DEAREST_RUNS = 10
COST = (known_sum("cost_usd"), pl.col(GAPS).sum())
_PER_RUN = (pl.col("cost_usd") / pl.col("runs").replace(0, None)).alias("cost_per_run_usd")


def dearest_first(frame: pl.DataFrame, *names: str, by: str = "cost_usd") -> pl.DataFrame:
    return frame.sort(by, *names, descending=[True, *(False for _ in names)], nulls_last=True)


def compared(before: Spend, after: Spend, key: str) -> pl.DataFrame:
    """By `agent` or `model`, those that have gone included. A name with no calls in a period spent 0 in it."""
    old = before.lines.group_by(key).agg(total.name.prefix("previous_") for total in COST)
    new = after.lines.group_by(key).agg(*COST, pl.col("calls").sum())
    both = new.join(old, on=key, how="full", coalesce=True).with_columns(
        pl.col("calls", *GAPS).fill_null(0),
        cost_usd=pl.when(pl.col("calls").is_null()).then(0.0).otherwise("cost_usd"),
        previous_cost_usd=pl.when(pl.col("previous_unpriced_calls").is_null()).then(0.0).otherwise("previous_cost_usd"),
    )
    return dearest_first(both.with_columns(change_usd=pl.col("cost_usd") - pl.col("previous_cost_usd")), key)


def by_agent(before: Spend, after: Spend) -> pl.DataFrame:
    agents = compared(before, after, "agent").join(after.runs, on="agent", how="left", maintain_order="left")
    return agents.with_columns(pl.col("runs").fill_null(0), _PER_RUN)


def by_day(lines: pl.DataFrame) -> pl.DataFrame:
    """One row for each day, agent and model, in that order."""
    counts = pl.col("calls", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
    keys = ("day", "agent", "model")
    return lines.group_by(keys).agg(counts.sum(), *COST).sort(keys)


def by_class(lines: pl.DataFrame) -> pl.DataFrame:
    """The four token classes in their order, `embedding`, then `other`: fees, and costs stated with no tokens.

    Tokens are those that have a cost, so that a row's two figures are of the same calls.
    """
    chat, embeddings = (lines.filter(IS_MEASURED, embedding=embedding) for embedding in (False, True))
    rows = [(name, chat[f"{name}_count"].sum(), chat.select(known_sum(f"{name}_usd")).item()) for name in CLASSES]
    if embeddings.height:
        rows.append(("embedding", embeddings["input_tokens"].sum(), embeddings["cost_usd"].sum()))
    other = round(float(lines["cost_usd"].sum()) - sum(usd or 0 for *_, usd in rows), 8)
    schema = {"class": pl.String, "tokens": pl.Int64, "cost_usd": pl.Float64}
    return pl.DataFrame([*rows, ("other", None, other)] if other else rows, schema=schema, orient="row")


def costed_runs(selection: Selection) -> pl.DataFrame:
    """Each run's cost, with what is needed to group it: the one large frame of a review, and not kept."""
    costs = cost_totals(selection.steps(), selection.prices, by=["run_id"])
    facts = ("id", "agent", "started_at", "outcome", "trivial", "llm_calls", *(one.column for one in REVIEWED))
    runs = selection.runs().select(*facts, in_flight=selection.in_flight)
    costs = costs.select("cost_usd", *GAPS, id="run_id")
    return runs.collect().join(costs.collect(engine="streaming"), on="id", how="left")  # Faster than a lazy join.


def by_label(runs: pl.DataFrame, dimension: Dimension) -> pl.DataFrame:
    """`name` is null for runs that have none. A run counts under each of its tags."""
    named = dimension.one_row_per_value(runs.lazy())
    groups = named.group_by(name=pl.col(dimension.name)).agg(*COST, runs=(~pl.col("trivial")).sum()).collect()
    return dearest_first(groups.with_columns(_PER_RUN), "name")


def dearest_runs(runs: pl.DataFrame) -> pl.DataFrame:
    costed = runs.select("id", "agent", "started_at", "outcome", "llm_calls", "cost_usd", *GAPS)
    top = costed.drop_nulls("cost_usd").top_k(DEAREST_RUNS, by=["cost_usd", "id"], reverse=[False, True])
    return dearest_first(top, "id")
