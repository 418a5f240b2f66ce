"""Synthetic session logs in the shapes of Claude Code and Codex, with the totals that they should give."""

import json
import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta

START = datetime(2026, 9, 1, 9, tzinfo=UTC)
CLAUDE_MODEL, CODEX_MODEL = "claude-sonnet-4-5-20250929", "gpt-5"
TOTALS = ("runs", "llm_calls", "input_tokens", "output_tokens", "cache_read_tokens", "tool_calls", "tool_errors")


def as_lines(rows):
    return "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()


class _Session:
    """`files` has the rows by path within the agent's folder. `text(rng)` makes a prompt, a reply or a result."""

    def __init__(self, rng, *, start=START, text=lambda rng: f"text {rng.getrandbits(40):x}"):
        self.rng, self.now, self._text = rng, start, text
        self.files, self.totals = {}, Counter()

    def text(self):
        return self._text(self.rng)

    def new_id(self):
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def tick(self, seconds=None):
        self.now += timedelta(seconds=round(self.rng.uniform(1.5, 6), 3) if seconds is None else seconds)
        return self.now.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class ClaudeSession(_Session):
    """`layout` is that of sub-agents: `inline` as in version 1, in `files` of their own, or `linked` by promptId."""

    def __init__(self, rng, layout="linked", **options):
        super().__init__(rng, **options)
        self.layout, self.prompt_id = layout, None
        self._open([{"type": "file-history-snapshot", "messageId": self.new_id(), "snapshot": {}}])

    def _open(self, rows):
        self.id = self.new_id()
        self.rows = self.files[f"projects/-work-shop/{self.id}.jsonl"] = rows

    def resume(self):
        """A new file that starts with the rows so far, under a new session id."""
        self._open(list(self.rows))
        self.rows[:] = [row | {"sessionId": self.id} if "uuid" in row else row for row in self.rows]

    def turn(self, prompt=None, *, calls=3, subagent=False):
        self.prompt_id = self.new_id() if self.layout == "linked" else None
        self.totals["runs"] += 1
        self._converse(self.rows, {}, prompt or self.text(), calls, subagent=subagent)

    def side_question(self):
        """`/btw` repeats the conversation under other request ids, and then asks."""
        agent = {"isSidechain": True, "agentId": f"aside_question-{self.rng.getrandbits(32):x}"}
        repeated = [row for row in self.rows if row["type"] in ("user", "assistant") and not row["isSidechain"]]
        rows = [row | agent | {"requestId": self.new_id(), "promptId": self.prompt_id} for row in repeated]
        self.files[f"projects/-work-shop/{self.id}/subagents/agent-{agent['agentId']}.jsonl"] = rows
        self._converse(rows, agent, self.text(), 1)

    def add(self, rows, kind, fields=None, **message):
        fields = fields or {}
        earlier = (row for row in reversed(rows) if row.get("isSidechain") == bool(fields.get("isSidechain")))
        row = {
            "parentUuid": next(earlier, {}).get("uuid"),
            "isSidechain": False,
            "cwd": "/work/shop",
            "sessionId": self.id,
            "version": "2.1.200",
            "gitBranch": "main",
            "type": kind,
            **({"promptId": self.prompt_id} if self.prompt_id and kind == "user" else {}),
            **({"message": {"role": kind, **message}} if message else {}),
            "uuid": self.new_id(),
            "timestamp": self.tick(),
            **fields,
        }
        rows.append(row)
        return row

    def _converse(self, rows, agent, prompt, calls, *, subagent=False):
        self.add(rows, "user", agent | ({"parentUuid": None} if agent else {}), content=prompt)
        for left in reversed(range(calls)):
            tool = None if not left else "Task" if subagent and left == 1 else "Bash"
            self._call(rows, agent, tool)

    def _call(self, rows, agent, tool):
        rng = self.rng
        fresh, read, written, output = (rng.randrange(5, most) for most in (50, 90_000, 3000, 900))
        self.totals.update(llm_calls=1, input_tokens=fresh + read + written, output_tokens=output)
        self.totals.update(cache_read_tokens=read)
        usage = {"input_tokens": fresh, "cache_creation_input_tokens": written, "cache_read_input_tokens": read}
        message = {"id": f"msg_{rng.getrandbits(96):x}", "model": CLAUDE_MODEL}
        request = agent | {"requestId": f"req_{rng.getrandbits(96):x}"}
        blocks = [{"type": "thinking", "thinking": self.text()}, {"type": "text", "text": self.text()}]
        call_id = f"toolu_{rng.getrandbits(96):x}"
        given = {"prompt": self.text(), "subagent_type": "Explore"} if tool == "Task" else {"command": self.text()}
        if tool:
            blocks.append({"type": "tool_use", "id": call_id, "name": tool, "input": given})
        for block in blocks:  # Only the last row has the final count.
            counts = usage | {"output_tokens": output if block is blocks[-1] else 2}
            self.add(rows, "assistant", request, **message, content=[block], usage=counts)
        if not tool:
            return
        if tool == "Task":
            self._subagent(given["prompt"], call_id)
        has_failed, result = tool == "Bash" and rng.random() < 0.2, self.text()
        self.totals.update(tool_calls=1, tool_errors=has_failed)
        block = {"type": "tool_result", "tool_use_id": call_id, "content": result, "is_error": has_failed}
        self.add(rows, "user", agent | {"toolUseResult": {"stdout": result, "usage": usage}}, content=[block])

    def _subagent(self, prompt, call_id):
        if self.layout == "inline":
            self._converse(self.rows, {"isSidechain": True}, prompt, 2)
            return
        agent_id = f"a{self.rng.getrandbits(64):x}"
        rows = self.files[f"projects/-work-shop/{self.id}/subagents/agent-{agent_id}.jsonl"] = []
        self._converse(rows, {"isSidechain": True, "agentId": agent_id}, prompt, 2)
        self.totals["runs"] += self.layout == "files"
        for row in rows[:-2]:  # The parent's log repeats them, but for the final answer.
            inner = {key: row[key] for key in ("type", "timestamp", "message", "requestId", "uuid") if key in row}
            data = {"message": inner, "type": "agent_progress", "agentId": agent_id}
            self.add(self.rows, "progress", {"data": data, "parentToolUseID": call_id})


