"""The usual paired verdict on a replay. Each recorded call is a task, and each answer to it a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any, NamedTuple

import polars as pl
from rapidfuzz.distance import Indel

from loupe_core.analysis.compare import Comparison, Criteria
from loupe_core.analysis.compare.estimates import Design
from loupe_core.analysis.compare.intervals import wilson
from loupe_core.analysis.compare.metrics import COST, FAILURE_RATE, LATENCY, MAIN_WEIGHT, SCORE, Metric, Result, Trial
from loupe_core.analysis.compare.strata import Frames
from loupe_core.analysis.periods import extent
from loupe_core.analysis.pricing import cost_totals
from loupe_core.analysis.replay.checks import AGREEMENTS, CHECKS, checks_of, recorded_finish_reason
from loupe_core.analysis.replay.prices import as_in_production, costs_of
from loupe_core.analysis.replay.request import request_of
from loupe_core.analysis.replay.sample import RecordedCall, recorded_calls, replayable
from loupe_core.analysis.replay.stored import CANDIDATE, CONTROL, JUDGE, Answer, Answers, Replay, Role, stored_answers
from loupe_core.analysis.run.messages import message_of
from loupe_core.analysis.scores import direction
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError

LEAST_AGREEMENT = 0.8
PREFERENCE = "preferred"
MONTH_DAYS = 30

_TOKENS = Metric("tokens_per_run", "tokens", "mean", gaps=("untallied",))
_CHECK_MARGIN = 0.5  # Of the margin, so 5 points. A sample of calls is too small for the 1 point of other rates.
_INCOMPLETE = 0.5  # Fewer input tokens than this share of the recorded ones mean that the trace lacks part of a prompt.
_COMPARED_CHARACTERS = 2000


class Pair(NamedTuple):
    call: RecordedCall
    answer: Answer
    failed_checks: list[str]
    similarity: float


class Month(NamedTuple):
    recorded_usd: float
    candidate_usd: float


@dataclass(frozen=True, eq=False)
class Outcome:
    """`pairs` are in order, those that differ most first. `has_partial_prompts`: see `_INCOMPLETE`."""

    replay: Replay
    comparison: Comparison
    answers: list[Answer]
    pairs: list[Pair]
    has_control: bool
    judge_model: str | None
    has_partial_prompts: bool
    month: Month | None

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
    return outcome_of(selection, calls, {key: one for key, one in answers.items() if key[1] in roles}, Criteria())


def outcome_of(selection: Selection, calls: Sequence[RecordedCall], answers: Answers, criteria: Criteria) -> Outcome:
    """`answers` must have an answer of the candidate to one of the calls."""
    keys = {call.key for call in calls}
    used = [answer for answer in answers.values() if answer.call in keys]
    has_control = any(answer.role.name == CONTROL for answer in used)
    roles = [Role(CANDIDATE), *[Role(CONTROL)] * has_control]
    calls = [call for call in calls if all((call.key, role) in answers for role in roles)]
    if not calls:
        raise LoupeError("No call has an answer from both the candidate and the control. Run the replay again.")
    new = [answers[call.key, Role(CANDIDATE)] for call in calls]
    controls = [answers.get((call.key, Role(CONTROL))) for call in calls]
    sizes = [(one.step["input_tokens"], call.step["input_tokens"]) for call, one in zip(calls, new, strict=True)]
    is_partial = median([now / was for now, was in sizes if now and was] or [1]) < _INCOMPLETE
    sides = _sides(selection, calls, controls, new, is_partial=is_partial)
    sides, judged = _with_judgements(sides, calls, used)
    comparison = _judge(sides, judged, selection, criteria, has_control=has_control)
    return Outcome(
        used[0].replay,
        comparison,
        used,
        _pairs(calls, new, sides),
        has_control,
        judge_model=next((one.role.judge for one in used if one.role.name == JUDGE and not one.role.is_command), None),
        has_partial_prompts=is_partial,
        month=_month(selection.unfiltered().where(used[0].replay.where), sides),
    )


def _sides(
    selection: Selection,
    calls: Sequence[RecordedCall],
    controls: Sequence[Answer | None],
    new: Sequence[Answer],
    *,
    is_partial: bool,
) -> Frames:
    """Cost and tokens are always held against the recorded call. All else is held against the control, if any."""
    warm = [as_in_production(one.step, call.step, same_input=is_partial) for call, one in zip(calls, new, strict=True)]
    recorded_usd, new_usd = costs_of([call.step for call in calls], selection), costs_of(warm, selection)
    before, after = [], []
    for n, (call, control) in enumerate(zip(calls, controls, strict=True)):
        request, recorded = request_of(call.content).body, call.content.output
        # The trace may state a cost that no price list has.
        was = _money(call.step, call.step["cost_usd"] if recorded_usd[n] is None else recorded_usd[n])
        if control:
            before.append(was | _quality(request, recorded, control.step, control.output, control.finish_reason))
        else:
            reason = recorded_finish_reason(call.content.attributes)
            before.append(was | _quality(request, recorded, call.step, recorded, reason))
        now = _quality(request, recorded, new[n].step, new[n].output, new[n].finish_reason)
        after.append(now | ({} if now["failed"] else _money(warm[n], new_usd[n])))
    figures = ("duration_ms", "failed", "cost_usd", "tokens", *(SCORE + name for name in CHECKS))
    schema = dict.fromkeys(figures, pl.Float64) | dict.fromkeys(("unpriced", "uncosted", "untallied"), pl.Boolean)
    baseline, candidate = (
        pl.from_dicts(rows, schema=schema, strict=False)
        .fill_null(False)
        .with_row_index("stratum")
        .with_columns(day=0, kind=0)
        for rows in (before, after)
    )
    return baseline, candidate


def _money(step: Mapping[str, Any], cost_usd: float | None) -> dict[str, Any]:
    tokens = (step["input_tokens"] or 0) + (step["output_tokens"] or 0)
    gaps = {"unpriced": bool(tokens) and cost_usd is None, "uncosted": not tokens and cost_usd is None}
    return {"cost_usd": cost_usd or 0, "tokens": tokens, "untallied": not tokens, **gaps}


def _quality(
    request: Mapping[str, Any], recorded: Any, step: Mapping[str, Any], output: Any, finish_reason: str | None
) -> dict[str, Any]:
    if step["error"]:
        return {"failed": 1}
    checks = checks_of(request, recorded, output, finish_reason)
    scores = {SCORE + name: None if value is None else float(value) for name, value in checks.items()}
    return {"failed": 0, "duration_ms": step["duration_ms"], **scores}


def _with_judgements(
    sides: Frames, calls: Sequence[RecordedCall], answers: Sequence[Answer]
) -> tuple[Frames, list[str]]:
    """Add a column for each score of the judges, and return their names too."""
    row_of = {call.key: n for n, call in enumerate(calls)}
    rows = [
        (row_of[answer.call], answer.role.turn, SCORE + name, is_candidate, value)
        for answer in answers
        if answer.role.name == JUDGE and answer.call in row_of and not answer.step["error"]
        for name, is_candidate, value in _judgement(answer)
    ]
    schema = {
        "stratum": pl.UInt32,
        "turn": pl.String,
        "name": pl.String,
        "is_candidate": pl.Boolean,
        "value": pl.Float64,
    }
    values = pl.DataFrame(rows, schema=schema, orient="row")
    # A model prefers one position, so its answer counts only if it gave one in both orders.
    values = values.filter(pl.col("turn").n_unique().over("stratum", "name") == 2)
    names = [name for name in values["name"].unique().sort() if name not in sides[0].columns]
    before, after = sides
    for name in names:
        means = values.filter(name=name).group_by("stratum", "is_candidate").agg(pl.col("value").mean().alias(name))
        before, after = (
            side.join(
                means.filter(is_candidate=own).drop("is_candidate"), on="stratum", how="left", maintain_order="left"
            )
            for side, own in ((before, False), (after, True))
        )
    return (before, after), names


def _judgement(answer: Answer) -> Iterator[tuple[str, bool, float]]:
    """Each score's name, whether it is the candidate's, and its value. A model's `turn` is the candidate's letter."""
    if answer.role.is_command:
        yield from ((name, answer.role.turn == CANDIDATE, value) for name, value in answer.output.items())
    elif (winner := preferred(message_of(answer.output).text)) is not None:
        share = 0.5 if winner == "TIE" else float(winner == answer.role.turn)
        yield from ((PREFERENCE, True, share), (PREFERENCE, False, 1 - share))


def preferred(text: str) -> str | None:
    """A, B or TIE, from the last line of a judge's answer."""
    last = "".join(letter if letter.isalpha() else " " for letter in (text.strip().splitlines() or [""])[-1]).upper()
    named = {word for word in last.split() if word in ("A", "B", "TIE")}
    return named.pop() if len(named) == 1 and len(last.split()) <= 4 else None


