"""Send one recorded model call again, and store the answer as a fork of its run. No tool is executed."""

import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from loupe_core.analysis.replay.request import Request, obstacle, request_of
from loupe_core.analysis.traces import OpenRun
from loupe_core.errors import LoupeError
from loupe_core.importers.decoding import dumps
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.pipeline import ingest_files
from loupe_core.ingestion.receiver.inbox import Inbox
from loupe_core.outbound.chat import Endpoint
from loupe_core.schema.aliases import with_recorded_names
from loupe_core.schema.model import Step, Trace
from loupe_core.schema.spans import Content
from loupe_core.store import Store
from loupe_core.store.writer import tidy

Json = dict[str, Any]

_OBSTACLES = {
    "no_content": "has no recorded messages to send. Turn on content capture where it is traced.",
    "cut_off": "has messages that were cut off when they were recorded. Raise the tracer's limit on their length.",
    "kept_by_provider": "continues a conversation that its provider keeps. Rerun the first call of it.",
}


def as_recorded(run: OpenRun) -> Trace:
    """With the models' own names. An endpoint does not know Loupe's aliases."""
    return replace(run, steps=with_recorded_names(run.steps.lazy()).collect()).trace()


def request_for(trace: Trace, idx: int, *, model: str | None) -> tuple[str, Request]:
    """The model to ask, and the request that repeats a step."""
    calls = [step.idx for step in trace.steps if step.kind == "llm"]
    if idx not in calls:
        nearest = ", ".join(map(str, sorted(sorted(calls, key=lambda call: abs(call - idx))[:8])))
        remedy = f"Choose one that is, such as {nearest}." if calls else "The run has none."
        raise LoupeError(f"Step {idx} of run {trace.run.id} is not a model call. {remedy}")
    step = trace.steps[idx]
    content = Content(step.input, step.output, step.attributes)
    if reason := obstacle(content):
        raise LoupeError(f"Step {idx} {_OBSTACLES[reason]}")
    if not (model := model or step.model):
        raise LoupeError(f"Step {idx} does not say which model it called. Name one with --model.")
    return model, request_of(content)


def fork(store: Store, trace: Trace, idx: int, model: str, request: Request, endpoint: Endpoint) -> str:
    """Make the call once, with no retry, and return the id of the fork."""
    inbox = Inbox(store)
    inbox.check()  # Before any money is spent.
    answered = endpoint.ask(model, request.body)
    times = {key: answered[key] for key in ("started_at", "ended_at")}
    step = trace.steps[idx]
    name = step.name if model == step.model else f"chat {model}"
    call = {"idx": idx, "parent_idx": step.parent_idx, "kind": "llm", "name": name}

    fork_id = uuid.uuid4().hex
    start = {
        "type": "run_start",
        "id": fork_id,
        "name": trace.run.agent,
        "started_at": times["started_at"],
        "tags": ["rerun"],
    }
    steps = [*_replayed(trace, step, times), call | answered]
    records = [
        start | {"parent_run_id": trace.run.id, "forked_from_step": idx},
        *({"type": "step", "run_id": fork_id} | record for record in steps),
        {"type": "run_end", "id": fork_id, "ended_at": times["ended_at"], "status": "ok"},
    ]
    segment = inbox.append(b"".join(dumps(record) + b"\n" for record in records), suffix=".jsonl")
    ingest_files(store, discover([segment]))
    inbox.sweep()
    tidy(store.root)
    return fork_id


def _replayed(trace: Trace, call: Step, times: Mapping[str, datetime]) -> Iterator[Json]:
    """The steps before the fork. They take no time, but for those around it, whose results are no longer known."""
    around = set()
    parent = call.parent_idx
    while parent is not None:
        around.add(parent)
        parent = trace.steps[parent].parent_idx
    for step in trace.steps[: call.idx]:
        copy = step.model_dump(include={"idx", "parent_idx", "kind", "input", "model"})
        copy |= {"name": step.tool or step.name, "replayed": True, **times}
        if step.idx not in around:
            copy |= {"output": step.output, "error": step.error, "ended_at": times["started_at"]}
        yield copy
