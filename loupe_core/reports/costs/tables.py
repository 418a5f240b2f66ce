"""The review's tables. A table's note states the assumption behind its figures.

The month's spend comes right after each row's name, so that a narrow screen shows it without scrolling.
"""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from loupe_core.analysis.costs import Review, WhatIf
from loupe_core.analysis.costs.savings import FEW_HITS, LONG_PROMPT
from loupe_core.analysis.overview import NO_MODEL
from loupe_core.analysis.pricing import price_list, template
from loupe_core.reports.costs.wording import CAUSES, effect, period_names
from loupe_core.reports.formatting import NO_AGENT_WORK, UNKNOWN, change, percent, short_id, some, usd
from loupe_core.reports.links import Link, here, link, runs_of_model
from loupe_core.reports.table import Column, Row, Table, cost_column, count_column, time_column

_NOTHING = "Nothing this month."
_CLASSES = {
    "input": "Input, not cached",
    "cache_read": "Input read from the cache",
    "cache_write": "Input written to the cache",
    "output": "Output",
    "embedding": "Embeddings",
    "other": "Fees, and costs with no tokens",
}
_RATES = {
    "input_rate": "Input",
    "cache_read_rate": "Cache read",
    "cache_write_rate": "Cache write",
    "output_rate": "Output",
}
_RUNS, _CALLS, _SPEND = count_column("runs", "Runs"), count_column("calls", "Calls"), cost_column()
_PER_RUN = Column("cost_per_run_usd", "Per run", "right", usd)
_SHARE = Column("share", "Share", "right", percent)


def by_agent(review: Review) -> Table:
    columns = (_agent(review), *_against_before(review), _RUNS, _PER_RUN)
    return Table(columns, review.by_agent, "By agent", _per_run_note(review.by_agent), _NOTHING)


def by_model(review: Review) -> Table:
    return Table((_model(review), *_against_before(review), _CALLS), review.by_model, "By model", if_empty=_NOTHING)


def breakdowns(review: Review) -> dict[str, Table]:
    """By token class, and by each dimension of the review that some run has a value for."""
    used = [name for name, frame in review.by_dimension.items() if frame["name"].count()]
    return {"token class": _by_class(review), **{name: _by_dimension(review, name) for name in used}}


def details(review: Review) -> list[Table]:
    """The last tables of a printed review. A breakdown with one row would only repeat the total."""
    return [expensive_runs(review), *(table for table in breakdowns(review).values() if len(table.rows) > 1)]


def by_day(review: Review) -> Table:
    """One row for each day, agent and model, for a spreadsheet. The last columns say what the file covers."""
    rows = review.by_day.with_columns(
        filter=pl.lit(review.where or "all runs"),
        time_zone=pl.lit(review.month.tz),
        month_status=pl.lit("finished" if review.month.is_over else "unfinished"),
    )
    return Table([Column(key, key) for key in rows.columns], rows)


def expensive_runs(review: Review) -> Table:
    columns = (
        Column("id", "Run", format=short_id, link=lambda row: link("run", id=row["id"])),
        _SPEND,
        _agent(review),
        time_column("started_at", f"Started ({review.month.tz})", review.month.tz),
        Column("outcome", "Outcome"),
        count_column("llm_calls", "Calls"),
    )
    return Table(columns, review.expensive_runs, "Most expensive runs", if_empty=_NOTHING)


def bridge_by_agent(review: Review) -> Table:
    def text(amount: float) -> str:
        return UNKNOWN if (shown := effect(review, amount)) == usd(0) else shown

    columns = (Column(cause, name, "right", text) for cause, (name, _) in CAUSES.items())
    meanings = " ".join(f"{name}: {meaning}." for name, meaning in CAUSES.values())
    return Table((_agent(review), *columns), review.bridge_by_agent, "Causes by agent", meanings, _NOTHING)


def savings(review: Review) -> dict[str, Table]:
    found = {"failed": _failed_runs(review), "uncached": _uncached_prompts(review), "cached": _cache_savings(review)}
    return {key: replace(table, note=table.note + _one_offs_note(review)) for key, table in found.items()}


def what_if(review: Review, result: WhatIf) -> Table:
    columns = (
        _agent(review),
        Column("what_if_usd", "On that model", "right", usd),
        Column("cost_usd", "Spend", "right", usd),
        Column("change_usd", "Difference", "right", _signed),
        Column("change", "%", "right", change),
        _CALLS,
    )
    sources = (f"price file, entry {entry}" if entry else listing for entry, listing in result.prices.rows())
    note = (
        "Assumes the same token counts and cache hits. Another model may need more or fewer, and may answer better or "
        f"worse. Embeddings, and calls with no cost or no tokens, are left out. Priced as: {'; '.join(sources)}."
    )
    return Table(columns, result.by_agent, f"The month on {result.model}", note + _one_offs_note(review), _NOTHING)


def prices(review: Review) -> Table:
    columns = (
        _model(review),
        _SPEND,
        Column("source", "Price from", format=_price_source, extra_keys=("entry", "listing", "service_tier", "gap")),
        Column(
            "first_day",
            "Days",
            format=lambda first, last: f"{first.day}" if first == last else f"{first.day}–{last.day}",
            extra_keys=("last_day",),
        ),
        *(Column(key, title, "right", _rate) for key, title in _RATES.items()),
        _CALLS,
    )
    note = f"Rates are per million tokens. List prices are from {price_list()}."
    if "trace" in review.prices["source"]:
        note += " Where the traces state the cost, the list's rates are shown only for comparison."
    for entry, pattern in review.unused_entries.items():
        note += f" Entry {entry} of the price file ({pattern}) priced no call of this review."
    return Table(columns, review.prices, "Prices used", note, _NOTHING)


