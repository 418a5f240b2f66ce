"""The traces of the OpenAI Agents SDK, as `Trace.export()` and `Span.export()` give them."""

from typing import Any

from loupe_core.importers import attributes, failures, messages
from loupe_core.importers.bad_fields import read_despite_bad_fields
from loupe_core.importers.conventions import read_requested_tier, read_response
from loupe_core.importers.conventions.billing import read_host
from loupe_core.importers.conventions.values import label, mapping
from loupe_core.importers.decoding import dumps, loads, unwrapped
from loupe_core.importers.fields import BadField, identifier, shown, text, timestamp
from loupe_core.importers.format import Format, Reader
from loupe_core.importers.report import Refuse
from loupe_core.importers.usage import apply_usage_details
from loupe_core.schema.spans import CONVENTION_SCOPE, Content, Kind, Span
from loupe_core.schema.traits import Trait

Json = dict[str, Any]

NAME = "openai-agents"
_KINDS: dict[str, Kind] = {
    "agent": "agent",
    "function": "tool",
    **dict.fromkeys(("generation", "response", "transcription", "speech"), "llm"),
}
_TOTALS = ("task", "turn")  # These repeat the usage of the calls below them.
_DEFAULT_NAME = "Agent workflow"


def from_value(row: Json, refuse: Refuse) -> list[Span] | None:
    if not (row.get("object") == "trace.span" or (row.get("object") == "trace" and "workflow_name" in row)):
        return None
    return read_despite_bad_fields(_read, row, name=f"{row['object']} {shown(row.get('id'))}", refuse=refuse)


def _read(row: Json) -> Span:
    if not (own_id := identifier(row.get("id"), "id", strict=True)):
        raise BadField("id is missing")
    span = _trace(row, own_id) if row["object"] == "trace" else _span(row, own_id)
    span.payload = dumps(row)
    attributes.describe(span, attributes.from_metadata(mapping(row.get("metadata"))))
    return span


def _trace(row: Json, run_id: str) -> Span:
    """It has no times, so it makes no run by itself."""
    name = text(row["workflow_name"])
    span = Span(NAME, run_id, "", record="run_start", session=label(row.get("group_id")))
    span.run_name = None if name == _DEFAULT_NAME else name
    span.user = label(mapping(row.get("metadata")).get("user_id"))
    return span


def _span(row: Json, span_id: str) -> Span:
    if not (run_id := identifier(row.get("trace_id"), "trace_id", strict=True)):
        raise BadField("trace_id is missing")
    data = mapping(row.get("span_data"))
    span_type = str(data.get("type"))
    span = Span(
        NAME,
        run_id,
        span_id,
        identifier(row.get("parent_id"), "parent_id"),
        kind=_KINDS.get(span_type, "other"),
        name=text(data.get("name") or data.get("type")),
        started_at=timestamp(row.get("started_at"), "started_at", strict=True),
        ended_at=timestamp(row.get("ended_at"), "ended_at"),
        error=_error(row.get("error")),
    )
    if span.kind == "llm":
        _read_call(span, data)
    elif span.kind == "tool":
        span.tool = span.name
        failures.check_result(span, data.get("output"))
    elif span.kind == "agent":
        span.agent = span.name
    elif span_type == "handoff":
        span.name = f"handoff to {data.get('to_agent')}"
    elif span.name in _TOTALS:
        apply_usage_details(span, mapping(mapping(data.get("data")).get("usage")))
    return span


def _read_call(span: Span, data: Json) -> None:
    """The SDK leaves the model out of a `response` span. A processor can add it, or the whole response."""
    settings = mapping(data.get("model_config"))
    span.scope, span.request_model = f"{CONVENTION_SCOPE}{NAME}", label(data.get("model"))
    span.call_id = label(data.get("response_id"))
    apply_usage_details(span, mapping(data.get("usage")))
    output = data.get("output")
    read_response(span, _response(data) or (output[0] if isinstance(output, list) and len(output) == 1 else None))
    read_host(span, settings.get("base_url"))
    read_requested_tier(span, settings | mapping(settings.get("extra_args")))


def _response(data: Json) -> Json:
    return mapping(data.get("response") or data.get("_response"))


def _error(error: Any) -> str | None:
    if not isinstance(error, dict):
        return text(error)
    parts = (text(error.get("message")), text(mapping(error.get("data")).get("error")))
    return ": ".join(filter(None, parts)) or "error"


def content(kind: Kind, payload: str) -> Content:
    row = loads(payload)
    data = dict(mapping(row.get("span_data")))
    given, result = data.pop("input", None) or data.pop("_input", None), data.pop("output", None)
    rest = {key: value for key, value in (data | {"metadata": row.get("metadata")}).items() if value is not None}
    if kind != "llm":
        return Content(unwrapped(given), unwrapped(result), rest)
    if isinstance(result, list) and len(result) == 1 and "output" in mapping(result[0]):  # A streamed response.
        result = result[0]
    return Content(messages.as_request(given), messages.as_reply(result or _response(data)), rest)


_READER = Reader(from_value=from_value)

FORMAT = Format(
    name=NAME,
    title="OpenAI Agents SDK",
    version=1,
    reader=lambda *_: _READER,
    traits=[Trait.TAGS_RUNS],
    content=lambda kind, payload, *_: content(kind, payload),
    read_again=lambda stored: [_read(loads(stored.payload))],
)
