"""The flat record that every importer produces, and that `spans/` stores, with the names that all layers share."""

from typing import Any, Literal

import msgspec

from loupe_core.schema.scores import Score

Kind = Literal["llm", "tool", "agent", "retrieval", "other"]
Record = Literal["span", "run_start", "run_end", "trace", "log", "score"]
# Why a model call cost nothing: a cache of whole responses answered it, or it fetched a stored response again.
# Only Loupe's export writes `twin`, for a call that is counted in another trace.
Unbilled = Literal["cached", "reread", "twin"]
Outcome = Literal["ok", "recovered", "failed", "unfinished"]

# A model call with no recorded scope gets this prefix and the name of its convention: `convention:openinference`.
CONVENTION_SCOPE = "convention:"

TOKENS = (
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "cache_write_1h_tokens",
    "reasoning_tokens",
)
MEDIA_TOKENS = (
    "input_audio_tokens",
    "input_image_tokens",
    "input_video_tokens",
    "cache_read_audio_tokens",
    "cache_read_image_tokens",
    "output_audio_tokens",
    "output_image_tokens",
    "output_video_tokens",
)
COUNTS = (*TOKENS, *MEDIA_TOKENS, "web_searches")  # All that a call is billed by. Each can be summed over calls.

# Two values of `service_tier`. Anthropic reports its fast mode as a `speed` within the standard tier.
STANDARD, FAST = "standard", "fast"


class Span(msgspec.Struct, gc=False):
    """What one record of a source says, with no knowledge of any other record.

    `record` distinguishes steps from other records. `run_start` and `run_end` are those of Loupe JSONL. `trace` is a
    Langfuse trace row, which describes a run but does not create one. `log` holds messages for the span with its
    `span_id`. Records about a whole run have an empty `span_id`. A `score` record has no ids, and only its `scores` are
    stored.

    None means that the source does not say: no text field is empty, and a missing count is not 0.
    """

    format: str  # A name from `importers/registry.py`.
    run_id: str
    span_id: str
    parent_id: str | None = None
    record: Record = "span"
    kind: Kind = "other"
    name: str | None = None
    # Microseconds since 1970, UTC. `ended_at` is None for a step that the source shows as still open.
    started_at: int | None = None
    ended_at: int | None = None
    updated_at: int | None = None
    sequence: int | None = None  # The source's own numbering, which orders steps that start together.
    error: str | None = None  # Set on every failed step, and on a `run_end` that reports failure.
    error_is_content: bool = False  # `error` quotes a tool's result, so it must go wherever content is removed.

    tool: str | None = None  # Only from a name attribute; `assemble` falls back on `name`.
    agent: str | None = None
    scope: str | None = None  # The instrumentation that wrote the span. For a model call, see `CONVENTION_SCOPE`.
    call_id: str | None = None  # The response id of a model call, or the call id of a tool call.
    replayed: bool = False
    is_score_carrier: bool | None = None  # It only holds scores for another span, so it is no step.
    possible_call: bool | None = None  # It has a model or token counts, but a kind that Loupe does not know.

    # An embedding call is a `retrieval` span with a model or with tokens.
    request_model: str | None = None
    response_model: str | None = None
    provider: str | None = None
    prompt: str | None = None  # As `prompt_label` writes it.
    service_tier: str | None = None
    input_tokens: int | None = None  # Includes cache reads and writes.
    output_tokens: int | None = None  # Includes reasoning.
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None  # Includes the one-hour writes.
    cache_write_1h_tokens: int | None = None
    reasoning_tokens: int | None = None
    # Parts of the counts above, by medium. A medium's input includes its cache reads. The rest is text.
    input_audio_tokens: int | None = None
    input_image_tokens: int | None = None
    input_video_tokens: int | None = None
    cache_read_audio_tokens: int | None = None
    cache_read_image_tokens: int | None = None
    output_audio_tokens: int | None = None
    output_image_tokens: int | None = None
    output_video_tokens: int | None = None
    web_searches: int | None = None  # Those that the provider ran, and bills, within the call.
    reported_cost_usd: float | None = None
    unbilled: Unbilled | None = None  # The usage above is then that of the original call.
    sample_rate: float | None = None  # The share of such spans that were recorded, if the span says it is a sample.

    # Facts about the run, which any of its records may state.
    run_name: str | None = None
    tags: list[str] | None = None
    service: str | None = None
    environment: str | None = None
    release: str | None = None
    session: str | None = None
    user: str | None = None
    parent_run_id: str | None = None
    forked_from_step: int | None = None

    # What runs can be filtered and grouped by, as `attributes.pack` writes it: the record's own, and its resource's.
    attributes: str | None = None
    resource_attributes: str | None = None

    # JSON in UTF-8: the record as the source wrote it, and what it shares with its batch (OTLP's resource).
    payload: bytes | None = None
    resource: bytes | None = None

    scores: list[Score] | None = None  # These go to the table `scores`.


def prompt_label(name: str | None, version: str | None) -> str | None:
    """`support@v7`, or just the part that is known."""
    return f"{name}@{version}" if name and version else name or version


class Content(msgspec.Struct):
    """What a payload holds for a reader. It is worked out when a run is opened, never while ingesting."""

    input: Any = None
    output: Any = None
    attributes: dict[str, Any] = {}
