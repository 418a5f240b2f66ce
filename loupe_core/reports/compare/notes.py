"""The notes under a comparison: what was left out, and why a metric has no verdict."""

from loupe_core.analysis.compare import Comparison
from loupe_core.analysis.compare import notes as facts
from loupe_core.analysis.compare.metrics import CONFIDENCE, MIN_AFFECTED_RUNS, TOOL_JITTER_MS, Result
from loupe_core.reports.compare.wording import label, listed, margins
from loupe_core.reports.formatting import NO_AGENT_WORK, percent, plural, some

_REASONS: dict[facts.Reason, str] = {
    "nothing_to_measure": "Neither side has {measured}.",
    "no_shared_agent": "No agent has {measured} on both sides.",
    "few_runs_affected": f"Fewer than {MIN_AFFECTED_RUNS} runs are affected.",
    "within_jitter": f"The difference is under {TOOL_JITTER_MS} ms.",
    "both_zero": "It is zero on both sides.",
    "baseline_zero": "The baseline is zero, so there is no ratio.",
    "rise_understated": "The true rise is larger.",
}
_GAPS: dict[facts.GapKind, str] = {
    "unpriced": "calls with no known price",
    "uncosted": "model calls that recorded no usage",
    "untallied": "model calls that recorded no usage",
}


def footnotes(comparison: Comparison) -> list[str]:
    labels_by_note: dict[str, list[str]] = {}
    for one in comparison.results:
        if note := result_note(one):
            labels_by_note.setdefault(note, []).append(label(one))
    return [
        *(f"Note on {listed(labels)}. {note}" for note, labels in labels_by_note.items()),
        *map(describe_note, comparison.notes),
        f"With {CONFIDENCE:.0%} confidence, all {len(comparison.results)} intervals contain the true change. "
        f"A change counts if it is at least {margins(comparison)}.",
    ]


def result_note(result: Result) -> str | None:
    sentences = [f"{gap.runs:,} of {gap.of_runs:,} {gap.side} runs have {_GAPS[gap.kind]}." for gap in result.gaps]
    if result.reason:
        measured = "tool calls" if result.metric.calls else "finished runs"
        sentences.append(_REASONS[result.reason].format(measured=measured))
    return " ".join(sentences) or None


def describe_note(note: facts.Note) -> str:
    match note:
        case facts.NoSharedAgent():
            return "The two sides have no agent in common, so a change may only show that the agents do different work."
        case facts.OneSidedAgents(side, agents, runs):
            return f"Left out: {plural(runs, 'run')} of agents that only the {side} has ({some(agents)})."
        case facts.WeightedAgents(count):
            return f"Each of the {count} agents is compared with itself: both sides are weighted to one mix."
        case facts.MixShift(agent, before, after):
            return (
                f"The traffic mix shifted: {agent} went from {percent(before)} to {percent(after)} of the runs. "
                "That alone is not a regression."
            )
        case facts.SkippedRuns(runs):
            return (
                f"Left out: {plural(runs, 'run')}. "
                f"Comparisons skip forks, runs that may still be running, and runs {NO_AGENT_WORK}."
            )
        case facts.OtherModelRuns(is_before_swap, model, runs):
            when = "before" if is_before_swap else "after"
            return f"Left out: {plural(runs, 'run')} {when} the swap with {model} as the main model."
        case facts.NotJudged(error):
            return error
