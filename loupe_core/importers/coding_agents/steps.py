"""What the logs of all coding agents share: turns and tool calls, which take several rows, and their payloads.

A log may be read in pieces, and a reader's state holds no content. So at the end of a piece a reader stores the steps
that are still going on, and later stores them again under the same ids. `assemble` merges the copies. Content whose
step is not complete yet is stored as a `log` record of that step.
"""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from loupe_core.importers import messages
from loupe_core.importers.decoding import dumps, loads, unwrapped
from loupe_core.schema.attributes import pack
from loupe_core.schema.spans import Content, Kind, Span

TOP = "turn"  # The span id of a run's top step.
_WORKTREE = re.compile(r"/(?:\.claude/|\.)worktrees/.*")


class Turn(msgspec.Struct, gc=False):
    """What an agent, or a sub-agent, did for one prompt."""

    format: str
    run_id: str
    started_at: int
    span_id: str = TOP
    name: str | None = None
    session: str | None = None
    release: str | None = None
    attributes: str | None = None
    ended_at: int | None = None  # None until the agent has done something. A command such as `/clear` makes no run.
    error: str | None = None

    def step(self, span_id: str, kind: Kind, name: str | None, started_at: int, ended_at: int | None) -> Span:
        return Span(
            self.format,
            self.run_id,
            span_id,
            self.span_id,
            kind=kind,
            name=name,
            started_at=started_at,
            ended_at=ended_at,
            service=self.format,
            session=self.session,
        )

    def spans(self, prompt: Any) -> list[Span]:
        """The turn's own step. It ends with its latest event, because not every version logs the end of a turn."""
        if self.ended_at is None:
            return []
        span = self.step(self.span_id, "agent", self.name, self.started_at, self.ended_at)
        span.parent_id = None if self.span_id == TOP else TOP
        span.run_name, span.release, span.attributes = self.format, self.release, self.attributes
        span.error, span.payload = self.error, dumps({"input": prompt})
        return [span]

    def early_content(self, span_id: str, at: int, **content: Any) -> Span:
        span = Span(self.format, self.run_id, span_id, record="log", started_at=at, payload=dumps(content))
        span.service, span.session, span.attributes = self.format, self.session, self.attributes  # For `prune`.
        return span

    def advance(self, at: int, *, error: str | None = None) -> None:
        self.ended_at, self.error = max(self.ended_at or at, at), error


class ToolCall(msgspec.Struct, gc=False):
    """A tool call that waits for its result."""

    turn: Turn
    name: str | None
    started_at: int

    def span(self, call_id: str, given: Any, result: Any = None, ended_at: int | None = None) -> Span:
        span = self.turn.step(call_id, "tool", self.name, self.started_at, ended_at)
        span.tool, span.call_id, span.payload = self.name, call_id, dumps({"input": given, "output": result})
        return span


def derived_id(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def project_name(folder: Any) -> str | None:
    """The last part of the working directory. A worktree inside a project belongs to that project."""
    if not isinstance(folder, str):
        return None
    return _WORKTREE.sub("", folder.replace("\\", "/")).rstrip("/").rpartition("/")[2] or None


def run_attributes(project: str | None, branch: Any) -> str | None:
    return pack((("project", project or ""), ("branch", branch if isinstance(branch, str) else "")))


def content(kind: Kind, payload: str, _resource: str | None, logs: Sequence[str]) -> Content:
    """A model call has only a reply, because the logs do not record requests. Its parts are listed by their rows."""
    stored = loads(payload)
    records = [*map(loads, logs), stored]
    given = next((record["input"] for record in records if record.get("input")), None)
    rest = {key: value for key, value in stored.items() if key not in ("input", "output") and value is not None}
    if kind == "llm":
        rows = {dumps(row): row for record in records for row in record.get("output") or ()}
        return Content(None, messages.as_reply(list(rows.values())), rest)
    return Content(_readable(given), _readable(stored.get("output")), rest)


def _readable(value: Any) -> Any:
    is_blocks = isinstance(value, list) and all(isinstance(block, dict) and "type" in block for block in value)
    return messages.plain_content(value) if is_blocks else unwrapped(value)
