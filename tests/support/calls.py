"""Rows of `steps`, for pricing without a store."""

import polars as pl

from loupe_core.analysis.pricing import PriceBook, with_costs
from loupe_core.schema.tables import STEPS
from tests.support.records import START


def call(model="gpt-4o-mini", **fields):
    usual = {"kind": "llm", "counted": True, "started_at": START, "input_tokens": 1000, "output_tokens": 100}
    return {**usual, "model": model, **fields}


def steps_of(rows):
    return pl.LazyFrame(list(rows), schema=STEPS)


def costs_of(rows, prices=None):
    return with_costs(steps_of(rows), prices or PriceBook()).collect()["cost_usd"].to_list()
