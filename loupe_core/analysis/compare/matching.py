"""Which runs of two sides can be compared, and in which strata."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
import polars as pl

from loupe_core.analysis.compare import notes
from loupe_core.analysis.compare.differences import is_sure_shift
from loupe_core.analysis.compare.estimates import Design
from loupe_core.analysis.compare.metrics import SIDES, TOOL_METRICS, Metric, Trial
from loupe_core.analysis.compare.sides import Side
from loupe_core.analysis.compare.strata import Frames, Level, information, run_weights, with_strata
from loupe_core.errors import LoupeError
from loupe_core.schema.dimensions import NO_VALUE

_NOTABLE_SHIFT = 0.1  # Of a value's share of the runs.
_LEAST_INFORMATION = 0.1  # The part that must remain when a dimension divides the strata.
_LEAST_INFORMATION_BY_DAY = 0.2
_MANY_TASKS = 0.1  # Of the baseline's tasks.
_TOOLS_WEIGHT = 4  # The metrics of many tools share this weight.
_AGENTS, _DAYS = Level("level:agent"), Level("day")


@dataclass(frozen=True, eq=False)
class Matched:
    """The runs that are compared. `tools` and `past` may have rows of other runs too."""

    runs: Frames
    tools: Frames
    levels: Sequence[Level]
    design: Design
    past: Side | None = None

    def keeping(self, *kept: pl.Expr) -> "Matched":
        before, after = (side.filter(test) for side, test in zip(self.runs, kept, strict=True))
        return replace(self, runs=with_strata((before, after), self.levels))

    def trials(self, metrics: Sequence[Metric], alpha: float) -> list[Trial]:
        """Every metric, and two for each tool that both sides call. They share `alpha` by weight (Bonferroni)."""
        tools = self._rows_by_tool()
        tool_weight = min(1, _TOOLS_WEIGHT / (len(TOOL_METRICS) * len(tools) or 1))
        unit = alpha / (sum(metric.weight for metric in metrics) + tool_weight * len(TOOL_METRICS) * len(tools))
        past = self._past_rows(self.runs[0])
        trials = []
        for metric in metrics:
            rows = self.runs
            if metric.score:
                before, after = (side.drop_nulls(metric.column) for side in rows)
                rows = with_strata((before, after), self.levels)
            has_past = past and metric.column in past[0].columns
            trials.append(Trial(metric, rows, unit * metric.weight, self.design, past=past if has_past else None))
        for tool, rows in tools.items():
            tool_past = self._past_rows(rows[0], tool)
            trials += [Trial(metric, rows, unit * tool_weight, self.design, tool, tool_past) for metric in TOOL_METRICS]
        return trials

    def _past_rows(self, baseline: pl.DataFrame, tool: str | None = None) -> Frames | None:
        if self.past is None:
            return None
        runs = _with_agent_codes(self.past.runs)
        rows = runs if tool is None else _tool_rows(self.past.tools.filter(tool=tool), runs, [_AGENTS])
        return with_strata((rows, baseline), [_AGENTS])

    def _rows_by_tool(self) -> dict[str, Frames]:
        before, after = (
            _tool_rows(tools, runs, self.levels).partition_by("tool", as_dict=True)
            for tools, runs in zip(self.tools, self.runs, strict=True)
        )
        shared = sorted(before.keys() & after.keys())
        return {key[0]: with_strata((before[key], after[key]), self.levels) for key in shared}


def _tool_rows(tools: pl.DataFrame, runs: pl.DataFrame, levels: Sequence[Level]) -> pl.DataFrame:
    columns = dict.fromkeys(["id", "day", *(level.column for level in levels)])
    return tools.join(runs.select(*columns), on="id", maintain_order="left")


def match(
    baseline: Side, candidate: Side, *, adjust: Sequence[str] = (), pair_by: str | None = None, past: Side | None = None
) -> tuple[Matched, list[notes.Note]]:
    """`adjust` and `pair_by` name columns of the runs."""
    runs, found = _of_shared_agents((baseline.runs, candidate.runs))
    levels = [_AGENTS]
    same_days = _ran_together(runs)
    weighted = ["agent"] if runs[0][_AGENTS.column].n_unique() > 1 else []
    if pair_by:
        runs = _with_lost_tasks(*runs, pair_by), _with_lost_tasks(*runs[::-1], pair_by)
        before, after = (side.filter(pl.col(pair_by) != NO_VALUE) for side in runs)
        levels.append(Level(f"level:{pair_by}"))
        kept = _two_sided(_with_codes((before, after), pair_by), levels)
        if (pairs := kept[0]["stratum"].n_unique()) < 2:
            raise LoupeError(
                f"The sides have {pairs or 'no'} value of {pair_by} in common, so there are no pairs to compare. "
                "Pair by an id that the same task has on both sides."
            )
        found.append(notes.Pairing(pair_by, pairs, sum(map(len, runs)) - sum(map(len, kept))))
        if (tasks := before.n_unique([_AGENTS.column, pair_by])) - pairs >= _MANY_TASKS * tasks:
            found.append(notes.MissingTasks(tasks - pairs, tasks))
        runs = kept
    else:
        if same_days:
            levels.append(_DAYS)
            kept = _two_sided(runs, levels)
            days, left_out = kept[0]["day"].n_unique(), sum(map(len, runs)) - sum(map(len, kept))
            found.append(notes.Timing("same_days", days, days, left_out))
            runs = kept
        for name in adjust:
            if name != "agent" and pl.concat([side[name] for side in runs]).n_unique() > 1:
                filled = _with_lost_values(runs[0], name), _with_lost_values(runs[1], name)
                coded, deeper = _with_codes(filled, name), [*levels, Level(f"level:{name}", pools=True)]
                so_far = information(with_strata(runs, levels))
                if information(with_strata(coded, deeper)) < _LEAST_INFORMATION * so_far:
                    found.append(notes.NotWeighted(name))
                    continue
                found += _one_sided(filled, name, with_strata(coded, deeper))
                runs, levels, weighted = coded, deeper, [*weighted, name]
        if weighted:
            found += [notes.Weighted(weighted), *(shift for name in weighted for shift in _mix_shift(runs, name))]
    design = Design(same_days, paired=bool(pair_by))
    tools = baseline.tools, candidate.tools
    return Matched(with_strata(runs, levels), tools, levels, design, None if same_days else past), found


def _crashed_without(column: str) -> pl.Expr:
    """Runs that failed before they recorded the value. To leave them out would hide their failures."""
    is_missing = pl.col(column) == NO_VALUE
    return is_missing & pl.col("failed") & (pl.col("failed").filter(is_missing).mean().over("agent") > 0.5)


def _with_lost_values(runs: pl.DataFrame, column: str) -> pl.DataFrame:
    """Such a run takes the value of the agent's run before it, so that these runs have the usual mix."""
    if not runs.select(_crashed_without(column).any()).item():
        return runs
    known = pl.when(~_crashed_without(column)).then(column)
    filled = pl.col(column).forward_fill().backward_fill().over("agent", order_by=["started_at", "id"])
    return runs.with_columns(known).with_columns(filled.fill_null(NO_VALUE))


