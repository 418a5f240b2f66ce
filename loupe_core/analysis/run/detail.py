"""One step with its context: the call that it continues, and the tool calls that its reply led to."""

from typing import Any, NamedTuple

from loupe_core.analysis.run.calls import Calls
from loupe_core.analysis.run.conversation import Conversation, Conversations, executions
from loupe_core.analysis.traces import OpenRun
from loupe_core.schema.spans import Content

_MOST_TOOLS = 100  # Payloads read to find the results of one reply.


class Execution(NamedTuple):
    idx: int
    result: Any
    error: str | None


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
    candidates = {tool: (run.steps["tool"][tool], contents[tool].input) for tool in tools}
    ran = executions(call.reply.calls if call.reply else (), candidates)
    results = (
        None if tool is None else Execution(tool, contents[tool].output, run.steps["error"][tool]) for tool in ran
    )
    return Detail(contents[idx], call, tuple(results))


def step_named(run: OpenRun, name: str) -> int | None:
    """The idx of the step with this span id or, failing that, with this idx."""
    idx = run.steps["span_id"].index_of(name)
    if idx is None and name.isdecimal() and len(name) < 10 and int(name) < run.steps.height:
        return int(name)
    return idx
