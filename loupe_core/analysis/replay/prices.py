"""The price of calls that are not in the store, or not as they are there."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from loupe_core.analysis.pricing import with_costs
from loupe_core.analysis.selection import Selection
from loupe_core.schema.tables import STEPS


def costs_of(calls: Sequence[Mapping[str, Any]], selection: Selection) -> list[float | None]:
    """Each call has a `model` and token counts, and is priced as of today. None means that there is no price."""
    today = {"kind": "llm", "counted": True, "started_at": selection.clock.time, "reported_cost_usd": None}
    steps = pl.from_dicts([{**call, **today} for call in calls], schema=STEPS) if calls else STEPS.to_frame()
    return with_costs(steps.lazy(), selection.prices).collect()["cost_usd"].to_list()


def as_in_production(answer: Mapping[str, Any], recorded: Mapping[str, Any], *, same_input: bool) -> dict[str, Any]:
    """A replay finds no warm cache, so the answer is given the recorded call's share of cached input.

    It gets that call's service tier too, such as batch, which a replay does not ask for.
    """
    was = recorded["input_tokens"] or 0
    tokens = was if same_input else answer["input_tokens"] or 0
    cached = ("cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens")
    shares = {name: tokens * (recorded[name] or 0) // was if was else 0 for name in cached}
    return {
        **answer,
        **shares,
        "service_tier": recorded["service_tier"],
        "input_tokens": tokens if answer["input_tokens"] else None,
    }
