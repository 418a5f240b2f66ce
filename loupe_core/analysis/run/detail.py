"""One step with its context: the call that it continues or that asked for it, and the tool calls that it led to."""

from typing import Any, NamedTuple

from loupe_core.analysis.run.calls import Calls
from loupe_core.analysis.run.conversation import Conversation, Conversations
from loupe_core.analysis.run.executions import match_calls
from loupe_core.analysis.run.messages import message_of
from loupe_core.analysis.traces import OpenRun
from loupe_core.schema.spans import Content

_MOST_TOOLS = 100  # The most payloads that are read to find the results of one reply.


class Execution(NamedTuple):
    """The last attempt at a tool call."""

    idx: int
    result: Any
    error: str | None
    is_sure: bool  # False if only the name and the order link the step to the call.
    failed_attempts: int  # Before this one.


class Asker(NamedTuple):
    """The model call that asked for a tool call."""

    idx: int
    is_sure: bool  # False if its reply was not recorded, so that only the order of the steps suggests it.


class Detail(NamedTuple):
    content: Content
    conversation: Conversation | None = None  # For a model call.
    executions: tuple[Execution | None, ...] = ()  # For each tool call in its reply.


def step_detail(run: OpenRun, calls: Calls, idx: int) -> Detail:
    if idx not in calls.earlier:
        return Detail(run.contents([idx])[idx])
    earlier, tools = calls.earlier[idx], calls.tools_after.get(idx, [])[:_MOST_TOOLS]
    contents = run.contents([idx, *earlier, *tools])
    conversations = Conversations()
    for one in earlier:
        conversations.read(one, contents[one])
    call = conversations.read(idx, contents[idx], earlier)

    def execution(attempts: list[int], is_sure: bool) -> Execution:
        last = attempts[-1]
        return Execution(last, contents[last].output, run.steps["error"][last], is_sure, len(attempts) - 1)

    matches = match_calls(call.reply.calls if call.reply else (), run, {tool: contents[tool] for tool in tools})
    return Detail(contents[idx], call, tuple(match and execution(*match) for match in matches))


def asker_of(run: OpenRun, calls: Calls, idx: int) -> Asker | None:
    """The model call that asked for this tool call, or for the nearest one above this step."""
    askers = {tool: call for call, tools in calls.tools_after.items() for tool in tools}
    tool: int | None = idx
    while tool is not None and tool not in askers:
        tool = run.steps["parent_idx"][tool]
    if tool is None:
        return None
    call = askers[tool]
    if (reply := run.contents([call])[call].output) is None:
        return Asker(call, is_sure=False)
    # A reply that names the tool asked for it, whichever of its calls this one is.
    is_named = any(one.name == run.steps["tool"][tool] for one in message_of(reply).calls)
    is_matched = is_named or any(match_calls(message_of(reply).calls, run, run.contents([tool])))
    return Asker(call, is_sure=True) if is_matched else None


def step_named(run: OpenRun, name: str) -> int | None:
    """The idx of the step with this span id or, failing that, with this idx."""
    idx = run.steps["span_id"].index_of(name)
    if idx is None and name.isdecimal() and len(name) < 10 and int(name) < run.steps.height:
        return int(name)
    return idx
