"""Codex's session logs, which it calls rollouts.

A fork, and some sub-agents, start with a copy of the parent's rows, often under new times. Those rows are skipped.
"""

from typing import Any

import msgspec

from loupe_core.importers.bad_fields import ignoring_bad_fields
from loupe_core.importers.coding_agents import codex_rows, steps
from loupe_core.importers.coding_agents.codex_rows import Payload, Row, decode_row, time_of_id, usage_counts
from loupe_core.importers.coding_agents.steps import ToolCall, Turn, derived_id
from loupe_core.importers.conventions.values import mapping, provider, tier
from loupe_core.importers.decoding import dumps, loads
from loupe_core.importers.fields import BadField, shown, text, timestamp
from loupe_core.importers.format import Format, Reader
from loupe_core.importers.report import FieldNote, Refuse, State
from loupe_core.schema.spans import Span
from loupe_core.schema.traits import Trait

NAME = "codex"
_TOOL_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_TOOL_RESULTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_COPY_PAUSE = 1_000_000  # Microseconds. Copied rows are written at once, and a model takes longer than this to answer.
_LONGEST_ERROR = 500


class _Reply(msgspec.Struct, gc=False):
    """The output of a model call whose usage has not been logged yet."""

    started_at: int
    ended_at: int
    web_searches: int = 0


class _Thread(msgspec.Struct):
    """What is kept from one read of a file to the next."""

    is_log: bool = False
    id: str | None = None
    created_at: int = 0
    session: str | None = None
    subagent: str | None = None
    release: str | None = None
    attributes: str | None = None
    provider: str | None = None
    model: str | None = None
    tier: str | None = None

    is_copying: bool = False
    first_own_ordinal: int | None = None
    last_row_at: int = 0

    turn: Turn | None = None
    turn_id: str | None = None
    calls: int = 0  # In this turn.
    input_at: int = 0  # When the model last got something to answer.
    reply: _Reply | None = None
    tools: dict[str, ToolCall] = {}

    totals: list[int] | None = None
    last_usage: list[int] | None = None
    # Newer versions log most calls twice, as rows of two types. This is the type and usage of a row without its pair.
    unpaired: tuple[str, list[int]] | None = None
    response_id: str | None = None


