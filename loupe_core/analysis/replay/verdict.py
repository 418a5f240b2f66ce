"""The usual paired verdict on a replay. Each recorded call is a task, and each answer to it a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from loupe_core.analysis.compare import Comparison, Criteria
from loupe_core.analysis.replay.judgements import with_judgements
from loupe_core.analysis.replay.metrics import compare_sides
from loupe_core.analysis.replay.month import Month, month_of
from loupe_core.analysis.replay.pairs import Pair, pairs_of
from loupe_core.analysis.replay.rows import Answered, has_partial_prompts, sides_of
from loupe_core.analysis.replay.sample import RecordedCall, recorded_calls
from loupe_core.analysis.replay.stored import CANDIDATE, CONTROL, JUDGE, Answer, Answers, Replay, Role, stored_answers
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError


@dataclass(frozen=True, eq=False)
class Outcome:
    """`judged` names the metrics that come from judges. Calls that the control refused are in no metric."""

    replay: Replay
    comparison: Comparison
    answers: list[Answer]
    pairs: list[Pair]
    has_control: bool
    refused_by_control: int
    judged: list[str]
    has_partial_prompts: bool
    month: Month | None

    @property
    def judges(self) -> set[Role]:
        return {answer.role for answer in self.answers if answer.role.name == JUDGE}

    @property
    def judge_model(self) -> str | None:
        return next((role.judge for role in self.judges if not role.is_command), None)

    @property
    def cost_usd(self) -> float | None:
        """None if an answer has no price or no usage."""
        if any(answer.step["unpriced"] or answer.step["without_usage"] for answer in self.answers):
            return None
        return sum(answer.step["cost_usd"] or 0.0 for answer in self.answers)


def stored_outcome(selection: Selection, replay_id: str) -> Outcome:
    """For all that is stored of a replay, with its latest judges."""
    answers = stored_answers(selection, replay_id)
    calls = [*recorded_calls(selection, [call for call, role in answers if role.name == CANDIDATE])]
    if not (calls := [call for call in calls if call.content.input]):
        raise LoupeError(f"The store has no answers of the replay {replay_id!r}. They may have been pruned.")
    latest = {role.is_command: role.judge for _, role in answers if role.name == JUDGE}
    roles = {role for _, role in answers if role.name != JUDGE or role.judge == latest[role.is_command]}
    if all(answer.step["error"] for (_, role), answer in answers.items() if role.name == CONTROL):
        roles.discard(Role(CONTROL))
    return outcome_of(selection, calls, {key: one for key, one in answers.items() if key[1] in roles}, Criteria())


def outcome_of(selection: Selection, calls: Sequence[RecordedCall], answers: Answers, criteria: Criteria) -> Outcome:
    """`answers` must have an answer of the candidate to one of the calls."""
    keys = {call.key for call in calls}
    used = [answer for answer in answers.values() if answer.call in keys]
    has_control = any(answer.role.name == CONTROL for answer in used)
    answered = [
        Answered(call, candidate, answers.get((call.key, Role(CONTROL))))
        for call in calls
        if (candidate := answers.get((call.key, Role(CANDIDATE))))
    ]
    # The recorded model did answer these calls. If it refuses one now, that says nothing in favour of the candidate.
    refusals = [error for one in answered if one.control and (error := one.control.step["error"])]
    if has_control:
        answered = [one for one in answered if one.control and not one.control.step["error"]]
    if not answered:
        remedy = f"Check that the endpoint serves the recorded model ({refusals[0]})." if refusals else "Run it again."
        raise LoupeError(f"No call of the replay has an answer from both the candidate and the control. {remedy}")
    sides, judged = with_judgements(sides_of(selection, answered), answered, used)
    return Outcome(
        used[0].replay,
        compare_sides(sides, judged, selection.settings, criteria, has_control=has_control),
        used,
        pairs_of(answered, sides),
        has_control,
        refused_by_control=len(refusals),
        judged=judged,
        has_partial_prompts=has_partial_prompts(answered),
        month=month_of(selection.unfiltered().where(used[0].replay.where), sides),
    )
