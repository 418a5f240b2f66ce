"""The review as JSON."""

from datetime import datetime

import polars as pl

from loupe_core.analysis.costs import Review, WhatIf
from loupe_core.analysis.costs.breakdown import daily_totals
from loupe_core.analysis.costs.one_offs import run_ids
from loupe_core.analysis.costs.year import Year
from loupe_core.analysis.pricing import price_list
from loupe_core.reports.costs.budgets import BudgetDocument, budget_document
from loupe_core.reports.costs.caveats import caveats
from loupe_core.reports.costs.year import YearDocument, year_document
from loupe_core.reports.documents import Document, mapping
from loupe_core.reports.groups import GroupDocument, Grouping
from loupe_core.reports.missing_input import MissingInputDocument
from loupe_core.reports.standouts import StandoutDocument, standout_document

UsdByName = dict[str, float | None]  # Null if the cost is unknown.


class Bridge(Document, frozen=True):
    """The change in spend by cause, in USD. The causes sum to the change."""

    volume: float
    calls_per_run: float
    tokens_per_call: float
    model_mix: float
    cache: float
    price: float
    other: float


class UncachedPrompts(Document, frozen=True):
    agent: str
    model: str
    saving_usd: float | None


class Savings(Document, frozen=True):
    failed_runs_usd: UsdByName
    cache_saved_usd: UsdByName
    uncached_prompts: list[UncachedPrompts]


class OneOffs(Document, frozen=True):
    """Runs that did far more work than usual, such as a loop. Their cost is part of the month's."""

    cost_usd: float
    runs: list[str]


class WhatIfCost(Document, frozen=True):
    agent: str
    cost_usd: float
    what_if_usd: float


class CostsDocument(Document, frozen=True):
    """One month's spend. `runs` is what `cost_per_run_usd` divides by: add `trivial_runs` to get all runs."""

    month: str
    in_progress: bool
    cost_usd: float | None
    previous_cost_usd: float | None
    projected_usd: float | None
    projected_low_usd: float | None
    projected_high_usd: float | None
    runs: int
    trivial_runs: int
    cost_per_run_usd: float | None
    cost_per_successful_run_usd: float | None
    by_model: UsdByName
    by_agent: UsdByName
    by_day: UsdByName
    by_token_class: UsdByName
    by_tag: UsdByName
    by_service: UsdByName
    by_environment: UsdByName
    by_user: UsdByName
    groups: list[GroupDocument] | None
    groups_overlap: bool
    dearest_runs: UsdByName
    unpriced: dict[str, int]
    calls_without_usage: int
    silent_agents: dict[str, datetime]
    sampled: dict[str, float]
    budgets: list[BudgetDocument]
    bridge: Bridge
    bridge_by_agent: dict[str, Bridge]
    one_offs: OneOffs
    standout: StandoutDocument | None
    year: YearDocument
    savings: Savings
    what_if: list[WhatIfCost] | None
    price_list: str
    notes: list[str]
    missing_input: MissingInputDocument


def costs_document(
    review: Review,
    year: Year,
    what_if: WhatIf | None,
    missing_input: MissingInputDocument,
    grouping: Grouping | None = None,
) -> CostsDocument:
    total = review.total
    return CostsDocument(
        month=f"{review.month.first:%Y-%m}",
        in_progress=review.month.in_progress,
        cost_usd=total.cost_usd,
        previous_cost_usd=review.previous.cost_usd,
        projected_usd=review.projected_usd,
        projected_low_usd=review.forecast.low_usd if review.forecast else None,
        projected_high_usd=review.forecast.high_usd if review.forecast else None,
        runs=total.nontrivial_runs,
        trivial_runs=total.trivial_runs,
        cost_per_run_usd=total.per_run_usd,
        cost_per_successful_run_usd=total.per_successful_run_usd,
        by_model=_costs(review.by_model.filter(pl.col("calls") > 0), "model"),
        by_agent=_costs(review.by_agent.filter(pl.col("calls") > 0), "agent"),
        by_day=_costs(daily_totals(review.by_day).cast({"day": pl.String}), "day"),
        by_token_class=_costs(review.by_class, "class"),
        **{f"by_{name}": _costs(frame.drop_nulls("name"), "name") for name, frame in review.by_dimension.items()},
        groups=grouping.documents() if grouping else None,
        groups_overlap=bool(grouping and grouping.overlaps),
        dearest_runs=_costs(review.expensive_runs, "id"),
        unpriced=review.unpriced,
        calls_without_usage=total.calls_without_usage,
        silent_agents=mapping(review.silent_agents, "agent", "last_seen"),
        sampled=mapping(review.sampled, "agent", "whole_usd"),
        budgets=list(map(budget_document, review.budgets)),
        bridge=Bridge.from_row(review.bridge),
        bridge_by_agent={row["agent"]: Bridge.from_row(row) for row in review.bridge_by_agent.to_dicts()},
        one_offs=OneOffs(review.one_off_usd, run_ids(review.one_offs)),
        standout=standout_document(review.standout),
        year=year_document(year),
        savings=Savings(
            failed_runs_usd=_costs(review.failed_spend, "agent"),
            cache_saved_usd=mapping(review.cache_savings, "agent", "saved_usd"),
            uncached_prompts=[UncachedPrompts.from_row(row) for row in review.uncached_prompts.to_dicts()],
        ),
        what_if=[WhatIfCost.from_row(row) for row in what_if.by_agent.to_dicts()] if what_if else None,
        price_list=price_list(),
        notes=caveats(review),
        missing_input=missing_input,
    )


def _costs(frame: pl.DataFrame, key: str) -> UsdByName:
    return mapping(frame, key, "cost_usd")