class CodexSession(_Session):
    """`version` is `old` (turns have no ids), `ids`, or `records` (rows are numbered, and usage is logged twice)."""

    def __init__(self, rng, version="ids", **options):
        super().__init__(rng, **options)
        self.version, self.counters, self.turn_id = version, Counter(), None
        self._open()

    def new_id(self):
        """A UUID of version 7, which starts with the time."""
        self.tick(0.002)
        digits = f"{int(self.now.timestamp() * 1000):012x}7{self.rng.getrandbits(76):019x}"
        return str(uuid.UUID(digits))

    def _open(self, **meta):
        self.id = self.new_id()
        self.rows = self.files[f"sessions/2026/09/01/rollout-{self.id}.jsonl"] = []
        about = {"id": self.id, "timestamp": self.tick(0), "cwd": "/work/shop", "git": {"branch": "main"}}
        self.add("session_meta", **about, model_provider="openai", cli_version="0.150.0", **meta)

    def fork(self, *, keep_times=False):
        parent = self.rows
        first_own = {"subagent_history_start_ordinal": len(parent) + 1} if self.version == "records" else {}
        self.tick(60)
        self._open(forked_from_id=self.id, **first_own)
        for row in parent:
            self.add(row["type"], 0.001, **row["payload"])
            if keep_times:
                self.rows[-1]["timestamp"] = row["timestamp"]

    def subagent(self, role):
        """One turn of a sub-agent, within the latest turn."""
        parent, root = (self.id, self.rows, self.counters, self.turn_id), self.turn_id
        self.counters = Counter()
        self._open(source={"subagent": {"thread_spawn": {"parent_thread_id": self.id, "agent_role": role}}})
        self.turn(root=root)
        self.id, self.rows, self.counters, self.turn_id = parent

    def add(self, kind, seconds=0.001, /, **payload):
        ordinal = {"ordinal": len(self.rows)} if self.version == "records" else {}
        self.rows.append({"timestamp": self.tick(seconds), **ordinal, "type": kind, "payload": payload})

    def turn(self, prompt=None, *, calls=3, root=None):
        self.turn_id, prompt = self.new_id(), prompt or self.text()
        ids = {} if self.version == "old" else {"turn_id": self.turn_id}
        if self.version == "records":
            ids["root_turn_id"] = root or self.turn_id
        self.totals["runs"] += not (root and self.version == "records")
        if ids:
            self.add("event_msg", type="task_started", **ids)
        self.add("response_item", type="message", role="user", content=[{"type": "input_text", "text": prompt}])
        self.add("event_msg", type="user_message", message=prompt)
        self.add("turn_context", model=CODEX_MODEL, **ids)
        self.add("event_msg", type="token_count", info=None)
        for left in reversed(range(calls)):
            self._call(uses_tool=bool(left))
        if ids:
            self.add("event_msg", type="task_complete", **ids)

    def _call(self, *, uses_tool):
        rng, call_id = self.rng, f"call_{self.rng.getrandbits(96):x}"
        self.add("response_item", None, type="reasoning", summary=[{"type": "summary_text", "text": self.text()}])
        if uses_tool:
            arguments = json.dumps({"cmd": self.text()})
            self.add("response_item", type="function_call", name="exec_command", arguments=arguments, call_id=call_id)
        else:
            reply = [{"type": "output_text", "text": self.text()}]
            self.add("response_item", type="message", role="assistant", content=reply)
        given, output = rng.randrange(2000, 90_000), rng.randrange(20, 900)
        usage = {"input_tokens": given, "cached_input_tokens": given // 2, "output_tokens": output}
        usage |= {"reasoning_output_tokens": output // 3, "total_tokens": given + output}
        self.counters.update(usage)
        self.totals.update(llm_calls=1, input_tokens=given, output_tokens=output, cache_read_tokens=given // 2)
        if self.version == "records":
            self.add("token_usage_record", response_id=f"resp_{rng.getrandbits(96):x}", usage=usage)
        info = {"total_token_usage": dict(self.counters), "last_token_usage": usage}
        self.add("event_msg", type="token_count", info=info)
        if uses_tool:
            code = int(rng.random() < 0.2)
            self.totals.update(tool_calls=1, tool_errors=code)
            result = f"Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{self.text()}"
            self.add("response_item", None, type="function_call_output", call_id=call_id, output=result)
            self.add("event_msg", type="token_count", info=info)


def write_session(folder, session):
    for name, rows in session.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_lines(rows))
    return folder
