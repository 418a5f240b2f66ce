"""Claude Code's session logs.

All ids come from the rows, so the copies in a resumed or forked session are the same spans again. A sub-agent's file
finds its run by the turn's `promptId`, and its place in that run by a hash of the prompt that it was given.
"""

from typing import Any

import msgspec

from loupe_core.importers import failures
from loupe_core.importers.bad_fields import read_despite_bad_fields
from loupe_core.importers.coding_agents import claude_rows, steps
from loupe_core.importers.coding_agents.claude_rows import Block, Message, Row, decode_blocks, decode_row
from loupe_core.importers.coding_agents.steps import ToolCall, Turn, derived_id
from loupe_core.importers.decoding import dumps, loads
from loupe_core.importers.fields import BadField, amount, shown, text, timestamp
from loupe_core.importers.format import Format, Reader
from loupe_core.importers.report import Refuse, State
from loupe_core.schema.spans import Span
from loupe_core.schema.traits import Trait

NAME = "claude-code"
_MAIN = ""  # The key of the user's own conversation. A sub-agent's is its id.
_AGENT_TOOLS = ("Task", "Agent")
_NO_MODEL = "<synthetic>"
_NOT_PROMPTS = ("[Request interrupted", "<local-command-", "<bash-")
_OTHER_HOSTS = ("msg_bdrk_", "msg_vrtx_")
# The log of a `/btw` question repeats the conversation so far, with the same usage under other request ids.
_SIDE_QUESTION = "side_question"
_LONGEST_ERROR = 500


class _Chain(msgspec.Struct, gc=False):
    """One conversation in a log: the user's, or a sub-agent's."""

    turn: Turn
    last_at: int  # Of its latest row. The next model call starts then.
    is_shared: bool = False  # The turn and its sub-agents can name the same run.
    is_repeat: bool = False  # Another file has the original rows.
    message_id: str | None = None
    message_started_at: int = 0


class _Subagent(msgspec.Struct, gc=False):
    span_id: str
    name: str | None


class _Memory(msgspec.Struct):
    """What is kept from one read of a file to the next."""

    is_log: bool = False
    project: str | None = None
    chains: dict[str, _Chain] = {}
    tools: dict[str, ToolCall] = {}
    subagents: dict[str, _Subagent] = {}  # By the id of the tool call that started each.
    # In version 1, sub-agents have no ids, and their rows are mixed. This gives the chain of each one's latest row.
    leaves: dict[str, str] = {}


