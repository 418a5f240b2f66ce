"""Synthetic runs as the lines of each trace format."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from loupe_core.demo.script import Json, Run, Step

SERVICE = "fernhill-synthetic"
OPERATIONS = {"agent": "invoke_agent", "llm": "chat", "tool": "execute_tool", "retrieval": "embeddings"}
OBSERVATION_TYPES = {"agent": "AGENT", "llm": "GENERATION", "tool": "TOOL", "retrieval": "EMBEDDING"}
TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def otlp_lines(run: Run) -> Iterator[Json]:
    """One export request, with the `gen_ai.*` conventions."""
    resource = {"service.name": SERVICE, "service.version": run.release, "deployment.environment.name": run.environment}
    scopes = [
        {"scope": {"name": scope}, "spans": spans}
        for scope, echo in [("fernhill.agent", False), ("opentelemetry.instrumentation.openai_v2", True)]
        if (spans := [_otlp_span(run, idx, step) for idx, step in _in_order_of_ending(run) if step.echo == echo])
    ]
    yield {
        "resourceSpans": [{"resource": {"attributes": _attributes(resource | run.attributes)}, "scopeSpans": scopes}]
    }


def langfuse_lines(run: Run) -> Iterator[Json]:
    """One trace with its observations, as Langfuse's API returns it."""
    observations = [
        {
            "id": _span_id(run, idx),
            "traceId": run.id,
            "parentObservationId": _span_id(run, step.parent),
            "type": OBSERVATION_TYPES[step.kind],
            "name": step.name,
            "startTime": step.start,
            "endTime": step.end,
            "level": "ERROR" if step.error else "DEFAULT",
            "statusMessage": step.error,
            "model": step.model,
            "input": step.input,
            "output": step.output,
            **dict(zip(("promptName", "promptVersion"), _prompt(run, step), strict=False)),
            "usageDetails": {"input": step.input_tokens, "output": step.output_tokens} if step.input_tokens else {},
        }
        for idx, step in _in_order_of_ending(run)
    ]
    yield {
        "id": run.id,
        "name": run.agent,
        "timestamp": run.steps[0].start,
        "userId": run.user,
        "sessionId": run.session,
        "release": run.release,
        "environment": run.environment,
        "tags": run.tags,
        "metadata": run.attributes,
        "scores": [
            {"id": f"{run.id[:12]}-{name}", "traceId": run.id, "name": name, "value": value, "dataType": "NUMERIC"}
            for name, value in run.scores.items()
        ],
        "observations": observations,
    }


def loupe_lines(run: Run) -> Iterator[Json]:
    """Loupe JSONL, as the recorder writes it."""
    top = run.steps[0]
    labels = {"environment": run.environment, "release": run.release, "session": run.session, "user": run.user}
    start = {"type": "run_start", "id": run.id, "name": run.agent, "started_at": top.start, "tags": run.tags}
    yield start | {"service": SERVICE, "attributes": run.attributes} | labels
    for idx, step in _in_order_of_ending(run):
        record = {"type": "step", "run_id": run.id, "idx": idx, "parent_idx": step.parent, "kind": step.kind}
        times = {"name": step.name, "started_at": step.start, "ended_at": step.end}
        stated = {key: value for key in ("input", "output", "error", "model", *TOKENS) if (value := getattr(step, key))}
        yield record | times | stated
    for name, value in run.scores.items():
        yield {"type": "score", "run_id": run.id, "name": name, "value": value}
    if not run.crashed:
        status = {"status": "error", "error": top.error} if top.error else {"status": "ok"}
        yield {"type": "run_end", "id": run.id, "ended_at": top.end} | status


def _in_order_of_ending(run: Run) -> list[tuple[int, Step]]:
    recorded = list(enumerate(run.steps))[1 if run.crashed else 0 :]
    return sorted(recorded, key=lambda pair: pair[1].end)


def _prompt(run: Run, step: Step) -> tuple[str, ...]:
    return (run.prompt or ()) if step.kind == "llm" and step.parent == 0 else ()


def _span_id(run: Run, idx: int | None) -> str | None:
    return None if idx is None else f"{run.id[:12]}{idx + 1:04x}"


def _otlp_span(run: Run, idx: int, step: Step) -> Json:
    operation = OPERATIONS[step.kind]
    values: Json = {"gen_ai.operation.name": operation}
    if step.model:
        values |= {
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": step.model,
            "gen_ai.response.id": step.call_id,
            "gen_ai.usage.input_tokens": step.input_tokens,
            "gen_ai.usage.output_tokens": step.output_tokens,
        }
    if step.kind == "llm":
        values |= {
            "gen_ai.input.messages": _text([_parts(message) for message in step.input["messages"]]),
            "gen_ai.output.messages": step.output and _text([_parts(step.output)]),
            "gen_ai.tool.definitions": _text(step.input["tools"]),
            **dict(zip(("gen_ai.prompt.name", "gen_ai.prompt.version"), _prompt(run, step), strict=False)),
        }
    elif step.kind == "tool":
        values |= {
            "gen_ai.tool.name": step.name,
            "gen_ai.tool.call.id": step.call_id,
            "gen_ai.tool.call.arguments": _text(step.input),
            "gen_ai.tool.call.result": _text(step.output),
        }
    else:
        values |= {"input.value": step.input, "output.value": step.output}
    if step.kind == "agent":
        values |= {"gen_ai.agent.name": step.name, "session.id": run.session, "user.id": run.user, "tag.tags": run.tags}
    return {
        "traceId": run.id,
        "spanId": _span_id(run, idx),
        "parentSpanId": _span_id(run, step.parent) or "",
        "name": step.name if step.model else f"{operation} {step.name}",
        "startTimeUnixNano": _nanoseconds(step.start),
        "endTimeUnixNano": _nanoseconds(step.end),
        "attributes": _attributes(values),
        "status": {"code": 2, "message": step.error} if step.error else {},
        "events": [_evaluation(name, value, step.end) for name, value in run.scores.items() if idx == 0],
    }


def _evaluation(name: str, value: float, at: datetime) -> Json:
    score = {"key": "gen_ai.evaluation.score.value", "value": {"doubleValue": float(value)}}
    attributes = [*_attributes({"gen_ai.evaluation.name": name}), score]
    return {"name": "gen_ai.evaluation.result", "timeUnixNano": _nanoseconds(at), "attributes": attributes}


def _parts(message: Json) -> Json:
    if message["role"] == "tool":
        result = {"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}
        return {"role": "tool", "parts": [result]}
    text = [{"type": "text", "content": message["content"]}] if message["content"] else []
    calls = [{"type": "tool_call", "id": call["id"], **call["function"]} for call in message.get("tool_calls", ())]
    return {"role": message["role"], "parts": text + calls}


def _attributes(values: Json) -> list[Json]:
    return [{"key": key, "value": _any_value(value)} for key, value in values.items() if value]


def _any_value(value: Any) -> Json:
    if isinstance(value, list):
        return {"arrayValue": {"values": [_any_value(item) for item in value]}}
    return {"intValue" if isinstance(value, int) else "stringValue": str(value)}


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def _nanoseconds(moment: datetime) -> str:
    return f"{round(moment.timestamp() * 1000)}000000"
