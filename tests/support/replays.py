"""Recorded calls with content, and mock models that answer them."""

import json

from tests.support.loopback import json_reply
from tests.support.records import llm, run, tool

MODEL = "gpt-4.1-mini"
CALL_USD = (1000 * 0.4 + 100 * 1.6) / 1e6
_ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
_TOOLS = [{"type": "function", "function": {"name": "find_order", "parameters": _ORDER}}]


def _lookup(number):
    call = {"name": "find_order", "arguments": json.dumps({"order": number})}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": "c1", "type": "function", "function": call}]}


def _reply(number):
    return {"role": "assistant", "content": f"Order {number} is on its way."}


def recorded_runs(count, *, prefix="r", **fields):
    """Each has a call that asks for a tool, and one that answers."""
    for number in range(count):
        first = [{"role": "user", "content": f"Where is order {number}"}]
        second = [*first, _lookup(number), {"role": "tool", "tool_call_id": "c1", "content": "shipped"}]
        both = {"model": "gpt-4.1", "cache_read_tokens": 500, "temperature": 0.2}
        yield run(
            f"{prefix}{number}",
            llm(0, 1, input={"messages": first, "tools": _TOOLS}, output=_lookup(number), **both),
            tool("find_order", 1, 2),
            llm(2, 3, input={"messages": second, "tools": _TOOLS}, output=_reply(number), **both),
            user=f"u-{number}",
            **fields,
        )


def answer(message, tokens=(1000, 100)):
    usage = tokens and {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    return json_reply({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})


def number_of(request):
    return int(request.json()["messages"][0]["content"].split()[-1])


def faithful(request):
    return answer((_lookup if len(request.json()["messages"]) == 1 else _reply)(number_of(request)))


def without_tools(request):
    return answer({"content": "No tools for me."})
