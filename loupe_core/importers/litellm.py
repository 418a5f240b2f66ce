"""LiteLLM's logs, with one row for each request: the standard logging payload, and the proxy's spend logs."""

import re
from collections.abc import Sequence
from typing import Any

from loupe_core.importers import attributes, failures, messages
from loupe_core.importers.bad_fields import read_despite_bad_fields
from loupe_core.importers.conventions import read_log_fields, read_requested_tier, read_response, read_usage
from loupe_core.importers.conventions.values import cost, count, is_true, label, mapping, provider, structure, tags
from loupe_core.importers.decoding import dumps, loads
from loupe_core.importers.fields import BadField, identifier, shown, text, timestamp
from loupe_core.importers.format import Format, Reader
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Content, Kind, Span, prompt_label
from loupe_core.schema.traits import Trait

Json = dict[str, Any]

NAME = "litellm"
_CHAT = re.compile(r"completion|responses$|messages$|generate_content")
_RETRIEVAL = re.compile(r"embed|rerank|search")
_CACHE_SUFFIX = re.compile(r"_cache_hit[\d.]*$")
_COLUMNS = {"starttime": "startTime", "start_time": "startTime", "endtime": "endTime", "end_time": "endTime"}
# The names of attributes, and where the metadata has them. The rest of it is the proxy's own bookkeeping.
_ATTRIBUTES = {
    "team": ("user_api_key_team_alias", "user_api_key_team_id"),
    "organization": ("user_api_key_org_alias", "user_api_key_org_id"),
    "key_alias": ("user_api_key_alias",),
}
_SHOWN_ELSEWHERE = {"messages", "response", "startTime", "endTime", "error_str", "model"}


def from_value(row: Json, refuse: Refuse) -> list[Span] | None:
    if not (("call_type" in row and "response_cost" in row and "startTime" in row) or _is_spend_log(row)):
        return None
    name = f"request {shown(row.get('request_id') or row.get('id'))}"
    return read_despite_bad_fields(_span, row, name=name, refuse=refuse)


def _is_spend_log(row: Any) -> bool:
    return "request_id" in row and "spend" in row


def _column(title: str) -> str:
    name = "_".join(title.lower().split())
    return _COLUMNS.get(name, name)


def _is_header(cells: Sequence[str]) -> bool:
    return _is_spend_log([*map(_column, cells)])


def _from_cells(cells: dict[str, str], refuse: Refuse) -> list[Span] | None:
    row = {_column(name): cell or None for name, cell in cells.items()}
    return from_value(row, refuse)


def _span(row: Json) -> Span:
    is_spend_log = _is_spend_log(row)
    id_field = "request_id" if is_spend_log else "id"
    if not (request_id := identifier(row.get(id_field), id_field, strict=True)):
        raise BadField(f"{id_field} is missing")
    if not (start := timestamp(row.get("startTime"), "startTime", strict=True)):
        raise BadField("startTime is missing")
    # A spend log keeps the trace id as its `session_id`.
    trace_id = identifier(row.get("trace_id") or row.get("session_id"), "trace_id")
    metadata, call_type = mapping(row.get("metadata")), text(row.get("call_type")) or ""
    span = Span(
        NAME,
        trace_id or request_id,
        # Retries share an id, and so do a cached answer and its original.
        f"{_CACHE_SUFFIX.sub('', request_id)}@{start // 1000}",
        name=call_type or None,
        started_at=start,
        ended_at=timestamp(row.get("endTime"), "endTime") or start,
        error=_error(row, metadata),
        scope=f"{NAME}.spend_log" if is_spend_log else f"{NAME}.standard_log",
        service=NAME,
        agent=label(metadata.get("user_api_key_alias")),
        session=label(row.get("session_id")) if row.get("trace_id") else None,
        user=label(row.get("end_user") or row.get("user") or metadata.get("user_api_key_user_id")),
        tags=tags(row.get("request_tags")),
        payload=dumps(row),
    )
    if "mcp" in call_type:
        span.kind = "tool" if "call" in call_type else "other"
        span.tool = label(row.get("mcp_namespaced_tool_name") or _inner(metadata, "mcp_tool_call_metadata", "name"))
        span.reported_cost_usd = cost(row.get("spend", row.get("response_cost")), "the cost")
        failures.check_result(span, _inner(metadata, "mcp_tool_call_metadata", "result") or row.get("response"))
    else:
        span.call_id = request_id
        _read_call(span, row, metadata, call_type)
    _describe(span, row, metadata)
    return span


