"""Match the steps of one run with those of the other."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from loupe_core.analysis.diff.sequences import match_in_passes
from loupe_core.analysis.diff.side import Side, fork_step, orders

Key = Callable[[Side, int], Hashable]
Pair = tuple[int | None, int | None]


def _whole(side: Side, idx: int) -> Hashable:
    return side.identities[idx], side.facets[idx]


def _placed(side: Side, idx: int) -> Hashable:
    return side.identities[idx], side.depths[idx]


def _named(side: Side, idx: int) -> Hashable:
    return side.identities[idx]


_KEYS: tuple[Key, ...] = (_whole, Side.given, _placed, _named)  # From the strictest match to the loosest.


def align(a: Side, b: Side) -> list[Pair]:
    """Every compared step of both runs once, in reading order, each beside its counterpart or None."""
    order_a, order_b = orders(a, b)
    passes = (([key(a, idx) for idx in order_a], [key(b, idx) for idx in order_b]) for key in (_pinned(a, b), *_KEYS))
    positions = match_in_passes(passes)
    moved = _moved(a, b, {order_a[i]: order_b[j] for i, j in positions})
    taken = set(moved.values())

    rows: list[Pair] = []
    done_a = done_b = 0
    for i, j in (*positions, (len(order_a), len(order_b))):
        rows += [(idx, moved.get(idx)) for idx in order_a[done_a:i]]
        rows += [(None, idx) for idx in order_b[done_b:j] if idx not in taken]
        rows += zip(order_a[i : i + 1], order_b[j : j + 1], strict=True)
        done_a, done_b = i + 1, j + 1
    return rows


def _pinned(a: Side, b: Side) -> Key:
    """A key for the pairs that always match: a fork's copied steps with their originals, or else the two top steps."""
    last = fork_step(a.run, b.run)

    def key(side: Side, idx: int) -> Hashable:
        is_known = (idx == 0 and side.sizes[0] > 0) if last is None else idx <= last
        return (idx, side.identities[idx]) if is_known else object()

    return key


def _moved(a: Side, b: Side, pairs: dict[int, int]) -> dict[int, int]:
    """Pair what is left over of two matched groups: a change to one parallel call may sort it elsewhere."""
    taken = set(pairs.values())
    group_in_b = {idx: group for group in b.all_groups() if len(group) > 1 for idx in group}
    moved: dict[int, int] = {}
    for group in a.all_groups():
        counterpart = next((group_in_b[pairs[idx]] for idx in group if pairs.get(idx) in group_in_b), None)
        if len(group) == 1 or counterpart is None:
            continue
        for key in _KEYS:
            free: dict[Hashable, deque[int]] = defaultdict(deque)
            for idx in counterpart:
                if idx not in taken:
                    free[key(b, idx)].append(idx)
            for idx in group:
                if idx not in pairs and idx not in moved and (alike := free[key(a, idx)]):
                    moved[idx] = alike.popleft()
                    taken.add(moved[idx])
    return moved
