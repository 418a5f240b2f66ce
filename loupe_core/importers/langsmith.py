"""LangSmith's runs, which are Loupe's steps: from its API, its exports, or the `post` and `patch` rows of its SDK.

A `post` and its `patch` are two copies of one span, so they may be in different files.
"""

import re
from collections.abc import Sequence
from typing import Any

from loupe_core.importers import attributes, failures, messages
from loupe_core.importers.bad_fields import read_despite_bad_fields
from loupe_core.importers.conventions import read_langchain_cost, read_requested_tier, read_response, read_usage
from loupe_core.importers.conventions.values import cost, label, mapping, provider, structure, tags
from loupe_core.importers.decoding import dumps, loads
from loupe_core.importers.fields import BadField, identifier, shown, text, timestamp
from loupe_core.importers.format import Format, Reader
from loupe_core.importers.report import Refuse
from loupe_core.importers.usage import apply_usage_details
from loupe_core.schema.scores import Score
from loupe_core.schema.spans import CONVENTION_SCOPE, Content, Kind, Span
from loupe_core.schema.traits import Trait

Json = dict[str, Any]

NAME = "langsmith"
_KINDS: dict[str, Kind] = {"llm": "llm", "tool": "tool", "retriever": "retrieval", "embedding": "retrieval"}
_SESSIONS = ("session_id", "thread_id", "conversation_id")  # In the metadata. A row's own `session_id` is its project.
_SETTINGS = ("LANGSMITH_", "LANGCHAIN_")  # The SDK copies its environment variables into the metadata.
# One part of `dotted_order`, which lists the start and id of each run from the root down to this one.
_PLACE = re.compile(r"(\d{8}T\d{6})(\d{0,6})Z([^.]+)")
_COLUMNS = ("prompt_tokens", "completion_tokens", "total_tokens")
_SHOWN_ELSEWHERE = {"id", "trace_id", "parent_run_id", "name", "start_time", "end_time", "error", "inputs", "outputs"}


def from_value(row: Json, refuse: Refuse) -> list[Span] | None:
    is_run = ("run_type" in row and "start_time" in row) or "dotted_order" in row
    if not ((is_run and "id" in row) or ("run_type" in row and "trace_id" in row) or _is_patch(row)):
        return None
    spans = []
    rows = [row]
    while rows:
        row = dict(rows.pop())
        children = structure(row.pop("child_runs", None))
        found = read_despite_bad_fields(_span, row, name=f"run {shown(row.get('id'))}", refuse=refuse)
        for child in children if isinstance(children, list) else ():
            if isinstance(child, dict):
                rows.append(({"trace_id": found[0].run_id} if found else {}) | child)
        spans += found
    return spans


def _is_patch(row: Json) -> bool:
    return row.get("operation") == "patch" and "id" in row and "trace_id" in row


def _column(title: str) -> str:
    return "_".join(title.lower().split())


def _is_header(cells: Sequence[str]) -> bool:
    return {"id", "run_type", "start_time"} <= set(map(_column, cells))


def _from_cells(cells: dict[str, str], refuse: Refuse) -> list[Span] | None:
    row = {_column(name): cell or None for name, cell in cells.items()}
    return from_value(row, refuse) if "run_type" in row else None


def _span(row: Json) -> Span:
    path = _PLACE.findall(text(row.get("dotted_order")) or "")
    if not (span_id := identifier(row.get("id"), "id", strict=True)):
        raise BadField("id is missing")
    parent_id = identifier(row.get("parent_run_id"), "parent_run_id") or (path[-2][2] if len(path) > 1 else None)
    root_id = path[0][2] if path else None if parent_id else span_id
    if not (run_id := identifier(row.get("trace_id"), "trace_id", strict=True) or root_id):
        raise BadField("trace_id is missing")
    start = row.get("start_time") or (f"{path[-1][0]}.{path[-1][1] or 0}" if path else None)
    run_type, error = str(row.get("run_type") or "").lower(), text(row.get("error"))
    span = Span(
        NAME,
        run_id,
        span_id,
        parent_id,
        kind=_KINDS.get(run_type, "other"),
        name=text(row.get("name")),
        started_at=timestamp(start, "start_time", strict=True),
        ended_at=timestamp(row.get("end_time"), "end_time"),
        error=None if failures.is_pause(error) else error or ("error" if row.get("status") == "error" else None),
        payload=dumps(row),
    )
    extra, outputs = mapping(row.get("extra")), mapping(row.get("outputs"))
    metadata = mapping(extra.get("metadata")) or mapping(row.get("metadata"))
    _describe_run(span, row, metadata)
    if run_type in ("llm", "embedding") or (not run_type and _is_response(outputs)):
        _read_call(span, row, mapping(extra.get("invocation_params")), metadata, outputs)
    elif not run_type and "tool_call_id" in mapping(outputs.get("output")):
        span.kind = "tool"
    if span.kind == "tool":
        failures.check_result(span, outputs)
    span.scores = _feedback(span, mapping(row.get("feedback_stats")))
    return span