class _Log:
    def __init__(self, state: State) -> None:
        self._state, self._memory = state, msgspec.convert(state, _Memory)
        # Content that is not stored yet. The first two are by chain.
        self._prompts: dict[str, Any] = {}
        self._replies: dict[str, list[Row]] = {}
        self._inputs: dict[str, Any] = {}
        self._active: set[str] = set()

    def from_json(self, data: bytes, refuse: Refuse) -> list[Span] | None:
        if not self._memory.is_log:
            return None
        try:
            row = decode_row(data)
            return self._read(row, refuse) if row.session_id and row.parent_uuid is not msgspec.UNSET else None
        except msgspec.DecodeError:
            return None

    def from_value(self, value: dict[str, Any], refuse: Refuse) -> list[Span] | None:
        if not claude_rows.is_conversation(value):
            if not claude_rows.is_other_row(value, in_log=self._memory.is_log):
                return None
            self._memory.is_log = True
            return []
        self._memory.is_log = True
        try:
            return self._read(decode_row(dumps(value)), refuse)
        except msgspec.DecodeError as error:
            if value.get("type") in ("user", "assistant"):
                refuse(f"row {shown(value['uuid'])}: {error}; the record was left out")
            return []

    def finish(self, refuse: Refuse) -> list[Span]:
        spans = []
        for key in sorted(self._active):
            chain = self._memory.chains[key]
            if (rows := self._replies.get(key)) and chain.message_id:  # More rows of this reply may follow.
                spans.append(chain.turn.early_content(chain.message_id, chain.last_at, output=_parts(rows)))
            if chain.turn.ended_at is None and (prompt := self._prompts.get(key)):
                spans.append(chain.turn.early_content(chain.turn.span_id, chain.turn.started_at, input=prompt))
            spans += self._end_turn(key, refuse)
        for call_id, given in self._inputs.items():
            spans += self._tool_spans(call_id, given)
        self._state.update(msgspec.to_builtins(self._memory))
        return spans

    def _read(self, row: Row, refuse: Refuse, *, repeated_for: _Subagent | None = None) -> list[Span]:
        """Raises DecodeError, before it changes anything."""
        if row.type == "progress" and row.data and row.data.type == "agent_progress":
            return self._read_progress(row, refuse)
        is_message = row.type in ("user", "assistant")
        blocks = decode_blocks(row.message.content) if is_message and row.message else None
        key = self._key(row)
        if not is_message and row.subtype != "api_error":
            return []
        try:
            if is_message and not row.message:
                raise BadField("message is missing")
            if not (at := timestamp(row.timestamp, "timestamp", strict=True)):
                raise BadField("timestamp is missing")
        except BadField as error:
            refuse(f"row {shown(row.uuid)}: {error}; the record was left out")
            return []
        self._memory.project = self._memory.project or steps.project_name(row.cwd)
        spans = []
        prompt = _prompt(row, blocks) if row.type == "user" else None
        if self._starts_turn(key, row, prompt):
            spans = self._end_turn(key, refuse)
            self._start_turn(key, row, at, prompt, repeated_for)
        chain = self._memory.chains[key]
        self._active.add(key)
        if row.type == "user":
            if prompt is not None and row.message and chain.turn.ended_at is None:
                self._prompts.setdefault(key, row.message.content)
            spans += self._tool_results(chain, blocks, at)
        elif not row.message or row.message.model == _NO_MODEL:
            if row.is_api_error_message or not row.message:
                spans.append(_api_error(chain.turn, row, blocks, at))
        else:
            spans += self._reply(key, row, row.message, at, refuse)
            if not isinstance(blocks, str) and _SIDE_QUESTION not in key:
                self._tool_calls(chain.turn, blocks or (), at)
        chain.last_at = at
        return spans

    def _read_progress(self, outer: Row, refuse: Refuse) -> list[Span]:
        assert outer.data
        row = decode_row(outer.data.message)
        if row.type not in ("user", "assistant") or not (agent_id := text(outer.data.agent_id)):
            return []
        main = self._memory.chains.get(_MAIN)
        row = msgspec.structs.replace(
            outer,
            type=row.type,
            uuid=row.uuid,
            message=row.message,
            request_id=row.request_id,
            timestamp=row.timestamp or outer.timestamp,
            is_api_error_message=row.is_api_error_message,
            agent_id=agent_id,
            is_sidechain=True,
            prompt_id=main.turn.run_id if main and main.is_shared else None,
        )
        known = self._memory.subagents.get(str(outer.parent_tool_use_id))
        return self._read(row, refuse, repeated_for=known or _Subagent("", None))

    def _key(self, row: Row) -> str:
        if not row.is_sidechain:
            return _MAIN
        if row.agent_id:
            return row.agent_id
        leaves = self._memory.leaves
        key = leaves[row.uuid or ""] = leaves.pop(row.parent_uuid or "", "") or row.uuid or "sidechain"
        return key

    def _starts_turn(self, key: str, row: Row, prompt: str | None) -> bool:
        if (chain := self._memory.chains.get(key)) is None:
            return True
        if key != _MAIN and prompt is None:
            return False
        if row.prompt_id and _SIDE_QUESTION not in key:
            return row.prompt_id != chain.turn.run_id
        return prompt is not None and (key == _MAIN or _SIDE_QUESTION in key)

    def _start_turn(self, key: str, row: Row, at: int, prompt: str | None, repeated_for: _Subagent | None) -> None:
        memory = self._memory
        forked_from = row.forked_from.get("sessionId") if isinstance(row.forked_from, dict) else None
        turn = Turn(
            NAME,
            row.prompt_id or row.uuid or derived_id(row.session_id, at),
            at,
            name=NAME,
            session=text(forked_from or row.session_id),
            release=text(row.version),
            attributes=steps.run_attributes(memory.project, row.git_branch),
        )
        chain = _Chain(turn, at, is_shared=bool(row.prompt_id), is_repeat=repeated_for is not None)
        if _SIDE_QUESTION in key:
            turn.run_id, chain.is_repeat = derived_id(key, row.uuid), True
        elif key != _MAIN:
            turn.span_id, turn.name = _subagent_id(prompt or key), repeated_for.name if repeated_for else None
            if not row.agent_id and (main := memory.chains.get(_MAIN)):
                turn.run_id, chain.is_shared = main.turn.run_id, True
            elif not row.prompt_id:  # Nothing in these versions names the parent's turn, so it is a run of its own.
                turn.run_id = derived_id(key, turn.span_id)
        memory.chains[key] = chain

    def _end_turn(self, key: str, refuse: Refuse) -> list[Span]:
        if (chain := self._memory.chains.get(key)) is None:
            return []
        calls, own = self._end_reply(key, refuse), chain.turn.spans(self._prompts.pop(key, None))
        if _SIDE_QUESTION in key:  # Without a top step, a run of repeated calls counts in no rate.
            for call in calls:
                call.parent_id = None
            return calls
        if key != _MAIN and chain.is_shared:
            for span in own:  # An open copy gives way to the parent's, which knows the tool call above it.
                span.ended_at = span.error = None
        return calls + own

    def _reply(self, key: str, row: Row, message: Message, at: int, refuse: Refuse) -> list[Span]:
        """One reply is several rows, with tool results among them. It is complete when the next one starts."""
        chain, spans = self._memory.chains[key], []
        if (message_id := text(message.id) or row.request_id or row.uuid) != chain.message_id:
            spans = self._end_reply(key, refuse)
            chain.message_id, chain.message_started_at = message_id, min(chain.last_at, at)
        row.timestamp = at
        self._replies.setdefault(key, []).append(row)
        chain.turn.advance(at)
        if row.attribution_agent and key != _MAIN:
            chain.turn.name = chain.turn.name or text(row.attribution_agent)
        return spans

    def _end_reply(self, key: str, refuse: Refuse) -> list[Span]:
        if not (rows := self._replies.pop(key, None)):
            return []
        chain = self._memory.chains[key]
        try:
            calls = [_call(key, chain, rows)]
        except BadField:
            calls = read_despite_bad_fields(_call, key, chain, rows, name=f"row {shown(rows[-1].uuid)}", refuse=refuse)
        message = rows[-1].message
        if calls and message and isinstance(message.usage, dict) and message.usage.get("iterations"):
            for number, usage in enumerate(claude_rows.iterations(message.usage, "advisor_message")):
                calls += read_despite_bad_fields(_advisor, calls[0], number, usage, name="an advisor", refuse=refuse)
        return calls

    def _tool_calls(self, turn: Turn, blocks: Any, at: int) -> None:
        for block in blocks:
            if block.type == "tool_use" and (call_id := text(block.id)):
                self._memory.tools[call_id] = ToolCall(turn, text(block.name), at)
                self._inputs[call_id] = block.input
                given = loads(block.input) if block.name in _AGENT_TOOLS else None
                if isinstance(given, dict) and isinstance(prompt := given.get("prompt"), str):
                    name = text(given.get("subagent_type")) or "general-purpose"
                    self._memory.subagents[call_id] = _Subagent(_subagent_id(prompt), name)

    def _tool_results(self, chain: _Chain, blocks: list[Block] | str | None, at: int) -> list[Span]:
        spans = []
        for block in blocks if isinstance(blocks, list) else ():
            if block.type == "tool_result" and (call_id := str(block.tool_use_id)) in self._memory.tools:
                found = self._tool_spans(call_id, self._inputs.pop(call_id, None), block.content, at)
                if block.is_error:
                    reason = failures.result_text(loads(block.content))
                    found[0].error, found[0].error_is_content = reason or "error", bool(reason)
                if self._memory.tools.pop(call_id).turn.run_id == chain.turn.run_id:
                    chain.turn.advance(at)
                self._memory.subagents.pop(call_id, None)
                spans += found
        return spans

    def _tool_spans(self, call_id: str, given: Any, result: Any = None, ended_at: int | None = None) -> list[Span]:
        call = self._memory.tools[call_id]
        spans = [call.span(call_id, given, result, ended_at)]
        if subagent := self._memory.subagents.get(call_id):
            span = call.turn.step(subagent.span_id, "agent", subagent.name, call.started_at, ended_at)
            span.parent_id, span.updated_at = call_id, call.started_at
            spans.append(span)
        return spans


