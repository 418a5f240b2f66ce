"""The rows of the conventions' tables that apply to a set of attribute names, worked out once for each set."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from loupe_core.importers.conventions import genai, loupe, values
from loupe_core.importers.conventions.base import Attributes, Convention
from loupe_core.importers.conventions.registry import CONVENTIONS
from loupe_core.importers.usage_keys import part_field
from loupe_core.schema.spans import CONVENTION_SCOPE, Span

_Row = tuple[str, str, Callable[[Any, str], Any]]  # A field of `Span`, an attribute, and how to read its value.

_ALL = CONVENTIONS.values()
KINDS = {key: kinds for convention in _ALL for key, kinds in convention.kinds.items()}
_SCOPES = {key: CONVENTION_SCOPE + name for name, convention in CONVENTIONS.items() for key in convention.kinds}
_FIELDS: list[_Row] = [
    (name, key, values.READERS.get(name, values.label))
    for convention in _ALL
    for name, keys in convention.fields.items()
    for key in keys
]
_LISTED = frozenset(
    [*KINDS, *(key for _, key, _ in _FIELDS)]
    + [key for c in _ALL for keys in (c.totals, c.cost_parts, c.parameters, c.hosts, c.marks) for key in keys]
)
_USAGE_PREFIXES = tuple(prefix for convention in _ALL for prefix in convention.usage_prefixes)
_PATTERNS = [convention.mark_pattern for convention in _ALL if convention.mark_pattern]
_NAMES = frozenset(name for convention in _ALL for name in convention.names)
_FEW_KEYS = 32  # With more, most are numbered messages, and the same keys rarely come twice.
_MOST_KEYS = 20_000


class Plan(NamedTuple):
    kinds: list[str]
    fields: list[_Row]  # From the lowest rank to the highest.
    total: str | None
    cost_parts: list[str]
    parameters: str | None
    host: str | None
    events: dict[str, str]
    refiners: list[Callable[[Span, Attributes], None]]
    exported: bool  # Loupe wrote the span, so it needs no correction.
    scope: str  # For a model call that has none.


class _Relevance(dict[str, bool]):
    """Whether an attribute matters while ingesting. A plain dict is twice as fast as `lru_cache` here."""

    def __missing__(self, key: str) -> bool:
        if len(self) > _MOST_KEYS:
            self.clear()
        found = self[key] = key in _LISTED or bool(_usage_field(key)) or any(one.fullmatch(key) for one in _PATTERNS)
        return found


_is_relevant = _Relevance().__getitem__


def plan_for(attributes: Attributes, name: str | None) -> Plan:
    name = name if name in _NAMES else None
    if len(attributes) <= _FEW_KEYS:
        return _plan_by_all_keys(name, *attributes)
    return _plan(frozenset(filter(_is_relevant, attributes)), name)


@lru_cache(maxsize=2048)
def _plan_by_all_keys(name: str | None, *keys: str) -> Plan:
    return _plan(frozenset(filter(_is_relevant, keys)), name)


@lru_cache(maxsize=2048)
def _plan(keys: frozenset[str], name: str | None) -> Plan:
    def present(lists: Iterable[Iterable[str]]) -> list[str]:
        return [key for one in lists for key in one if key in keys]

    def first(lists: Iterable[Iterable[str]]) -> str | None:
        return next(iter(present(lists)), None)

    kinds = present([KINDS])
    unlisted = [(field, key, values.plain_count) for key in sorted(keys - _LISTED) if (field := _usage_field(key))]
    marked = [convention for convention in _ALL if _is_marked(convention, keys, name)]
    return Plan(
        kinds=kinds,
        fields=[*unlisted, *(row for row in reversed(_FIELDS) if row[1] in keys)],
        total=first(convention.totals for convention in _ALL),
        cost_parts=next(filter(None, (present([convention.cost_parts]) for convention in _ALL)), []),
        parameters=first(convention.parameters for convention in _ALL),
        host=first(convention.hosts for convention in _ALL),
        events={event: key for convention in marked for event, key in convention.events.items()},
        refiners=[convention.refine for convention in marked if convention.refine],
        exported=loupe.KIND in keys,
        scope=_SCOPES[kinds[0] if kinds else genai.OPERATION],
    )


def _is_marked(convention: Convention, keys: frozenset[str], name: str | None) -> bool:
    if name in convention.names or not keys.isdisjoint(convention.marks):
        return True
    return bool(convention.mark_pattern and any(map(convention.mark_pattern.fullmatch, keys)))


def _usage_field(key: str) -> str | None:
    prefix = next((prefix for prefix in _USAGE_PREFIXES if key.startswith(prefix)), None)
    return prefix and part_field(key.removeprefix(prefix))
