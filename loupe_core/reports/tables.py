"""The review's tables, declared once: a title, the rows, each column's text, and the assumption behind the figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from loupe_core.analysis.costs import Review, WhatIf
from loupe_core.analysis.costs.savings import LONG_PROMPT
from loupe_core.analysis.overview import NO_MODEL
from loupe_core.analysis.pricing import price_list, template
from loupe_core.analysis.ratios import ratio, relative_change
from loupe_core.reports.columns import Columns
from loupe_core.reports.formatting import UNKNOWN, change, cost, number, percent, timestamp, usd
from loupe_core.reports.wording import CAUSES, period_names

Row = Mapping[str, Any]

_CLASSES = {
    "input": "Input, not cached",
    "cache_read": "Input read from the cache",
    "cache_write": "Input written to the cache",
    "output": "Output",
    "embedding": "Embeddings",
    "other": "Fees, and costs with no tokens",
}
_AGENT: Columns = {"Agent": lambda row: row["agent"]}
_MODEL: Columns = {"Model": lambda row: row["model"]}
_RUNS: Columns = {">Runs": lambda row: number(row["runs"])}
_CALLS: Columns = {">Calls": lambda row: number(row["calls"])}
_PER_RUN: Columns = {">Per run": lambda row: usd(row["cost_per_run_usd"])}


def _spend(row: Row, period: str = "") -> str:
    return cost(row[f"{period}cost_usd"], row.get(f"{period}unpriced_calls"), row.get(f"{period}calls_without_usage"))


_SPEND: Columns = {">Spend": _spend}


@dataclass(frozen=True)
class Table:
    title: str
    frame: pl.DataFrame
    columns: Columns
    note: str = ""
    if_empty: str = "Nothing this month."

    def texts(self, most: int) -> list[list[str]]:
        return [[text(row) for text in self.columns.values()] for row in self.frame.head(most).iter_rows(named=True)]

    def footnote(self, most: int) -> str:
        """What goes under the table, or in its place, when `most` rows are shown."""
        if self.frame.is_empty():
            return self.if_empty
        return (f"The first {most:,} of {self.frame.height:,}. " * (self.frame.height > most) + self.note).strip()


def by_agent(review: Review) -> Table:
    return Table("By agent", review.by_agent, {**_AGENT, **_RUNS, **_PER_RUN, **_against_before(review)})


def by_model(review: Review) -> Table:
    return Table("By model", review.by_model, {**_MODEL, **_CALLS, **_against_before(review)})


def by_class(review: Review) -> Table:
    columns: Columns = {"Token class": lambda row: _CLASSES[row["class"]], ">Tokens": lambda row: number(row["tokens"])}
    note = "Tokens that have no price are left out." if review.total.unpriced_calls else ""
    return Table("By token class", review.by_class, {**columns, **_SPEND, **_share(review)}, note)


def by_labels(review: Review) -> dict[str, Table]:
    """For each of tag, user, environment and service that some run has."""
    return {
        label: Table(
            f"By {label}",
            frame,
            {label.capitalize(): lambda row: row["name"] or "(none)", **_RUNS, **_PER_RUN, **_SPEND, **_share(review)},
            "A run counts under each of its tags, so tags can add up to more than the total." * (label == "tag"),
        )
        for label, frame in review.by_label.items()
        if frame["name"].count()
    }


def dearest_runs(review: Review) -> Table:
    columns: Columns = {
        "Run": lambda row: row["id"],
        **_AGENT,
        f"Started ({review.month.tz})": lambda row: timestamp(row["started_at"], review.month.tz),
        "Outcome": lambda row: row["outcome"],
        ">Calls": lambda row: number(row["llm_calls"]),
    }
    return Table("Dearest runs", review.dearest_runs, {**columns, **_SPEND})


def bridge_by_agent(review: Review) -> Table:
    def effect(cause: str) -> Columns:
        return {f">{CAUSES[cause][0]}": lambda row: usd(row[cause], signed=True) if round(row[cause], 9) else UNKNOWN}

    columns = {heading: text for cause in CAUSES for heading, text in effect(cause).items()}
    meanings = " ".join(f"{name}: {meaning}." for name, meaning in CAUSES.values())
    return Table("Causes by agent", review.bridge_by_agent, {**_AGENT, **columns}, meanings)


def savings(review: Review) -> dict[str, Table]:
    failed, cached, uncached = review.failed_spend, review.cache_savings, review.uncached_prompts
    possible, saved = _total(uncached, "saving_usd"), float(cached["saved_usd"].sum())
    return {
        "failed": Table(
            "Failed and unfinished runs" + _total(failed, "cost_usd", " cost {}"),
            failed,
            {**_AGENT, **_RUNS, **_SPEND, **_share(review)},
            "Assumes that these runs were of no use. Runs that may still be in flight are left out.",
            "There were none.",
        ),
        "uncached": Table(
            f"Caching could save up to {possible}" if possible else "Long prompts with no cache hits",
            uncached,
            {
                **_AGENT,
                **_MODEL,
                ">Mean prompt": lambda row: number(row["mean_prompt"]),
                ">Saving": lambda row: usd(row["saving_usd"]),
            },
            f"These send prompts of {LONG_PROMPT:,} tokens or more and record next to no cache hits. Assumes that each "
            "call of a run could reuse the prompt before it. Reuse between runs is not counted.",
            "No agent sends long prompts without cache hits to a model that discounts them.",
        ),
        "cached": Table(
            f"Caching lost {usd(-saved)}" if saved < 0 else "Caching" + _total(cached, "saved_usd", " saved {}"),
            cached,
            {
                **_AGENT,
                ">Input from the cache": lambda row: percent(row["hit_rate"]),
                ">Saved": lambda row: usd(row["saved_usd"]),
            },
            "Against paying the full input rate for the same tokens, after the cost of writing the cache.",
            "No call recorded cached tokens.",
        ),
    }


def what_if(result: WhatIf) -> Table:
    columns: Columns = {
        ">On that model": lambda row: usd(row["what_if_usd"]),
        ">Difference": lambda row: usd(row["change_usd"], signed=True),
        ">%": lambda row: change(relative_change(row["cost_usd"], row["what_if_usd"])),
    }
    sources = (f"price file, entry {entry}" if entry else listing for entry, listing in result.prices.rows())
    note = (
        "Assumes the same token counts and cache hits; another model may need more or fewer, and answer better or "
        f"worse. Embeddings, and calls with no cost or no tokens, are left out. Priced as: {'; '.join(sources)}."
    )
    return Table(f"The month on {result.model}", result.by_agent, {**_AGENT, **_CALLS, **_SPEND, **columns}, note)


def prices(review: Review) -> Table:
    def rate(heading: str, name: str) -> Columns:
        return {f">{heading}": lambda row: _rate(row[f"{name}_rate"])}

    columns: Columns = {
        **_MODEL,
        "Price from": _source,
        "Days": lambda row: "–".join(dict.fromkeys(str(row[end].day) for end in ("first_day", "last_day"))),
        **rate("Input", "input"),
        **rate("Cache read", "cache_read"),
        **rate("Cache write", "cache_write"),
        **rate("Output", "output"),
    }
    note = f"Rates are per million tokens; list prices are those of {price_list()}."
    if "trace" in review.prices["source"]:
        note += " Where the traces state the cost, the list's rates are shown only for comparison."
    for entry, pattern in review.unused_entries.items():
        note += f" Entry {entry} of the price file ({pattern}) priced no call of this review."
    return Table("Prices used", review.prices, {**columns, **_CALLS, **_SPEND}, note)


def lines_to_paste(review: Review) -> tuple[str, str] | None:
    """An instruction, and price-file entries for the models that are unpriced in either period and have a name."""
    unpriced = review.by_model.filter(pl.any_horizontal("unpriced_calls", "previous_unpriced_calls"))
    entries = template(model for model in unpriced["model"] if model != NO_MODEL)
    advice = "To price what is left out, add this to the price file (prices.toml in the store) and fill in the rates."
    return (f"{advice} It applies to all history at once.", entries) if entries else None


def _against_before(review: Review) -> Columns:
    if not review.comparable:
        return {**_SPEND, **_share(review)}
    before, now = period_names(review)
    return {
        f">{before}": lambda row: _spend(row, "previous_"),
        f">{now}": _spend,
        ">Change": lambda row: usd(row["change_usd"], signed=True),
    }


def _share(review: Review) -> Columns:
    return {">Share": lambda row: percent(ratio(row["cost_usd"], review.total.cost_usd))}


def _total(frame: pl.DataFrame, column: str, wording: str = "{}") -> str:
    return wording.format(usd(float(frame[column].sum()))) if frame[column].count() else ""


def _rate(per_million: float | None) -> str:
    """With every digit that the price has."""
    if per_million is None:
        return UNKNOWN
    text = f"${per_million:,.6f}"
    return text[:-4] + text[-4:].rstrip("0")


def _source(row: Row) -> str:
    match row["source"]:
        case "file":
            return f"Price file, entry {row['entry']}"
        case "trace":
            return "Stated in the traces" + (f": {change(row['gap'])} on the list price" if row["gap"] else "")
        case "list":
            return f"List: {row['listing']}" + (f", {row['service_tier']} service" if row["service_tier"] else "")
    return "No price"
