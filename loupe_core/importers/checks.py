"""Checks that apply to the spans of every format."""

from datetime import timedelta

from loupe_core.importers import limits
from loupe_core.importers.bad_fields import BadField, bad_field
from loupe_core.importers.fields import EARLIEST, EPOCH, LATEST
from loupe_core.schema.spans import TOKENS, Span


def check(span: Span) -> Span:
    """Make the span's counts agree with each other. Raises BadField for an impossible time, count or cost."""
    start, end = span.started_at, span.ended_at
    if start is None or end is None or not EARLIEST <= start <= end < LATEST:
        _check_times(span)
    if span.updated_at is not None and not EARLIEST <= span.updated_at < LATEST:
        span.updated_at = None
    if span.cache_read_tokens or span.cache_write_tokens or span.cache_write_1h_tokens or span.reasoning_tokens:
        _check_counts(span)
        _include_parts(span)
    elif not (0 <= (span.input_tokens or 0) <= limits.TOKENS and 0 <= (span.output_tokens or 0) <= limits.TOKENS):
        _check_counts(span)
    if span.reported_cost_usd is not None and not 0 <= span.reported_cost_usd <= limits.COST_USD:
        bad_field(f"the cost is {span.reported_cost_usd}, not between 0 and the limit of ${limits.COST_USD:,}")
        span.reported_cost_usd = None
    return span


def _check_times(span: Span) -> None:
    if span.started_at is None:
        if span.record == "span":
            raise BadField("the start time is missing")
    elif not EARLIEST <= span.started_at < LATEST:
        raise BadField(f"the start time is {_day(span.started_at)}, outside the years 2000 to 2100")
    if span.ended_at is not None:
        if span.ended_at >= LATEST:
            bad_field(f"the end time is {_day(span.ended_at)}, outside the years 2000 to 2100")
        if not EARLIEST <= span.ended_at < LATEST:  # An early time is some language's value for "not set".
            span.ended_at = span.started_at


def _day(microseconds: int) -> str:
    try:
        return (EPOCH + timedelta(microseconds=microseconds)).date().isoformat()
    except OverflowError:
        return "not a date"


def _check_counts(span: Span) -> None:
    for field in TOKENS:
        if not 0 <= (number := getattr(span, field) or 0) <= limits.TOKENS:
            bad_field(f"{field} is {number:,}, not between 0 and the limit of {limits.TOKENS:,}")
            setattr(span, field, None)


def _include_parts(span: Span) -> None:
    """If a part, such as cached tokens, is larger than its total, the source left it out of the total. Add it."""
    if (hourly := span.cache_write_1h_tokens or 0) > (span.cache_write_tokens or 0):
        span.cache_write_tokens = (span.cache_write_tokens or 0) + hourly
    if (cached := (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0)) > (span.input_tokens or 0):
        span.input_tokens = (span.input_tokens or 0) + cached
    if (reasoning := span.reasoning_tokens or 0) > (span.output_tokens or 0):
        span.output_tokens = (span.output_tokens or 0) + reasoning
