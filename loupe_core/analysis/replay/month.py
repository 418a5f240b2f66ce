"""What a month of the replayed calls would cost on the candidate."""

from typing import NamedTuple

import polars as pl

from loupe_core.analysis.compare.strata import Frames
from loupe_core.analysis.periods import extent
from loupe_core.analysis.pricing import cost_totals
from loupe_core.analysis.replay.sample import replayable
from loupe_core.analysis.selection import Selection

MONTH_DAYS = 30


class Month(NamedTuple):
    recorded_usd: float
    candidate_usd: float
    from_days: int  # The days of traces that set the pace.


def month_of(selection: Selection, sides: Frames) -> Month | None:
    """The selected calls' spend in 30 days at their pace, and that times the ratio of the sample's costs."""
    both = sides[0].join(sides[1].drop_nulls("cost_usd"), on="stratum")
    has_gaps = both.select(pl.any_horizontal(pl.col("^(unpriced|uncosted).*$")).any()).item()
    spend = cost_totals(replayable(selection), selection.prices).collect()["cost_usd"].item()
    if has_gaps or not (period := extent(selection)) or not spend or not both["cost_usd"].sum():
        return None
    days = (period.until - period.first).days
    recorded = spend * MONTH_DAYS / days
    return Month(recorded, recorded * float(both["cost_usd_right"].sum()) / float(both["cost_usd"].sum()), days)