class _Log:
    def __init__(self, name: str, state: State) -> None:
        self._name, self._state, self._thread = name, state, msgspec.convert(state, _Thread)
        # Content that is not stored yet.
        self._prompt: Any = None
        self._items: list[dict[str, Any]] = []
        self._inputs: dict[str, Any] = {}

    def from_json(self, data: bytes, refuse: Refuse) -> list[Span] | None:
        if not self._thread.is_log:
            return None
        try:
            return self._read(decode_row(data), data, refuse)
        except msgspec.DecodeError:
            return None

    def from_value(self, value: dict[str, Any], refuse: Refuse) -> list[Span] | None:
        is_known = value.get("type") in codex_rows.FIRST_TYPES
        if not ("payload" in value and (is_known or (self._thread.is_log and "timestamp" in value))):
            return None
        self._thread.is_log = True
        try:
            return self._read(decode_row(data := dumps(value)), data, refuse)
        except msgspec.DecodeError as error:
            if is_known:
                refuse(f"{value['type']}: {error}; the record was left out")
            return []

    def finish(self, _: Refuse) -> list[Span]:
        thread, spans = self._thread, self._open_tools()
        if turn := thread.turn:
            if thread.reply and self._items:
                spans.append(turn.early_content(self._call_id(turn), thread.reply.ended_at, output=self._items))
            if turn.ended_at is None and self._prompt:
                spans.append(turn.early_content(turn.span_id, turn.started_at, input=self._prompt))
            spans += turn.spans(self._prompt)
        self._state.update(msgspec.to_builtins(thread))
        return spans

    def _read(self, row: Row, data: bytes, refuse: Refuse) -> list[Span]:
        if row.type not in codex_rows.FIRST_TYPES:
            return []
        payload = row.payload
        try:
            if not (at := timestamp(row.timestamp, "timestamp", strict=True)):
                raise BadField("timestamp is missing")
        except BadField as error:
            refuse(f"{row.type}: {error}; the record was left out")
            return []
        if row.type == "session_meta":
            return self._read_header(loads(data)["payload"], at)
        if self._thread.is_copying:
            self._thread.is_copying = self._is_copy(row, at)
        self._thread.last_row_at = at
        if row.type == "turn_context" or payload.type == "task_started":
            return self._read_context(payload, at)
        if row.type == "token_usage_record" or payload.type == "token_count":
            return self._read_usage(row, at, refuse)
        if row.type == "event_msg":
            return self._read_event(payload, at)
        return self._read_item(payload, at) if row.type == "response_item" and not self._thread.is_copying else []

    def _read_header(self, meta: dict[str, Any], at: int) -> list[Span]:
        old, thread_id = self._thread, text(meta.get("id"))
        if old.id and (thread_id == old.id or old.is_copying):  # The session was resumed, or this is its parent's.
            return []
        if old.id and not old.turn and abs(at - old.last_row_at) < _COPY_PAUSE:  # An old fork, which names no parent.
            old.is_copying = True
            return []
        spans = self._open_tools() + self._end_turn()
        source = meta.get("source")
        kind = source.get("subagent") if isinstance(source, dict) else None
        spawn = mapping(mapping(kind).get("thread_spawn"))
        parent = meta.get("parent_thread_id") or spawn.get("parent_thread_id")
        role = meta.get("agent_role") or spawn.get("agent_role") or mapping(kind).get("other") or kind
        stated, _ = ignoring_bad_fields(timestamp, meta.get("timestamp"), "timestamp")
        ordinal = meta.get("subagent_history_start_ordinal")
        self._thread = _Thread(
            is_log=True,
            id=thread_id,
            created_at=min(filter(None, (at, stated, time_of_id(thread_id)))),
            session=text(meta.get("session_id") or parent or thread_id),
            subagent=(role if isinstance(role, str) else "sub-agent") if kind or parent else None,
            release=text(meta.get("cli_version")),
            attributes=steps.run_attributes(
                steps.project_name(meta.get("cwd")), mapping(meta.get("git")).get("branch")
            ),
            provider=provider(meta.get("model_provider")),
            is_copying=bool(meta.get("forked_from_id") or parent),
            first_own_ordinal=ordinal if type(ordinal) is int else None,
            last_row_at=at,
        )
        return spans

    def _is_copy(self, row: Row, at: int) -> bool:
        """Use the best evidence that this version gives: the row's number, the age of its turn, or the row's time."""
        thread = self._thread
        if thread.first_own_ordinal is not None and type(row.ordinal) is int:
            return row.ordinal < thread.first_own_ordinal
        if turn_made_at := time_of_id(row.payload.turn_id or thread.turn_id):
            return turn_made_at < thread.created_at
        return at < thread.created_at or at - max(thread.last_row_at, thread.created_at) < _COPY_PAUSE

    def _read_context(self, payload: Payload, at: int) -> list[Span]:
        thread, spans = self._thread, []
        self._read_settings(payload.model, payload.service_tier)
        if (turn_id := text(payload.turn_id)) and turn_id != thread.turn_id:
            # Some versions log the prompt first.
            is_unused = thread.turn and thread.turn_id is None and thread.turn.ended_at is None
            prompt, spans = self._prompt if is_unused else None, self._end_turn()
            self._start_turn(at, turn_id)
            self._prompt = prompt
        turn = thread.turn
        if turn and thread.subagent and turn.ended_at is None and (root := text(payload.root_turn_id)):
            turn.run_id = root
        return spans

    def _read_settings(self, model: Any, service_tier: Any) -> None:
        self._thread.model = text(model) or self._thread.model
        self._thread.tier = tier(service_tier) or self._thread.tier

    def _read_event(self, payload: Payload, at: int) -> list[Span]:
        thread, kind = self._thread, payload.type
        if kind == "user_message":
            return self._read_prompt(payload.message, at)
        if kind == "item_completed" and (item := codex_rows.decode_item(payload.item)) and item.type == "UserMessage":
            return self._read_prompt(item.content, at)
        if kind == "thread_settings_applied":
            settings, thread.tier = mapping(payload.thread_settings), None
            self._read_settings(settings.get("model"), settings.get("service_tier"))
        if kind not in ("error", "task_complete", "turn_aborted") or thread.is_copying or not (turn := thread.turn):
            return []
        error = loads(payload.message) if kind == "error" else payload.error
        error = text(error.get("message") or error if isinstance(error, dict) else error)
        spans = [self._call(at)] if kind == "turn_aborted" and thread.reply else []
        if error or turn.ended_at is not None:
            turn.advance(at, error=error[:_LONGEST_ERROR] if error else turn.error)
        return spans

    def _read_prompt(self, prompt: msgspec.Raw, at: int) -> list[Span]:
        """Where turns have ids, a second prompt is one that the user added while the agent worked."""
        thread, spans = self._thread, []
        if thread.turn_id is None:
            spans = self._end_turn()
            self._start_turn(at)
        if thread.turn and thread.turn.ended_at is None:
            self._prompt = self._prompt or prompt
        thread.input_at = at
        return spans

    def _start_turn(self, at: int, turn_id: str | None = None) -> Turn:
        thread = self._thread
        # Some versions number the turns of each session from 1.
        run_id = turn_id if turn_id and len(turn_id) >= 32 else derived_id(thread.id or self._name, turn_id, at)
        turn = Turn(NAME, run_id, at, name=thread.subagent or NAME, session=thread.session, release=thread.release)
        turn.attributes = thread.attributes
        if thread.subagent:
            turn.span_id = f"agent-{derived_id(thread.id, run_id)[:16]}"
        thread.turn, thread.turn_id, thread.calls, thread.input_at = turn, turn_id, 0, at
        return turn

    def _end_turn(self) -> list[Span]:
        thread = self._thread
        spans = thread.turn.spans(self._prompt) if thread.turn else []
        thread.turn, thread.reply, self._prompt, self._items = None, None, None, []
        return spans

    def _working_turn(self, at: int) -> Turn:
        turn = self._thread.turn or self._start_turn(self._thread.input_at or at)
        turn.advance(at)
        return turn

    def _read_item(self, payload: Payload, at: int) -> list[Span]:
        thread, kind, call_id = self._thread, payload.type, text(payload.call_id)
        if kind in _TOOL_RESULTS:
            thread.input_at = at
            if not call_id or not (call := thread.tools.pop(call_id, None)):
                return []
            span = call.span(call_id, self._inputs.pop(call_id, None), payload.output, at)
            span.error = codex_rows.tool_error(payload.output)
            span.error_is_content = bool(span.error)
            if thread.turn and thread.turn.run_id == call.turn.run_id:
                thread.turn.advance(at)
            return [span]
        if kind in _TOOL_CALLS and call_id:
            name, given = text(payload.name) or kind.removesuffix("_call"), payload.tool_input()
            thread.tools[call_id], self._inputs[call_id] = ToolCall(self._working_turn(at), name, at), given
            item = {"type": "function_call", "call_id": call_id, "name": name, "arguments": given}
        elif kind == "reasoning":
            item = {"type": kind, "summary": payload.summary, "content": payload.content}
        elif kind == "message" and payload.role == "assistant":
            item = {"role": "assistant", "content": payload.content}
        elif kind == "web_search_call":
            item = {"type": kind, "id": str(at), "action": payload.action}
        else:
            return []
        self._working_turn(at)
        reply = thread.reply = thread.reply or _Reply(min(thread.input_at, at), at)
        reply.ended_at = at
        reply.web_searches += kind == "web_search_call" and mapping(payload.action).get("type") == "search"
        self._items.append(item)
        return []

    def _read_usage(self, row: Row, at: int, refuse: Refuse) -> list[Span]:
        thread, info = self._thread, mapping(row.payload.info)
        stated = (row.payload.usage or info.get("last_token_usage"), info.get("total_token_usage"))
        (usage, totals), ignored = ignoring_bad_fields(lambda: tuple(map(usage_counts, stated)))
        for message in dict.fromkeys(ignored):
            refuse(FieldNote(f"the usage at {shown(row.timestamp)}: {message}; the field was ignored"))
        if totals:
            usage = self._new_usage(usage, totals)
        response_id = text(row.payload.response_id)
        if thread.is_copying or not (usage and any(usage)) or (response_id and response_id == thread.response_id):
            return []
        thread.response_id = response_id or thread.response_id
        if thread.unpaired and thread.unpaired[0] != row.type and thread.unpaired[1] == usage:
            thread.unpaired = None
            return []
        thread.unpaired = (row.type, usage)
        span = self._call(at, model=text(row.payload.model or info.get("model")), usage=stated[0])
        span.call_id = response_id
        span.input_tokens, span.cache_read_tokens, written, span.output_tokens, span.reasoning_tokens = usage
        span.cache_write_tokens = written or None
        return [span]

    def _new_usage(self, usage: list[int] | None, totals: list[int]) -> list[int] | None:
        """None if Codex has only repeated its counters, as it does when the rate limits change."""
        thread = self._thread
        growth = [now - then for now, then in zip(totals, thread.totals or [0] * len(totals), strict=True)]
        is_repeat = not any(growth) or (usage is not None and growth != usage == thread.last_usage)
        thread.totals, thread.last_usage = totals, usage
        return None if is_repeat else usage or (growth if min(growth) >= 0 else totals)

    def _call(self, at: int, *, model: str | None = None, usage: Any = None) -> Span:
        thread, turn = self._thread, self._working_turn(at)
        reply, model = thread.reply or _Reply(min(thread.input_at, at), at), model or thread.model
        span = turn.step(self._call_id(turn), "llm", model, reply.started_at, reply.ended_at)
        span.request_model, span.provider, span.service_tier = model, thread.provider, thread.tier
        span.scope, span.web_searches = NAME, reply.web_searches or None
        span.payload = dumps({"output": self._items, "usage": usage})
        thread.calls, thread.reply, self._items = thread.calls + 1, None, []
        thread.input_at = max(thread.input_at, reply.ended_at)
        return span

    def _call_id(self, turn: Turn) -> str:
        return f"{turn.span_id}-call-{self._thread.calls + 1}"

    def _open_tools(self) -> list[Span]:
        inputs, self._inputs = self._inputs, {}
        return [self._thread.tools[call_id].span(call_id, given) for call_id, given in inputs.items()]


def _reader(name: str, state: State) -> Reader:
    log = _Log(name, state)
    return Reader(from_value=log.from_value, from_json=log.from_json, finish=log.finish)


FORMAT = Format(
    name=NAME,
    title="Codex",
    version=1,
    reader=_reader,
    splittable=False,
    traits=[Trait.TAGS_RUNS, Trait.TOOL_TIMES_INCLUDE_WAITS],
    content=steps.content,
)