def _prompt(row: Row, blocks: list[Block] | str | None) -> str | None:
    """The text with which a user's row starts, or None if the row is a tool result or Claude Code's own remark."""
    if row.is_meta or not blocks:
        return None
    if not isinstance(blocks, str):
        if any(block.type == "tool_result" for block in blocks):
            return None
        blocks = next((text(loads(block.text)) for block in blocks if block.type == "text"), None) or ""
    return None if blocks.startswith(_NOT_PROMPTS) else blocks


def _subagent_id(prompt: str) -> str:
    return f"agent-{derived_id(prompt.strip())[:16]}"


def _parts(rows: list[Row]) -> list[dict[str, Any]]:
    return [{"role": "assistant", "content": row.message.content} for row in rows if row.message]


def _call(key: str, chain: _Chain, rows: list[Row]) -> Span:
    """The last row of a reply has its final usage. Raises BadField."""
    row = rows[-1]
    assert row.message
    message, model, message_id = row.message, text(row.message.model), chain.message_id or ""
    span = chain.turn.step(message_id, "llm", model, chain.message_started_at, row.timestamp)
    span.response_model, span.run_name = model, NAME
    if (model or "").startswith("claude") and not message_id.startswith(_OTHER_HOSTS):
        span.provider = "anthropic"
    # Each file counts as its own instrumentation. So a copy that lands in another run is still found as a twin.
    span.scope = f"{NAME}/{row.session_id}/{key}{'/repeated' * chain.is_repeat}"
    if _SIDE_QUESTION not in key:
        span.call_id = row.request_id or message_id  # Claude Code's telemetry has only the request id.
    span.updated_at = None if chain.is_repeat else row.timestamp
    if isinstance(message.usage, dict):
        claude_rows.read_counts(span, message.usage)
    if row.cost_usd is not None:
        span.reported_cost_usd = amount(row.cost_usd, "costUSD") or None
    details = {"message_id": message.id, "request_id": row.request_id, "stop_reason": message.stop_reason}
    span.payload = dumps({"output": _parts(rows), "usage": message.usage, **details})
    return span


