"""A score's number and label, from what judges and people write: `0.8`, `true`, `pass`, `👍`."""

import math
import re
from decimal import Decimal
from typing import Any

from loupe_core.importers.fields import BadField, shown
from loupe_core.schema.scores import Score, usual_direction
from loupe_core.schema.spans import Span

LONGEST_LABEL = 100
_LARGEST = 1e15
_NOTHING = frozenset(("", "-", "n/a", "#n/a", "na", "nan", "none", "null", "\\n"))
_TRUTH = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}
_GOOD = (
    *("pass", "passed", "up", "thumbsup", "👍", "good", "positive", "like", "liked", "upvote", "success", "correct"),
    *("helpful", "relevant", "factual", "faithful", "grounded", "safe", "nontoxic"),
)
_BAD = (
    *("fail", "failed", "down", "thumbsdown", "👎", "bad", "negative", "dislike", "disliked", "downvote", "failure"),
    *("incorrect", "unhelpful", "nothelpful", "irrelevant", "unrelated", "hallucinated", "unfaithful", "ungrounded"),
    *("unsafe", "toxic"),
)
_IS_GOOD = dict.fromkeys(_GOOD, True) | dict.fromkeys(_BAD, False)
_DECORATION = re.compile("[ _\\-\ufe0f\U0001f3fb-\U0001f3ff]")  # Separators, and the styles of an emoji.
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d{1,3})?)\s*(%?)", re.ASCII)
_MAY_BE_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_STARTS_AS_NUMBER = re.compile(r"[^\w\s]?\d|[+-]?inf(?:inity)?$|#\S+[!?]$", re.IGNORECASE)  # Or `#DIV/0!`.


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in _NOTHING
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def measure(name: str, value: Any, label: Any = None) -> tuple[float | None, str | None]:
    """The number and the label. Without a number, a label such as `pass` gives 1 or 0. Raises BadField."""
    words = None if is_blank(label) else _label(label)
    if isinstance(value, str) and not is_blank(value) and not _STARTS_AS_NUMBER.match(value.strip()):
        value, words = _number_of_label(name, value), words or _label(value)
    number = None if is_blank(value) else _number(value)
    if number is None and words:
        number = _number_of_label(name, words)
    return number, words


def record_of(format: str, *scores: Score) -> Span:
    """The record that takes scores to the store when they come without a span."""
    return Span(format, "", "", record="score", scores=list(scores))


def _label(value: Any) -> str:
    if isinstance(value, dict | list) or len(label := str(value).strip()) > LONGEST_LABEL:
        raise BadField(f"{shown(value)} is not a number or a label of up to {LONGEST_LABEL} characters")
    return label.lower() if isinstance(value, bool) else label


def _number(value: Any) -> float:
    number = math.nan
    if isinstance(value, int | float | Decimal):
        number = float(value) if -_LARGEST < value < _LARGEST else number
    elif isinstance(value, str) and (parts := _NUMBER.fullmatch(value.strip())):
        if _MAY_BE_GROUPED.fullmatch(parts[1]):
            raise BadField(f"the comma in {shown(value)} may mark decimals or thousands; use a decimal point")
        number = float(Decimal(parts[1].replace(",", ".")) / (100 if parts[2] else 1))
    if not abs(number) < _LARGEST:
        raise BadField(f"the value is {shown(value)}, not a number like 0.8")
    return number


def _number_of_label(name: str, label: str) -> float | None:
    """Under a name for which lower is better, such as `hallucination`, a good label is 0."""
    word = _DECORATION.sub("", label.strip().lower())
    if word in _TRUTH:
        return _TRUTH[word]
    lower_is_better = usual_direction(name) == -1
    if word not in _IS_GOOD or (lower_is_better and word in ("positive", "negative")):  # It may mean "detected".
        return None
    return float(_IS_GOOD[word] != lower_is_better)
