"""What the user said in one run and what they got, without the history that requests repeat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import polars as pl

from loupe_core.analysis.run.messages import Message, as_written, message_of, request_of
from loupe_core.analysis.traces import OpenRun
from loupe_core.importers import read_content
from loupe_core.importers.decoding import unwrapped
from loupe_core.importers.messages import as_request
from loupe_core.schema.spans import Content
from loupe_core.schema.tables import IS_LLM_CALL


@dataclass(frozen=True)
class Exchange:
    """Both are empty if the source recorded no content."""

    said: tuple[str, ...]  # The user's messages since the last reply.
    reply: str

    def without_repeats(self, previous: "Exchange") -> "Exchange":
        """Drop messages that were sent again with no reply between them and the new one, as after a failed run."""
        count = len(previous.said)
        is_repeated = count < len(self.said) and self.said[:count] == previous.said
        return Exchange(self.said[count:], self.reply) if is_repeated else self


def exchange_of(run: OpenRun) -> Exchange:
    """Prefer the run's own input and output: a model call may be a router or a guardrail, with a prompt of its own.

    Otherwise use the first model call's request and the last one's reply. Other data comes last, as JSON.
    """
    tops = run.steps.filter(pl.col("parent_idx").is_null(), pl.col("kind").is_in(["agent", "other"]))["idx"][:1]
    calls = _own_calls(run.steps)
    ends = [*calls["idx"][:1], *calls.sort("ended_at", "idx")["idx"][-1:]]
    contents = run.contents({*tops, *ends})
    own = [*_trace_rows(run), *(contents[idx] for idx in tops)]
    first, last = (contents[idx] for idx in ends) if ends else (Content(), Content())
    said = [
        *(_latest_from_user(_as_messages(one.input, "user")) for one in own),
        _latest_from_user(_as_messages(first.input, "user")),
        *((as_written(one.input),) for one in own if one.input and not _as_messages(one.input, "user")),
    ]
    replies = [
        *(_last_reply(_as_messages(one.output, "assistant")) for one in own),
        _last_reply([message_of(last.output, as_written)] if last.output else []),
        *(as_written(one.output) for one in own if one.output and not _as_messages(one.output, "assistant")),
    ]
    return Exchange(next(filter(None, said), ()), next(filter(None, replies), ""))


def _own_calls(steps: pl.DataFrame) -> pl.DataFrame:
    """The model calls that are not inside a tool. The user does not talk to a model that a tool calls."""
    in_tools: set[int] = set()
    for idx, parent, kind in steps.select("idx", "parent_idx", "kind").iter_rows():  # Parents come first.
        if kind == "tool" or parent in in_tools:
            in_tools.add(idx)
    is_call = IS_LLM_CALL | ((pl.col("kind") == "llm") & pl.col("left_out").is_in(["cached", "replayed"]))
    return steps.filter(is_call, ~pl.col("idx").is_in(in_tools))


def _trace_rows(run: OpenRun) -> Iterator[Content]:
    """Langfuse keeps a run's input and output in a row of its own. The latest comes first."""
    rows = run.spans.filter(record="trace").drop_nulls("payload").sort("updated_at", descending=True, nulls_last=True)
    for format, payload in rows.select("format", "payload").collect().iter_rows():
        yield read_content(format, "agent", payload)


def _as_messages(value: Any, role: str) -> list[Message]:
    """A conversation, or text as one message of `role`. Empty for any other data."""
    value = unwrapped(value)
    if isinstance(value, str):
        return [Message(role, as_written(value))] if value.strip() else []
    messages = request_of(as_request(value), as_written)
    is_only_data = len(messages) == 1 and messages[0].text in (as_written(value), "")
    if messages and not is_only_data:
        return messages
    if isinstance(value, dict):  # Such as {"question": "…"}, or a function's {"args": ["…"], "kwargs": {}}.
        value = [item for item in value.values() if item not in (None, [], {})]
    return _as_messages(value[0], role) if isinstance(value, list) and len(value) == 1 else []


def _latest_from_user(messages: Sequence[Message]) -> tuple[str, ...]:
    latest_first = [one for one in reversed(messages) if one.role in ("user", "assistant", "tool")]
    if latest_first and latest_first[0].role == "assistant":  # The start of the reply, written for the model.
        del latest_first[0]
    new = takewhile(lambda one: one.role == "user", latest_first)
    return tuple(one.text for one in new if one.text)[::-1]


def _last_reply(messages: Sequence[Message]) -> str:
    """The last message if it is the assistant's. An earlier one may be the answer to an earlier run."""
    if not messages or messages[-1].role != "assistant":
        return ""
    return messages[-1].text or "\n".join(f"{call.name}({call.arguments})" for call in messages[-1].calls)
