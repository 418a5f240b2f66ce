"""The notes under a comparison: how it was made, what was left out, and why a metric has no verdict."""

import json
import re

from loupe_core.analysis.compare import Comparison
from loupe_core.analysis.compare import notes as facts
from loupe_core.analysis.compare.metrics import COST, TOOL_JITTER_MS, Result
from loupe_core.reports import formatting
from loupe_core.reports.compare.headline import describe_concern, describe_difference, describe_incident
from loupe_core.reports.compare.wording import label, listed, margins
from loupe_core.reports.formatting import NO_AGENT_WORK, day, percent, plural, some

_REASONS: dict[facts.Reason, str] = {
    "nothing_to_measure": "Neither side has {measured}.",
    "not_on_both_sides": "There are no comparable {measured} on both sides.",
    "few_runs_affected": "Too few runs are affected for a verdict.",
    "within_jitter": f"The difference is under {TOOL_JITTER_MS} ms.",
    "both_zero": "It is zero on both sides.",
    "baseline_zero": "The baseline is zero, so there is no ratio.",
    "no_control": "With no --control, agreement is worse only if it is surely under 80%.",
    "rise_understated": "The true rise is larger.",
    "unknown_direction": 'To judge it, add two lines to loupe.toml: [scores.{key}] and better = "higher" (or "lower").',
}
_GAPS: dict[facts.GapKind, str] = {
    "unpriced": "calls with no known price",
    "uncosted": "model calls that recorded no usage",
    "untallied": "model calls that recorded no usage",
}
_CAVEAT = "A before-and-after comparison cannot rule out other things that changed on the same day."


def footnotes(comparison: Comparison) -> list[str]:
    labels_by_note: dict[str, list[str]] = {}
    for one in comparison.results:
        if note := result_note(one):
            labels_by_note.setdefault(note, []).append(label(one))
    return [
        *(f"Note on {listed(labels)}. {note}" for note, labels in labels_by_note.items()),
        *general_notes(comparison),
        f"With {comparison.criteria.confidence:.0%} confidence, all {len(comparison.results)} intervals contain the "
        f"true change. A change counts if it is at least {margins(comparison)}.",
    ]


def general_notes(comparison: Comparison) -> list[str]:
    notes = [describe_note(note) for note in comparison.notes if not isinstance(note, facts.Concern)]
    notes += (describe_incident(one) for one in comparison.incidents if one.side == "baseline")
    if others := [describe_difference(one) for one in comparison.also_changed if not one.is_deployed_with_it]:
        notes.append(
            f"Also changed: {', '.join(others)}. Loupe does not adjust for that, as it may be an effect of the change. "
            "If it is fixed before a run starts, name it with --adjust."
        )
    return notes


def low_power(comparison: Comparison) -> str | None:
    """For a gate that passed: what it could not have found."""
    if comparison.verdict == "worse" or not (weak := comparison.underpowered):
        return None

    def missed(result: Result) -> str:
        move = f"{'fall' if result.metric.higher_is_better else 'rise'} in {label(result)}"
        if result.detectable is None:
            return f"any {move}"
        size = formatting.points(result.detectable) if result.metric.is_rate else formatting.change(result.detectable)
        return f"a {move} of up to {size.removeprefix('+')}"

    is_paired = comparison.is_paired
    can_pair = not is_paired and any(not one.metric.is_rate and one.metric is not COST for one in weak)
    remedy = "Use more runs" + (", or --pair-by with a task id if both sides ran the same tasks." if can_pair else ".")
    return f"The gate had too little power to fail. It could have missed {listed([*map(missed, weak)])}. {remedy}"


def result_note(result: Result) -> str | None:
    sentences = [f"{gap.runs:,} of {gap.of_runs:,} {gap.side} runs have {_GAPS[gap.kind]}." for gap in result.gaps]
    if result.reason:
        score = result.metric.score or ""
        measured = "scores" if score else "tool calls" if result.metric.calls else "finished runs"
        key = score if re.fullmatch(r"[\w-]+", score, re.ASCII) else json.dumps(score, ensure_ascii=False)
        sentences.append(_REASONS[result.reason].format(measured=measured, key=key))
    return " ".join(sentences) or None


def describe_note(note: facts.Note) -> str:
    match note:
        case facts.NoSharedAgent():
            return "The two sides have no agent in common, so a change may only show that the agents do different work."
        case facts.OneSided(side, dimension, values, runs):
            what = "of agents" if dimension == "agent" else f"with values of {dimension}"
            return f"Left out: {plural(runs, 'run')} {what} that only the {side} has ({some(values)})."
        case facts.Weighted(dimensions):
            return f"To compare like with like, both sides are weighted to one mix of {listed(dimensions, most=9)}."
        case facts.NotWeighted() | facts.MissingTasks() | facts.UnendedRuns() | facts.RecoveredCalls():
            return describe_concern(note)
        case facts.NotRandom(dimension):
            return f"The roll-out follows {dimension}, so each value of that is compared with its own earlier runs."
        case facts.MixShift(dimension, value, before, after):
            return (
                f"The traffic mix shifted: {dimension}={value} went from {percent(before)} to {percent(after)} of the "
                "runs. That alone is not a regression."
            )
        case facts.Timing():
            return _describe_timing(note)
        case facts.Pairing(dimension, pairs, unpaired):
            left_out = f" Left out: {plural(unpaired, 'run')} with no partner." if unpaired else ""
            return f"Changes are means within {plural(pairs, 'pair')} by {dimension}, except that of p95.{left_out}"
        case facts.ScoreCoverage(score, before, after, late):
            waiting = f" Left out: the latest {plural(late, 'run')}, whose scores are still arriving." if late else ""
            shares = f"{percent(before)} of the baseline's runs and {percent(after)} of the candidate's"
            return f"{score} covers {shares}.{waiting}"
        case facts.SkippedRuns(runs):
            return (
                f"Left out: {plural(runs, 'run')}. "
                f"Comparisons skip forks, runs that may still be running, and runs {NO_AGENT_WORK}."
            )
        case facts.OtherSideRuns(side, values, runs):
            return f"Left out: {plural(runs, 'run')} in the {side}'s days that asked {some(values)} first."
        case facts.CutShort(side, dimension, when):
            verb = "starts" if side == "baseline" else "stops"
            return f"The {side} {verb} at another change of {dimension}, on {day(when)}."
        case facts.NotJudged(error):
            return error


def _describe_timing(timing: facts.Timing) -> str:
    if timing.method == "same_days":
        left_out = f" Left out: {plural(timing.other_runs, 'run')} of other days." if timing.other_runs else ""
        days = plural(timing.baseline_days, "day")
        few = " So few days give intervals that treat runs as independent." * (timing.baseline_days < 3)
        return f"The sides ran at the same time, so they are compared within each day ({days}).{few}{left_out}"
    days = f"{timing.baseline_days:,} baseline and {timing.candidate_days:,} candidate"
    how = {
        "across_days": f"The intervals include the variation between days ({days}).",
        "borrowed_days": f"The days are few ({days}), so the variation between days is taken from a longer period.",
        "runs_only": f"The days are too few ({days}), so the intervals leave out the variation between days.",
    }
    return f"{how[timing.method]} {_CAVEAT}"
