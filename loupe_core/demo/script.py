"""A synthetic run, and the conversation with a pretend model that fills it with steps."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from random import Random
from typing import Any

from loupe_core.schema.spans import Kind

Json = dict[str, Any]


@dataclass
class Step:
    kind: Kind
    name: str
    parent: int | None  # An index into the run's steps.
    start: datetime
    end: datetime
    input: Any = None
    output: Any = None
    error: str | None = None
    model: str | None = None
    call_id: str | None = None
    input_tokens: int = 0  # Includes the two cache counts.
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    echo: bool = False  # A second instrumentation's record of its parent's call.


@dataclass
class Run:
    """`steps[0]` is the agent itself. A crashed run never records it."""

    random: Random
    agent: str
    clock: datetime
    user: str
    session: str
    release: str
    environment: str = "production"
    tags: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    crashed: bool = False
    attributes: dict[str, str] = field(default_factory=dict)
    prompt: tuple[str, str] | None = None  # The name and version of the agent's own prompt.
    scores: dict[str, float] = field(default_factory=dict)
    id: str = field(init=False)

    def __post_init__(self) -> None:
        self.id = f"{self.random.getrandbits(128):032x}"
        self.tags = ["synthetic", *self.tags]

    def judge(self, name: str, mean: float, *, share: float) -> None:
        """Give `share` of the runs a score from 0 to 1."""
        if (random := self.random_for(name)).random() < share:
            self.scores[name] = round(min(1, max(0, random.gauss(mean, 0.1))), 2)

    def random_for(self, purpose: str) -> Random:
        """For a choice that must not change the other runs."""
        return Random(f"{self.id} {purpose}")

    def add(self, kind: Kind, name: str, parent: int | None, *, seconds: float = 0, **details: Any) -> Step:
        """Record a step that starts now and takes about `seconds`."""
        start = self.clock
        self.clock += timedelta(milliseconds=2 + round(1000 * seconds * self.random.lognormvariate(0, 0.35)))
        self.steps.append(Step(kind, name, parent, start, self.clock, **details))
        self.clock += timedelta(milliseconds=1)
        return self.steps[-1]


@dataclass(frozen=True)
class Model:
    name: str
    seconds: float  # A typical call.
    caches: bool = False


@dataclass
class Call:
    """A planned tool call. `result` is a short sample, and `tokens` is the length that a real result would have."""

    tool: str
    arguments: Json
    result: Any = None
    seconds: float = 0.3
    error: str | None = None
    tokens: int = 0
    embeds: str | None = None  # The embedding model that the tool calls.


def tool_schema(name: str, description: str, *parameters: str) -> Json:
    properties = {parameter: {"type": "string"} for parameter in parameters}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


class Conversation:
    """A simulated agent. `system` is a short sample, and `prompt_tokens` is the length of a real system prompt."""

    def __init__(
        self,
        run: Run,
        model: Model,
        *,
        system: str,
        task: str,
        prompt_tokens: int,
        tools: list[Json] | None = None,
        name: str | None = None,
        parent: int | None = None,
    ) -> None:
        self.run, self.model, self.tools = run, model, tools
        self.idx = len(run.steps)
        self.step = run.add("agent", name or run.agent, parent, input=task)
        self.messages: list[Json] = [{"role": "system", "content": system}, {"role": "user", "content": task}]
        self.tokens = prompt_tokens + len(task) // 4
        self.cached = prompt_tokens if run.random.random() < 0.8 else 0
        self.pace = run.random.lognormvariate(0, 0.2)  # Shared by a run's calls, as a provider's load is.

    def use(self, *calls: Call, parallel: bool = False, saying: str | None = None) -> bool:
        """Have the model ask for tools in one reply, and run them. Returns whether all of them worked."""
        call_ids = self._ask(calls, saying)
        start = self.run.clock
        end = start
        for call, call_id in zip(calls, call_ids, strict=True):
            if parallel:
                self.run.clock = start
            self._execute(call, call_id)
            end = max(end, self.run.clock)
        self.run.clock = end
        return not any(call.error for call in calls)

    def delegate(self, tool: str, name: str, model: Model, *, system: str, task: str, answer: str) -> None:
        """Have the model call a tool that runs a sub-agent."""
        call = Call(tool, {"task": task}, answer)
        [call_id] = self._ask((call,), None)
        idx = len(self.run.steps)
        step = self.run.add("tool", tool, self.idx, input=call.arguments, output=answer, call_id=call_id)
        helper = Conversation(self.run, model, system=system, task=task, prompt_tokens=1800, name=name, parent=idx)
        helper.answer(answer)
        step.end = self.run.clock
        self._hear(call, call_id)

    def answer(self, text: str) -> None:
        self._reply({"role": "assistant", "content": text})
        self.step.output, self.step.end = text, self.run.clock

    def fail(self, error: str, *, in_model_call: bool = False) -> None:
        if in_model_call:
            self._call_model(error=error)
        self.step.error, self.step.end = error, self.run.clock

    def _ask(self, calls: tuple[Call, ...], saying: str | None) -> list[str]:
        call_ids = [f"call_{self.run.random.getrandbits(48):012x}" for _ in calls]
        requests = [
            {"id": id_, "type": "function", "function": {"name": call.tool, "arguments": json.dumps(call.arguments)}}
            for call, id_ in zip(calls, call_ids, strict=True)
        ]
        self._reply({"role": "assistant", "content": saying, "tool_calls": requests})
        return call_ids

    def _call_model(self, **details: Any) -> Step:
        request = {"messages": self.messages[:], "tools": self.tools}
        name, seconds = self.model.name, self.model.seconds * self.pace
        return self.run.add("llm", f"chat {name}", self.idx, seconds=seconds, input=request, model=name, **details)

    def _reply(self, message: Json) -> None:
        step = self._call_model(output=message, call_id=f"resp_{self.run.random.getrandbits(64):016x}")
        step.input_tokens = self.tokens
        step.output_tokens = len(str(message)) // 3 + self.run.random.randint(0, 12)
        if self.model.caches:
            step.cache_read_tokens, step.cache_write_tokens = self.cached, self.tokens - self.cached
            self.cached = self.tokens
        self.messages.append(message)
        self.tokens += step.output_tokens

    def _execute(self, call: Call, call_id: str) -> None:
        idx = len(self.run.steps)
        step = self.run.add("tool", call.tool, self.idx, input=call.arguments, error=call.error, call_id=call_id)
        if call.embeds:
            query = " ".join(call.arguments.values())
            details = {"model": call.embeds, "input": query, "input_tokens": len(query) // 4}
            self.run.add("retrieval", f"embeddings {call.embeds}", idx, seconds=0.12, **details)
        self.run.clock += timedelta(milliseconds=round(1000 * call.seconds * self.run.random.lognormvariate(0, 0.4)))
        step.output, step.end = None if call.error else call.result, self.run.clock
        self.run.clock += timedelta(milliseconds=1)
        self._hear(call, call_id)

    def _hear(self, call: Call, call_id: str) -> None:
        text = call.error or (call.result if isinstance(call.result, str) else json.dumps(call.result))
        self.messages.append({"role": "tool", "tool_call_id": call_id, "content": text})
        self.tokens += len(text) // 4 + (0 if call.error else call.tokens)


def maybe_error(random: Random, rate: float, *templates: str, **values: object) -> str | None:
    """One of the errors, `rate` of the time. The first is the most likely. `{n}` and `{hex}` vary."""
    if random.random() >= rate:
        return None
    [template] = random.choices(templates, [1 / rank**2 for rank in range(1, len(templates) + 1)])
    return template.format(n=random.randint(2, 59), hex=f"{random.getrandbits(48):012x}", **values)
