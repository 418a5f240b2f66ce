"""Log records that carry a span's messages, a score, or one of Claude Code's calls. All other logs are skipped."""

from collections.abc import Sequence

from loupe_core.importers.bad_fields import read_despite_bad_fields
from loupe_core.importers.conventions import Event
from loupe_core.importers.decoding import dumps, loads, unwrapped
from loupe_core.importers.otlp import claude_code, scores
from loupe_core.importers.otlp.values import Json, attribute_map, event_time, folded, identifier, plain
from loupe_core.importers.report import Refuse
from loupe_core.importers.score_values import record_of
from loupe_core.schema.spans import Span


def read_log(value: Json, position: int, refuse: Refuse, resource: Json | None = None) -> list[Span]:
    """The record as a `log`, a `score` or a call, or nothing. Its position orders records that share a time."""
    keys = folded(value)
    attributes = attribute_map(keys.get("attributes"))
    name = str(keys.get("eventname") or attributes.get("event.name") or "")
    if request := claude_code.request_event(name, plain(keys.get("body")), resource or {}):
        return claude_code.read_request(request, attributes, resource or {}, event_time(keys), refuse)
    run_id, span_id = (identifier(str(keys.get(key) or ""), key) for key in ("traceid", "spanid"))
    if not (name == scores.EVENT or (run_id and span_id and name.startswith("gen_ai."))):
        return []
    body = unwrapped(plain(keys.get("body")))
    details = attributes | (body if isinstance(body, dict) else {"content": body} if body else {})
    time = event_time(keys)
    if name == scores.EVENT:
        event = Event(name, details, time)
        found = read_despite_bad_fields(_score_record, event, run_id, span_id, name="a log record", refuse=refuse)
        return [record for record in found if record.scores]
    payload = dumps({"name": name, "attributes": details, "time": time, "position": position})
    return [
        Span(
            "otlp",
            run_id or "",
            span_id or "",
            record="log",
            name=name,
            started_at=time,
            sequence=position,
            payload=payload,
        )
    ]


def _score_record(event: Event, run_id: str | None, span_id: str | None) -> Span:
    return record_of("otlp", *scores.from_event(event, run_id=run_id, span_id=span_id))


def as_events(payloads: Sequence[str]) -> list[Event]:
    """The stored records in the order they were written, each once however often it was delivered."""
    events: list[Event] = []
    for log in sorted(map(loads, payloads), key=lambda log: (log["time"] or 0, log["position"])):
        if (event := Event(log["name"], log["attributes"], log["time"])) not in events:
            events.append(event)
    return events
