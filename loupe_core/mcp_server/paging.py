"""Fit any document into an answer of bounded size, and say what was left out and how to get it."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import pydantic

from loupe_core.errors import LoupeError
from loupe_core.reports.documents import Document, as_json

MAX_CHARACTERS = 20_000  # Of the JSON of one page.
_TEXT_PAGE = 3000  # Characters. JSON writes at most six for each.
_MAX_DEPTH = 12


class More(Document, frozen=True):
    """A list, map or text that continues. Call the tool again with this `part` and `offset`."""

    part: str
    offset: int
    total: int | None  # None if the rows were not counted. The next page may then be empty.


class Page(NamedTuple):
    value: Any
    more: list[More]


class _Limits(NamedTuple):
    """For each text, list and map inside a page."""

    characters: int
    items: int
    keys: int


_MILD = (_Limits(2000, 40, 50), _Limits(400, 20, 50), _Limits(120, 10, 50))
_SEVERE = (_Limits(120, 5, 20), _Limits(120, 2, 10), _Limits(120, 0, 0))


def page_of(document: Any, part: str, offset: int, limit: int, *, is_counted: bool = True) -> Page:
    """Up to `limit` entries from `offset` of the value that the JSON Pointer `part` names.

    Without `is_counted`, the document is a list of which only the first `offset + limit` rows were read.
    """
    value = _resolve(document, part)
    if isinstance(value, str):
        end = offset + _TEXT_PAGE
        return Page(value[offset:end], [More(part, end, len(value))] if end < len(value) else [])
    is_paged = isinstance(value, Mapping | list | tuple)
    if offset and not is_paged:
        raise LoupeError("`offset` applies to a list, map or text. Name one with `part`, as an entry of `more` does.")
    for count, limits in _attempts(min(limit, len(value)) if is_paged else 1):
        more: list[More] = []
        if is_paged:
            shown = _entries(value, part, offset, count, limits, more)
            if not (is_counted or part):
                may_continue = offset + count < len(value) or len(value) == offset + limit
                more = [More(part, offset + count, None)] * may_continue + [one for one in more if one.part]
        else:
            shown = _shortened(value, part, limits, more)
        if len(compact([shown, as_json(more)])) <= MAX_CHARACTERS:
            return Page(shown, more)
    raise LoupeError("Even one entry of this answer is too large. Ask for less, or for a `part` of it.")


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _attempts(count: int) -> Iterator[tuple[int, _Limits]]:
    """Fewer entries are better than entries that have lost most of their content."""
    while True:
        yield from ((count, limits) for limits in _MILD)
        if count <= 1:
            break
        count = count * 2 // 3
    yield from ((count, limits) for limits in _SEVERE)


def _fields(value: Any) -> dict[str, Any] | None:
    """Those of an object whose schema requires all its keys."""
    if isinstance(value, Document):
        return msgspec.structs.asdict(value)
    return dict(value) if isinstance(value, pydantic.BaseModel) else None


def _items(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list | tuple):
        yield from ((str(index), item) for index, item in enumerate(value))
    elif isinstance(mapping := _fields(value) or value, Mapping):
        for key, item in mapping.items():
            yield key if isinstance(key, str) else next(iter(as_json({key: None}))), item


def _below(part: str, key: str) -> str:
    return f"{part}/{key.replace('~', '~0').replace('/', '~1')}"


def _resolve(value: Any, part: str) -> Any:
    if part and not part.startswith("/"):
        raise LoupeError(f"`part` is a JSON Pointer, which starts with a slash: {f'/{part}'!r:.200}.")
    for token in part.split("/")[1:]:
        key = token.replace("~1", "/").replace("~0", "~")
        try:
            value = next(item for name, item in _items(value) if name == key)
        except StopIteration:
            raise LoupeError(f"The document has no part {part!r:.200}. Take one from `more`.") from None
    return value


def _entries(value: Any, part: str, offset: int, count: int, limits: _Limits, more: list[More], depth: int = 0) -> Any:
    if offset + count < len(value):
        more.append(More(part, offset + count, len(value)))
    chosen = islice(_items(value), offset, offset + count)
    shown = {key: _shortened(item, _below(part, key), limits, more, depth + 1) for key, item in chosen}
    return shown if isinstance(value, Mapping) else list(shown.values())


def _shortened(value: Any, part: str, limits: _Limits, more: list[More], depth: int = 0) -> Any:
    if (fields := _fields(value)) is not None:
        return {key: _shortened(item, _below(part, key), limits, more, depth + 1) for key, item in fields.items()}
    if isinstance(value, Mapping | list | tuple):
        count = limits.keys if isinstance(value, Mapping) else limits.items
        return _entries(value, part, 0, count if depth < _MAX_DEPTH else 0, limits, more, depth)
    plain = as_json(value)
    if isinstance(plain, str) and len(plain) > limits.characters:
        return f"{plain[: limits.characters]}… [cut: {len(plain):,} characters]"
    return plain
