"""Builders of runs whose model calls carry their history, as a real agent's do."""

import json
from itertools import count

from loupe_core.analysis.traces import find_run
from tests.support.records import llm, tool
from tests.support.stores import store_of

_call_ids = count()


def opened(folder, *runs):
    """Ingest the runs, and open each."""
    selection = store_of(folder, runs)
    return [find_run(selection, records[0]["id"]) for records in runs]


def said(role, content):
    return {"role": role, "content": content}


class Agent:
    """Each step takes a second. No two tool calls, in any run, share an id."""

    def __init__(self, task="Where is my order?", *, system="Be brief.", model="gpt-4o-mini", window=None):
        self.messages = [said("system", system), said("user", task)]
        self.model, self.window = model, window
        self.steps, self.clock = [], 0

    def call(self, reply=None, **fields):
        history = self.messages[2:][-self.window :] if self.window else self.messages[2:]
        request = {"messages": self.messages[:2] + history, "tools": None}
        self.steps.append(llm(self.clock, self.clock + 1, model=self.model, input=request, output=reply, **fields))
        self.clock += 1
        return self

    def use(self, *calls, parallel=False, fails_first=False):
        """One reply that asks for `calls`, each `(tool, argument, result)`, and the steps that run them."""
        asked = [
            {
                "id": f"call_{next(_call_ids)}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps({"q": q})},
            }
            for name, q, _ in calls
        ]
        reply = {"role": "assistant", "content": None, "tool_calls": asked}
        self.call(reply).messages.append(reply)
        for request, (name, q, result) in zip(asked, calls, strict=True):
            for outcome in [{"error": "Timeout"}] * fails_first + [{"output": result}]:
                self.steps.append(tool(name, self.clock, self.clock + 1, input={"q": q}, **outcome))
                self.clock += not parallel
            self.messages.append(said("tool", result) | {"tool_call_id": request["id"]})
        self.clock += parallel
        return self

    def answer(self, text="It is on its way."):
        return self.call(said("assistant", text)).steps
