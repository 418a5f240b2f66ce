"""Mozilla's any-agent, beyond the `gen_ai.*` that it writes."""

from typing import Any

from loupe_core.importers.conventions.base import Convention, Unread
from loupe_core.importers.conventions.values import decoded

_OUTPUT = "gen_ai.output"


def _reply(unread: Unread) -> Any:
    """A model call's output is the text of the reply, or a list of the tool calls that it asks for."""
    if unread.kind != "llm" or _OUTPUT not in unread.attributes:
        return None
    output = unread.attributes.pop(_OUTPUT)
    calls = decoded(output)
    if calls and isinstance(calls, list) and all(isinstance(call, dict) and "tool.name" in call for call in calls):
        named = [{"name": call["tool.name"], "args": call.get("tool.args")} for call in calls]
        return {"role": "assistant", "tool_calls": named}
    return {"role": "assistant", "content": output}


CONVENTION = Convention(content={"reply": [_reply], "output": [_OUTPUT]})
