"""What the step panel shows. Every value is cut to a size that a browser draws at once."""

import shlex
from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import Any

from loupe_app.explorer.run_data import RunData, note_data
from loupe_core.analysis.run.detail import Detail, Execution, asker_of, step_detail
from loupe_core.analysis.run.messages import (
    Message,
    ToolCall,
    as_written,
    indented,
    message_of,
    provider_results,
    request_of,
)
from loupe_core.reports.formatting import timestamp
from loupe_core.reports.run import STEP_LABELS, asker_notes, execution_note, step_figures, step_notes

Json = dict[str, Any]

_LONGEST_VALUE = 100_000
_ALL_MESSAGES = 1_000_000  # Characters, shared among the messages of one request.
_MOST_MESSAGES = 300  # The latest of each stretch.
_OPEN_MESSAGES = 12


def step_panel(data: RunData, idx: int, *, tz: str, store_options: Sequence[str]) -> Json:
    step = data.run.steps.row(idx, named=True)
    detail = step_detail(data.run, data.calls, idx)
    given, result, attributes = detail.content.input, detail.content.output, detail.content.attributes
    figures = [(STEP_LABELS[key], text) for key, text in step_figures(step).items()]
    is_asked_for = step["kind"] == "tool" or (step["error"] and step["kind"] != "llm")
    asker = asker_of(data.run, data.calls, idx) if is_asked_for else None
    panel = {
        "channel": data.channel,
        "idx": idx,
        "kind": step["kind"],
        "label": (step["tool"] or step["name"])[:200],
        "facts": [*figures, ("Started", timestamp(step["started_at"], tz))],
        "notes": [note_data(note) for note in (*step_notes(step), *asker_notes(asker))],
        "error": _value(step["error"]),
        "missing": _missing(step["kind"], given, result),
        "attributes": _value(attributes or None),
        "raw": _value(step | {"input": given, "output": result, "attributes": attributes}),
    }
    if not detail.conversation:
        return panel | {"input": _value(given), "output": _value(result)}
    command = ["loupe", "rerun", step["run_id"], "--step", str(idx), *store_options]
    if step["run_id"].startswith("-"):
        command = [*command[:2], *command[3:], "--", step["run_id"]]
    return panel | {
        "conversation": _conversation(detail, detail.conversation.previous, detail.conversation.new),
        "tools": _value(given and given.get("tools")),
        "rerun": _value(shlex.join(command)) if detail.conversation.new else None,
    }


def _missing(kind: str, given: Any, result: Any) -> str | None:
    if given is None and result is None:
        return "No content was recorded for this step."
    if kind == "llm" and None in (given, result):
        return f"No {'request' if given is None else 'reply'} was recorded for this call."
    return None


def _conversation(detail: Detail, previous: int | None, new: Sequence[bool]) -> Json:
    messages, reply = request_of(detail.content.input, as_written), detail.content.output
    tools = {call.id: call.name for message in messages for call in message.calls if call.id}
    limit = min(_LONGEST_VALUE, _ALL_MESSAGES // max(1, min(len(messages), _MOST_MESSAGES)))

    def stretch(part: list[Message], *, is_new: bool, is_open: bool) -> Json:
        shown = [_message(message, limit, tool=tools.get(message.answers)) for message in part[-_MOST_MESSAGES:]]
        return {"messages": shown, "omitted": len(part) - len(shown), "is_new": is_new, "is_open": is_open}

    stretches = []
    for is_new, group in groupby(zip(messages, new, strict=True), key=lambda pair: pair[1]):
        part = [message for message, _ in group]
        folded, opened = (part[:-_OPEN_MESSAGES], part[-_OPEN_MESSAGES:]) if is_new else (part, [])
        stretches += [stretch(folded, is_new=is_new, is_open=False), stretch(opened, is_new=True, is_open=True)]
    return {
        "stretches": [one for one in stretches if one["messages"]],
        "previous": previous,
        "reply": reply and _message(message_of(reply, as_written), _LONGEST_VALUE, executions=detail.executions),
        "provider_results": [_message(result, limit) for result in provider_results(reply, as_written)],
    }


def _message(
    message: Message, limit: int, *, tool: str | None = None, executions: Sequence[Execution | None] = ()
) -> Json:
    each = limit // max(1, len(message.calls))
    return {
        "role": message.role[:40],
        "tool": tool,
        "text": _value(message.text or None, limit),
        "reasoning": _value(message.reasoning or None, limit),
        "calls": [_call(call, ran, each) for call, ran in zip_longest(message.calls, executions)],
    }


def _call(call: ToolCall, ran: Execution | None, limit: int) -> Json:
    return {
        "name": call.name[:200],
        "arguments": _value(call.arguments or None, limit),
        "step": ran and ran.idx,
        "note": execution_note(ran),
        "is_unsure": bool(ran and not ran.is_sure),
        "result": ran and _value(ran.result, limit),
        "error": ran and _value(ran.error, limit),
    }


def _value(value: Any, limit: int = _LONGEST_VALUE) -> Json | None:
    if value is None:
        return None
    text = indented(as_written(value))
    return {"text": text[:limit], "cut": max(0, len(text) - limit)}
