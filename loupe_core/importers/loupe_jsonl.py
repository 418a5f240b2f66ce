"""Loupe JSONL, which the recorder writes: a `run_start`, one `step` a line, a `run_end`, and any `score`s."""

from functools import lru_cache
from operator import attrgetter
from typing import Any, Literal, get_args

import msgspec

from loupe_core.importers import attributes, failures, messages
from loupe_core.importers.bad_fields import bad_field, read_despite_bad_fields
from loupe_core.importers.conventions import read_response, read_usage
from loupe_core.importers.decoding import dumps, loads
from loupe_core.importers.fields import BadField, amount, count, identifier, labels, shown, text, timestamp
from loupe_core.importers.format import Format, Reader, Stored, name_by_id
from loupe_core.importers.report import Refuse
from loupe_core.importers.score_rows import read_score
from loupe_core.schema.attributes import pack
from loupe_core.schema.dimensions import LABELS
from loupe_core.schema.spans import CONVENTION_SCOPE, COUNTS, Content, Kind, Span, Unbilled
from loupe_core.schema.traits import Trait

_KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
_KIND_NAMES = tuple(_KINDS)
_TYPES = ("run_start", "step", "run_end")
_SCOPE = f"{CONVENTION_SCOPE}loupe"
_RARE_COUNTS = tuple(name for name in COUNTS if name not in ("input_tokens", "output_tokens"))
_NO_RARE_COUNTS = (None,) * len(_RARE_COUNTS)
_rare_counts = attrgetter(*_RARE_COUNTS)
_UNBILLED = get_args(Unbilled)
# A step's own fields; the rest of its line is shown as attributes.
_SHOWN_ELSEWHERE = {"type", "run_id", "idx", "parent_idx", "kind", "name", "started_at", "ended_at", "error", "model"}


class _Line(msgspec.Struct, gc=False):
    """The fields of all three records. The large ones, `input` and `output`, are not decoded."""

    type: Literal["run_start", "step", "run_end"]
    id: Any = None
    run_id: Any = None
    idx: Any = None
    parent_idx: Any = None
    kind: Any = None
    name: Any = None
    started_at: Any = None
    ended_at: Any = None
    error: Any = None
    status: Any = None
    model: Any = None
    provider: Any = None
    service_tier: Any = None
    input_tokens: Any = None
    output_tokens: Any = None
    cache_read_tokens: Any = None
    cache_write_tokens: Any = None
    cache_write_1h_tokens: Any = None
    reasoning_tokens: Any = None
    input_audio_tokens: Any = None
    input_image_tokens: Any = None
    input_video_tokens: Any = None
    cache_read_audio_tokens: Any = None
    cache_read_image_tokens: Any = None
    output_audio_tokens: Any = None
    output_image_tokens: Any = None
    output_video_tokens: Any = None
    web_searches: Any = None
    usage: Any = None
    output: msgspec.Raw = msgspec.Raw(b"null")
    cost_usd: Any = None
    unbilled: Any = None
    replayed: Any = None
    attributes: Any = None
    tags: Any = None
    parent_run_id: Any = None
    forked_from_step: Any = None
    service: Any = None
    environment: Any = None
    release: Any = None
    session: Any = None
    user: Any = None


_decode = msgspec.json.Decoder(_Line).decode


def from_json(record: bytes, refuse: Refuse) -> list[Span] | None:
    """The fast way to read one line. None when it is something else, or msgspec rejects it."""
    try:
        line = _decode(record)
    except msgspec.DecodeError:
        return None
    return _spans(line, record, refuse)


def from_value(value: dict[str, Any], refuse: Refuse) -> list[Span] | None:
    if value.get("type") == "score" and "run_id" in value:
        return _score(value, refuse)
    if value.get("type") not in _TYPES:
        return None
    return from_json(dumps(value), refuse)


def _spans(line: _Line, payload: bytes, refuse: Refuse) -> list[Span] | None:
    if line.type == "step" and line.run_id is None and line.idx is None:  # Other programs write {"type": "step"} too.
        return None
    read = _step if line.type == "step" else _run_record
    try:
        return [read(line, payload)]
    except BadField:
        name = f"step {shown(line.idx)} of run {shown(line.run_id)}" if line.type == "step" else line.type
        return read_despite_bad_fields(read, line, payload, name=name, refuse=refuse)