def _is_response(outputs: Json) -> bool:
    """A `patch` has no `run_type`. A chain that only passes a message on has its usage too, but not in this form."""
    return "generations" in outputs or ("type" not in outputs and ("usage_metadata" in outputs or "usage" in outputs))


def _describe_run(span: Span, row: Json, metadata: Json) -> None:
    span.session = next(filter(None, (label(metadata.get(key)) for key in _SESSIONS)), None)
    span.user, span.release = label(metadata.get("user_id")), label(metadata.get("revision_id"))
    span.environment, span.agent = label(metadata.get("environment")), label(metadata.get("lc_agent_name"))
    span.service = label(row.get("session_name") or metadata.get("LANGSMITH_PROJECT"))
    if not span.parent_id:  # The tags of inner steps are LangChain's own, such as `seq:step:1`.
        span.tags = tags(row.get("tags"))
    own = {key: value for key, value in metadata.items() if not key.startswith(_SETTINGS)}
    attributes.describe(span, attributes.from_metadata(own))


def _read_call(span: Span, row: Json, parameters: Json, metadata: Json, outputs: Json) -> None:
    """Only a call's tokens and cost are read. Those of a chain are the sum of its calls."""
    span.scope, span.provider = f"{CONVENTION_SCOPE}{NAME}", provider(metadata.get("ls_provider"))
    span.request_model = label(metadata.get("ls_model_name") or parameters.get("model") or parameters.get("model_name"))
    read_response(span, outputs)
    if usage := mapping(metadata.get("usage_metadata")):
        read_usage(span, usage)
        read_langchain_cost(span, usage)
    if not (span.input_tokens or span.output_tokens):  # A batch of prompts, or an export without the outputs.
        columns = {name: row.get(name) for name in _COLUMNS}
        columns["input_token_details"] = mapping(row.get("prompt_token_details"))
        columns["output_token_details"] = mapping(row.get("completion_token_details"))
        apply_usage_details(span, columns)
    read_requested_tier(span, parameters)
    span.reported_cost_usd = span.reported_cost_usd or cost(row.get("total_cost"), "total_cost")


def _feedback(span: Span, stats: Json) -> list[Score] | None:
    """Exports have only the mean of each kind of feedback."""
    means = ((name, mapping(figures).get("avg")) for name, figures in stats.items())
    return [
        Score(run_id=span.run_id, span_id=span.span_id, name=name, value=float(mean), at=span.ended_at)
        for name, mean in means
        if name and isinstance(mean, int | float) and abs(mean) < 2**53
    ] or None


def content(kind: Kind, payload: str) -> Content:
    row = loads(payload)
    given, result = structure(row.get("inputs")) or None, structure(row.get("outputs")) or None
    rest = {key: structure(value) for key, value in row.items() if key not in _SHOWN_ELSEWHERE and value is not None}
    if kind == "llm":
        offered = mapping(mapping(row.get("extra")).get("invocation_params")).get("tools")
        request, reply = messages.as_request(given), messages.as_reply(result)
        if request and offered:
            request["tools"] = request["tools"] or messages.as_tools(offered) or None
        return Content(request, reply, rest | messages.unconverted(outputs=(result, reply)))
    if isinstance(result, dict) and result.keys() == {"output"}:
        result = result["output"]
    return Content(given, result, rest)


_READER = Reader(from_value=from_value, is_header=_is_header, from_cells=_from_cells)

FORMAT = Format(
    name=NAME,
    title="LangSmith",
    version=1,
    reader=lambda *_: _READER,
    traits=[Trait.TAGS_RUNS],
    content=lambda kind, payload, *_: content(kind, payload),
    read_again=lambda stored: [_span(loads(stored.payload))],
)
