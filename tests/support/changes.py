"""Changes that are found in made-up daily shares of models, with no store."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from loupe_core.analysis.changes import changes_in
from loupe_core.analysis.changes.usage import usage_of_scopes
from loupe_core.schema.dimensions import MODEL

FIRST = date(2026, 10, 1)
A, B = {"a": 1}, {"b": 1}


def split(share):
    return {"a": 1 - share, "b": share}


def changes(*stretches, runs=50, seed=0):
    """Each stretch is a number of days, and the share of the runs that each model has on them."""
    random = np.random.default_rng(seed)
    rows = []
    for n, shares in enumerate(shares for length, shares in stretches for _ in range(length)):
        if shares:
            counts = dict(zip(shares, random.multinomial(runs, list(shares.values())).tolist(), strict=True))
            counts[None] = runs
            rows += [("bot", None, FIRST + timedelta(n), key, *[count] * 3) for key, count in counts.items() if count]
    columns = ["agent", "subagent", "day", "value", "runs", "calls", "answered"]
    return changes_in(usage_of_scopes(pl.DataFrame(rows, schema=columns, orient="row")), MODEL)


def offset(day):
    return day and (day - FIRST).days
