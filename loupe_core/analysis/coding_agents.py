"""Runs of coding agents, which many people pay for with a subscription and not by the token."""

import polars as pl

CODING_AGENT_RUNS = pl.col("service").is_in(["claude-code", "codex"]).sum()
