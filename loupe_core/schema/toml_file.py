"""Read a TOML file that people write into typed sections, with errors that name the line."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from loupe_core.errors import LoupeError
from loupe_core.schema.dimensions import DIMENSIONS, closest_name

Place = tuple[str | int, ...]  # The keys and list positions that lead to a value.

_LARGEST_FILE_BYTES = 1 << 20
_MOST_LINES_SEARCHED = 2000


class BadSetting(ValueError):
    """Raised by a check. `place` leads from the object that was checked to the bad value."""

    def __init__(self, cause: str, *place: str | int) -> None:
        super().__init__(cause)
        self.place = place


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the file. Checks that a type cannot express go in `__post_init__`, and raise `BadSetting`."""

    def __hash__(self) -> int:
        return hash(msgspec.json.encode(self))


S = TypeVar("S", bound=Section)


def read_toml(path: Path, shape: type[S], *, title: str) -> S:
    try:
        if path.stat().st_size > _LARGEST_FILE_BYTES:
            raise LoupeError(f"The {title} {path} is larger than the limit of 1 MiB. Check its path.")
        text = path.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except OSError as error:
        raise LoupeError(f"Cannot read the {title} {path}: {error.strerror}. Check its path.") from None
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        raise LoupeError(f"The {title} {path} is not TOML in UTF-8: {error}. Fix it and try again.") from None
    try:
        return _convert(document, shape)  # type: ignore[no-any-return]
    except BadSetting as error:
        line = _line_of(error.place, text)
        key = ".".join(key for key in error.place if isinstance(key, str))
        raise LoupeError(f"{path}{f', line {line}' if line else ''}, {key}: {error}") from None


def _convert(value: Any, wanted: Any) -> Any:
    """Like `msgspec.convert`, but an error knows its exact place."""
    if isinstance(value, dict) and isinstance(wanted, type) and issubclass(wanted, Section):
        types = {field.name: field.type for field in msgspec.structs.fields(wanted)}
        for key in value.keys() - types.keys():
            similar = closest_name(key, types)
            raise BadSetting(f"There is no such setting. Use {similar or ', '.join(types)}.", key)
        for field in msgspec.structs.fields(wanted):
            if field.required and field.name not in value:
                raise BadSetting(f"{field.name} is missing.")
        return wanted(**{key: _inner(key, item, types[key]) for key, item in value.items()})
    if isinstance(value, dict) and get_origin(wanted) is dict:
        return {key: _inner(key, item, get_args(wanted)[1]) for key, item in _joined_keys(value, get_args(wanted)[1])}
    if isinstance(value, dict) and get_origin(wanted) is tuple:
        raise BadSetting("There can be several of these, so write the name in double brackets: [[…]].")
    if isinstance(value, list) and get_origin(wanted) is tuple:
        return tuple(_inner(position, item, get_args(wanted)[0]) for position, item in enumerate(value))
    try:
        return msgspec.convert(value, wanted)
    except msgspec.ValidationError as error:
        raise BadSetting(f"{error}.".replace("`object`", "a table").replace("`array`", "a list")) from None


def _inner(key: str | int, value: Any, wanted: Any) -> Any:
    try:
        return _convert(value, wanted)
    except BadSetting as error:
        raise BadSetting(str(error), key, *error.place) from None


def _joined_keys(table: dict[str, Any], wanted: Any) -> Iterator[tuple[str, Any]]:
    """TOML reads `gpt-4.1 = …` and `[aliases.attr.team]` as tables inside tables. People mean one name with dots."""
    holds_tables = get_origin(wanted) is dict or (isinstance(wanted, type) and issubclass(wanted, Section))
    for key, item in table.items():
        is_name_part = isinstance(item, dict) and item and (not holds_tables or _is_only_a_prefix(key, item))
        if is_name_part:
            yield from _joined_keys({f"{key}.{inner}": value for inner, value in item.items()}, wanted)
        else:
            yield key, item


def _is_only_a_prefix(key: str, table: dict[str, Any]) -> bool:
    return all(isinstance(item, dict) for item in table.values()) and key not in DIMENSIONS


def _line_of(place: Place, text: str) -> int | None:
    """The first line up to which the file has a value at `place`. TOML parsers do not keep positions."""
    lines = re.split(r"(?<=\n)", text)[:_MOST_LINES_SEARCHED]
    start = 0
    for count in range(1, len(lines) + 1):
        with suppress(tomllib.TOMLDecodeError):  # A value can span several lines.
            if _has(tomllib.loads("".join(lines[:count])), place):
                return start + 1
            start = count
    return None


def _has(value: Any, place: Sequence[str | int]) -> bool:
    if not place:
        return True
    key, *rest = place
    if isinstance(key, int):
        return key < len(value) and _has(value[key], rest)
    head, _, tail = key.partition(".")
    return _has(value[key], rest) if key in value else bool(tail) and head in value and _has(value[head], [tail, *rest])
