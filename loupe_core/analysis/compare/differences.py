"""What else differs between the sides. It is named, and never adjusted for: it may be an effect of the change."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loupe_core.analysis.compare.intervals import Floats
from loupe_core.analysis.compare.sides import one_value
from loupe_core.analysis.compare.strata import Frames, run_weights
from loupe_core.analysis.selection import Selection
from loupe_core.schema.dimensions import ATTRIBUTE, NO_VALUE, dimension_named

DEPLOYED = ("model", "prompt", "release")  # What a team changes. A headline names these.

_FIXED_WORDS = frozenset(
    """tenant customer account org organization organisation workspace
    plan region locale feature task""".split()  # noqa: SIM905
)
_ID_WORDS = frozenset("id uid uuid name slug key code type tier category segment".split())  # noqa: SIM905
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")
_SURE_Z = 4
_NOTABLE, _MOSTLY = 0.1, 0.5
_MOST_RUNS, _MOST_NAMED = 5000, 6


class Difference(NamedTuple):
    """`baseline` is the value that lost most, and `candidate` the one that gained most.

    `moved` is the share of the runs that have another value than before.
    """

    dimension: str
    baseline: str
    candidate: str
    moved: float

    @property
    def is_deployed_with_it(self) -> bool:
        return self.dimension in DEPLOYED and self.moved >= _MOSTLY


def fixed_before_a_run(attributes: Iterable[str]) -> list[str]:
    """The dimensions that are named like `tenant.id`, `customerTier` or `app.feature`, but not like `task.status`."""

    def subject(name: str) -> str | None:
        return next((word for word in map(str.lower, _WORD.findall(name)[::-1]) if word not in _ID_WORDS), None)

    return [ATTRIBUTE + name for name in attributes if subject(name) in _FIXED_WORDS]


def is_sure_shift(before: Floats, after: Floats, runs_before: float, runs_after: float) -> NDArray[np.bool_]:
    """Whether two shares differ by far more than chance. The limit is high, as many values are looked at."""
    pooled = (before * runs_before + after * runs_after) / (runs_before + runs_after)
    return np.abs(after - before) > _SURE_Z * np.sqrt(
        np.abs(pooled * (1 - pooled)) * (1 / runs_before + 1 / runs_after)
    )


def differences(selections: Iterable[Selection], runs: Frames, *, ignore: Collection[str]) -> list[Difference]:
    """Shares are weighted like the metrics, so what only follows the mix or the day is not named."""
    (before, runs_before), (after, runs_after) = map(_shares, selections, runs, run_weights(runs))
    shares = before.join(after, on=["dimension", "value"], how="full", coalesce=True).fill_null(0)
    found = []
    is_wanted = pl.col("dimension").is_in(DEPLOYED) | ~pl.col("dimension").is_in(ignore)
    for (dimension,), rows in shares.filter(is_wanted).sort("value").group_by("dimension"):
        was, now = (np.append(rows[name], max(0, 1 - float(rows[name].sum()))) for name in ("share", "share_right"))
        gain = now - was
        # Even a few runs show that a release is on one side only.
        is_sure = is_sure_shift(was, now, runs_before, runs_after) | ((dimension in DEPLOYED) & (np.abs(gain) > 0.99))
        moved = float(max(gain[is_sure & (gain > 0)].sum(), -gain[is_sure & (gain < 0)].sum()))
        if moved >= _NOTABLE:
            values = [*rows["value"], NO_VALUE]
            found.append(Difference(dimension, values[gain.argmin()], values[gain.argmax()], min(1, moved)))
    found.sort(key=lambda one: (one.dimension not in DEPLOYED, -round(one.moved, 2), one.dimension))
    return [one for one in _without_repeats(found) if one.dimension not in ignore][:_MOST_NAMED]


def _shares(selection: Selection, runs: pl.DataFrame, weights: Floats) -> tuple[pl.DataFrame, float]:
    """Each `dimension` and `value` with its `share` of a sample of the runs, and the size of that sample."""
    weighted = (
        runs.select("id", weight=weights).filter(pl.col("weight") > 0).bottom_k(_MOST_RUNS, by=pl.col("id").hash())
    )
    weighted = weighted.with_columns(pl.col("weight") / pl.col("weight").sum())
    rows = selection.runs().join(weighted.lazy(), on="id").collect()
    named = [one_value(dimension_named(name)) for name in (*DEPLOYED, "environment")]
    own = rows.select("weight", *named).unpivot(index="weight", variable_name="dimension")
    entries = rows.select("weight", entry=pl.col("attributes").map.entries()).explode("entry").unnest("entry")
    attributes = entries.drop_nulls().select("weight", dimension=ATTRIBUTE + pl.col("key"), value="value")
    shares = pl.concat([own, attributes]).group_by("dimension", "value").agg(share=pl.col("weight").sum())
    return shares.filter(pl.col("value") != NO_VALUE), 1 / float((weighted["weight"] ** 2).sum())


def _without_repeats(found: list[Difference]) -> list[Difference]:
    """An attribute such as `service.version` often only repeats the release or the prompt."""
    kept: list[Difference] = []
    for one in found:
        is_repeat = (
            other.baseline.endswith(one.baseline) and other.candidate.endswith(one.candidate) for other in kept
        )
        if one.dimension in DEPLOYED or not any(is_repeat):
            kept.append(one)
    return kept
