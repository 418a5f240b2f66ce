"""Where to save, in dollars, leaving out one-offs. Reports print each figure's assumption beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from loupe_core.analysis.costs.breakdown import COST, highest_first
from loupe_core.analysis.costs.lines import Spend
from loupe_core.analysis.costs.month import whole_month
from loupe_core.analysis.costs.one_offs import find_one_offs, run_ids
from loupe_core.analysis.overview import MODEL
from loupe_core.analysis.pricing import ALL_INPUT_USD, CLASS_USD, charges, known_sum
from loupe_core.analysis.selection import FAILED, Selection
from loupe_core.errors import LoupeError
from loupe_core.schema.tables import HAS_TOKENS, IS_LLM_CALL, IS_RETRIEVAL

LONG_PROMPT = 1024  # Tokens. OpenAI and Anthropic cache nothing shorter.
FEW_HITS = 0.1  # Of a day's input tokens.
_INPUT_USD = CLASS_USD["input"] + CLASS_USD["cache_read"] + CLASS_USD["cache_write"]
# If the traces state the cost, scale the saving to that cost, so that it never exceeds what was paid.
_PAID_SHARE = pl.when("stated", pl.col("rated_usd") > 0).then(pl.col("cost_usd") / pl.col("rated_usd")).otherwise(1)


@dataclass(frozen=True)
class WhatIf:
    """`by_agent` has `agent`, `calls`, `cost_usd`, `what_if_usd`, `change_usd` and the relative `change`."""

    model: str
    prices: pl.DataFrame  # Each `entry` or `listing` that priced it.
    by_agent: pl.DataFrame


def failed_spend(runs: pl.DataFrame, *, left_out: Sequence[str]) -> pl.DataFrame:
    """By agent, the cost of failed and unfinished runs, without those that may still be in flight."""
    failed = runs.filter(FAILED, ~pl.col("in_flight"), ~pl.col("trivial"), ~pl.col("id").is_in(left_out))
    return highest_first(failed.group_by("agent").agg(*COST, runs=pl.len()), "agent")


def cache_savings(lines: pl.DataFrame) -> pl.DataFrame:
    """By agent, `saved_usd` against paying the input rate for every token, net of what writing the cache cost."""
    saved = ((ALL_INPUT_USD["input"] - _INPUT_USD) * _PAID_SHARE).alias("saved_usd")
    agents = (
        lines.filter(~pl.col("embedding"))
        .with_columns(saved)
        .group_by("agent")
        .agg(known_sum("saved_usd"), pl.col("input_tokens", "cache_read_tokens", "cache_write_tokens").sum())
        .filter(pl.col("cache_read_tokens") + pl.col("cache_write_tokens") > 0)
    )
    hit_rate = pl.col("cache_read_tokens") / pl.col("input_tokens")
    return highest_first(agents.select("agent", "saved_usd", hit_rate=hit_rate), "agent", by="saved_usd")


def uncached_prompts(spend: Spend) -> pl.DataFrame:
    """Agents and models with long prompts, a cache discount and few cache hits, with the best-case `saving_usd`.

    Only days with few hits count, so a cache that stopped working during the month is found. The estimate assumes that
    each call of a run starts with the previous prompt. Then all input, except as much as the longest prompt, could be
    cached. `saving_usd` is null if that saves nothing, for example when each run makes one call.
    """
    selection, lines, keys = spend.selection, spend.lines, ["agent", "model"]
    tokens, calls = pl.col("input_tokens"), pl.col("calls")
    discounted = lines.filter(pl.col("llm_calls") > 0, "has_tokens", pl.col("cache_read_rate") < pl.col("input_rate"))
    missed = discounted.filter((pl.col("cache_read_tokens").sum() < FEW_HITS * tokens.sum()).over("day", *keys))
    found = (
        missed.group_by(keys)
        .agg(
            pl.col("calls", "input_tokens").sum(),
            paid=(_INPUT_USD * _PAID_SHARE).sum(),
            all_read=(ALL_INPUT_USD["cache_read"] * _PAID_SHARE).sum(),
            all_written=(ALL_INPUT_USD["cache_write"] * _PAID_SHARE).sum(),
        )
        .filter(calls > 1, tokens >= LONG_PROMPT * calls)
    )
    resent = (
        selection.steps()
        .with_columns(MODEL, selection.day("run_started_at"))
        .filter(IS_LLM_CALL, tokens >= LONG_PROMPT, *(pl.col(key).is_in(found[key].to_list()) for key in keys))
        .filter(~pl.col("run_id").is_in(spend.left_out))
        .join(missed.lazy(), on=["day", *keys], how="semi")
        .group_by("run_id", *keys)
        .agg(resent=tokens.sum() - tokens.max())
        .group_by(keys)
        .agg(pl.col("resent").sum())
        .collect(engine="streaming")
    )
    share = (pl.col("resent") / tokens).clip(0, 1)
    saving = pl.col("paid") - share * pl.col("all_read") - (1 - share) * pl.col("all_written")
    table = found.join(resent, on=keys).select(
        *keys, calls, mean_prompt=tokens / calls, saving_usd=pl.when(saving > 1e-9).then(saving)
    )
    return highest_first(table, *keys, by="saving_usd")


def what_if(selection: Selection, month: date, model: str) -> WhatIf:
    """Each agent's chat calls that have tokens and a cost, priced again as calls to `model` with the same counts."""
    # Ignore the filter, so that a model has one price in every view of the month.
    hosts = (
        whole_month(selection.unfiltered(), month).steps().filter(pl.col("model") == model).group_by("provider").len()
    )
    provider = hosts.sort("len", "provider").select(pl.col("provider").last()).collect(engine="streaming").item()
    current = whole_month(selection, month)
    steps = current.priced_steps().filter(~pl.col("run_id").is_in(run_ids(find_one_offs(current))))
    calls = steps.filter(HAS_TOKENS, ~IS_RETRIEVAL, pl.col("cost_usd").is_not_null())
    swapped = calls.with_columns(
        model=pl.lit(model), provider=pl.lit(provider, pl.String), reported_cost_usd=pl.col("cost_usd")
    )
    # Pass the actual cost as the stated cost, so that one pass gives both figures for the same calls.
    lines = charges(swapped, selection.prices, by=["agent"]).collect(engine="streaming")
    if lines["rated_usd"].has_nulls():
        raise LoupeError(f"There is no price for {model!r} in that month: check the name, or add it to the price file.")
    if not lines.filter(pl.col("input_rate") > 0, output_rate=0).is_empty():
        raise LoupeError(f"{model!r} has no rate for output, like an embedding model: choose a chat model.")
    agents = lines.group_by("agent").agg(
        pl.col("calls").sum(), cost_usd=pl.col("stated_usd").sum(), what_if_usd=pl.col("rated_usd").sum()
    )
    difference = pl.col("what_if_usd") - pl.col("cost_usd")
    changed = agents.with_columns(change_usd=difference, change=difference / pl.col("cost_usd").replace(0, None))
    return WhatIf(model, lines.select("entry", "listing").unique().sort(pl.all()), highest_first(changed, "agent"))
