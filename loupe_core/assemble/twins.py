"""Sibling spans that record the same call, as when an instrumentor and the client library both trace it."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from loupe_core.assemble.node import Node
from loupe_core.schema.spans import CONVENTION_SCOPE


class Sibling(NamedTuple):
    span: Node
    call: Node  # The span itself, or the one call that it wraps.

    @property
    def has_scope(self) -> bool:
        """Whether the source recorded the instrumentation scope. Some exports drop it."""
        return not (self.span.scope or CONVENTION_SCOPE).startswith(CONVENTION_SCOPE)

    @property
    def origin(self) -> str | None:
        """Which instrumentation wrote the span. Without a recorded scope, the span's name has to tell."""
        return self.span.scope if self.has_scope else self.span.name


def merge_twins(siblings: Sequence[Sibling]) -> None:
    """Count one call, the shortest, in each set of twins.

    A set has at most one span from each origin, and the closest in time are matched first. So three identical parallel
    calls stay three calls.
    """
    if len({sibling.origin for sibling in siblings}) < 2:
        return
    sets = {sibling: [sibling] for sibling in siblings}
    for a, b in sorted(_candidates(siblings), key=_distance):
        if {s.origin for s in sets[a]}.isdisjoint(s.origin for s in sets[b]):
            joined = sets[a] + sets[b]
            sets.update(dict.fromkeys(joined, joined))
    for sibling, twins in sets.items():
        if sibling is twins[0]:
            first, *others = sorted((s.call for s in twins), key=lambda c: (c.ended_at - c.started_at, -c.idx))
            for other in others:
                first.absorb(other)


def _candidates(siblings: Sequence[Sibling]) -> Iterator[tuple[Sibling, Sibling]]:
    """Pairs that overlap in time and may be one call. Only spans that share an id or their counts are compared."""
    running: dict[Hashable, list[Sibling]] = defaultdict(list)
    for b in sorted(siblings, key=lambda sibling: sibling.span.started_at):
        start = b.span.started_at
        for key in filter(None, (b.call.call_id, _counts(b.call))):
            running[key] = [a for a in running[key] if a.span.ended_at > start or a.span.started_at == start]
            yield from ((a, b) for a in running[key] if _alike(a, b))
            running[key].append(b)


def _counts(call: Node) -> Hashable:
    """A key for matching calls by their token counts.

    Calls without usage, such as failed ones, are matched by model.
    """
    if call.input_tokens or call.output_tokens:
        return call.input_tokens or 0, call.output_tokens or 0
    return (call.request_model or call.response_model,)


def _alike(a: Sibling, b: Sibling) -> bool:
    if a.origin == b.origin or a.call.kind != b.call.kind:
        return False
    if a.call.call_id and b.call.call_id:
        return a.call.call_id == b.call.call_id
    if a.has_scope and b.has_scope:
        return True
    return a.span.scope != b.span.scope and a.span.name != b.span.name  # One export may have dropped the scope.


def _distance(pair: tuple[Sibling, Sibling]) -> tuple[bool, int]:
    a, b = pair
    apart = abs(a.span.started_at - b.span.started_at) + abs(a.span.ended_at - b.span.ended_at)
    return not (a.call.call_id and b.call.call_id), apart