def _with_lost_tasks(runs: pl.DataFrame, other: pl.DataFrame, column: str) -> pl.DataFrame:
    """Assign such runs to the other side's tasks, starting with those for which this side has the fewest runs."""
    lost = runs.select(_crashed_without(column)).to_series().arg_true()
    counts = Counter(runs[column]) if len(lost) else Counter()
    tasks = sorted(set(other[column].unique()) - {NO_VALUE}, key=lambda task: (counts[task], task))
    if not (len(lost) and tasks):
        return runs
    return runs.with_columns(runs[column].clone().scatter(lost, list(islice(cycle(tasks), len(lost)))))


def _with_codes(runs: Frames, column: str) -> Frames:
    """Number the column's values in `level:COLUMN`, in the same way on both sides."""
    codes = pl.concat([side[column] for side in runs]).rank("dense").alias(f"level:{column}")
    return runs[0].with_columns(codes[: runs[0].height]), runs[1].with_columns(codes[runs[0].height :])


def _with_agent_codes(runs: pl.DataFrame) -> pl.DataFrame:
    """A hash, so that an agent has the same number in every frame."""
    return runs.with_columns((pl.col("agent").hash() // 4).alias(_AGENTS.column))


def _of_shared_agents(runs: Frames) -> tuple[Frames, list[notes.Note]]:
    """With no agent in common, all runs are taken as those of one agent."""
    agents = [set(side["agent"].unique()) for side in runs]
    if not (shared := agents[0] & agents[1]):
        before, after = (side.with_columns(pl.lit(0).alias(_AGENTS.column)) for side in runs)
        return (before, after), [notes.NoSharedAgent()]
    found: list[notes.Note] = [
        notes.OneSided(name, "agent", sorted(own - shared), side.filter(~pl.col("agent").is_in(shared)).height)
        for name, side, own in zip(SIDES, runs, agents, strict=True)
        if own - shared
    ]
    before, after = (_with_agent_codes(side.filter(pl.col("agent").is_in(shared))) for side in runs)
    return (before, after), found


def _ran_together(runs: Frames) -> bool:
    """Whether one side's runs mostly overlap the other's in time. Sharing the day of a cut-over is not enough."""
    started = pl.col("started_at")

    def share_among(side: pl.DataFrame, other: pl.DataFrame) -> float:
        keys = _AGENTS.column, "day"
        hours = other.group_by(keys).agg(first=started.min(), last=started.max())
        among = side.select(*keys, started).join(hours, on=keys).filter(started.is_between("first", "last"))
        return among.height / side.height

    if max(share_among(*runs), share_among(*runs[::-1])) < 0.5:
        return False
    by_day, overall = (information(with_strata(runs, levels)) for levels in ([_AGENTS, _DAYS], [_AGENTS]))
    return by_day >= _LEAST_INFORMATION_BY_DAY * overall


def _two_sided(runs: Frames, levels: Sequence[Level]) -> Frames:
    runs = with_strata(runs, levels)
    before, after = (side.filter(weights > 0) for side, weights in zip(runs, run_weights(runs), strict=True))
    return before, after


def _one_sided(runs: Frames, name: str, divided: Frames) -> Iterator[notes.OneSided]:
    for side, rows, other, weights in zip(SIDES, runs, runs[::-1], run_weights(divided), strict=True):
        values = rows[name].filter(pl.Series(weights == 0) & ~rows[name].is_in(other[name].unique().implode()))
        if len(values):
            counts = values.rename("value").value_counts().sort("count", "value", descending=[True, False])
            yield notes.OneSided(side, name, counts["value"].to_list(), len(values))


def _mix_shift(runs: Frames, name: str) -> Iterator[notes.MixShift]:
    before, after = (side[name].rename("value").value_counts(normalize=True, name="share") for side in runs)
    shares = before.join(after, on="value", how="full", coalesce=True).fill_null(0)
    gain = pl.col("share_right") - pl.col("share")
    value, was, now = shares.sort(gain.abs().round(9), gain, "value").row(-1)
    if abs(now - was) >= _NOTABLE_SHIFT and is_sure_shift(np.array(was), np.array(now), *map(len, runs)):
        yield notes.MixShift(name, value, was, now)
