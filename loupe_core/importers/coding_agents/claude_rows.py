"""The rows of a Claude Code session log, decoded by type. Large values stay undecoded, and unused ones are skipped."""

import re
from typing import Any

import msgspec

from loupe_core.importers.conventions import read_usage
from loupe_core.importers.fields import count
from loupe_core.schema.spans import FAST, Span

NULL = msgspec.Raw(b"null")
# The rows around the conversation, which may come first in a file. Most of their types are words with hyphens.
_OTHER_TYPE = re.compile(r"[a-z]+(?:-[a-z]+)+|summary|mode|tag|relocated")
_OTHER_KEYS = ("sessionId", "leafUuid", "messageId")


class Block(msgspec.Struct, gc=False):
    type: Any = None
    text: msgspec.Raw = NULL
    id: Any = None
    name: Any = None
    input: msgspec.Raw = NULL
    tool_use_id: Any = None
    content: msgspec.Raw = NULL
    is_error: Any = None


class Message(msgspec.Struct, gc=False):
    content: msgspec.Raw
    id: Any = None
    model: Any = None
    stop_reason: Any = None
    usage: Any = None


class Progress(msgspec.Struct, gc=False, rename="camel"):
    """Some versions repeat each row of a sub-agent in the log of its parent."""

    type: Any = None
    agent_id: Any = None
    message: msgspec.Raw = NULL


class Row(msgspec.Struct, gc=False, rename="camel"):
    type: str
    uuid: str | None = None
    parent_uuid: str | msgspec.UnsetType | None = msgspec.UNSET
    session_id: str | None = None
    prompt_id: str | None = None
    agent_id: str | None = None
    request_id: str | None = None
    timestamp: Any = None
    message: Message | None = None
    data: Progress | None = None
    subtype: Any = None
    error: Any = None
    cwd: Any = None
    git_branch: Any = None
    version: Any = None
    forked_from: Any = None
    attribution_agent: Any = None
    is_sidechain: Any = None
    is_meta: Any = None
    is_api_error_message: Any = None
    cost_usd: Any = msgspec.field(default=None, name="costUSD")
    parent_tool_use_id: Any = msgspec.field(default=None, name="parentToolUseID")


decode_row = msgspec.json.Decoder(Row).decode
decode_blocks = msgspec.json.Decoder(list[Block] | str | None).decode


def is_conversation(value: dict[str, Any]) -> bool:
    """Qwen Code writes the same ids, but its messages have `parts`."""
    if not ("sessionId" in value and "uuid" in value and "parentUuid" in value):
        return False
    message = value.get("message")
    return not (isinstance(message, dict) and "parts" in message)


def is_other_row(value: dict[str, Any], *, in_log: bool) -> bool:
    """Titles, snapshots and so on. New types appear often, so inside a log any row of the session is accepted."""
    kind = value.get("type")
    if not isinstance(kind, str) or "id" in value or "message" in value:
        return False
    has_key = any(key in value for key in _OTHER_KEYS)
    return (has_key or "agentId" in value) if in_log else has_key and bool(_OTHER_TYPE.fullmatch(kind))


def read_counts(span: Span, usage: dict[str, Any]) -> None:
    """Anthropic's `input_tokens` leaves out both cache counts. Raises BadField."""
    get = usage.get
    read = span.cache_read_tokens = count(get("cache_read_input_tokens"), "cache_read_input_tokens")
    written = span.cache_write_tokens = count(get("cache_creation_input_tokens"), "cache_creation_input_tokens")
    if (fresh := count(get("input_tokens"), "input_tokens")) is not None or read or written:
        span.input_tokens = (fresh or 0) + (read or 0) + (written or 0)
    span.output_tokens = count(get("output_tokens"), "output_tokens")
    if hourly := _detail(usage, "cache_creation", "ephemeral_1h_input_tokens"):
        span.cache_write_1h_tokens = min(hourly, written or hourly)
    if thinking := _detail(usage, "output_tokens_details", "thinking_tokens"):
        span.reasoning_tokens = thinking
    span.web_searches = _detail(usage, "server_tool_use", "web_search_requests") or None
    tier = get("service_tier")
    span.service_tier = FAST if get("speed") == FAST else tier if tier and isinstance(tier, str) else None
    if iterations(usage, "compaction"):
        read_usage(span, usage)


def iterations(usage: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    """Billed work inside a request that its own counts leave out."""
    listed = usage.get("iterations")
    return [one for one in listed if isinstance(one, dict) and one.get("type") == kind] if type(listed) is list else []


def _detail(usage: dict[str, Any], group: str, name: str) -> int | None:
    details = usage.get(group)
    return count(details.get(name), name) if isinstance(details, dict) else None