def _step(line: _Line, payload: bytes) -> Span:
    run_id, idx = identifier(line.run_id, "run_id", strict=True), count(line.idx, "idx", strict=True)
    if run_id is None or idx is None:
        raise BadField(f"{'idx' if run_id else 'run_id'} is missing")
    parent, kind = count(line.parent_idx, "parent_idx"), line.kind
    span = Span(
        "sdk",
        run_id,
        _span_id(idx),
        None if parent is None else _span_id(parent),
        kind=kind if kind in _KIND_NAMES else _KINDS.get(str(kind).lower(), "other"),
        name=text(line.name),
        started_at=timestamp(line.started_at, "started_at", strict=True),
        ended_at=timestamp(line.ended_at, "ended_at"),
        sequence=idx,
        error=_error(line.error) if line.error else None,
        replayed=line.replayed in (True, "true"),
        payload=payload,
    )
    if span.started_at is None:
        raise BadField("started_at is missing")
    if span.ended_at is None:  # A step is written when it ends.
        span.ended_at = span.started_at
    if line.model is not None or line.provider is not None:
        span.response_model, span.provider = text(line.model), text(line.provider)
        span.service_tier, span.scope = text(line.service_tier), _SCOPE if span.kind != "tool" else None
        if isinstance(line.attributes, dict):
            span.call_id = text(line.attributes.get("response_id"))
    if line.input_tokens is not None or line.output_tokens is not None:
        span.input_tokens = count(line.input_tokens, "input_tokens")
        span.output_tokens = count(line.output_tokens, "output_tokens")
    if (rare := _rare_counts(line)) != _NO_RARE_COUNTS:
        for field, value in zip(_RARE_COUNTS, rare, strict=True):
            if value is not None:
                setattr(span, field, count(value, field))
    if line.unbilled in _UNBILLED:
        span.unbilled = line.unbilled
    elif line.unbilled:
        bad_field(f"unbilled is {shown(line.unbilled)}, not 'cached' or 'reread'")
    if line.attributes and isinstance(line.attributes, dict):
        attributes.describe(span, attributes.from_attributes(line.attributes))
    if line.cost_usd is not None:
        span.reported_cost_usd = amount(line.cost_usd, "cost_usd")
    if line.model and isinstance(line.usage, dict):
        read_usage(span, line.usage)
    elif span.kind == "llm" and b'"usage' in bytes(line.output):  # The output may be the provider's whole response.
        read_response(span, loads(line.output))
        span.scope = _SCOPE
    if span.kind == "other" and line.kind != "other" and (line.model or span.input_tokens or span.output_tokens):
        span.possible_call = True
    if span.kind == "tool" and failures.needs_result(span, line.output):
        failures.check_result(span, loads(line.output))
    return span


def _score(line: dict[str, Any], refuse: Refuse) -> list[Span]:
    try:
        idx = count(line.get("idx"), "idx")
        if line.get("value") is None and line.get("label") is None:
            raise BadField("it has no value and no label")
    except BadField as error:
        refuse(f"score {shown(line.get('name'))}: {error}; the record was left out")
        return []
    return read_score(line | {"span_id": None if idx is None else _span_id(idx)}, format="sdk", refuse=refuse)


def _error(value: Any) -> str | None:
    error = text(value)
    return None if failures.is_pause(error) else error


@lru_cache(maxsize=1024)
def _span_id(idx: int) -> str:
    return f"{idx + 1:016x}"


def _run_record(line: _Line, payload: bytes) -> Span:
    if not (run_id := identifier(line.run_id if line.id is None else line.id, "id", strict=True)):
        raise BadField("id is missing")
    span = Span("sdk", run_id, "", payload=payload)
    if line.attributes:
        if not isinstance(line.attributes, dict):
            bad_field(f"attributes is {shown(line.attributes)}, not an object")
        span.attributes = pack(attributes.as_given(line.attributes).items())
    for field in LABELS:
        if (value := getattr(line, field, None)) is not None:
            setattr(span, field, text(value))
    if line.type == "run_start":
        span.record, span.run_name, span.tags = "run_start", text(line.name), labels(line.tags)
        span.started_at = timestamp(line.started_at, "started_at", strict=True)
        span.parent_run_id = identifier(line.parent_run_id, "parent_run_id")
        span.forked_from_step = count(line.forked_from_step, "forked_from_step")
        if span.started_at is None:
            raise BadField("started_at is missing")
        return span
    span.record, span.ended_at = "run_end", timestamp(line.ended_at, "ended_at")
    status = str(line.status or ("error" if line.error else "ok")).lower()
    if status not in ("ok", "error"):
        raise BadField(f"status is {shown(line.status)}, not 'ok' or 'error'")
    if status == "error":
        span.error = _error(line.error or "error")
    return span


def _read_again(stored: Stored) -> list[Span]:
    line = _decode(stored.payload)
    return [(_step if line.type == "step" else _run_record)(line, stored.payload)]


def _name_of(span: Span) -> str:
    return f"step {span.sequence} of run {shown(span.run_id)}" if span.record == "span" else name_by_id(span)


def content(kind: Kind, payload: str) -> Content:
    line = loads(payload)
    given, result = line.pop("input", None), line.pop("output", None)
    own = line.pop("attributes") if isinstance(line.get("attributes"), dict) else {}
    rest = {key: value for key, value in line.items() if key not in _SHOWN_ELSEWHERE and value is not None}
    if kind == "llm":
        request, reply = messages.as_request(given), messages.as_reply(result)
        rest |= messages.unconverted(input=(given, request), output=(result, reply))
        given, result = request, reply
    return Content(given, result, rest | own)


_READER = Reader(from_value=from_value, from_json=from_json)

FORMAT = Format(
    name="sdk",
    title="Loupe JSONL",
    version=2,
    reader=lambda *_: _READER,
    traits=[Trait.RECORDS_RUN_END, Trait.NUMBERS_STEPS],
    content=lambda kind, payload, *_: content(kind, payload),
    read_again=_read_again,
    name_of=_name_of,
)
