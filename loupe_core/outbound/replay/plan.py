"""What a replay will send, and what that will probably cost. Nothing is sent here."""

import hashlib
from dataclasses import dataclass
from typing import Any

from loupe_core.analysis.replay.prices import costs_of
from loupe_core.analysis.replay.request import request_of
from loupe_core.analysis.replay.sample import RecordedCall, Sample, sample_of
from loupe_core.analysis.replay.stored import CANDIDATE, CONTROL, JUDGE, Answers, Replay, Role, stored_answers
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.importers.decoding import dumps
from loupe_core.outbound.chat import Endpoint
from loupe_core.outbound.replay.judges import JUDGE_TOKENS, question_for_a_model
from loupe_core.store.location import NO_CONTENT

DEFAULT_SAMPLE = 100

_LEAST_ADDED_LIMIT, _MOST_ADDED_LIMIT = 4096, 32_000
_BYTES_A_TOKEN = 4


@dataclass(frozen=True)
class Options:
    model: str
    endpoint: Endpoint
    sample: int | None = None
    seed: int = 0
    max_usd: float | None = None
    control: bool = False
    judge_command: str | None = None
    judge_model: str | None = None
    concurrency: int = 4

    @property
    def roles(self) -> list[Role]:
        """In the order in which they answer. A judge's work depends on whether there is a control."""
        roles = [Role(CANDIDATE), *[Role(CONTROL)] * self.control]
        if self.judge_model:
            roles += [Role(JUDGE, self.judge_model, turn) for turn in "AB"]
        if self.judge_command:
            name = hashlib.sha256(f"{self.judge_command} {self.control}".encode()).hexdigest()[:12]
            roles += [Role(JUDGE, name, turn, is_command=True) for turn in (CANDIDATE, CONTROL)]
        return roles

    def model_for(self, role: Role, call: RecordedCall) -> str:
        return {CANDIDATE: self.model, CONTROL: call.step["model"]}.get(role.name) or role.judge


@dataclass(frozen=True, eq=False)
class Plan:
    """`stored` has the answers of earlier runs of this command, and `missing` the work that is left."""

    selection: Selection
    options: Options
    replay: Replay
    sample: Sample
    stored: Answers
    missing: list[tuple[RecordedCall, Role]]
    estimated_usd: float
    unpriced_models: list[str]

    @property
    def requests(self) -> int:
        return sum(not role.is_command for _, role in self.missing)

    @property
    def spent_usd(self) -> float:
        return sum(answer.counted_usd for answer in self.stored.values())


def plan_replay(selection: Selection, options: Options) -> Plan:
    if (selection.snapshot.store.root / NO_CONTENT).exists():
        raise LoupeError("This store keeps no content, so it has no calls to send and no place for the answers.")
    replay = Replay(options.model, options.endpoint.shown, ",".join(map(str, selection.filters)), options.seed)
    stored = stored_answers(selection, replay.id)
    sample = sample_of(
        selection, options.sample or DEFAULT_SAMPLE, seed=options.seed, first={call for call, _ in stored}
    )
    if not sample.calls:
        cause = f"None of the {sum(sample.left_out.values()):,} model calls that were looked at has its whole content."
        remedy = (
            "Record their messages, answers and tool definitions."
            if sample.of_calls
            else "`loupe runs` lists the runs."
        )
        raise LoupeError(f"{cause if sample.of_calls else 'No model call matches.'} {remedy}")
    if options.control and not all(call.step["model"] for call in sample.calls):
        raise LoupeError("Some recorded calls do not name their model, so --control has nothing to send them to.")
    answered = {key for key, answer in stored.items() if not answer.step["error"]}
    missing = [(call, role) for call in sample.calls for role in options.roles if (call.key, role) not in answered]
    usual = [_usual_call(options, call, role) for call, role in missing if not role.is_command]
    costs = costs_of(usual, selection)
    unpriced = sorted({call["model"] for call, cost in zip(usual, costs, strict=True) if cost is None})
    if unpriced and (options.max_usd is not None or options.sample is None):
        raise LoupeError(
            f"No price is known for {', '.join(unpriced)}, so no limit in dollars can hold. Add it to the price "
            "file, or limit the number of calls with --sample N and leave out --max-usd."
        )
    return Plan(selection, options, replay, sample, stored, missing, sum(filter(None, costs)), unpriced)


def _usual_call(options: Options, call: RecordedCall, role: Role) -> dict[str, Any]:
    body, output = request_of(call.content).body, call.content.output
    if role.name == JUDGE:
        tokens = len(dumps(question_for_a_model(body, output, output))) // _BYTES_A_TOKEN, JUDGE_TOKENS
    else:
        written = (1 + len(dumps(part)) // _BYTES_A_TOKEN for part in (body, output))
        tokens = call.step["input_tokens"] or next(written), call.step["output_tokens"] or max(written)
    return {"model": options.model_for(role, call), "input_tokens": tokens[0], "output_tokens": tokens[1]}


def generous_limit(call: RecordedCall) -> int:
    """For a call that was recorded with no token limit: without one, its cost has no bound."""
    return min(_MOST_ADDED_LIMIT, max(_LEAST_ADDED_LIMIT, 4 * (call.step["output_tokens"] or 0)))


def largest_call(model: str, body: dict[str, Any], recorded_tokens: int) -> dict[str, Any]:
    """A token is at least one byte of text. A linked image or file has more, so the recorded count is a floor."""
    input_tokens = max(len(dumps(body)), recorded_tokens * 5 // 4)
    return {"model": model, "input_tokens": input_tokens, "output_tokens": body["max_tokens"]}
