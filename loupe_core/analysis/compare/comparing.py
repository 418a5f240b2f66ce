"""From two selections to a comparison: choose the runs, load them, match them and judge them."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import polars as pl

from loupe_core.analysis.attribute_names import attribute_names
from loupe_core.analysis.compare.arms import arms_of, assigned, recovered_calls
from loupe_core.analysis.compare.differences import differences, fixed_before_a_run
from loupe_core.analysis.compare.judging import Comparison, Criteria, judge
from loupe_core.analysis.compare.matching import Matched, match
from loupe_core.analysis.compare.metrics import COST, LATENCY, SCORE, SIDES, Result
from loupe_core.analysis.compare.notes import Note, NotWeighted, OtherSideRuns, SkippedRuns, UnendedRuns
from loupe_core.analysis.compare.scores import coverage, score_metrics, with_scores
from loupe_core.analysis.compare.sides import Side, load_runs, load_side
from loupe_core.analysis.compare.strata import Frames
from loupe_core.analysis.scores import direction
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.sums import count_runs
from loupe_core.errors import LoupeError
from loupe_core.schema.dimensions import ATTRIBUTE, NO_VALUE, Dimension, dimension_named
from loupe_core.schema.filter import Condition, Filter

_PAST = timedelta(weeks=4)
_ENOUGH_DAYS = 5
_MANY_UNENDED = 0.1  # Of the candidate's runs.


class NothingToCompare(LoupeError):
    """The sides cannot be judged, such as when one has no runs."""


@dataclass(frozen=True, eq=False)
class Judged:
    """A comparison with the runs behind it. `selections` hold those runs, and may hold others.

    `judge_again` judges the same runs with another margin or alpha, without reading them again. It adds no notes.
    """

    comparison: Comparison
    matched: Matched
    selections: tuple[Selection, Selection]
    judge_again: Callable[[Criteria], Comparison]


def compare(baseline: Selection, candidate: Selection, criteria: Criteria) -> Comparison:
    return judged(baseline, candidate, criteria).comparison


def judged(baseline: Selection, candidate: Selection, criteria: Criteria) -> Judged:
    shared, compared = _terms(baseline, candidate)
    adjust = _to_adjust(baseline, criteria, compared)
    pair_by = baseline.dimension(criteria.pair_by) if criteria.pair_by else None
    subagent = _subagent(shared)
    selections, runs, notes = _chosen_runs(baseline, candidate, [pair_by] if pair_by else adjust, subagent)

    scores = pl.concat([side.run_scores().collect() for side in dict.fromkeys(selections)]).unique(["run_id", "name"])
    runs, late_runs = with_scores(runs, scores)
    metrics = score_metrics(runs, scores, baseline.settings)
    _check_gated_scores(criteria, runs, baseline)

    def matched_on(subagent: Sequence[str]) -> tuple[Matched, list[Note]]:
        before, after = (load_side(side, rows, subagent=subagent) for side, rows in zip(selections, runs, strict=True))
        names = [one.name for one in adjust]
        past = _past(baseline, shared, runs, subagent)
        return match(before, after, adjust=names, pair_by=pair_by.name if pair_by else None, past=past)

    uncut, match_notes = matched_on(subagent)
    comparison, matched = judge(uncut, criteria, metrics)
    notes = [*match_notes, *comparison.notes, *notes, *(coverage(one, matched.runs, late_runs) for one in metrics)]
    comparison = replace(comparison, notes=tuple(notes), compared=frozenset(compared))
    ignore = {*compared, *comparison.adjusted_for, *([pair_by.name] if pair_by else [])}
    comparison = replace(comparison, also_changed=tuple(differences(selections, matched.runs, ignore=ignore)))
    if subagent:
        whole = matched_on(())[0].keeping(*(pl.col("id").is_in(side["id"].implode()) for side in matched.runs))
        comparison = replace(comparison, subagent=", ".join(subagent), whole_run=_whole_run(whole, criteria))
    return Judged(comparison, matched, selections, lambda other: judge(uncut, other, metrics)[0])


def not_weighted(baseline: Selection, candidate: Selection) -> list[str]:
    """The dimensions that are fixed before a run starts, and of which the sides have almost no value in common."""
    shared, compared = _terms(baseline, candidate)
    if not (adjust := _to_adjust(baseline, Criteria(), compared)):
        return []
    _, runs, _ = _chosen_runs(baseline, candidate, adjust, _subagent(shared))
    _, notes = match(*(Side(rows, pl.DataFrame()) for rows in runs), adjust=[one.name for one in adjust])
    return [note.dimension for note in notes if isinstance(note, NotWeighted)]


def _terms(baseline: Selection, candidate: Selection) -> tuple[list[Condition], set[str]]:
    """The conditions that both sides have, and the dimensions of the others."""
    shared = [one for one in baseline.conditions if one in candidate.conditions]
    own = (one for side in (baseline, candidate) for one in side.conditions if one not in shared)
    return shared, {one.dimension.name for one in own}


def _to_adjust(selection: Selection, criteria: Criteria, compared: set[str]) -> list[Dimension]:
    """One settings file may serve several stores, so an attribute that it declares need not be in this one."""
    if criteria.adjust is None or criteria.pair_by:
        return []
    known = attribute_names(selection.snapshot)
    declared = (name for name in selection.settings.compare.adjust if name.removeprefix(ATTRIBUTE) in (name, *known))
    unasked = [dimension_named(name) for name in (*declared, *fixed_before_a_run(known)) if name not in compared]
    return list(dict.fromkeys([*map(selection.dimension, criteria.adjust), *unasked]))


def _subagent(shared: Sequence[Condition]) -> list[str]:
    named = (one.values for one in shared if one.dimension.name == "subagent" and not one.excludes)
    return next((values for values in named if NO_VALUE not in values), [])


def _chosen_runs(
    baseline: Selection, candidate: Selection, dimensions: Sequence[Dimension], subagent: Sequence[str]
) -> tuple[tuple[Selection, Selection], Frames, list[Note]]:
    arms = arms_of(baseline, candidate)
    sides = (arms.widened(baseline, candidate), arms.widened(candidate, baseline)) if arms else (baseline, candidate)
    loaded = {side: load_runs(side, dimensions) for side in sides}
    runs = found = loaded[sides[0]], loaded[sides[1]]
    notes: list[Note] = []
    if arms and any(map(len, found)):
        runs = assigned(arms, sides[0], found, subagent)
        for name, values, wide, own in zip(SIDES, arms.values[::-1], found, runs, strict=True):
            if arms.excludes and wide.height > own.height:
                notes.append(OtherSideRuns(name, values, wide.height - own.height))
    _check_runs((baseline, candidate), runs)
    if skipped := sum(count_runs(side) - rows.height for side, rows in loaded.items()):
        notes.append(SkippedRuns(skipped))
        unended = candidate.runs().filter(candidate.in_flight).select(pl.len()).collect().item()
        if unended >= _MANY_UNENDED * (unended + runs[1].height):
            notes.append(UnendedRuns(unended, unended + runs[1].height))
    if arms:
        notes += recovered_calls(runs)
    return sides, runs, notes


def _check_runs(selections: Sequence[Selection], runs: Frames) -> None:
    for name, side, rows in zip(SIDES, selections, runs, strict=True):
        if rows.is_empty() and not count_runs(side):
            terms = " and ".join(map(str, side.filters)) or "no filter"
            raise NothingToCompare(f"No run matches the {name} ({terms}). `loupe runs` lists what the store holds.")
        if rows.is_empty():
            raise NothingToCompare(
                f"The {name} has no run to compare: it has only forks, fallbacks from the other side's model, runs "
                "that may still be running, or runs with no agent, model or tool step. Widen its filter."
            )
    if shared := runs[0].join(runs[1], on="id", how="semi").height:
        raise NothingToCompare(
            f"The baseline and the candidate overlap: {shared:,} of their runs are in both. "
            "Narrow one filter, for instance with until= on one side and since= on the other."
        )


def _check_gated_scores(criteria: Criteria, runs: Frames, selection: Selection) -> None:
    """A gate would always pass on a score that has no direction, or that one side lacks."""
    for name in (name for name in criteria.metrics if name.startswith(SCORE)):
        score = name.removeprefix(SCORE)
        unscored = [side for side, rows in zip(SIDES, runs, strict=True) if name not in rows or not rows[name].count()]
        if unscored and selection.unfiltered().run_scores().filter(name=score).head(1).collect().is_empty():
            raise LoupeError(f"No run has the score {score!r}. `loupe scores` lists those of the store.")
        if direction(score, selection.settings) is None:
            raise LoupeError(
                f"Loupe does not know whether a higher {score!r} is better, so it cannot decide by it. Add two lines "
                f'to loupe.toml: [scores.{json.dumps(score, ensure_ascii=False)}] and better = "higher" (or "lower").'
            )
        if unscored:
            raise NothingToCompare(
                f"No run of the {' or the '.join(unscored)} has the score {score!r}, so there is nothing to judge."
            )


def _past(baseline: Selection, shared: Sequence[Condition], runs: Frames, subagent: Sequence[str]) -> Side | None:
    """The same agents' runs before both sides. They show how much days differ, when the baseline has too few."""
    if runs[0]["day"].n_unique() >= _ENOUGH_DAYS:
        return None
    start = pl.concat([side.select("started_at") for side in runs]).min().item()
    terms = {one.dimension.name + "!" * one.excludes: one.values for one in shared}
    agents = Filter(agent=runs[0]["agent"].unique().to_list())
    earlier = baseline.unfiltered().where(Filter(**terms)).where(agents).between(start - _PAST, start)
    rows = load_runs(earlier)
    return load_side(earlier, rows, subagent=subagent) if rows.height else None


def _whole_run(matched: Matched, criteria: Criteria) -> tuple[Result, ...]:
    trials = matched.trials([LATENCY, COST], criteria.alpha)
    return tuple(replace(trial.judge(criteria.margin), decides=False) for trial in trials if not trial.tool)
