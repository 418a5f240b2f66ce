"""The tables that a command and a page both show: each heading with its text for a row. `>` aligns to the right."""

from collections.abc import Callable, Mapping
from typing import Any

from loupe_core.reports.formatting import UNKNOWN, cost, duration, number, percent, timestamp

Columns = Mapping[str, Callable[[Mapping[str, Any]], str]]

_LATENCY: Columns = {">p50": lambda row: duration(row["p50_ms"]), ">p95": lambda row: duration(row["p95_ms"])}
_SPEND: Columns = {">Spend": lambda row: cost(row["cost_usd"], row["unpriced_calls"], row["calls_without_usage"])}

TOOLS: Columns = {
    "Tool": lambda row: row["tool"],
    ">Calls": lambda row: number(row["calls"]),
    ">Failures": lambda row: number(row["failures"]),
    ">Rate": lambda row: percent(row["failure_rate"]),
    **_LATENCY,
    "Most common error": lambda row: row["common_error"] or "",
}
MODELS: Columns = {"Model": lambda row: row["model"], ">Calls": lambda row: number(row["calls"]), **_LATENCY, **_SPEND}
AGENTS: Columns = {
    "Agent": lambda row: row["agent"],
    ">Runs": lambda row: number(row["runs"]),
    ">Failed": lambda row: percent(row["failure_rate"]),
    **_LATENCY,
    **_SPEND,
}


def run_columns(tz: str) -> Columns:
    return {
        f"Started ({tz})": lambda row: timestamp(row["started_at"], tz),
        "Agent": lambda row: row["agent"],
        "Model": lambda row: row["model"] or UNKNOWN,
        "Outcome": lambda row: row["outcome"],
        ">Steps": lambda row: number(row["steps"]),
        ">Tool errors": lambda row: number(row["tool_errors"]),
        ">Duration": lambda row: duration(row["duration_ms"]),
        ">Tokens": lambda row: number(row["tokens"]),
        ">Cost": lambda row: cost(row["total_cost_usd"], row["unpriced_calls"], row["calls_without_usage"]),
    }
