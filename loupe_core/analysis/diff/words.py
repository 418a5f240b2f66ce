"""The difference between two texts, word by word."""

import re
from itertools import groupby
from typing import Literal, NamedTuple

from loupe_core.analysis.diff.sequences import Pairs, match

# Scripts that put no space between words are compared character by character.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\\[nrt]|[^\W{_UNSPACED}]+|\s+|.", re.DOTALL)
_CONTEXT = 240  # Characters kept on each side of a change.
LIMIT = 50_000  # Characters compared on each side, from the first difference.


class Piece(NamedTuple):
    """`skipped` is unchanged text that is too long to show. `cut` has no text: it marks where `LIMIT` was reached."""

    change: Literal["same", "removed", "added", "skipped", "cut"]
    text: str


def word_diff(old: str, new: str) -> list[Piece]:
    start = max(0, _shared_length(old, new) - _CONTEXT)
    end = max(0, _shared_length(old[start:][::-1], new[start:][::-1]) - 2 * _CONTEXT)
    a, b = old[start : len(old) - end], new[start : len(new) - end]
    pieces = [Piece("same", old[:start]), *_compare(_WORD.findall(a[:LIMIT]), _WORD.findall(b[:LIMIT]))]
    is_cut = max(len(a), len(b)) > LIMIT
    if not is_cut:
        pieces.append(Piece("same", old[len(old) - end :]))
    joined = (
        Piece(change, "".join(piece.text for piece in group))
        for change, group in groupby((piece for piece in pieces if piece.text), key=lambda piece: piece.change)
    )
    return [part for piece in joined for part in _shortened(piece)] + ([Piece("cut", "")] if is_cut else [])


def differs_only_in_spacing(pieces: list[Piece]) -> bool:
    """Whether the changes are equal without their whitespace and invisible characters."""
    removed, added = ("".join(one.text for one in pieces if one.change == change) for change in ("removed", "added"))
    is_whole = all(piece.change != "cut" for piece in pieces)
    return is_whole and bool(removed or added) and [*filter(is_visible, removed)] == [*filter(is_visible, added)]


def is_visible(character: str) -> bool:
    return character.isprintable() and character != " "


def _compare(a: list[str], b: list[str]) -> list[Piece]:
    """Join changes that have only spaces or punctuation between them, so that a rewritten sentence is one change."""
    kept = []
    for stretch in _stretches(match(a, b)):
        is_edge = stretch[0] == (0, 0) or stretch[-1] == (len(a) - 1, len(b) - 1)
        if is_edge or any(a[i][0].isalnum() for i, _ in stretch):
            kept += stretch
    pieces = []
    done_a = done_b = 0
    for i, j in (*kept, (len(a), len(b))):
        removed, added, same = "".join(a[done_a:i]), "".join(b[done_b:j]), "".join(a[i : i + 1])
        pieces += [*_replacement(removed, added), Piece("same", same)]
        done_a, done_b = i + 1, j + 1
    return pieces


def _replacement(removed: str, added: str) -> list[Piece]:
    """A run of whitespace is one word, but only the part of it that changed is marked."""
    if not (removed + added).isspace():
        return [Piece("removed", removed), Piece("added", added)]
    start = _shared_length(removed, added)
    end = _shared_length(removed[start:][::-1], added[start:][::-1])
    old, new = (text[start : len(text) - end] for text in (removed, added))
    before, after = removed[:start], removed[len(removed) - end :]
    return [Piece("same", before), Piece("removed", old), Piece("added", new), Piece("same", after)]


def _stretches(pairs: Pairs) -> list[Pairs]:
    stretches: list[Pairs] = []
    for i, j in pairs:
        if not stretches or stretches[-1][-1] != (i - 1, j - 1):
            stretches.append([])
        stretches[-1].append((i, j))
    return stretches


def _shared_length(a: str, b: str) -> int:
    """The length of the common prefix, by bisection: comparing slices is much faster than a loop over megabytes."""
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if a[low:middle] == b[low:middle] else (low, middle - 1)
    return low


def _shortened(piece: Piece) -> list[Piece]:
    if piece.change != "same" or len(piece.text) <= 4 * _CONTEXT:
        return [piece]
    skipped = Piece("skipped", piece.text[_CONTEXT:-_CONTEXT])
    return [Piece("same", piece.text[:_CONTEXT]), skipped, Piece("same", piece.text[-_CONTEXT:])]
