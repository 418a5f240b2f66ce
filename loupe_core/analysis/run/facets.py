"""What each step adds to its run, as text. Diffs and searches read this, so they ignore repeated history."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress, groupby
from typing import Any, NamedTuple

import polars as pl

from loupe_core.analysis.run.calls import calls_of
from loupe_core.analysis.run.conversation import Conversation, Conversations
from loupe_core.analysis.run.messages import Message, canonical, message_of, provider_results
from loupe_core.analysis.run.tree import children_of, preorder
from loupe_core.analysis.traces import OpenRun
from loupe_core.importers.call_details import request_settings
from loupe_core.schema.spans import Content

_BATCH = 2500  # Steps whose payloads are in memory together.
_DATA_KINDS = ("tool", "retrieval")  # Their input and output are the application's data, not a framework's state.
_AFTER_KEY = re.compile(r'":\s+')
_BETWEEN_MEMBERS = re.compile(r'\s*[{}\[\]]\s*|,\s*(?="|$)|(?<=[\d"]),\s*(?=[-\d])')


class Facets(NamedTuple):
    """The parts of a step that a diff compares, each empty if absent.

    For a model call, `result` is its reply, and `tools` are the offered tools if they have changed.
    """

    model: str = ""
    settings: str = ""
    messages: str = ""
    tools: str = ""
    arguments: str = ""
    result: str = ""
    error: str = ""


class Reading(NamedTuple):
    facets: list[Facets]  # By idx.
    # Tool calls that one reply asked for. If the reply was not recorded, those that follow it.
    batches: list[list[int]]
    has_content: bool


def read_run(run: OpenRun) -> Reading:
    calls = calls_of(run.steps)
    rows = run.steps.select("kind", pl.col("model", "error").fill_null(""), "twin_of").rows()
    tool_names = run.steps["tool"].to_list()
    facets = [Facets()] * len(rows)
    conversations = Conversations()
    offered: dict[int | None, int] = {}
    settings: dict[int, dict[str, Any]] = defaultdict(dict)
    batches = []
    for idx, content in contents_in_batches(run, preorder(children_of(run.steps["parent_idx"].to_list()))):
        kind, model, error, twin_of = rows[idx]
        if idx not in calls.earlier:
            given, result = (
                canonical(one, may_hold_messages=kind not in _DATA_KINDS) for one in (content.input, content.output)
            )
            facets[idx] = Facets(model, arguments=given, result=result, error=error)
            continue
        call = conversations.read(idx, content, calls.earlier[idx])
        tools = canonical((content.input or {}).get("tools") or None)
        offered[idx] = hash(tools)
        new_tools = "" if offered.get(call.previous) == offered[idx] else tools
        new = map(message_of, compress(content.input["messages"], call.new)) if content.input else ()
        facets[idx] = Facets(model, "", _transcript(new), new_tools, "", _reply(call, content), error)
        settings[idx] |= request_settings(content.attributes)
        if twin_of is not None:
            settings[twin_of] = settings[idx] | settings[twin_of]
        asked = {one.name for one in call.reply.calls} if call.reply else None
        batches.append([one for one in calls.tools_after.get(idx, ()) if asked is None or tool_names[one] in asked])
    for idx, stated in settings.items():
        facets[idx] = facets[idx]._replace(settings=canonical(stated or None))
    has_content = any(one.messages or one.arguments or one.result for one in facets)
    return Reading(facets, [batch for batch in batches if len(batch) > 1], has_content)


def contents_in_batches(run: OpenRun, idxs: list[int]) -> Iterator[tuple[int, Content]]:
    for start in range(0, len(idxs), _BATCH):
        yield from run.contents(idxs[start : start + _BATCH], shared=True).items()


def steps_with(reading: Reading, text: str) -> list[int]:
    """The steps that bring `text` into the run, ignoring case. In JSON, spacing and the order of keys are ignored."""
    wanted = _AFTER_KEY.sub('":', text.casefold())
    members = [one.strip() for one in _BETWEEN_MEMBERS.split(wanted)] if '":' in wanted else [wanted]

    def holds(facets: Facets) -> bool:
        whole = _AFTER_KEY.sub('":', "\n".join(facets).casefold())
        return all(member in whole for member in members)

    return [idx for idx, facets in enumerate(reading.facets) if holds(facets)]


def _transcript(messages: Iterable[Message]) -> str:
    """Parallel tool results arrive in any order, so consecutive results are sorted."""
    lines: list[str] = []
    for role, group in groupby(messages, key=lambda message: message.role):
        said = [f"{role}: {_said(message)}" for message in group]
        lines += sorted(said) if role == "tool" else said
    return "\n\n".join(lines)


def _reply(call: Conversation, content: Content) -> str:
    if call.reply is None:
        return ""
    thought = call.reply.reasoning and f"reasoning: {call.reply.reasoning}"
    return "\n\n".join(filter(None, (thought, _said(call.reply), _transcript(provider_results(content.output)))))


def _said(message: Message) -> str:
    calls = sorted(f"{call.name}({call.arguments})" for call in message.calls)
    return "\n".join(filter(None, (message.text, *calls)))
