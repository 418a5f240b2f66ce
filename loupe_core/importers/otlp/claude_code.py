"""Claude Code's log records of its API requests. Without tracing, they are all that it sends about a call.

Each becomes the span that tracing would have written, in a run of its own turn. Where the same call also arrives in a
trace or a session log, the two are twins, and one counts.
"""

from typing import Any

from loupe_core.importers.coding_agents.steps import derived_id
from loupe_core.importers.conventions.values import label, plain_count
from loupe_core.importers.otlp.records import Origin
from loupe_core.importers.otlp.spans import read_span
from loupe_core.importers.otlp.values import Json
from loupe_core.importers.report import Refuse
from loupe_core.schema.spans import Span

_PREFIX = "claude_code."
_EVENTS = ("api_request", "api_error")
_SCOPE = {"name": "com.anthropic.claude_code.events"}
_SERVICE = "claude-code"
# These differ from call to call, so they must not become attributes of the run.
_OF_THE_RECORD = ("prompt.id", "event.name", "event.timestamp", "event.sequence", "request_id", "client_request_id")


def request_event(name: str, body: Any, resource: Json) -> str | None:
    """`api_request` or `api_error`. Other programs use these names too, so the prefix or the service must match."""
    full = next((text for text in (name, body) if isinstance(text, str) and text.startswith(_PREFIX)), None)
    is_own = full or str(resource.get("service.name")).startswith(_SERVICE)
    event = (full or name).removeprefix(_PREFIX)
    return event if is_own and event in _EVENTS else None


def read_request(event: str, attributes: Json, resource: Json, time: int | None, refuse: Refuse) -> list[Span]:
    session = attributes.get("session.id") or resource.get("session.id")
    request_id = label(attributes.get("request_id"))
    own_id = derived_id(event, request_id) if request_id else derived_id(session, time, sorted(attributes.items()))
    turn_id = label(attributes.get("prompt.id"))
    details = {key: value for key, value in attributes.items() if key not in _OF_THE_RECORD}
    if event == "api_error":
        details["success"] = False
    elif request_id:
        details["gen_ai.response.id"] = request_id
    milliseconds = plain_count(str(attributes.get("duration_ms")).partition(".")[0]) or 0
    span = {
        "traceId": derived_id(session, turn_id) if turn_id else own_id,
        "spanId": own_id[:16],
        "name": f"{_PREFIX}llm_request",
        "startTimeUnixNano": time and (time - milliseconds * 1000) * 1000,
        "endTimeUnixNano": time and time * 1000,
        "attributes": details,
    }
    return read_span(span, Origin({"service.name": _SERVICE} | resource, _SCOPE), refuse)
