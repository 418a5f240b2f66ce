"""Which runs a report covers: one type for `--where`, page URLs and the library."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from typing import NamedTuple, Self

import polars as pl

from loupe_core.errors import LoupeError, check_unicode
from loupe_core.schema.dimensions import Dimension, dimension_named, is_dimension

DATE_KEYS = ("since", "until")

_EARLIEST, _LATEST = map(datetime.fromisoformat, ("1990-01-01", "2200-01-01"))
_QUOTED = r""""(?:[^"]|"")*"|'[^']*'"""
_PLAIN_KEY = r"""[^,="'\s](?:[^,=]*[^,=!\s])?"""
_PLAIN_VALUE = r"""[^,"'\s](?:[^,]*[^,\s])?"""
_TERM = re.compile(rf"\s*({_QUOTED}|{_PLAIN_KEY})\s*(!?)=\s*({_QUOTED}|{_PLAIN_VALUE})\s*(?:,|\Z)")


class Term(NamedTuple):
    key: str
    value: str
    excludes: bool = False

    def __str__(self) -> str:
        key, value = _quoted(self.key, unless=_PLAIN_KEY), _quoted(self.value, unless=_PLAIN_VALUE)
        return f"{key}{'!=' if self.excludes else '='}{value}"


@dataclass(frozen=True, init=False, repr=False)
class Filter:
    """`Filter("agent=support-bot,since=2026-11-01")`, or `Filter(agent="support-bot", since="2026-11-01")`.

    A repeated key, or a list, means any of the values; `key!=value` excludes. `since` is inclusive and `until`
    exclusive. An attribute's key is `attr.NAME`. A filter selects whole runs, by the time at which they started.
    """

    _terms: tuple[Term, ...]

    def __init__(self, text: str = "", /, **values: str | date | Iterable[str | date]) -> None:
        terms = [*_parse(text), *(term for key, value in values.items() for term in _terms_of(key, value))]
        for term in terms:
            _check(term)
        object.__setattr__(self, "_terms", tuple(dict.fromkeys(terms)))

    @classmethod
    def parse(cls, text: str) -> Self:
        """The filter that `--where` makes of `text`."""
        return cls(text)

    def params(self) -> dict[str, list[str]]:
        """The terms as query parameters, which `Filter(**params)` takes back. `agent!=a` has the key `agent!`."""
        params: dict[str, list[str]] = {}
        for key, value, excludes in self._terms:
            params.setdefault(key + "!" * excludes, []).append(value)
        return params

    def __bool__(self) -> bool:
        return bool(self._terms)

    def __str__(self) -> str:
        return ",".join(map(str, self._terms))

    def __repr__(self) -> str:
        return f"Filter({str(self)!r})"


class Condition(NamedTuple):
    """All the terms of a filter that have one key, other than a date."""

    dimension: Dimension
    values: list[str]
    excludes: bool

    def test(self) -> pl.Expr:
        matches = self.dimension.matches(self.values)
        return ~matches if self.excludes else matches


def conditions(where: Filter) -> list[Condition]:
    return [
        Condition(dimension_named(key.removesuffix("!")), values, excludes=key.endswith("!"))
        for key, values in where.params().items()
        if key not in DATE_KEYS
    ]


def from_params(params: Mapping[str, Sequence[str]]) -> Filter:
    """The filter in a URL's query, whose other parameters are ignored."""
    return Filter(**{key: values for key, values in params.items() if values and is_filter_key(key)})


def is_filter_key(key: str) -> bool:
    return key.removesuffix("!") in DATE_KEYS or is_dimension(key.removesuffix("!"))


def without(where: Filter, *keys: str) -> Filter:
    return Filter(**{key: values for key, values in where.params().items() if key not in keys})


def moment(value: str, zone: tzinfo) -> datetime:
    """The instant that a `since` or `until` value names. Without a zone of its own it is a time in `zone`.

    A date far outside the years that runs can have, such as 9999-12-31, is moved closer. It still selects the same
    runs, and date arithmetic on it cannot overflow.
    """
    parsed = datetime.fromisoformat(value + "-01" if re.fullmatch(r"\d{4}-\d\d", value) else value)
    local = min(max(parsed.replace(tzinfo=None), _EARLIEST), _LATEST)
    return local.replace(tzinfo=parsed.tzinfo or zone).astimezone(UTC)


def _parse(text: str) -> Iterator[Term]:
    position, text = 0, text.rstrip()
    while position < len(text):
        match = _TERM.match(text, position)
        if not match:
            raise LoupeError(
                f"Cannot read the filter at {text[position:]!r}: write key=value terms joined by commas, "
                "and put a key or value that contains a comma in quotes."
            )
        key, negation, value = match.groups()
        yield Term(_unquoted(key), _unquoted(value), bool(negation))
        position = match.end()


def _quoted(text: str, *, unless: str) -> str:
    return text if re.fullmatch(unless, text) else '"' + text.replace('"', '""') + '"'


def _unquoted(text: str) -> str:
    return text[1:-1].replace('""', '"') if text[0] == '"' else text[1:-1] if text[0] == "'" else text


def _terms_of(key: str, value: object) -> Iterator[Term]:
    given = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    excludes = key.endswith("!")
    if not given and not excludes:  # An empty list would give no term, and so select every run instead of none.
        raise LoupeError(f"The filter's list for {key!r} is empty: give it a value, or leave the key out.")
    for one in given:
        if not isinstance(one, str | date):
            raise LoupeError(f"The filter's {key}={one!r} is neither text nor a date: pass a string.")
        yield Term(key.removesuffix("!"), one.isoformat() if isinstance(one, date) else one, excludes)


def _check(term: Term) -> None:
    check_unicode(term.key + term.value)
    if term.key in DATE_KEYS:
        if term.excludes:
            raise LoupeError(f"A date cannot be excluded: write since= or until= instead of {term}.")
        try:
            moment(term.value, UTC)
        except ValueError:
            raise LoupeError(f"{term} is not a date: write 2026-11-01 or 2026-11-01T09:30.") from None
    elif (allowed := dimension_named(term.key).allowed) and term.value not in allowed:
        raise LoupeError(f"There is no {term.key} {term.value!r}: use {', '.join(allowed)}.")
