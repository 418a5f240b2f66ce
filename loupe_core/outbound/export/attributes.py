"""An exported span's attributes: `gen_ai.*` and OpenInference for any backend, and `loupe.*` for importing it again."""

from typing import Any, get_args

from loupe_core.importers import conventions
from loupe_core.importers.attribute_names import METADATA, attribute_name
from loupe_core.importers.attributes import EXPORTED
from loupe_core.importers.decoding import dumps
from loupe_core.importers.otlp import scores
from loupe_core.outbound.export.messages import gen_ai_messages, openinference_messages, text
from loupe_core.outbound.export.reading import Row
from loupe_core.schema.model import Run, Step
from loupe_core.schema.spans import Unbilled

Attributes = dict[str, Any]  # A value of None is left out.

# By role: `gen_ai.operation.name` and `openinference.span.kind`.
_OPERATIONS = {
    "llm": ("chat", "LLM"),
    "embedding": ("embeddings", "EMBEDDING"),
    "retrieval": ("retrieval", "RETRIEVER"),
    "tool": ("execute_tool", "TOOL"),
    "agent": ("invoke_agent", "AGENT"),
    "other": (None, "CHAIN"),
}
# Columns of `steps/`. Usage there is counted usage, and the cost is the stated one, never a list price.
_COLUMNS = {
    "model": ("gen_ai.request.model", "gen_ai.response.model", "llm.model_name"),
    "provider": ("gen_ai.provider.name", "llm.provider"),
    "service_tier": ("loupe.service_tier",),
    "tool": ("gen_ai.tool.name", "tool.name"),
    "input_tokens": ("gen_ai.usage.input_tokens", "llm.token_count.prompt"),
    "output_tokens": ("gen_ai.usage.output_tokens", "llm.token_count.completion"),
    "cache_read_tokens": ("gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"),
    "cache_write_tokens": ("gen_ai.usage.cache_creation.input_tokens", "llm.token_count.prompt_details.cache_write"),
    "cache_write_1h_tokens": ("loupe.usage.cache_write_1h_tokens",),
    "reasoning_tokens": ("gen_ai.usage.reasoning.output_tokens", "llm.token_count.completion_details.reasoning"),
    "input_audio_tokens": ("gen_ai.usage.audio.input_tokens", "llm.token_count.prompt_details.audio"),
    "input_image_tokens": ("gen_ai.usage.image.input_tokens",),
    "input_video_tokens": ("gen_ai.usage.video.input_tokens",),
    "cache_read_audio_tokens": ("gen_ai.usage.audio.cache_read.input_tokens",),
    "cache_read_image_tokens": ("gen_ai.usage.image.cache_read.input_tokens",),
    "output_audio_tokens": ("gen_ai.usage.audio.output_tokens", "llm.token_count.completion_details.audio"),
    "output_image_tokens": ("gen_ai.usage.image.output_tokens",),
    "output_video_tokens": ("gen_ai.usage.video.output_tokens",),
    "web_searches": ("loupe.usage.web_searches",),
    "reported_cost_usd": ("loupe.cost_usd", "llm.cost.total"),
    "kind": ("loupe.kind",),
    "idx": ("loupe.sequence",),
}


def run_attributes(run: Run) -> Attributes:
    return {
        "session.id": run.session,
        "gen_ai.conversation.id": run.session,
        "user.id": run.user,
        "tag.tags": run.tags or None,
        "loupe.run.tags": run.tags or None,
        "loupe.run.parent_run_id": run.parent_run_id,
        "loupe.run.forked_from_step": run.forked_from_step,
    }


def own_attributes(values: dict[str, str]) -> Attributes:
    """Attributes go under their own names, except those that an importer would read as something else."""
    plain = {name: value for name, value in values.items() if attribute_name(name) == name != METADATA}
    rest = {name: value for name, value in values.items() if name not in plain}
    return plain | {EXPORTED: text(rest or None)}


def score_attributes(score: Row, scope: str | None) -> Attributes:
    """Those of a GenAI evaluation event. `scope` says what the score judges, if that is not the event's span."""
    return {
        scores.NAME: score["name"],
        scores.VALUE: score["value"],
        scores.LABEL: score["label"],
        scores.COMMENT: score["comment"],
        scores.SCOPE: scope,
        scores.SCORE_ID: score["score_id"],
        scores.USER: score["user"],
        "session.id": score["session"] if scope == "session" else None,
    }


def step_attributes(step: Step, row: Row, source: Row) -> Attributes:
    """`row` is the step's row of `steps/`, and `source` that of `spans/`."""
    role = _role(step)
    operation, kind = _OPERATIONS[role]
    attributes = {key: row[column] for column, keys in _COLUMNS.items() for key in keys} | {
        "gen_ai.operation.name": operation,
        "openinference.span.kind": kind,
        "gen_ai.agent.name": source["agent"],
        "gen_ai.tool.call.id" if step.kind == "tool" else "gen_ai.response.id": source["call_id"],
        "embedding.model_name": step.model if role == "embedding" else None,
        "loupe.replayed": source["replayed"] or None,
        "loupe.unbilled": row["left_out"] if row["left_out"] in get_args(Unbilled) and row["twin_of"] is None else None,
        "loupe.open": source["ended_at"] is None or None,
        # One JSON value. As separate attributes, the source's token counts would be counted again.
        "metadata": text(step.attributes or None),
    }
    name, _, version = (row["prompt"] or "").rpartition("@")
    if name and version:
        attributes |= {"gen_ai.prompt.name": name, "gen_ai.prompt.version": version}
    else:
        attributes["gen_ai.prompt.name"] = row["prompt"]
    return attributes | _content(step)


def _role(step: Step) -> str:
    """A step that Loupe does not count is exported as a plain step, so that no backend counts it."""
    if not step.counted:
        return "other"
    return "embedding" if step.kind == "retrieval" and (step.model or step.input_tokens) else step.kind


def _content(step: Step) -> Attributes:
    """Write content in the conventions' attributes.

    If reading those back would change it, also add it as exact JSON.
    """
    if step.input is None and step.output is None:
        return {}
    if step.kind == "llm":
        readable = gen_ai_messages(step.input, step.output)
        more = openinference_messages(step.input, step.output)
    elif step.kind == "tool":
        readable = {"gen_ai.tool.call.arguments": text(step.input), "gen_ai.tool.call.result": text(step.output)}
        more = _values(step)
    else:
        readable, more = _values(step), {}
    attributes = {key: value for key, value in (readable | more).items() if value is not None}
    back = conventions.content(step.kind, attributes)
    for slot, value, returned in (("input", step.input, back.input), ("output", step.output, back.output)):
        if returned != value:
            attributes[f"loupe.{slot}"] = dumps(value).decode()
    return attributes


def _values(step: Step) -> Attributes:
    attributes = {}
    for slot, value in (("input", step.input), ("output", step.output)):
        if value is not None:
            attributes[f"{slot}.value"] = text(value)
            attributes[f"{slot}.mime_type"] = "text/plain" if isinstance(value, str) else "application/json"
    return attributes
