"""A run as a tree of spans with valid OTLP ids."""

import hashlib
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from loupe_core.importers import format_traits
from loupe_core.outbound.export.attributes import (
    Attributes,
    own_attributes,
    run_attributes,
    score_attributes,
    step_attributes,
)
from loupe_core.outbound.export.reading import Row, StoredRun
from loupe_core.schema.attributes import unpack
from loupe_core.schema.model import Run, Step
from loupe_core.schema.traits import Trait

_TRAITS = format_traits()


class ExportedSpan(NamedTuple):
    span_id: bytes
    parent_id: bytes
    name: str
    started_at: datetime
    ended_at: datetime
    error: str | None
    is_client: bool
    attributes: Attributes
    scores: Sequence[tuple[datetime | None, Attributes]] = ()  # Each becomes an event, at its own time.


class ExportedRun(NamedTuple):
    trace_id: bytes
    resource: Attributes
    spans: list[ExportedSpan]


def exported(stored: StoredRun, *, service_name: str | None) -> ExportedRun:
    run, steps = stored.trace.run, stored.trace.steps
    sources = {record["span_id"]: record for record in stored.records if record["record"] == "span"}
    ids = {span_id: _span_id(run, span_id, record["format"]) for span_id, record in sources.items()}
    trace_id = _valid_id(run.id, 16) or _derived_id(16, run.id)
    top = _run_span(stored) if _needs_run_span(stored) else None

    def parent_id(step: Step, source: Row) -> bytes:
        """A root keeps the id of a parent that is not in the store. A root that broke a cycle gets a new parent id."""
        if step.parent_idx is not None:
            return ids[steps[step.parent_idx].span_id]
        if top or source["parent_id"] is None:
            return top.span_id if top else b""
        if source["parent_id"] in ids:
            return _derived_id(8, run.id, "cycle")
        return _span_id(run, source["parent_id"], source["format"])

    spans = [top] if top else []
    for step, row in zip(steps, stored.steps, strict=True):
        source = sources[step.span_id]
        span_id, parent = ids[step.span_id], parent_id(step, source)
        attributes = own_attributes(unpack(source["attributes"])) | step_attributes(step, row, source)
        attributes["loupe.span_id"] = _original(step.span_id, span_id)
        attributes["loupe.parent_id"] = _original(source["parent_id"] or "", parent)
        if is_client := step.kind in ("llm", "retrieval"):
            attributes["loupe.counted_as"] = (step if row["twin_of"] is None else steps[row["twin_of"]]).span_id
        spans.append(
            ExportedSpan(span_id, parent, step.name, step.started_at, step.ended_at, step.error, is_client, attributes)
        )
    spans[0].attributes.update(_about_the_run(stored, is_renamed=bool(service_name)))
    for span in spans:
        span.attributes["loupe.run.id"] = _original(run.id, trace_id)
    resource = {
        "service.name": service_name or run.service or run.agent,
        "service.version": run.release,
        "deployment.environment.name": run.environment,
    }
    return ExportedRun(trace_id, resource, _with_scores(spans, stored.scores, ids))


def _with_scores(spans: list[ExportedSpan], scores: list[Row], ids: dict[str, bytes]) -> list[ExportedSpan]:
    """A score goes on the step that it judges, or else on the first span."""
    events: dict[bytes, list[tuple[datetime | None, Attributes]]] = {}
    for score in scores:
        step_id = ids.get(score["span_id"])
        scope = "session" if score["is_for_session"] else None if step_id else "run"
        events.setdefault(step_id or spans[0].span_id, []).append((score["at"], score_attributes(score, scope)))
    return [span._replace(scores=events[span.span_id]) if span.span_id in events else span for span in spans]


def _about_the_run(stored: StoredRun, *, is_renamed: bool) -> Attributes:
    """On import, a run's name overrides its agents' names. So export it only if the source stated one."""
    run = stored.trace.run
    attributes = own_attributes(run.attributes) | run_attributes(run)
    if any(record["run_name"] for record in stored.records):
        attributes["loupe.run.name"] = run.name
    if is_renamed and not any(record["agent"] for record in stored.records):
        attributes["gen_ai.agent.name"] = run.agent  # It may have been named after the service.
    return attributes


def _needs_run_span(stored: StoredRun) -> bool:
    """Whether to add a span above all steps.

    Loupe JSONL records a run's times and result separately, and OTLP cannot.
    """
    if all(record["format"] not in _TRAITS[Trait.RECORDS_RUN_END] for record in stored.records):
        return False
    run = stored.trace.run
    roots = [step for step in stored.trace.steps if step.parent_idx is None]
    of_roots = [(root.started_at, root.ended_at, root.error) for root in roots if root.kind == "agent"]
    stated = (run.started_at, run.ended_at, run.error)
    return len(roots) > 1 or run.outcome == "unfinished" or of_roots != [stated]


def _run_span(stored: StoredRun) -> ExportedSpan:
    run = stored.trace.run
    error = next((record["error"] for record in stored.records if record["record"] == "run_end"), None)
    attributes: Attributes = {
        "gen_ai.operation.name": "invoke_agent",
        "openinference.span.kind": "AGENT",
        "loupe.kind": "agent",
        "loupe.record": "run_start" if run.outcome == "unfinished" else "run_end",
    }
    span_id = _derived_id(8, run.id, "run")
    return ExportedSpan(span_id, b"", run.name, run.started_at, run.ended_at, error, False, attributes)


def _span_id(run: Run, span_id: str, format: str) -> bytes:
    """Loupe JSONL numbers every run's steps from 1, and some backends need span ids that no other trace has."""
    return (format not in _TRAITS[Trait.NUMBERS_STEPS] and _valid_id(span_id, 8)) or _derived_id(
        8, run.id, "step", span_id
    )


def _original(own_id: str, exported_id: bytes) -> str | None:
    return None if own_id == exported_id.hex() else own_id


def _valid_id(text: str, size: int) -> bytes | None:
    return bytes.fromhex(text) if re.fullmatch(f"[0-9a-f]{{{2 * size}}}", text) and int(text, 16) else None


def _derived_id(size: int, *parts: str) -> bytes:
    return hashlib.sha256("\0".join(parts).encode()).digest()[:size]