def _advisor(call: Span, number: int, usage: dict[str, Any]) -> Span:
    """A second model that the first one asked for advice, at its own prices. Raises BadField."""
    model = text(usage.get("model"))
    span = Span(NAME, call.run_id, f"{call.span_id}-advisor-{number}", call.parent_id, kind="llm", name="advisor")
    span.started_at, span.ended_at, span.updated_at = call.started_at, call.ended_at, call.updated_at
    span.service, span.session, span.scope, span.provider = NAME, call.session, call.scope, call.provider
    span.response_model, span.payload = model, dumps({"usage": usage})
    span.call_id = call.call_id and span.span_id
    claude_rows.read_counts(span, usage)
    return span


def _api_error(turn: Turn, row: Row, blocks: list[Block] | str | None, at: int) -> Span:
    """A request that will be retried has a `system` row. One that ends the turn has a reply that no model wrote."""
    reason = _prompt(row, blocks) if row.message else _error_text(row.error)
    span = turn.step(row.uuid or derived_id(at), "other", "API error", at, at)
    span.error = (reason or "error")[:_LONGEST_ERROR]
    turn.advance(at, error=span.error if row.message else None)
    return span


def _error_text(error: Any) -> str | None:
    """The innermost message. The object around it also has the response's headers."""
    status = error.get("status") if isinstance(error, dict) else None
    while isinstance(error, dict):
        error = error.get("error") or error.get("message") or error.get("cause") or error.get("code")
    return " ".join(str(part) for part in (status, error) if part) or None


def _reader(_name: str, state: State) -> Reader:
    log = _Log(state)
    return Reader(from_value=log.from_value, from_json=log.from_json, finish=log.finish)


FORMAT = Format(
    name=NAME,
    title="Claude Code",
    version=1,
    reader=_reader,
    splittable=False,
    traits=[Trait.TAGS_RUNS, Trait.TOOL_TIMES_INCLUDE_WAITS],
    content=steps.content,
)
