"""A metric that moved days before or after the change. That is a separate incident, and not part of the verdict."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtr

from loupe_core.analysis.compare.days import Errors, errors_of
from loupe_core.analysis.compare.metrics import SIDES, Result, Trial

_FEWEST_DAYS_KEPT, _FEWEST_DAYS_CUT = 3, 2
_EPOCH = date(1970, 1, 1)


class Incident(NamedTuple):
    """`result` compares the side's days from `day` on with those before.

    The side `later` is a roll-out after the days that were judged. Then `result` compares it with the baseline.
    """

    side: str
    day: date
    result: Result

    @property
    def kept(self) -> tuple[pl.Expr, pl.Expr]:
        """The days of each side that are next to the change."""
        is_earlier = pl.col("day") < (self.day - _EPOCH).days
        return (~is_earlier, pl.lit(True)) if self.side == "baseline" else (pl.lit(True), is_earlier)


def nearest_incident(trials: Sequence[Trial], results: Sequence[Result], margin: float) -> Incident | None:
    """The baseline must be the earlier side. Of several incidents, the one that is nearest to the change."""
    found = [
        incident
        for trial, result in zip(trials, results, strict=True)
        if result.applies and (pair := trial.metric.samples(trial.rows))
        for side, sample in zip(SIDES, pair, strict=True)
        if (incident := _incident(side, trial, result, errors_of(sample, trial.metric.statistic), margin))
    ]
    for side, nearest in (("candidate", min), ("baseline", max)):
        if own := [one for one in found if one.side == side]:
            day = nearest(one.day for one in own)
            # Days are estimated with some error. A named tool says more than the rate of all tools.
            together = [one for one in own if abs((one.day - day).days) <= 1]
            chosen = max(together, key=lambda one: (one.result.metric.weight, bool(one.result.tool)))
            return chosen if chosen.day == day else chosen._replace(day=day)
    return None


def _incident(side: str, trial: Trial, whole: Result, errors: Errors, margin: float) -> Incident | None:
    """The two parts of the side must differ both when days are the unit and when runs are."""
    if len(errors.days) < _FEWEST_DAYS_KEPT + _FEWEST_DAYS_CUT:
        return None
    split, chance = _best_split(errors)
    earlier, later = split, len(errors.days) - split
    kept, cut = (later, earlier) if side == "baseline" else (earlier, later)
    # Harm that began before the change cannot be caused by it, so fewer days are enough as evidence.
    fewest = _FEWEST_DAYS_CUT if side == "baseline" and whole.verdict == "worse" else _FEWEST_DAYS_KEPT
    if chance >= trial.alpha or kept < fewest or cut < _FEWEST_DAYS_CUT:
        return None
    incident = Incident(side, _EPOCH + timedelta(int(errors.days[split])), whole)
    before, after = (rows.filter(test) for rows, test in zip(trial.rows, incident.kept, strict=True))
    near = replace(trial, rows=(before, after)).judge(margin) if whole.has_moved else whole
    rests_on_it = not near.has_moved and abs(near.change or 0) < abs(whole.change or np.inf) / 2
    if kept < _FEWEST_DAYS_KEPT and not rests_on_it:
        return None
    # The best of many days was chosen, so the test is stricter, unless the verdict itself rests on the far days.
    alpha = trial.alpha if rests_on_it else trial.alpha / len(errors.days)
    is_earlier, rows = pl.col("day") < errors.days[split], trial.rows[SIDES.index(side)]
    parts = rows.filter(is_earlier).with_columns(day=0), rows.filter(~is_earlier).with_columns(day=1)
    result = replace(trial, rows=parts, alpha=alpha, past=None).judge(margin)
    return incident._replace(result=result) if chance < alpha and result.has_moved else None


def _best_split(errors: Errors) -> tuple[int, float]:
    """The first day of the later part, by the CUSUM of the daily sums, and the p-value of a t test on the days."""
    sums, weights = errors.sums.cumsum()[:-1], errors.weights.cumsum()[:-1]
    explained = np.square(sums) / (weights * (1 - weights))
    best, freedom = int(explained.argmax()), len(errors.days) - 2
    unexplained = max((np.square(errors.sums) / errors.weights).sum() - explained[best], 1e-18)
    return best + 1, 2 * float(stdtr(freedom, -math.sqrt(explained[best] * freedom / unexplained)))
