"""Like for like: runs are put in strata, and both sides get the same mix of those."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from loupe_core.analysis.compare.intervals import SHORTEST_MS, Codes, Floats, Sample

Frames = tuple[pl.DataFrame, pl.DataFrame]  # Rows of the baseline and of the candidate.

_SURELY_ABSENT = 5  # A side lacks a value if it has none where this many runs were expected.
_FEWEST_OF_A_KIND = 5
_NOTABLE_VARIANCE = 0.1  # The share of all variance that is between the kinds.


class Level(NamedTuple):
    """A column of numbers that divides the strata further.

    Runs whose value the other side lacks are left out. But if the level `pools`, values that are too rare to expect on
    the other side share one stratum, so that a thousand small tenants do not leave nothing to compare.
    """

    column: str
    pools: bool = False


def with_strata(sides: Frames, levels: Sequence[Level]) -> Frames:
    """Add the columns `stratum` and `kind`, as in `Sample`."""
    split = sides[0].height
    strata = kinds = np.zeros(split + sides[1].height, np.int64)
    for column, pools in levels if len(strata) else ():
        values = np.concatenate([side[column].to_numpy() for side in sides]).astype(np.int64)
        values -= values.min() - 1  # 0 is the code of the pool.
        cells = _numbered(strata, values)
        if pools:
            first, second = (count[cells] for count in _counts(cells, split))
            all_before, all_after = (np.maximum(count[strata], 1) for count in _counts(strata, split))
            expected = np.where(first, first * all_after / all_before, second * all_before / all_after)
            cells = _numbered(strata, np.where((first * second == 0) & (expected < _SURELY_ABSENT), 0, values))
        strata, kinds = cells, kinds if column == "day" else _numbered(kinds, values)
    before, after = (
        side.with_columns(stratum=strata[rows], kind=kinds[rows])
        for side, rows in zip(sides, (slice(split), slice(split, None)), strict=True)
    )
    return before, after


def information(sides: Frames) -> float:
    """The precision of a comparison within the strata, as n1·n2/(n1+n2) would be for one stratum."""
    return float(_stratum_weights(*(side["stratum"].to_numpy() for side in sides))[0].sum())


def mix_weights(baseline: Codes, candidate: Codes) -> tuple[Floats, Floats]:
    """The weight of each run, from its stratum. Each side's sum to 1, unless the two have no stratum in common."""
    weights, before, after = _stratum_weights(baseline, candidate)
    weights /= weights.sum() or 1
    return weights[baseline] / before[baseline], weights[candidate] / after[candidate]


def run_weights(sides: Frames) -> tuple[Floats, Floats]:
    return mix_weights(*(side["stratum"].to_numpy() for side in sides))


def samples(sides: Frames, column: str, *, calls: str | None = None) -> tuple[Sample, Sample] | None:
    """`column` of both sides, weighted to one mix of the strata that both have. None when they share none."""
    values = [_floats(side[column]) for side in sides]
    trials = [_floats(side[calls]) if calls else None for side in sides]
    known = [np.flatnonzero(~np.isnan(v) if n is None else n > 0) for v, n in zip(values, trials, strict=True)]
    weights = mix_weights(*(side["stratum"].to_numpy()[rows] for side, rows in zip(sides, known, strict=True)))
    if not weights[0].any():
        return None

    def sample(side: pl.DataFrame, value: Floats, count: Floats | None, rows: Codes, weight: Floats) -> Sample:
        kept = rows[weight > 0]
        codes = (side[name].to_numpy()[kept].astype(np.int64) for name in ("day", "stratum", "kind"))
        return Sample(value[kept], weight[weight > 0], None if count is None else count[kept], *codes)

    before, after = map(sample, sides, values, trials, known, weights)
    return before, after


def on_one_scale(baseline: Sample, candidate: Sample) -> tuple[Sample, Sample]:
    """Divide each value by the usual size of its kind of run, if the kinds differ much. The baseline keeps its median.

    The median of a mix of quick and slow runs may lie in the gap between them, where it jumps with a few runs.
    """
    if baseline.kinds is None or candidate.kinds is None:
        return baseline, candidate
    sides, split = (baseline, candidate), len(baseline.values)
    kinds = np.concatenate([baseline.kinds, candidate.kinds])
    logs = [np.log(np.maximum(side.values, SHORTEST_MS)) for side in sides]
    centred = np.concatenate([own - side.average(own) for own, side in zip(logs, sides, strict=True)])
    before, after = _counts(kinds, split)
    is_known = (np.minimum(before, after) >= _FEWEST_OF_A_KIND) & (before + after >= 4 * _FEWEST_OF_A_KIND)
    sizes = (is_known * np.bincount(kinds, centred) / np.maximum(before + after, 1))[kinds]
    if sizes.var() <= _NOTABLE_VARIANCE * centred.var():
        return sides
    scaled = [
        replace(side, values=side.values / np.exp(own))
        for side, own in zip(sides, np.split(sizes, [split]), strict=True)
    ]
    factor = baseline.quantile(0.5) / (scaled[0].quantile(0.5) or 1)
    return replace(scaled[0], values=scaled[0].values * factor), replace(scaled[1], values=scaled[1].values * factor)


def _stratum_weights(baseline: Codes, candidate: Codes) -> tuple[Floats, Codes, Codes]:
    """Mantel and Haenszel's weights, n1·n2/(n1+n2), with each side's counts."""
    before, after = _counts(np.concatenate([baseline, candidate]), len(baseline))
    return before * after / np.maximum(before + after, 1), before, after


def _counts(codes: Codes, split: int) -> tuple[Codes, Codes]:
    size = 1 + int(codes.max(initial=0))
    return np.bincount(codes[:split], minlength=size), np.bincount(codes[split:], minlength=size)


def _numbered(outer: Codes, inner: Codes) -> Codes:
    combined = outer * (inner.max() + 1) + inner
    return combined if combined.max() < len(combined) else np.unique(combined, return_inverse=True)[1]


def _floats(column: pl.Series) -> Floats:
    return np.asarray(column.to_numpy(), dtype=np.float64)
