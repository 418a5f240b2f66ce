"""`loupe replay`, and replays on the Compare page."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from loupe_core.analysis.compare.metrics import SCORE
from loupe_core.analysis.replay.checks import AGREEMENTS
from loupe_core.analysis.replay.judgements import PREFERENCE
from loupe_core.analysis.replay.month import MONTH_DAYS
from loupe_core.analysis.replay.pairs import Pair
from loupe_core.analysis.replay.sample import NO_TOOLS, Sample
from loupe_core.analysis.replay.stored import Listed
from loupe_core.analysis.replay.verdict import Outcome
from loupe_core.analysis.run.messages import as_written, message_of
from loupe_core.analysis.selection import Selection
from loupe_core.reports.compare import fails_gate, notes, tables
from loupe_core.reports.compare.document import VerdictDocument, verdict_fields
from loupe_core.reports.compare.headline import headline
from loupe_core.reports.formatting import plural, some, usd
from loupe_core.reports.links import Link
from loupe_core.reports.missing_input import MissingInputDocument
from loupe_core.reports.parts import Lines
from loupe_core.reports.report import Block, Report
from loupe_core.reports.table import Column, Table, count_column, time_column
from loupe_core.schema.filter import Filter

LIMITS = "Each call had the recorded history, so this cannot show how a whole run would go with the new model's turns."

_LONGEST_TEXT = 1500
_LEFT_OUT = {
    "no_content": "with no recorded content",
    "cut_off": "whose content was cut off",
    "kept_by_provider": "whose history only the provider has",
    NO_TOOLS: "whose answer calls a tool with no recorded definition",
}
_DIFFERENCES = {
    "same_action": "another action",
    "same_arguments": "other arguments",
    "valid": "invalid",
    "cut_off": "cut off",
    PREFERENCE: "the judge prefers the recorded one",
}


class ReplayDocument(VerdictDocument, frozen=True):
    """`calls` is the size of the sample. `sent` and `failed` count the requests of this run of the command.

    `cost_usd` is the spend on these calls, in earlier runs of the command too. `model_labelled` names the metrics that
    a model judged.
    """

    id: str
    model: str
    calls: int
    sent: int
    failed: int
    cost_usd: float | None
    reached_max_usd: bool
    left_out: dict[str, int]
    not_sent: list[str]
    model_labelled: list[str]
    recorded_month_usd: float | None
    month_usd: float | None
    missing_input: MissingInputDocument


class ReplayReport(Report):
    def __init__(
        self,
        selection: Selection,
        outcome: Outcome,
        sample: Sample,
        *,
        sent: int,
        failures: Sequence[str],
        unanswered: int,
        reached_limit: bool,
        gate: bool = False,
    ) -> None:
        super().__init__(selection)
        self._outcome, self._sample, self._gate = outcome, sample, gate
        self._sent, self._failures, self._reached_limit = sent, failures, reached_limit
        self._unanswered = unanswered
        self.fails_gate = gate and fails_gate(outcome.comparison)

    def document(self) -> ReplayDocument:
        outcome, fields = self._outcome, verdict_fields(self._outcome.comparison)
        recorded_month_usd, month_usd, _ = outcome.month or (None, None, None)
        fields["notes"] = [*self._warnings(), *describe_left_out(self._sample), *replay_notes(outcome)]
        return ReplayDocument(
            **fields,
            id=outcome.replay.id,
            model=outcome.replay.model,
            calls=len(self._sample.calls),
            sent=self._sent,
            failed=len(self._failures),
            cost_usd=outcome.cost_usd,
            reached_max_usd=self._reached_limit,
            left_out=self._sample.left_out,
            not_sent=[*_not_sent(outcome)],
            model_labelled=[name for name in outcome.judged if name == SCORE + PREFERENCE],
            recorded_month_usd=recorded_month_usd,
            month_usd=month_usd,
            missing_input=self.missing_input,
        )

    def blocks(self) -> Iterator[Block]:
        outcome, comparison = self._outcome, self._outcome.comparison
        yield Lines([title(outcome)], "heading")
        yield Lines([str(headline(comparison))], "lead")
        yield Lines([month(outcome)])
        yield Lines(
            [*self._warnings(), *filter(None, [notes.low_power(comparison) if self._gate else None])], "warning"
        )
        yield tables.metrics_table(comparison)
        yield Lines([*describe_left_out(self._sample), *replay_notes(outcome), *notes.footnotes(comparison)], "notes")
        yield Lines([f"The answers that differ most are at /compare?replay={outcome.replay.id}"])

    def _warnings(self) -> Iterator[str]:
        judged, wanted = self._outcome.comparison.candidate_runs, len(self._sample.calls)
        if self._reached_limit:
            yield f"--max-usd was reached, with {judged:,} of {wanted:,} calls answered. Raise it to go on."
        if self._failures:
            reason, _ = Counter(self._failures).most_common(1)[0]
            yield f"{plural(len(self._failures), 'request')} failed. The same command tries them again. {reason}"
        if self._leaves_tools_untested:
            yield "Tool calls were not tested, because the traces do not have the tools' definitions."
        yield from cautions(self._outcome)

    @property
    def _leaves_tools_untested(self) -> bool:
        calls = (message_of(call.content.output).calls for call in self._sample.calls)
        return NO_TOOLS in self._sample.left_out and not any(calls)

    def why_the_gate_cannot_pass(self) -> str | None:
        """Nothing was found to be worse, but the replay did not test what it was asked to."""
        outcome, comparison = self._outcome, self._outcome.comparison
        compared, wanted = comparison.candidate_runs, len(self._sample.calls)
        if not self._gate or self.fails_gate:
            return None
        if self._reached_limit:
            return "--max-usd was reached before the end. Raise it, or lower --sample."
        if self._unanswered or compared < outcome.refused_by_control:
            return f"some requests got no answer, and {compared:,} of {wanted:,} calls were compared. Run it again."
        if self._leaves_tools_untested:
            return "no tool call was tested. Record the tools' definitions."
        by_model = SCORE + PREFERENCE in outcome.judged
        by_command = len(outcome.judged) > by_model
        if not all(by_command if role.is_command else by_model for role in outcome.judges):
            return "a judge gave no usable score. Check the judge."
        if any(one.reason == "unknown_direction" for one in comparison.deciding):
            return "a judge's score changed, and Loupe does not know if that is good. See the note on that score."
        if not any(one.candidate is not None and one.baseline is not None for one in comparison.deciding):
            return "none of its metrics could be judged. Check --metric."
        return None


def title(outcome: Outcome) -> str:
    calls = plural(outcome.comparison.candidate_runs, "call")
    return f"{outcome.replay.model} on {calls} of {outcome.replay.where or 'all runs'}"


def month(outcome: Outcome) -> str:
    if not outcome.month:
        return "The cost of a month is unknown, because some calls have no price or no token counts."
    before, after, days = outcome.month
    return (
        f"{MONTH_DAYS} days of these calls would cost about {usd(after)}, against {usd(before)} now, with the same "
        f"cache hits and at the pace of the {plural(days, 'day')} selected."
    )


def cautions(outcome: Outcome) -> Iterator[str]:
    """What must be read with the verdict."""
    comparison = outcome.comparison
    if not outcome.judged and comparison.verdict != "worse":
        yield "No judge scored the answers, so a wrong or poor text is not found. See --judge and --judge-model."
    harms = [one.metric.score for one in comparison.findings if one.verdict == "worse"]
    if harms and not outcome.has_control and all(name in AGREEMENTS for name in harms):
        yield "The recorded model may disagree with itself as often. Add --control to find out."
    if outcome.refused_by_control:
        yield f"Left out: {plural(outcome.refused_by_control, 'call')} that the recorded model refused this time."
    if outcome.has_partial_prompts:
        yield (
            "The model counted under half of the recorded input tokens, so the traces probably lack part of each "
            "prompt, and the answers may suffer from that. Costs use the recorded input tokens."
        )


def describe_left_out(sample: Sample) -> list[str]:
    counts = [f"{plural(count, 'call')} {_LEFT_OUT[reason]}" for reason, count in sample.left_out.items()]
    return [f"Left out while drawing the sample: {', '.join(counts)}."] if counts else []


def replay_notes(outcome: Outcome) -> Iterator[str]:
    spend = "an unknown amount" if outcome.cost_usd is None else usd(outcome.cost_usd)
    yield f"Each replayed call counts as one run. This replay cost {spend}."
    if outcome.has_control:
        yield "The baseline is the recorded model, asked again. Cost and tokens are those of the recorded calls."
    else:
        yield "The baseline is the recorded calls. Latency decides nothing without --control."
    if outcome.judge_model:
        if SCORE + PREFERENCE in outcome.judged:
            yield f"The score {PREFERENCE} is model-labelled: {outcome.judge_model} chose the better answer, twice."
        else:
            yield f"The judge {outcome.judge_model} gave no usable choices, so there is no model-labelled score."
    if not_sent := _not_sent(outcome):
        names = [f"{name} ({plural(count, 'call')})" for name, count in not_sent.items()]
        yield f"Not carried over: {some(names)}."
    if limits := sorted(one.added_limit for one in outcome.answers if one.added_limit):
        limit = f"{limits[0]:,}" if limits[0] == limits[-1] else f"{limits[0]:,} to {limits[-1]:,}"
        yield f"{plural(len(limits), 'request')} had no recorded token limit, and got one of {limit} tokens."
    yield LIMITS


def _not_sent(outcome: Outcome) -> Counter[str]:
    return Counter(name for pair in outcome.pairs for name in pair.answer.dropped)


def command_for(model: str, where: Filter) -> str:
    """For a page to show. The dashboard itself sends nothing."""
    selection = ["--where", str(where)] if where else []
    return shlex.join(["loupe", "replay", *selection, f"--model={model}", "--sample", "200", "--max-usd", "5"])


def replays_table(replays: Sequence[Listed], tz: str) -> Table:
    columns = (
        time_column("last_at", "Date", tz, seconds=False, link=lambda row: Link("compare", {"replay": row["id"]})),
        Column("model", "Model"),
        Column("agents", "Calls of", format=some),
        count_column("calls", "Calls"),
        Column("cost_usd", "Spend", "right", usd),
    )
    return Table(columns, [vars(one) for one in replays], "Replays")


def pairs_table(pairs: Sequence[Pair]) -> Table:
    def row(pair: Pair) -> dict[str, Any]:
        step, answer = pair.call.step, pair.answer
        return {
            "difference": ", ".join(_DIFFERENCES.get(name, name) for name in pair.failed_checks) or "other words",
            "request": _shown(pair.call.content.input["messages"][-1]),
            "recorded": _shown(pair.call.content.output),
            "new": answer.step["error"] or _shown(answer.output),
            "original": Link("run", {"id": step["run_id"], "step": step["span_id"]}),
        }

    columns = (
        Column("difference", "Difference", link=lambda row: row["original"]),
        Column("request", "Last message"),
        Column("recorded", "Recorded answer"),
        Column("new", "New answer"),
    )
    different = [row(pair) for pair in pairs if pair.failed_checks or pair.similarity < 1]
    return Table(columns, different, "The answers that differ most", if_empty="Every answer is the recorded one.")


def _shown(message: Any) -> str:
    read = message_of(message, as_written)
    text = " ".join([read.text, *(f"{call.name}({call.arguments})" for call in read.calls)]).strip()
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