def how_to_paste(review: Review) -> str:
    file = f"add this to {review.price_file}" if review.price_file else "save this as prices.toml in the store"
    return f"To price the calls that are left out, {file}, and fill in the rates. They apply to all history at once."


def entries_to_paste(review: Review) -> str:
    """Price-file entries for the named models that have no price in either period. Empty if there are none."""
    unpriced = review.by_model.filter(pl.any_horizontal("unpriced_calls", "previous_unpriced_calls"))
    return template(model for model in unpriced["model"] if model != NO_MODEL)


def _by_class(review: Review) -> Table:
    name = Column("class", "Token class", format=_CLASSES.__getitem__)
    columns = (name, Column("cost_usd", "Spend", "right", usd), _SHARE, count_column("tokens", "Tokens"))
    note = "Tokens that have no price are left out." if review.total.unpriced_calls else ""
    return Table(columns, review.by_class, "By token class", note, _NOTHING)


def _by_dimension(review: Review, dimension: str) -> Table:
    rows = review.by_dimension[dimension]
    name = Column(
        "name", dimension.capitalize(), format=lambda value: value or "(none)", link=_narrow(review, dimension, "name")
    )
    overlap = "A run counts under each of its tags, so tags can add up to more than the total." * (dimension == "tag")
    note = f"{overlap} {_per_run_note(rows)}".strip()
    return Table((name, _SPEND, _SHARE, _RUNS, _PER_RUN), rows, f"By {dimension}", note, _NOTHING)


def _failed_runs(review: Review) -> Table:
    def to_runs(row: Row) -> Link:
        return link("runs", agent=row["agent"], outcome=["failed", "unfinished"], **_month_by_cost(review))

    spent = review.failed_usd
    return Table(
        (replace(_agent(review), link=to_runs), _SPEND, _SHARE, _RUNS),
        review.failed_spend,
        "Failed and unfinished runs" + ("" if spent is None else f" cost {usd(spent)}"),
        "Assumes that failed runs were of no use. Runs that may still be running are not counted.",
        "There were none.",
    )


def _uncached_prompts(review: Review) -> Table:
    saving = review.possible_cache_saving_usd
    shown = review.uncached_prompts if saving is None else review.uncached_prompts.drop_nulls("saving_usd")
    others = sorted({*review.uncached_prompts["agent"]} - {*shown["agent"]})
    between_runs = f"Reuse between runs is not counted{f', and might help {some(others)}' if others else ''}."
    figure = Column("saving_usd", "Saving", "right", usd)
    return Table(
        (_agent(review), figure, _model(review), count_column("mean_prompt", "Mean prompt")),
        shown,
        "Long prompts with few cache hits" if saving is None else f"Caching within runs could save up to {usd(saving)}",
        f"These send prompts of {LONG_PROMPT:,} tokens or more, and had days with under {FEW_HITS:.0%} cache hits. "
        f"Assumes that each call of a run could reuse the prompt before it. {between_runs}",
        "No agent sends long prompts without cache hits to a model that has a cache discount.",
    )


def _cache_savings(review: Review) -> Table:
    saved = review.cache_saved_usd
    figures = (Column("saved_usd", "Saved", "right", usd), Column("hit_rate", "Input from the cache", "right", percent))
    return Table(
        (_agent(review), *figures),
        review.cache_savings,
        "Caching" if saved is None else f"Caching {'lost' if saved < 0 else 'saved'} {usd(abs(saved))}",
        "Compared with paying the full input rate for the same tokens. The cost of writing the cache is subtracted.",
        "No call recorded cached tokens.",
    )


def _agent(review: Review) -> Column:
    return Column("agent", "Agent", link=_narrow(review, "agent", "agent"))


def _model(review: Review) -> Column:
    def to_runs(row: Row) -> Link | None:
        has_runs = row["calls"] and row["model"] != NO_MODEL
        return runs_of_model(row["model"], **_month_by_cost(review)) if has_runs else None

    return Column("model", "Model", link=to_runs, swatch="model")


def _narrow(review: Review, dimension: str, key: str) -> Callable[[Row], Link | None]:
    """Link each row to the same month's review of its value alone."""
    month = f"{review.month.first:%Y-%m}"
    return lambda row: here("costs", month=month, **{dimension: row[key]}) if row[key] else None


def _month_by_cost(review: Review) -> dict[str, str]:
    return {"since": str(review.month.first), "until": str(review.month.until), "sort": "cost"}


def _against_before(review: Review) -> tuple[Column, ...]:
    if not review.comparable:
        return _SPEND, _SHARE
    before, now = period_names(review)
    previous = cost_column("previous_cost_usd", before, prefix="previous_")
    return cost_column("cost_usd", now), previous, Column("change_usd", "Change", "right", _signed)


def _one_offs_note(review: Review) -> str:
    return " One-off runs are left out." if review.one_offs else ""


def _per_run_note(rows: pl.DataFrame) -> str:
    has_trivial_runs = (rows["trivial_runs"] > 0).any()
    return f"The cost per run does not count runs {NO_AGENT_WORK}." if has_trivial_runs else ""


def _signed(amount: float | None) -> str:
    return usd(amount, signed=True)


def _rate(per_million: float | None) -> str:
    """With every digit that the price has."""
    if per_million is None:
        return UNKNOWN
    text = f"${per_million:,.6f}"
    return text[:-4] + text[-4:].rstrip("0")


def _price_source(
    source: str | None, entry: int | None, listing: str | None, tier: str | None, gap: float | None
) -> str:
    match source:
        case "file":
            return f"Price file, entry {entry}"
        case "trace":
            return "Stated in the traces" + (f": {change(gap)} on the list price" if gap else "")
        case "list":
            return f"List: {listing}" + (f", {tier} service" if tier else "")
    return "No price"