def _judge(
    sides: Frames, judged: Sequence[str], selection: Selection, criteria: Criteria, *, has_control: bool
) -> Comparison:
    def judges_score(column: str) -> Metric:
        values, name = pl.concat([side[column] for side in sides]).drop_nulls(), column.removeprefix(SCORE)
        way = 1 if name == PREFERENCE else direction(name, selection.settings)
        if name == PREFERENCE or values.is_in([0.0, 1.0]).all():
            return Metric(column, column, "rate", MAIN_WEIGHT, higher_is_better=way and way > 0, part=_CHECK_MARGIN)
        zero = float(values.to_numpy().min(initial=0))
        return Metric(column, column, "mean", MAIN_WEIGHT, higher_is_better=way and way > 0, zero=zero)

    checks = [
        Metric(SCORE + name, SCORE + name, "rate", 2, higher_is_better=is_good, part=_CHECK_MARGIN)
        for name, is_good in CHECKS.items()
    ]
    metrics = [*map(judges_score, judged), *checks, FAILURE_RATE, LATENCY, COST, _TOKENS]
    for name in set(criteria.metrics).difference(metric.name for metric in metrics):
        raise LoupeError(f"This replay has no metric {name!r}: use {', '.join(metric.name for metric in metrics)}.")
    unit = criteria.alpha / sum(metric.weight for metric in metrics)
    results = []
    for metric in metrics:
        trial = Trial(metric, sides, unit * metric.weight, Design(same_days=True, paired=True))
        result = trial.judge(criteria.margin)
        if metric.score in AGREEMENTS and not has_control and result.applies:
            result = _against_the_limit(result, sides[1][metric.column].drop_nulls(), trial.alpha)
        # Models count tokens differently, and a recorded call met another load and another network.
        if metric is _TOKENS or (metric is LATENCY and not has_control):
            result = replace(result, verdict="inconclusive", runs_needed=None, decides=False)
        results.append(result)
    return Comparison(criteria, sides[0].height, sides[1].height, metrics=tuple(results), is_paired=True)


