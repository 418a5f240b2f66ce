"""The definition of a convention: tables of attribute names, and a function for rules that do not fit a table."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from loupe_core.schema.spans import Kind, Span

Attributes = Mapping[str, Any]


class Event(NamedTuple):
    """A span event, or a log record with the span's ids."""

    name: str
    attributes: dict[str, Any]
    time: int | None = None


@dataclass
class Unread:
    """The attributes and events that no convention has used as content yet.

    The rest is shown as the step's attributes.
    """

    kind: Kind
    attributes: dict[str, Any]
    events: list[Event]

    def take_events(self, *names: str) -> list[Event]:
        """Remove and return the events of these names."""
        taken = [event for event in self.events if event.name in names]
        self.events = [event for event in self.events if event.name not in names]
        return taken

    def take_list(self, prefix: str) -> list[Any] | None:
        """Remove attributes named like `prefix.0.role`, and return them as a list of objects."""
        start = f"{prefix}."
        keys = [key for key in self.attributes if key.startswith(start) and key[len(start) :][:1].isdecimal()]
        tree: dict[str, Any] = {}
        for key in keys:
            *path, leaf = key[len(start) :].split(".")
            node: Any = tree
            for step in path:
                node = node.setdefault(step, {}) if isinstance(node, dict) else None
            if isinstance(node, dict) and leaf not in node:
                node[leaf] = self.attributes.pop(key)
        items = _with_lists(tree)
        return items if isinstance(items, list) else None


# `request`, `reply`, `system` and `tools` hold a conversation; `arguments` and `result` are a tool's; `input` and
# `output` are the last resort for a span of any kind.
Slot = Literal["request", "reply", "system", "tools", "arguments", "result", "input", "output"]
Source = str | Callable[[Unread], Any]


@dataclass(frozen=True, kw_only=True)
class Convention:
    """One family of attribute names. Wherever several are listed, the first that has a value is taken.

    Attributes:
        kinds: Attribute to lower-case value to kind. A value that is not listed leaves the kind to later conventions.
        fields: Field of `Span` to attribute names.
        totals: Attributes that state input plus output, which shows what those two leave out.
        usage_prefixes: Under these, an attribute that is not listed is read by the words of its name, if they name a
            part of the usage: the cache, reasoning, a medium or web searches.
        cost_parts: Attributes whose sum is the stated cost, where no attribute states the whole.
        parameters: Attributes with the request's parameters, which may name a service tier.
        hosts: Attributes with the host name or URL that was called.
        events: Event name to the key under which `refine` finds that event's attributes.
        content: Where messages, arguments and results are. Read only when a run is opened.
        refine: Runs after all tables, on a span that has one of the `names`, or an attribute that is in `marks` or
            matches `mark_pattern`.
    """

    kinds: Mapping[str, Mapping[str, Kind]] = field(default_factory=dict)
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    totals: Sequence[str] = ()
    usage_prefixes: Sequence[str] = ()
    cost_parts: Sequence[str] = ()
    parameters: Sequence[str] = ()
    hosts: Sequence[str] = ()
    events: Mapping[str, str] = field(default_factory=dict)
    content: Mapping[Slot, Sequence[Source]] = field(default_factory=dict)
    marks: Sequence[str] = ()
    mark_pattern: re.Pattern[str] | None = None
    names: Sequence[str] = ()
    refine: Callable[[Span, Attributes], None] | None = None


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict) or not node:
        return node
    if all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}
