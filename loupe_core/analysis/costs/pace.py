"""What one agent spends in a day: its pattern over the week, and its level since the last step change."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]
Weekdays = NDArray[np.int64]  # Monday is 0.

LEVEL_DAYS = 14
_STEP_DAYS = 28  # How far back to look for a step.
_STEP_ERRORS = 4.0  # A step is at least this many standard errors high. It is the best of many splits, so 2 is too few.
_MIN_BEFORE, _MIN_AFTER = 3, 2
_MIN_WEEKS = 3  # With fewer weeks, only weekends and working days are distinguished.
_MIN_WEIGHT = 0.05  # Of a weekday on which nothing was ever spent.
_SPIKE = 3  # A day counts at most this many times as much as a busy day.
_ASSUMED_NOISE = 0.5  # The standard deviation of a day, as a share of the level, until three days show it.


@dataclass(frozen=True)
class Pace:
    """A day is expected to cost `level_usd` times the weight of its weekday."""

    level_usd: float
    weights: Series
    variance: float  # Of a day with weight 1.
    basis: float  # The summed weights of the days from which the level was measured.


def pace_of(usd: Series, weekdays: Weekdays) -> Pace:
    """From the spend of one or more consecutive whole days."""
    weights = _weekday_weights(usd, weekdays)
    usd, exposure = usd[-_STEP_DAYS:], weights[weekdays[-_STEP_DAYS:]].clip(_MIN_WEIGHT)
    while step := find_step(usd, exposure):
        usd, exposure = usd[step:], exposure[step:]
    usd, exposure = usd[-LEVEL_DAYS:], exposure[-LEVEL_DAYS:]
    if usd.any():
        usd = np.minimum(usd, _SPIKE * np.quantile((usd / exposure)[usd > 0], 0.8, method="lower") * exposure)
    level = float(usd.sum() / exposure.sum())
    squares = float(((usd - level * exposure) ** 2 / exposure).sum())
    variance = squares / (len(usd) - 1) if len(usd) > 2 else (_ASSUMED_NOISE * level) ** 2
    return Pace(level, weights, variance, float(exposure.sum()))


def find_step(amounts: Series, exposure: Series) -> int | None:
    """The position from which `amounts / exposure` has a new level, if it clearly has. `exposure` must be positive.

    The split with the least weighted squared error is tested by Welch's t. One odd day is no step: it makes its own
    side's variance large.
    """
    if len(amounts) < _MIN_BEFORE + _MIN_AFTER:
        return None
    sums = np.cumsum([amounts, exposure, amounts**2 / exposure, np.ones_like(amounts)], axis=1)
    before = sums[:, _MIN_BEFORE - 1 : -_MIN_AFTER]
    total, weight, squares, days = np.stack([before, sums[:, -1:] - before], axis=1)
    level = total / weight
    error = (squares - total * level).clip(0)
    best = int(error.sum(axis=0).argmin())
    pooled = error[:, best].sum() / (len(amounts) - 2)
    variance = np.maximum(error[:, best] / (days[:, best] - 1), pooled)
    noise = max(np.sqrt((variance / weight[:, best]).sum()), 1e-6 * level[:, best].max())
    return best + _MIN_BEFORE if abs(level[1, best] - level[0, best]) > _STEP_ERRORS * noise else None


def _weekday_weights(usd: Series, weekdays: Weekdays) -> Series:
    """Seven weights with a mean of 1. Each weekday gets its own only as far as the weeks agree that it differs."""
    first = int((usd > 0).argmax())
    usd, weekdays = usd[first:], weekdays[first:]
    weeks = usd[len(usd) % 7 :].reshape(-1, 7)
    weeks = np.roll(weeks[weeks.any(axis=1)], weekdays[-1] + 1, axis=1)
    if len(weeks) < _MIN_WEEKS:
        return _two_levels(usd, weekdays)
    shares = weeks / weeks.mean(axis=1, keepdims=True)
    means = shares.mean(axis=0)
    simple = _two_levels(means, np.arange(7))
    noise, spread = shares.var(axis=0, ddof=1).mean() / len(weeks), ((means - simple) ** 2).sum() / 5
    trust = 1 - noise / spread if spread > noise else 0.0
    weights: Series = simple + trust * (means - simple)
    return weights


def _two_levels(usd: Series, weekdays: Weekdays) -> Series:
    """One weight for Monday to Friday, and one for the weekend. They are equal until both have been seen."""
    is_weekend = weekdays >= 5
    if is_weekend.all() or not is_weekend.any() or not usd.any():
        return np.ones(7)
    weights = np.repeat([usd[~is_weekend].mean(), usd[is_weekend].mean()], [5, 2])
    scaled: Series = weights / weights.mean()
    return scaled
