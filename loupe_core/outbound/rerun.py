"""Send one recorded model call again, and store the answer as a fork of its run. No tool is executed."""

import uuid
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from loupe_core.errors import LoupeError
from loupe_core.importers.decoding import dumps, loads
from loupe_core.importers.fields import BadField
from loupe_core.importers.usage import apply_usage_details
from loupe_core.ingestion.discovery import discover
from loupe_core.ingestion.pipeline import ingest_files
from loupe_core.ingestion.receiver.inbox import Inbox
from loupe_core.outbound.http import check_url, post, shown
from loupe_core.schema.model import Step, Trace
from loupe_core.schema.spans import COUNTS, Span
from loupe_core.store import Store
from loupe_core.store.writer import tidy

Json = dict[str, Any]

_OPENAI = "https://api.openai.com/v1"
_TIMEOUT_SECONDS = 600


class Provider(NamedTuple):
    url: str
    key: str | None

    @classmethod
    def named(cls, base_url: str | None, environment: Mapping[str, str]) -> "Provider":
        """As OpenAI's own client chooses, but OpenAI is the default only for someone who has set a key for it."""
        key = environment.get("OPENAI_API_KEY", "").strip() or None
        base_url = base_url or environment.get("OPENAI_BASE_URL") or (key and _OPENAI)
        if not base_url:
            raise LoupeError(
                "Name an OpenAI-compatible endpoint with --base-url or OPENAI_BASE_URL, or set OPENAI_API_KEY."
            )
        check_url(base_url)
        base, mark, query = base_url.partition("?")
        return cls(f"{base.rstrip('/')}/chat/completions{mark}{query}", key)


def request_of(trace: Trace, idx: int, *, model: str | None) -> Json:
    """The Chat Completions request that repeats a step."""
    calls = [step.idx for step in trace.steps if step.kind == "llm"]
    if idx not in calls:
        nearest = ", ".join(map(str, sorted(sorted(calls, key=lambda call: abs(call - idx))[:8])))
        remedy = f"Choose one that is, such as {nearest}." if calls else "The run has none."
        raise LoupeError(f"Step {idx} of run {trace.run.id} is not a model call. {remedy}")
    step = trace.steps[idx]
    if not (step.input and step.input["messages"]):
        raise LoupeError(f"Step {idx} has no recorded messages to send. Turn on content capture where it is traced.")
    if step.attributes.get("previous_response_id") or step.attributes.get("conversation"):
        raise LoupeError(f"Step {idx} continues a conversation that its provider keeps. Rerun the first call of it.")
    if not (model := model or step.model):
        raise LoupeError(f"Step {idx} does not say which model it called. Name one with --model.")
    return {"model": model} | {key: step.input[key] for key in ("messages", "tools") if step.input.get(key)}


def fork(store: Store, trace: Trace, idx: int, request: Json, provider: Provider) -> str:
    """Make the call once, with no retry, and return the id of the fork."""
    inbox = Inbox(store)
    inbox.check()  # Before any money is spent.
    started_at = datetime.now(UTC)
    answered = _ask(provider, request)
    times = {"started_at": started_at, "ended_at": datetime.now(UTC)}
    step = trace.steps[idx]
    name = step.name if request["model"] == step.model else f"chat {request['model']}"
    call = {"idx": idx, "parent_idx": step.parent_idx, "kind": "llm", "name": name, "input": step.input}

    fork_id = uuid.uuid4().hex
    start = {"type": "run_start", "id": fork_id, "name": trace.run.agent, "started_at": started_at, "tags": ["rerun"]}
    steps = [*_replayed(trace, step, times), call | times | answered]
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


def _ask(provider: Provider, request: Json) -> Json:
    """The fields of a step that the answer gives."""
    headers = {"Content-Type": "application/json"}
    if provider.key:
        headers["Authorization"] = f"Bearer {provider.key}"
    answer, url = post(provider.url, dumps(request), headers, timeout_seconds=_TIMEOUT_SECONDS), shown(provider.url)
    if answer.status >= 400:
        remedy = "Check OPENAI_API_KEY, --base-url and --model."
        raise LoupeError(f"{url} answered {answer.status} ({answer.quote()}). {remedy}")
    usage = Span("sdk", "", "")
    try:
        completion = loads(answer.body)
        message = {key: value for key, value in completion["choices"][0]["message"].items() if value}
        apply_usage_details(usage, completion.get("usage") or {})
    except (ValueError, LookupError, TypeError, AttributeError, BadField):
        raise LoupeError(f"{url} gave no chat completion ({answer.quote()}). Check --base-url.") from None
    return {
        "output": {"role": "assistant", "content": None} | message,
        "model": completion.get("model") or request["model"],
        "service_tier": completion.get("service_tier"),
        **{name: getattr(usage, name) for name in COUNTS},
    }