def _read_call(span: Span, row: Json, metadata: Json, call_type: str) -> None:
    span.request_model, span.provider = label(row.get("model")), provider(row.get("custom_llm_provider"))
    span.reported_cost_usd = cost(row.get("spend"), "spend")
    read_log_fields(span, row)
    if is_true(row.get("cache_hit")) or _CACHE_SUFFIX.search(span.call_id or ""):
        span.unbilled, span.call_id = "cached", span.span_id
    if not span.error or span.reported_cost_usd:  # The tokens of a refused request are an estimate, and are not billed.
        span.input_tokens = count(row.get("prompt_tokens"), "prompt_tokens") or None
        span.output_tokens = count(row.get("completion_tokens"), "completion_tokens") or None
    has_usage = span.input_tokens or span.output_tokens or span.reported_cost_usd
    if _RETRIEVAL.search(call_type):
        span.kind = "retrieval"
    elif has_usage or _CHAT.search(call_type) or (span.error and span.request_model):
        span.kind = "llm"
    if has_usage:
        hidden = mapping(row.get("hidden_params"))
        read_usage(span, mapping(metadata.get("usage_object") or hidden.get("usage_object")))
        read_response(span, mapping(row.get("response")))
        read_requested_tier(span, row.get("model_parameters"))
        if span.response_model and span.response_model == row.get("model_group"):  # The proxy answers with its alias.
            span.response_model = None


def _error(row: Json, metadata: Json) -> str | None:
    details = mapping(row.get("error_information") or metadata.get("error_information"))
    if "failure" not in (row.get("status"), metadata.get("status")):
        return None
    return text(row.get("error_str") or details.get("error_message") or details.get("error_class")) or "error"


def _describe(span: Span, row: Json, metadata: Json) -> None:
    own = mapping(metadata.get("requester_metadata")) | mapping(metadata.get("spend_logs_metadata"))
    found = attributes.from_metadata({key: value for key, value in own.items() if not key.startswith("user_api_key")})
    stated = {name: next(filter(None, map(metadata.get, keys)), None) for name, keys in _ATTRIBUTES.items()}
    stated |= {"team": stated["team"] or row.get("team_id"), "model_group": row.get("model_group")}
    managed = mapping(metadata.get("prompt_management_metadata"))
    span.prompt = prompt_label(label(managed.get("prompt_id")), label(managed.get("prompt_version")))
    attributes.describe(span, attributes.as_given(stated) | found)


def _inner(value: Json, *keys: str) -> Any:
    return mapping(value.get(keys[0])).get(keys[1])


def content(kind: Kind, payload: str) -> Content:
    row = loads(payload)
    rest = {key: structure(value) for key, value in row.items() if key not in _SHOWN_ELSEWHERE and value is not None}
    given = structure(row.get("messages")) or rest.pop("proxy_server_request", None) or None
    result = structure(row.get("response")) or None
    if kind == "llm":
        request = messages.as_request(given)
        if request and (offered := _inner(row, "model_parameters", "tools")):
            request["tools"] = request["tools"] or messages.as_tools(offered) or None
        return Content(request, messages.as_reply(result), rest)
    call = mapping(_inner(row, "metadata", "mcp_tool_call_metadata"))
    return Content(call.get("arguments") or given, call.get("result") or result, rest)


_READER = Reader(from_value=from_value, is_header=_is_header, from_cells=_from_cells)

FORMAT = Format(
    name=NAME,
    title="LiteLLM",
    version=1,
    reader=lambda *_: _READER,
    traits=[Trait.TAGS_RUNS],
    content=lambda kind, payload, *_: content(kind, payload),
    read_again=lambda stored: [_span(loads(stored.payload))],
)
