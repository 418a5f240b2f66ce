"""One run as objects, for reading it. Reports over many runs use frames instead."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from loupe_core.schema.dimensions import LABELS
from loupe_core.schema.spans import Kind, Outcome


class Run(BaseModel):
    """One trace id. `total_cost_usd` leaves out `unpriced_calls` and `calls_without_usage`, and may be None."""

    # A new dimension needs no field here: `run_from_row` passes its value on.
    model_config = ConfigDict(extra="allow")

    id: str
    name: str
    started_at: datetime
    ended_at: datetime
    status: Literal["ok", "error"]
    model: str | None = None
    total_input_tokens: int = 0
    total_output_tokens: int = 0
    total_cost_usd: float | None = None
    tags: list[str] = []
    parent_run_id: str | None = None
    forked_from_step: int | None = None
    agent: str = "unknown"
    outcome: Outcome = "ok"
    error: str | None = None  # Why it failed.
    unpriced_calls: int = 0
    calls_without_usage: int = 0
    service: str | None = None
    environment: str | None = None
    release: str | None = None
    session: str | None = None
    user: str | None = None
    attributes: dict[str, str] = {}


def run_from_row(row: Mapping[str, Any], **more: Any) -> Run:
    """The model for a row of `runs`, without the columns that only reports use."""
    fields = {name: row[name] for name in (*Run.model_fields, *LABELS) if name in row}
    fields["attributes"] = row.get("attributes") or {}
    return Run(**fields | more)


class Step(BaseModel):
    """One span of a run. Tokens and cost are the counted ones, so they can be summed over any steps.

    For an `llm` step, `input` is `{"messages": [...], "tools": [...] or None}` and `output` is one assistant
    message, both in OpenAI chat form. Either is None when the source recorded no content.
    """

    run_id: str
    idx: int
    parent_idx: int | None = None
    kind: Kind
    name: str
    started_at: datetime
    ended_at: datetime
    input: Any = None
    output: Any = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    span_id: str = ""
    tool: str | None = None
    provider: str | None = None
    prompt: str | None = None
    subagent: str | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None
    reasoning_tokens: int | None = None
    input_audio_tokens: int | None = None
    input_image_tokens: int | None = None
    input_video_tokens: int | None = None
    cache_read_audio_tokens: int | None = None
    cache_read_image_tokens: int | None = None
    output_audio_tokens: int | None = None
    output_image_tokens: int | None = None
    output_video_tokens: int | None = None
    web_searches: int | None = None
    service_tier: str | None = None
    counted: bool = True
    attributes: dict[str, Any] = {}


class Trace(BaseModel):
    """A run with its steps, in order of `idx`."""

    run: Run
    steps: list[Step]
