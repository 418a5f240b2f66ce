"""A seeded sample of recorded model calls, spread over runs and over the kinds of step."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from loupe_core.analysis.replay.request import has_result_without_call, is_cut_off, obstacle, request_of
from loupe_core.analysis.run.messages import message_of
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.traces import opened
from loupe_core.schema.aliases import with_recorded_names
from loupe_core.schema.spans import Content
from loupe_core.schema.tables import IS_FORK, IS_LLM_CALL

NO_TOOLS = "no_tool_definitions"

_BATCH = 200
_MOST_LOOKED_AT = 50  # Times the sample's size. Content is kept only in payloads, which are slow to read.
_MOST_CANDIDATES = 200_000


class CallKey(NamedTuple):
    run_id: str
    span_id: str


@dataclass(frozen=True, eq=False)
class RecordedCall:
    """`step` is its row of `steps`, with its cost, and with the model's recorded name in place of an alias."""

    step: dict[str, Any]
    content: Content

    @property
    def key(self) -> CallKey:
        return CallKey(self.step["run_id"], self.step["span_id"])


class Sample(NamedTuple):
    """`left_out` counts, by reason, the calls that were looked at and cannot be replayed."""

    calls: list[RecordedCall]
    left_out: dict[str, int]
    of_calls: int


def replayable(selection: Selection) -> pl.LazyFrame:
    """The model calls that answered. A filter on a model, prompt or sub-agent selects calls here, not whole runs."""
    own = [
        pl.col(one.dimension.name).is_in(one.values).fill_null(False) != one.excludes
        for one in selection.conditions
        if one.dimension.belongs_to_calls
    ]
    forks = selection.runs().filter(IS_FORK).select(run_id="id")
    return selection.steps().filter(IS_LLM_CALL, pl.col("error").is_null(), *own).join(forks, on="run_id", how="anti")


def sample_of(selection: Selection, size: int, *, seed: int, first: Collection[CallKey] = ()) -> Sample:
    """The calls in `first` were sent before. They stay in the sample when new traces arrive."""
    is_first_call = pl.col("idx") == pl.col("idx").min().over("run_id")
    kind = pl.struct("agent", "subagent", "prompt", "model", first=is_first_call).rank("dense")
    calls = replayable(selection).select("run_id", "span_id", kind=kind).collect(engine="streaming")
    ordered = [*map(CallKey._make, _in_order(calls, seed).select("run_id", "span_id").iter_rows())]
    ordered.sort(key=lambda key: key not in first)
    chosen: list[RecordedCall] = []
    left_out: Counter[str] = Counter()
    for call in recorded_calls(selection, ordered[: max(_BATCH, _MOST_LOOKED_AT * size)]):
        if reason := _why_not(call.content):
            left_out[reason] += 1
        else:
            chosen.append(call)
        if len(chosen) == size:
            break
    return Sample(chosen, dict(left_out), calls.height)


def _why_not(content: Content) -> str | None:
    if reason := obstacle(content):
        return reason
    if not content.output:  # There is nothing to compare with.
        return "no_content"
    request = request_of(content)
    if is_cut_off(content.output) or has_result_without_call(request):
        return "cut_off"
    # No model could repeat a call of a tool that it is not offered.
    offered = [tool["function"].get("name") for tool in request.body.get("tools", ())]
    return None if all(call.name in offered for call in message_of(content.output).calls) else NO_TOOLS


def _in_order(calls: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Any first part of this order has each kind in proportion, and repeats a run as late as possible."""
    calls = calls.sort("run_id", "span_id")
    if calls.height > _MOST_CANDIDATES:
        calls = calls.sample(_MOST_CANDIDATES, seed=seed % 2**63)
    names = calls.select("run_id", "span_id").iter_rows()
    lots = [hashlib.sha256(f"{seed} {run} {span}".encode()).digest()[:8] for run, span in names]
    drawn = calls.with_columns(lot=pl.Series(lots, dtype=pl.Binary)).sort("lot")
    by_turn = drawn.with_columns(turn=pl.int_range(pl.len()).over("run_id")).sort("turn", "lot")
    return by_turn.sort((pl.int_range(pl.len()) / pl.len()).over("kind"), "lot")


def recorded_calls(selection: Selection, keys: list[CallKey]) -> Iterator[RecordedCall]:
    """In the order of `keys`, without those that were pruned. They are read a batch at a time."""
    for start in range(0, len(keys), _BATCH):
        batch = keys[start : start + _BATCH]
        runs, steps, spans = selection.of_runs({key.run_id for key in batch})
        is_wanted = pl.col("span_id").is_in([key.span_id for key in batch])
        wanted = steps.filter(is_wanted | pl.col("twin_of").is_not_null()).select("span_id").collect().to_series()
        records = spans.filter(pl.col("span_id").is_in(wanted.implode())).collect().lazy()
        found: dict[CallKey, RecordedCall] = {}
        for run in opened(runs, steps, records, prices=selection.prices):
            own = run.steps.filter(pl.col("span_id").is_in([key.span_id for key in batch if key.run_id == run.run.id]))
            own, contents = with_recorded_names(own.lazy()).collect(), run.contents(own["idx"])
            found |= {call.key: call for row in own.to_dicts() for call in [RecordedCall(row, contents[row["idx"]])]}
        yield from (found[key] for key in batch if key in found)
