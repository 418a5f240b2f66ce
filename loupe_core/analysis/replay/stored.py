"""How a replay is stored: each answer is a run of the agent `REPLAY_AGENT`, and a fork of the run that it repeats.

Its one step has a field `replay`, which says which replay, call and role it belongs to. Run ids follow from those, so
an answer that is stored twice counts once.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import polars as pl

from loupe_core.analysis.pricing import with_costs
from loupe_core.analysis.replay.sample import CallKey, RecordedCall
from loupe_core.analysis.selection import Selection
from loupe_core.importers.decoding import dumps, loads
from loupe_core.schema.aliases import with_recorded_names
from loupe_core.schema.filter import Filter
from loupe_core.schema.tables import REPLAY_AGENT

CANDIDATE, CONTROL, JUDGE = "candidate", "control", "judge"

_TAG = "replay-"


class Replay(msgspec.Struct, frozen=True):
    """What makes two commands the same replay."""

    model: str
    endpoint: str
    where: str
    seed: int

    @property
    def id(self) -> str:
        return _digest(self)[:8]


class Role(msgspec.Struct, frozen=True):
    """Who answered. A judge has a `judge` (a model, or a hash of a command) and a `turn`, as it is asked twice."""

    name: str
    judge: str = ""
    turn: str = ""
    is_command: bool = False


class _Details(msgspec.Struct):
    replay: Replay
    span_id: str
    role: Role
    counted_usd: float = 0  # What it took from `--max-usd`. With no usage in the answer, that is its reservation.
    dropped: tuple[str, ...] = ()
    added_limit: int | None = None


@dataclass(frozen=True, eq=False)
class Answer:
    """`step` is its row of `steps`, with its cost."""

    replay: Replay
    call: CallKey
    role: Role
    step: dict[str, Any]
    output: Any
    finish_reason: str | None
    counted_usd: float
    dropped: tuple[str, ...]
    added_limit: int | None


Answers = dict[tuple[CallKey, Role], Answer]


def as_jsonl(replay: Replay, call: RecordedCall, role: Role, step: dict[str, Any], **details: Any) -> bytes:
    """`step` has the times and other fields of a step in Loupe JSONL."""
    run_id = _digest((replay, call.key, role))[:32]
    start = {"id": run_id, "name": REPLAY_AGENT, "started_at": step["started_at"], "tags": [_TAG + replay.id]}
    own = msgspec.to_builtins(_Details(replay, call.key.span_id, role, **details))
    records = [
        {"type": "run_start", **start, "parent_run_id": call.key.run_id, "forked_from_step": call.step["idx"]},
        {"type": "step", "run_id": run_id, "idx": 0, "kind": "llm", "name": role.name, **step, "replay": own},
        {
            "type": "run_end",
            "id": run_id,
            "ended_at": step["ended_at"],
            "status": "error" if step.get("error") else "ok",
        },
    ]
    return b"".join(dumps(record) + b"\n" for record in records)


def stored_answers(selection: Selection, replay_id: str) -> Answers:
    """An answer whose content was pruned is missing."""
    return {(answer.call, answer.role): answer for answer in _answers(selection, replay_id)}


def _answers(selection: Selection, replay_id: str) -> Iterator[Answer]:
    runs = _replays(selection).where(Filter(tag=_TAG + replay_id)).runs().select("id", "parent_run_id").collect()
    if runs.is_empty():
        return
    parents = dict(runs.iter_rows())
    _, steps, spans = selection.of_runs(parents)
    latest = spans.filter(record="span").drop_nulls("payload").sort("ended_at").unique("run_id", keep="last")
    priced = with_recorded_names(with_costs(steps, selection.prices))
    rows = priced.join(latest.select("run_id", "payload"), on="run_id").collect()
    for row in rows.sort("started_at").iter_rows(named=True):
        line = loads(row.pop("payload"))
        details = msgspec.convert(line["replay"], _Details)
        yield Answer(
            details.replay,
            CallKey(parents[row["run_id"]], details.span_id),
            details.role,
            step=row,
            output=line.get("output"),
            finish_reason=line.get("finish_reason"),
            counted_usd=details.counted_usd,
            dropped=details.dropped,
            added_limit=details.added_limit,
        )


@dataclass(frozen=True)
class Listed:
    id: str
    model: str | None
    agents: list[str]  # Those whose calls were replayed.
    calls: int
    cost_usd: float | None
    last_at: datetime


def list_replays(selection: Selection) -> list[Listed]:
    """The latest first, whatever the selection's filters are."""
    replays = _replays(selection)
    tags = replays.runs().select("parent_run_id", run_id="id", id=pl.col("tags").list.first().str.strip_prefix(_TAG))
    if (parents := tags.select("parent_run_id").drop_nulls().unique().collect()).is_empty():
        return []
    originals = selection.of_runs(parents["parent_run_id"]).runs.select(parent_run_id="id", agents="agent")
    tags = tags.join(originals, on="parent_run_id", how="left")
    is_answer = pl.col("name") == CANDIDATE
    rows = replays.priced_steps().join(tags, on="run_id").group_by("id")
    listed = rows.agg(
        model=pl.col("model").filter(is_answer).first(),
        agents=pl.col("agents").drop_nulls().unique().sort(),
        calls=is_answer.sum(),
        cost_usd=pl.when(pl.col("cost_usd").count() > 0).then(pl.col("cost_usd").sum()),
        last_at=pl.col("started_at").max(),
    )
    return [Listed(**row) for row in listed.sort("last_at", descending=True).collect().iter_rows(named=True)]


def _replays(selection: Selection) -> Selection:
    return selection.unfiltered().where(Filter(agent=REPLAY_AGENT))


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()