def _against_the_limit(result: Result, agrees: pl.Series, alpha: float) -> Result:
    rate, low, high = wilson(float(agrees.sum()) / len(agrees), len(agrees), alpha)
    return replace(
        result,
        baseline=1.0,
        candidate=rate,
        change=rate - 1,
        low=low - 1,
        high=min(0, high - 1),
        verdict="worse" if high < LEAST_AGREEMENT else "no_change" if low >= LEAST_AGREEMENT else "inconclusive",
        runs_needed=max(10, len(agrees)) if low < LEAST_AGREEMENT <= high else None,
        detectable=None,
        reason="no_control",
    )


def _pairs(calls: Sequence[RecordedCall], new: Sequence[Answer], sides: Frames) -> list[Pair]:
    pairs = []
    for call, answer, was, now in zip(calls, new, *(side.iter_rows(named=True) for side in sides), strict=True):
        bad = [name for name, is_good in CHECKS.items() if now[SCORE + name] == (not is_good)]
        bad = [name for name in bad if name in AGREEMENTS or was[SCORE + name] != now[SCORE + name]]
        bad += [PREFERENCE] * (now.get(SCORE + PREFERENCE) == 0) + ["failed"] * bool(now["failed"])
        texts = (str(message_of(one)[1:4])[:_COMPARED_CHARACTERS] for one in (call.content.output, answer.output or {}))
        pairs.append(Pair(call, answer, bad, Indel.normalized_similarity(*texts)))
    return sorted(
        pairs, key=lambda pair: (not pair.failed_checks, pair.failed_checks == ["same_arguments"], pair.similarity)
    )


def _month(selection: Selection, sides: Frames) -> Month | None:
    """The selected calls' spend in 30 days at their pace, and that times the ratio of the sample's costs."""
    both = sides[0].join(sides[1].drop_nulls("cost_usd"), on="stratum")
    has_gaps = both.select(pl.any_horizontal(pl.col("^(unpriced|uncosted).*$")).any()).item()
    spend = cost_totals(replayable(selection), selection.prices).collect()["cost_usd"].item()
    if has_gaps or not (days := extent(selection)) or not spend or not both["cost_usd"].sum():
        return None
    recorded = spend * MONTH_DAYS / (days.until - days.first).days
    return Month(recorded, recorded * float(both["cost_usd_right"].sum()) / float(both["cost_usd"].sum()))
