"""The answer to "did this change do harm?", as a decision: quality first, then failures, speed and cost."""

from collections.abc import Iterator
from typing import NamedTuple

from loupe_core.analysis.compare import Comparison
from loupe_core.analysis.compare.differences import DEPLOYED, Difference
from loupe_core.analysis.compare.incidents import Incident
from loupe_core.analysis.compare.judging import priority
from loupe_core.analysis.compare.metrics import COST
from loupe_core.analysis.compare.notes import Concern, MissingTasks, MixShift, NotWeighted, RecoveredCalls, UnendedRuns
from loupe_core.reports import formatting
from loupe_core.reports.compare import wording
from loupe_core.reports.compare.wording import label, listed, movement, movements
from loupe_core.reports.formatting import day, percent
from loupe_core.reports.parts import Cell, Tone


class Headline(NamedTuple):
    """`remarks` are the sentences that must be read with the decision."""

    title: str
    tone: Tone | None
    decision: str
    remarks: list[str]

    def cells(self) -> list[Cell]:
        return [Cell(f"{self.title}:", tone=self.tone), Cell(f" {self.decision}")]

    def __str__(self) -> str:
        return " ".join([f"{self.title}:", self.decision, *self.remarks])


def headline(comparison: Comparison) -> Headline:
    verdict = comparison.verdict
    title, tone = wording.VERDICT_NAMES[verdict].capitalize(), wording.VERDICT_TONES.get(verdict)
    if is_trade_off(comparison):
        title, tone = "Trade-off", "warn"
    unmeasured = "; quality not measured" if comparison.quality == "not_measured" else ""
    return Headline(title, tone, _sentence(_decision(comparison) + unmeasured, comparison), [*_remarks(comparison)])


def is_trade_off(comparison: Comparison) -> bool:
    """Something got worse, but something that matters more got better."""
    gains = [one for one in comparison.findings if one.verdict == "better" and one.metric.is_main]
    return comparison.verdict == "worse" and bool(gains) and priority(gains[0]) < priority(comparison.findings[0])


def _decision(comparison: Comparison) -> str:
    nothing = "no gated metric" if comparison.criteria.metrics else "nothing"
    verdict, deciding = comparison.verdict, comparison.deciding
    subject = f"the sub-agent {comparison.subagent} is" if comparison.subagent else "runs are"
    if verdict == "worse":  # A small gain in a lesser metric is no reason to accept harm, and may come from it.
        deciding = [one for one in deciding if one.verdict == "worse" or one.metric.is_main or one.metric is COST]
    gains = movements(deciding, "better", subject=subject)
    if is_trade_off(comparison):
        return f"{gains}, but {movements(deciding, 'worse', subject=None)}"
    if verdict == "worse":
        though = gains and f", though {movements(deciding, 'better', subject=None)}"
        return movements(deciding, "worse", subject=subject) + though
    if verdict == "no_change":
        scope = "gated" if comparison.criteria.metrics else "overall"  # A single tool's may still be inconclusive.
        return f"no {scope} metric moved by more than {wording.margins(comparison)}"
    if doubts := [movement(one) for one in comparison.doubts if one.verdict != "worse"]:
        return listed(doubts) + (gains and f", so it is no clear gain that {gains}")
    unknown = [label(one) for one in deciding if one.verdict == "inconclusive" and not one.runs_needed]
    unjudged = f"{listed(unknown)} cannot be judged" if unknown else ""
    if gains:
        return f"{gains}; {nothing} is shown to be worse{unjudged and f', but {unjudged}'}"
    needed = comparison.runs_needed
    remedy = f"about {needed:,} more runs per side would decide {'the rest' if unjudged else 'it'}" if needed else ""
    reasons = ", and ".join(filter(None, (unjudged, remedy))) or "no metric applies"
    return f"{nothing} is shown to be worse or better; {reasons}"


