"""From a Langfuse observation to a span, and from a trace row to the record that describes its run."""

import re
from typing import Any

import msgspec

from loupe_core.importers import failures
from loupe_core.importers.conventions import (
    describe,
    read_langchain_cost,
    read_log_fields,
    read_requested_tier,
    read_response,
    scope_by_name,
)
from loupe_core.importers.decoding import loads
from loupe_core.importers.fields import BadField, identifier, labels, shown, text, timestamp
from loupe_core.importers.langfuse import metadata, usage
from loupe_core.importers.langfuse.rows import Row
from loupe_core.schema.spans import CONVENTION_SCOPE, Kind, Span, prompt_label

KINDS: dict[str, Kind] = {
    "GENERATION": "llm",
    "TOOL": "tool",
    "AGENT": "agent",
    "RETRIEVER": "retrieval",
    "EMBEDDING": "retrieval",
    **dict.fromkeys(("SPAN", "CHAIN", "EVALUATOR", "GUARDRAIL", "EVENT"), "other"),
}
_SCOPE = f"{CONVENTION_SCOPE}langfuse"
_TOOL_ROW = re.compile(r"(?:execute_tool|running tool:) (\w.*)|ai\.toolCall")


def observation(row: Row, payload: bytes, *, run_id: str | None = None) -> Span:
    """Convert an observation. `run_id` is the id of the trace that the row is nested in, if any. Raises BadField."""
    run_id, span_id = identifier(row.trace_id, "traceId", strict=True) or run_id, identifier(row.id, "id", strict=True)
    started_at = timestamp(row.start_time, "startTime", strict=True)
    if not (run_id and span_id and row.type) or started_at is None:
        stated = {"traceId": run_id, "id": span_id, "type": row.type, "startTime": started_at}
        missing = next(field for field, value in stated.items() if not value)
        raise BadField(f"{missing} is missing; export the observations with all their columns")
    if not isinstance(row.type, str):
        raise BadField(f"type is {shown(row.type)}, not a type like GENERATION")
    row_type = row.type.strip().upper()
    typed = KINDS.get(row_type, "other")
    span = Span(
        "langfuse",
        run_id,
        span_id,
        identifier(row.parent_observation_id, "parentObservationId"),
        kind=typed,
        name=text(row.name),
        started_at=started_at,
        ended_at=timestamp(row.end_time, "endTime"),
        response_model=text(row.model or row.provided_model_name),
        payload=payload,
    )
    if span.ended_at is None and (row_type == "EVENT" or row.end_time):  # With a bad end time, it has still ended.
        span.ended_at = started_at
    if row.updated_at:
        span.updated_at = timestamp(row.updated_at, "updatedAt")
    if row.level != "DEFAULT" and str(row.level).strip().upper() == "ERROR":
        span.error = text(row.status_message) or "error"
    if row.trace_name or row.tags or row.trace_tags or row.environment or row.release or row.session_id or row.user_id:
        _label(span, row, name=row.trace_name)
    if row.prompt_name:
        span.prompt = prompt_label(text(row.prompt_name), _version(row.prompt_version))
    about = metadata.metadata_of(row.metadata) if row.metadata else {}
    if about:
        metadata.describe(span, about)
    if span.error and (failures.is_pause(span.error) or failures.names_pause(metadata.section(about, "attributes"))):
        span.error = None
    if row.model_parameters:
        read_requested_tier(span, metadata.metadata_of(row.model_parameters))
    if span.kind == "other" and not span.tool and (named := _TOOL_ROW.fullmatch(span.name or "")):
        describe(span, {"gen_ai.tool.name": named[1] or span.name})  # Large downloads come without metadata.
    if row.usage_details or row.usage or row.prompt_tokens or row.input_usage or typed in ("llm", "retrieval"):
        usage.apply_tokens(span, row)
    if typed == "llm":
        read_response(span, _output(row))
        if "ls_provider" in about:
            read_langchain_cost(span, metadata.metadata_of(row.usage_details))
        span.kind = _kind_of_generation(span)
    if span.kind in ("llm", "retrieval"):
        if "litellm_response_cost" in about or (span.name or "").startswith("litellm-"):
            read_log_fields(span, about)
        span.scope = span.scope or scope_by_name(span.name) or _SCOPE
    elif span.kind == "tool" and failures.needs_result(span, row.output):
        failures.check_result(span, _output(row) or metadata.tool_result(about))
    if row.cost_details or row.calculated_total_cost or row.total_cost:
        span.reported_cost_usd = usage.stated_cost(row) or span.reported_cost_usd
    if span.kind == typed == "other" and (span.response_model or span.input_tokens or span.output_tokens):
        span.possible_call = True
    return span


def _version(cell: Any) -> str | None:
    """pandas writes a column of whole numbers with gaps as `3.0`."""
    return (text(cell) or "").removesuffix(".0") or None


def _output(row: Row) -> Any:
    """The fast reader leaves this column undecoded."""
    return loads(row.output) if type(row.output) is msgspec.Raw else row.output


def _kind_of_generation(span: Span) -> Kind:
    """Before Langfuse had a type for embeddings they were GENERATIONs, as is any span that names a model."""
    if not span.output_tokens and (span.kind == "retrieval" or "embed" in (span.response_model or "").lower()):
        return "retrieval"
    return "llm" if span.input_tokens or span.output_tokens else span.kind


def trace(row: Row, payload: bytes) -> Span:
    """A trace's own cost and latency are sums that count wrappers, so they are not read. Raises BadField."""
    if not (run_id := identifier(row.id, "id", strict=True)):
        raise BadField("id is missing")
    span = Span("langfuse", run_id, "", record="trace", payload=payload)
    span.started_at, span.updated_at = timestamp(row.timestamp, "timestamp"), timestamp(row.updated_at, "updatedAt")
    _label(span, row, name=row.name)
    if row.metadata:
        metadata.describe_trace(span, metadata.metadata_of(row.metadata))
    return span


def _label(span: Span, row: Row, *, name: object) -> None:
    span.run_name, span.tags = text(name), labels(row.trace_tags or row.tags)
    span.environment, span.release = text(row.environment), text(row.release)
    span.session, span.user = text(row.session_id), text(row.user_id)
