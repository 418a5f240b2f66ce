"""The two sides of a replay, as `analysis.compare` takes them: one row for each call, with its checks and its cost."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

import polars as pl

from loupe_core.analysis.compare.metrics import SCORE
from loupe_core.analysis.compare.strata import Frames
from loupe_core.analysis.replay.checks import CHECKS, checks_of, recorded_finish_reason
from loupe_core.analysis.replay.prices import as_in_production, costs_of
from loupe_core.analysis.replay.request import request_of
from loupe_core.analysis.replay.sample import RecordedCall
from loupe_core.analysis.replay.stored import Answer
from loupe_core.analysis.selection import Selection

_PARTIAL = 0.5
_FIGURES = ("duration_ms", "failed", "cost_usd", "tokens", *(SCORE + name for name in CHECKS))
_SCHEMA = dict.fromkeys(_FIGURES, pl.Float64) | dict.fromkeys(("unpriced", "uncosted", "untallied"), pl.Boolean)


class Answered(NamedTuple):
    call: RecordedCall
    candidate: Answer
    control: Answer | None


def has_partial_prompts(calls: Sequence[Answered]) -> bool:
    """The candidate counted far fewer input tokens than were recorded, so the traces lack part of each prompt."""
    sizes = [(one.candidate.step["input_tokens"], one.call.step["input_tokens"]) for one in calls]
    return bool(median([now / was for now, was in sizes if now and was] or [1]) < _PARTIAL)


def sides_of(selection: Selection, calls: Sequence[Answered]) -> Frames:
    """The baseline has the cost and tokens of the recorded call. All else is the control's, if there is one."""
    is_partial = has_partial_prompts(calls)
    warm = [as_in_production(one.candidate.step, one.call.step, same_input=is_partial) for one in calls]
    recorded_usd, new_usd = costs_of([one.call.step for one in calls], selection), costs_of(warm, selection)
    before, after = [], []
    for n, (call, new, control) in enumerate(calls):
        request, recorded = request_of(call.content).body, call.content.output
        # The trace may state a cost that no price list has.
        was = _money(call.step, call.step["cost_usd"] if recorded_usd[n] is None else recorded_usd[n])
        if control:
            before.append(was | _quality(request, recorded, control.step, control.output, control.finish_reason))
        else:
            reason = recorded_finish_reason(call.content.attributes)
            before.append(was | _quality(request, recorded, call.step, recorded, reason))
        now = _quality(request, recorded, new.step, new.output, new.finish_reason)
        after.append(now | ({} if now["failed"] else _money(warm[n], new_usd[n])))
    return _frame(before), _frame(after)


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    frame = pl.from_dicts(rows, schema=_SCHEMA, strict=False)
    return frame.fill_null(False).with_row_index("stratum").with_columns(day=0, kind=0)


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
