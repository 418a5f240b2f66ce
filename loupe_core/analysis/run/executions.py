"""Which step ran each tool call that a model's reply asked for."""

import ast
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from loupe_core.analysis.run.messages import ToolCall, canonical
from loupe_core.analysis.traces import OpenRun
from loupe_core.importers.call_details import tool_call_id
from loupe_core.importers.decoding import unwrapped
from loupe_core.schema.spans import Content

_LONGEST_LITERAL = 20_000  # Characters. Python's parser is slow on longer text.


class Match(NamedTuple):
    attempts: list[int]  # Steps, in order. All but the last one failed.
    is_sure: bool  # False if only the name and the order link them to the call.


class _Call(NamedTuple):
    """A tool call, as a reply asked for it or as a step recorded it."""

    name: str
    id: str | None
    arguments: Any


def match_calls(asked: Sequence[ToolCall], run: OpenRun, tools: Mapping[int, Content]) -> list[Match | None]:
    """For each call in `asked`, the steps among `tools` that ran it: by id, then by arguments, then by name."""
    names, ids, errors = run.steps["tool"], run.steps["call_id"], run.steps["error"]
    waiting = {at: _Call(call.name, call.id, _parsed(call.arguments)) for at, call in enumerate(asked)}
    free = {idx: _Call(names[idx], ids[idx] or tool_call_id(one), _parsed(one.input)) for idx, one in tools.items()}
    found: list[Match | None] = [None] * len(asked)
    for test, allows_ties in _TESTS:
        candidates = {at: [idx for idx, step in free.items() if test(call, step)] for at, call in waiting.items()}
        for at, steps in candidates.items():
            is_tie = any(other != at and not set(steps).isdisjoint(theirs) for other, theirs in candidates.items())
            left = [idx for idx in steps if idx in free]
            if not left or (is_tie and not allows_ties):
                continue
            failed_first = next((count for count, idx in enumerate(left) if errors[idx] is None), len(left))
            attempts = left[:1] if is_tie else left[: failed_first + 1]
            # With only the name in common, recorded arguments contradict the match.
            is_guess = test is _same_name and any(free[idx].arguments is not None for idx in attempts)
            found[at] = Match(attempts, not (is_tie or is_guess or len(left) > len(attempts)))
            del waiting[at]
            for idx in attempts:
                del free[idx]
    return found


def _same_id(call: _Call, step: _Call) -> bool:
    return bool(call.id) and call.id == step.id


def _same_arguments(call: _Call, step: _Call) -> bool:
    return _same_name(call, step) and step.arguments is not None and call.arguments == step.arguments


def _arguments_fit(call: _Call, step: _Call) -> bool:
    """A framework may add defaults, wrap the arguments in an object of its own, or record a single one bare."""
    if not (_same_name(call, step) and isinstance(call.arguments, dict) and step.arguments is not None):
        return False
    if not isinstance(step.arguments, dict):
        return [canonical(value) for value in call.arguments.values()] == [canonical(step.arguments)]
    objects = (step.arguments, *map(unwrapped, step.arguments.values()))
    return any(isinstance(one, dict) and call.arguments.items() <= one.items() for one in objects)


def _same_name(call: _Call, step: _Call) -> bool:
    return call.name == step.name


# Each test, and whether the order may decide between several calls that pass it.
_TESTS: tuple[tuple[Callable[[_Call, _Call], bool], bool], ...] = (
    (_same_id, False),
    (_same_arguments, True),
    (_arguments_fit, False),
    (_same_name, True),
)


def _parsed(arguments: Any) -> Any:
    """LangChain records arguments as the `repr` of a dict."""
    value = unwrapped(arguments)
    if isinstance(value, str) and value.startswith("{'") and len(value) <= _LONGEST_LITERAL:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return ast.literal_eval(value)
    return {} if value == "" else value
