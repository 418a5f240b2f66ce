"""Matching two sequences in order, by their longest common subsequence."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import pairwise

from rapidfuzz.distance import Indel

Pairs = list[tuple[int, int]]
Keys = Sequence[Hashable]

# The exact method needs one bit of memory for each pair of items. Longer sequences use a sliding window.
_WINDOW = 20_000


def match_in_passes(passes: Iterable[tuple[Keys, Keys]]) -> Pairs:
    """Match by the first keys. Then match the items between those matches by the next keys, and so on."""
    pairs: Pairs = []
    for left, right in passes:
        for (i, j), (next_i, next_j) in list(pairwise([(-1, -1), *pairs, (len(left), len(right))])):
            if next_i - i > 1 and next_j - j > 1:
                found = match(left[i + 1 : next_i], right[j + 1 : next_j])
                pairs += [(i + 1 + a, j + 1 + b) for a, b in found]
        pairs.sort()
    return pairs


def match(left: Keys, right: Keys) -> Pairs:
    """The positions of matched items, in increasing order on both sides."""
    numbers: dict[Hashable, int] = {}
    a, b = ([numbers.setdefault(key, len(numbers)) for key in keys] for keys in (left, right))
    pairs: Pairs = []
    i = j = 0
    while i < len(a) and j < len(b):
        found = _common(a[i : i + _WINDOW], b[j : j + _WINDOW])
        if max(len(a) - i, len(b) - j) <= _WINDOW:
            return pairs + [(i + x, j + y) for x, y in found]
        # Matches near the window's end were chosen without seeing what follows.
        sure = [(i + x, j + y) for x, y in found if max(x, y) < _WINDOW // 2] or [(i + x, j + y) for x, y in found[:1]]
        pairs += sure
        if sure:
            i, j = sure[-1][0] + 1, sure[-1][1] + 1
        elif len(a) - i > len(b) - j:
            i += _WINDOW
        else:
            j += _WINDOW
    return pairs


def _common(a: list[int], b: list[int]) -> Pairs:
    blocks = Indel.opcodes(a, b).as_matching_blocks()
    return [(block.a + offset, block.b + offset) for block in blocks for offset in range(block.size)]
