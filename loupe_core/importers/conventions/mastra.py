"""Mastra, beyond the `gen_ai.*` that it writes."""

from typing import Any

from loupe_core.importers.conventions.base import Convention, Unread


def _take(unread: Unread, side: str) -> Any:
    """Content is named after the span's type: `mastra.agent_run.input`."""
    return unread.attributes.pop(f"mastra.{unread.attributes.get('mastra.span.type')}.{side}", None)


CONVENTION = Convention(
    fields={
        "session": ["mastra.metadata.sessionId", "mastra.metadata.threadId"],
        "user": ["mastra.metadata.userId"],
        "tags": ["mastra.tags"],
    },
    content={"input": [lambda unread: _take(unread, "input")], "output": [lambda unread: _take(unread, "output")]},
)
