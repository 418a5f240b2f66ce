"""The review for programs and spreadsheets: JSON and CSV."""

from typing import Any

import polars as pl

from loupe_core.analysis.costs import Review, WhatIf
from loupe_core.analysis.pricing import known_sum, price_list
from loupe_core.reports import wording

# Where a spreadsheet may start a cell, also one that splits on semicolons or tabs, and what starts a formula there.
_FORMULA = r"(^|[;\t\r\n])([\s\"]*[=+\-@＝＋－＠])"


def csv(review: Review) -> str:
    """A row for each day, agent and model. An apostrophe makes a formula text, and an unknown cost is empty."""
    rows = review.by_day.with_columns(pl.col(pl.String).str.replace_all(_FORMULA, "${1}'${2}"))
    return rows.with_columns(pl.col("cost_usd").round(12)).write_csv(float_scientific=False)


def document(review: Review, what_if: WhatIf | None = None) -> dict[str, Any]:
    total = review.total
    daily = review.by_day.group_by(pl.col("day").cast(pl.String)).agg(known_sum("cost_usd")).sort("day")
    return {
        "month": f"{review.month.first:%Y-%m}",
        "in_progress": review.month.in_progress,
        "cost_usd": total.cost_usd,
        "previous_cost_usd": review.previous.cost_usd,
        "projected_usd": review.projected_usd,
        "runs": total.runs,
        "cost_per_run_usd": total.per_run_usd,
        "cost_per_successful_run_usd": total.per_successful_run_usd,
        "by_model": _costs(review.by_model.filter(pl.col("calls") > 0), "model"),
        "by_agent": _costs(review.by_agent.filter(pl.col("calls") > 0), "agent"),
        "by_day": _costs(daily, "day"),
        "by_token_class": _costs(review.by_class, "class"),
        **{f"by_{label}": _costs(frame.drop_nulls("name"), "name") for label, frame in review.by_label.items()},
        "dearest_runs": _costs(review.dearest_runs, "id"),
        "unpriced": review.unpriced,
        "calls_without_usage": total.calls_without_usage,
        "silent_agents": dict(review.silent_agents.iter_rows()),
        "bridge": review.bridge,
        "bridge_by_agent": review.bridge_by_agent.rows_by_key("agent", named=True, unique=True),
        "savings": {
            "failed_runs_usd": _costs(review.failed_spend, "agent"),
            "cache_saved_usd": _costs(review.cache_savings, "agent", "saved_usd"),
            "uncached_prompts": review.uncached_prompts.select("agent", "model", "saving_usd").to_dicts(),
        },
        "what_if": what_if and what_if.by_agent.select("agent", "cost_usd", "what_if_usd").to_dicts(),
        "price_list": price_list(),
        "notes": wording.caveats(review),
    }


def _costs(frame: pl.DataFrame, key: str, value: str = "cost_usd") -> dict[str, float | None]:
    return dict(frame.select(key, value).iter_rows())
