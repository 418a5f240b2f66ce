"""Builders of the flat records that importers produce. Times are seconds after `START`."""

from loupe_core.assemble import assemble
from loupe_core.importers import format_traits, format_versions
from loupe_core.schema.spans import Span
from loupe_core.schema.tables import span_frame
from tests.support.records import START


def span(span_id, parent=None, start=0, end=10, *, run="r", format="otlp", tokens=None, **fields):
    def microseconds(seconds):
        return None if seconds is None else int((START.timestamp() + seconds) * 1e6)

    if tokens:
        fields["input_tokens"], fields["output_tokens"] = tokens
    fields.setdefault("name", span_id or None)
    return Span(format, run, span_id, parent, started_at=microseconds(start), ended_at=microseconds(end), **fields)


def call(span_id, parent="root", start=1, end=2, *, tokens=(100, 10), **fields):
    return span(span_id, parent, start, end, tokens=tokens, **{"kind": "llm", "request_model": "gpt-4o", **fields})


def root(**fields):
    return span("root", **{"kind": "agent", **fields})


def assembled(*spans):
    return assemble(
        span_frame(spans, sources=["test"] * len(spans), versions=format_versions()).lazy(), format_traits()
    )


def steps_of(*spans):
    """The assembled steps of one run, by span id."""
    return {row["span_id"]: row for row in assembled(*spans).steps.iter_rows(named=True)}


def run_of(*spans):
    (row,) = assembled(*spans).runs.iter_rows(named=True)
    return row
