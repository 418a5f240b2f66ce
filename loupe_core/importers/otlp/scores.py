"""Scores in OpenTelemetry: GenAI's evaluation events, and OpenInference's annotations."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from loupe_core.importers.bad_fields import BadField, bad_field
from loupe_core.importers.conventions import Event
from loupe_core.importers.fields import EARLIEST, LATEST, shown, text
from loupe_core.importers.otlp.values import Json, folded, identifier, objects
from loupe_core.importers.score_values import measure
from loupe_core.schema.scores import Score
from loupe_core.schema.spans import Span

EVENT = "gen_ai.evaluation.result"
NAME, VALUE, LABEL, COMMENT = (
    f"gen_ai.evaluation.{key}" for key in ("name", "score.value", "score.label", "explanation")
)
# What `loupe export` adds, so that a score comes back as the same score. The scope is `run` or `session`.
SCOPE, SCORE_ID, USER = (f"loupe.score.{key}" for key in ("scope", "id", "user"))

_ANNOTATION = re.compile(r"(?:(trace|session)\.)?(annotation|evaluation)s\.(\d+)\.\2\.(\w+)")
FIRST_ANNOTATIONS = frozenset(
    f"{scope}{word}s.0.{word}.name" for scope in ("", "trace.", "session.") for word in ("annotation", "evaluation")
)


def read_scores(span: Span, attributes: Json, events: Sequence[Event], links: Any) -> None:
    """Set the scores that a span carries."""
    scores = [
        score
        for event in events
        if event.name == EVENT
        for score in from_event(event, run_id=span.run_id, span_id=span.span_id, session=span.session)
    ]
    if not FIRST_ANNOTATIONS.isdisjoint(attributes):
        scores += _annotations(span, attributes, objects(links))
    # Scores of one name on one span are separate results. Their position stands in for an id.
    seen: Counter[tuple[str | None, ...]] = Counter()
    for score in scores:
        key = (score.run_id, score.span_id, score.name, score.score_id, score.user)
        if seen[key]:
            score.score_id = f"{score.score_id or ''}#{seen[key]}"
        seen[key] += 1
        score.at = score.at or _valid(span.ended_at)
    span.scores = scores or None


def from_event(event: Event, *, run_id: str | None, span_id: str | None, session: str | None = None) -> list[Score]:
    """Nothing if the judge failed."""
    fields = event.attributes
    score = None if fields.get("error.type") else _score(fields.get(NAME), fields.get(VALUE), fields.get(LABEL))
    if score is None:
        return []
    score.comment, score.at = text(fields.get(COMMENT)), _valid(event.time)
    score.score_id, score.user = text(fields.get(SCORE_ID)), text(fields.get(USER))
    score.response_id = text(fields.get("gen_ai.response.id"))
    scope = fields.get(SCOPE)
    if run_id and scope != "session":
        score.run_id, score.span_id = run_id, None if scope == "run" else span_id
    else:
        score.session = text(fields.get("session.id") or fields.get("gen_ai.conversation.id")) or session
    if not (score.run_id or score.response_id or score.session):
        score.score_id = str(event.time)  # It can match no run, but it is counted.
    return [score]


def _annotations(span: Span, attributes: Json, links: list[Json]) -> Iterator[Score]:
    groups: dict[tuple[str | None, str, int], Json] = {}
    for key, value in attributes.items():
        if parts := _ANNOTATION.fullmatch(key):
            groups.setdefault((parts[1], parts[2], int(parts[3][:9])), {})[parts[4]] = value
    run_id, span_id = _target(span, attributes, links, {scope for scope, *_ in groups})
    unique = {repr((scope, sorted(fields.items()))): (scope, fields) for (scope, *_), fields in groups.items()}
    for scope, fields in unique.values():  # A producer may write one result in both forms.
        if score := _score(fields.get("name"), fields.get("score"), fields.get("label")):
            score.comment, score.score_id = text(fields.get("explanation")), text(fields.get("identifier"))
            if scope == "session":
                score.session = span.session
            else:
                score.run_id, score.span_id = run_id, None if scope else span_id
            yield score


def _target(span: Span, attributes: Json, links: list[Json], scopes: set[str | None]) -> tuple[str | None, str | None]:
    """The span that was judged. Feedback that came later is on a span of its own, with one link to its target."""
    kind = str(attributes.get("openinference.span.kind") or "").upper()
    is_for_feedback = span.kind == "other" and (kind == "EVALUATOR" or "output.value" not in attributes)
    is_for_session = scopes == {"session"} and kind in ("EVALUATOR", "")
    if is_for_feedback and (len(links) == 1 or is_for_session):
        # Its payload quotes another run, and a prune of that run would not find it here.
        span.is_score_carrier, span.payload, span.possible_call = True, None, None
        link = folded(links[0]) if links else {}
        ids = folded(link.get("context")) | link
        return identifier(ids.get("traceid"), "traceId"), identifier(ids.get("spanid"), "spanId")
    return span.run_id, span.span_id


def _score(name: Any, value: Any, label: Any) -> Score | None:
    if not (name := text(name)):
        bad_field("a score has no name")
        return None
    try:
        number, words = measure(name, value, label)
    except BadField as error:
        bad_field(f"score {shown(name)}: {error}")
        return None
    return None if number is None and words is None else Score(name=name, value=number, label=words)


def _valid(time: int | None) -> int | None:
    return time if time and EARLIEST <= time < LATEST else None
