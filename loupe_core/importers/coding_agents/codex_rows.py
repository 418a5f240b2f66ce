"""The rows of a Codex session log, decoded by type, and what single rows say."""

import re
from typing import Any

import msgspec

from loupe_core.importers import failures
from loupe_core.importers.decoding import loads, unwrapped
from loupe_core.importers.fields import EARLIEST, count

FIRST_TYPES = ("session_meta", "turn_context", "event_msg", "response_item", "compacted", "token_usage_record")
_NULL = msgspec.Raw(b"null")
_USAGE_KEYS = (
    "input_tokens",
    "cached_input_tokens",
    "cache_write_input_tokens",
    "output_tokens",
    "reasoning_output_tokens",
)
_UUID_7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")
# Codex writes no flag for a failed tool call. These are the ways in which its result starts or ends.
_HEADER = r"(?:(?:Chunk ID|Wall time|Total output lines)[^\n]*\n)*"
_FAILED = re.compile(
    rf"{_HEADER}(?:Exit code:|Process exited with code) -?[1-9]"
    r"|apply_patch verification failed|failed in sandbox|execution error|Script failed|\w+ failed: "
    r"|failed to parse function arguments|unsupported call"
)
_MAY_BE_FLAGGED = re.compile(rb'exit_code\\*": ?-?[1-9]|isError\\*": ?true')
_OUTPUT = "\nOutput:\n"


class Payload(msgspec.Struct, gc=False):
    """The fields of all row types."""

    type: Any = None
    role: Any = None
    turn_id: Any = None
    root_turn_id: Any = None
    model: Any = None
    service_tier: Any = None
    thread_settings: Any = None
    info: Any = None
    usage: Any = None
    response_id: Any = None
    error: Any = None
    call_id: Any = None
    name: Any = None
    action: Any = None
    message: msgspec.Raw = _NULL
    item: msgspec.Raw = _NULL
    content: msgspec.Raw = _NULL
    summary: msgspec.Raw = _NULL
    arguments: msgspec.Raw = _NULL
    input: msgspec.Raw = _NULL
    output: msgspec.Raw = _NULL

    def tool_input(self) -> Any:
        return next((raw for raw in (self.arguments, self.input) if raw != _NULL), self.action)


class Row(msgspec.Struct, gc=False):
    type: str
    timestamp: Any
    payload: Payload
    ordinal: Any = None


class Item(msgspec.Struct, gc=False):
    type: Any = None
    content: msgspec.Raw = _NULL


decode_row = msgspec.json.Decoder(Row).decode
decode_item = msgspec.json.Decoder(Item | None).decode


def usage_counts(usage: Any) -> list[int] | None:
    """Input, cache reads, cache writes, output and reasoning. Raises BadField."""
    return [count(usage.get(key), key) or 0 for key in _USAGE_KEYS] if isinstance(usage, dict) else None


def time_of_id(value: Any) -> int | None:
    """When an id was made, in microseconds, if it is a UUID of version 7."""
    found = _UUID_7.match(value) if isinstance(value, str) else None
    return at if found and (at := int(found[1] + found[2], 16) * 1000) >= EARLIEST else None


def tool_error(output: msgspec.Raw) -> str | None:
    """The exit code and the start of the result, if the tool call failed."""
    data = bytes(output)
    head = data[:300].decode(errors="ignore").removeprefix('[{"type":"input_text","text":').removeprefix('"')
    if not (_FAILED.match(head.replace("\\n", "\n")) or _MAY_BE_FLAGGED.search(data, max(len(data) - 200, 0))):
        return None
    result = unwrapped(loads(data))
    if isinstance(result, dict):
        code = result["metadata"].get("exit_code") if isinstance(result.get("metadata"), dict) else None
        if code:
            return failures.result_text(f"Exit code {code}\n{result.get('output') or ''}")
        return failures.result_text(result) if result.get("isError") is True else None
    if isinstance(result, list):
        result = "\n".join(str(part.get("text") or "") for part in result if isinstance(part, dict))
    if not (isinstance(result, str) and _FAILED.match(result)):
        return None
    header, _, body = result.partition(_OUTPUT)
    if found := re.search(r"(?:Exit code:|exited with code) (-?\d+)", header):
        result = f"Exit code {found[1]}\n{body}"  # Without the times and ids, which differ on every call.
    return failures.result_text(result)
