"""Agents that were probably renamed: one stopped just as another that looks like it started."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.analysis.silence import silent_agents

MAX_GAP = timedelta(days=4)  # Between the old name's last run and the new one's first, either way. It spans a weekend.
_SAMPLE = timedelta(days=7)  # The old name's last week is compared with the new one's first.
_MIN_RUNS = 5
_MAX_RATIOS = {"steps": 1.5, "tokens": 1.5, "runs_a_day": 3.0}
_EARLY_RATIOS = {"steps": 3.0, "tokens": 3.0}
# If both services have their agent's name, the service was renamed too.
_SAME_SERVICE = pl.col("service").eq_missing(pl.col("service_new")) | (
    (pl.col("service") == pl.col("agent")) & (pl.col("service_new") == pl.col("agent_new"))
)


@dataclass(frozen=True)
class Rename:
    old: str
    new: str
    day: date  # Of the new name's first run.


def likely_renames(selection: Selection, stopped: Sequence[str] | None = None) -> list[Rename]:
    """Pairs with the same service, main model and usual tools, and with runs of a similar size and number.

    It looks at all runs up to the selection's end, whatever the filter. An agent with two look-alikes gets none.
    `stopped` names the agents that may be old names. By default, they are the `silent_agents`. An alert passes
    its own, hours after a rename. Then a new name in its first week needs only runs of roughly the same size.
    """
    is_early = pl.lit(stopped is not None) & (pl.col("last_seen_new") - pl.col("first_seen_new") < _SAMPLE)
    history = selection.unfiltered().between(None, selection.bounds[1])
    stopped = silent_agents(history)["agent"].to_list() if stopped is None else stopped
    if not stopped:
        return []
    runs = history.runs().filter(~pl.col("trivial"))
    started, first_seen, last_seen = pl.col("started_at"), pl.col("first_seen"), pl.col("last_seen")
    lives = runs.group_by("agent").agg(first_seen=started.min(), last_seen=started.max()).collect()
    pairs = lives.filter(pl.col("agent").is_in(stopped)).join(lives, how="cross", suffix="_new")
    pairs = pairs.filter(
        (pl.col("first_seen_new") - last_seen).abs() <= MAX_GAP,
        pl.col("first_seen_new") > first_seen + MAX_GAP,
        pl.col("last_seen_new") > last_seen,
    )
    if pairs.is_empty():
        return []
    dated = runs.join(lives.lazy(), on="agent")
    old = _habits(dated.filter(pl.col("agent").is_in(pairs["agent"].implode()), started > last_seen - _SAMPLE))
    new = _habits(dated.filter(pl.col("agent").is_in(pairs["agent_new"].implode()), started < first_seen + _SAMPLE))
    alike = (
        pairs.join(old, on="agent")
        .join(new, left_on="agent_new", right_on="agent", suffix="_new")
        .filter(
            *(pl.col(name).eq_missing(pl.col(f"{name}_new")) for name in ("model", "tools")),
            _SAME_SERVICE,
            pl.col("runs") >= _MIN_RUNS,
            pl.when(is_early).then(_are_similar(_EARLY_RATIOS)).otherwise(_are_similar(_MAX_RATIOS)),
            is_early | (pl.col("runs_new") >= _MIN_RUNS),
        )
        .filter(pl.col("agent").is_unique(), pl.col("agent_new").is_unique())
    )
    found = alike.select("agent", "agent_new", selection.day("first_seen_new")).sort("day", "agent")
    return [Rename(*row) for row in found.iter_rows()]


def _habits(runs: pl.LazyFrame) -> pl.DataFrame:
    started = pl.col("started_at")
    habits = runs.group_by("agent").agg(
        service=pl.col("service").mode().sort().first(),
        model=pl.col("model").mode().sort().first(),
        runs=pl.len(),
        steps=pl.col("steps").median(),
        tokens=(pl.col("total_input_tokens") + pl.col("total_output_tokens")).median(),
        runs_a_day=pl.len() / ((started.max() - started.min()).dt.total_days() + 1),
    )
    used = runs.select("agent", "tools", runs=pl.len().over("agent")).explode("tools").drop_nulls()
    usual = used.group_by("agent", "tools").agg(share=pl.len() / pl.col("runs").first()).filter(pl.col("share") >= 0.2)
    tools = usual.group_by("agent").agg(pl.col("tools").sort())
    return habits.join(tools, on="agent", how="left").collect()


def _are_similar(max_ratios: dict[str, float]) -> pl.Expr:
    return pl.all_horizontal(
        pl.max_horizontal(name, f"{name}_new") <= pl.min_horizontal(name, f"{name}_new") * ratio
        for name, ratio in max_ratios.items()
    )