def _remarks(comparison: Comparison) -> Iterator[str]:
    yield from map(describe_concern, comparison.concerns)
    if comparison.findings:
        yield from (describe_concern(note) for note in comparison.notes if isinstance(note, NotWeighted))
    if comparison.whole_run:
        changes = (f"{label(one)} {formatting.change(one.change)}" for one in comparison.whole_run)
        yield f"For the whole run: {', '.join(changes)}."
    shifts = [note for note in comparison.notes if isinstance(note, MixShift)]
    if shifts and (raw := comparison.due_to_the_mix):
        rise = (formatting.points if raw.metric.is_rate else formatting.change)(raw.raw_change)
        dimension, value, before, after = shifts[0]
        yield (
            f"The unweighted {label(raw)} ({rise}) follows the traffic mix: {dimension}={value} went from "
            f"{before:.0%} to {after:.0%} of the runs."
        )
    if ungated := movements([one for one in comparison.results if not comparison.criteria.covers(one)], "worse"):
        yield f"Outside the gate, {ungated}."
    if undirected := [one for one in comparison.scores if one.reason == "unknown_direction"]:
        is_told = comparison.verdict == "inconclusive"  # The decision has the figures.
        changes = (label(one) + ("" if is_told else f" ({wording.before_and_after(one)})") for one in undirected)
        yield f"Loupe does not know whether the change in {listed([*changes])} is good or bad."
    elif comparison.verdict == "better" and comparison.quality == "inconclusive":
        yield "There are too few scores to tell whether quality changed."
    if together := [describe_difference(one) for one in comparison.also_changed if one.is_deployed_with_it]:
        too = " too" * any(name in DEPLOYED for name in comparison.compared)
        is_unclear = comparison.findings and (too or len(together) > 1)
        doubt = ", and the data cannot tell which change caused this" if is_unclear else ""
        yield _sentence(f"{listed(together)} changed{too}{doubt}")
    for side in ("candidate", "later"):
        if incidents := [one for one in comparison.incidents if one.side == side]:
            yield describe_incident(*incidents)


def describe_concern(note: Concern | NotWeighted) -> str:
    match note:
        case MissingTasks(tasks, of_tasks):
            return f"The candidate has no run for {tasks:,} of the baseline's {of_tasks:,} tasks."
        case UnendedRuns(runs, of_runs):
            return (
                f"Left out: {runs:,} of the candidate's {of_runs:,} runs, because they have not ended. They may have "
                "crashed, and count as failed after an hour."
            )
        case RecoveredCalls(before, after):
            return (
                f"In {percent(after)} of the candidate's runs, the first model call failed and the run needed a retry "
                f"or a fallback. In the baseline, that was {percent(before)}."
            )
        case NotWeighted(dimension):
            return f"The sides have almost no value of {dimension} in common, so a change may be due to that."


def describe_difference(difference: Difference) -> str:
    article = "the " if difference.is_deployed_with_it else ""
    return f"{article}{difference.dimension} ({difference.baseline} → {difference.candidate})"


def describe_incident(first: Incident, *others: Incident) -> str:
    """All are of one side."""
    if first.side == "later":
        moved = listed([movement(one.result) for one in (first, *others)])
        return (
            f"Later in the roll-out, from {day(first.day)}, {moved}. "
            "The verdict does not cover those days: the cause may be the wider roll-out, or another incident."
        )
    moved = listed([f"{movement(one.result)} on {day(one.day)}" for one in (first, *others)])
    if first.side == "baseline":
        return f"Before the change, {moved}. The baseline starts on that day."
    return f"Separately, {moved}. That was days after the change, so the verdict covers only the days before it."


def _sentence(text: str, comparison: Comparison | None = None) -> str:
    """The name of a tool or a score keeps its spelling."""
    names = tuple(one.tool or one.metric.score or "\0" for one in comparison.results) if comparison else ()
    return f"{text if text.startswith(tuple(f'{name} ' for name in names)) else text[:1].upper() + text[1:]}."
