"""A bad optional field costs only that field, and a bad required one costs its record.

A record is first read strictly, which is the fast way. If that raises BadField, it is read again in a mode in which the
field readers return None for a bad value. So the code that reads a record needs no error handling of its own.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from loupe_core.importers.report import FieldNote, Refuse
from loupe_core.schema.spans import Span

T = TypeVar("T")

_ignored: ContextVar[list[str] | None] = ContextVar("ignored", default=None)


class BadField(Exception):
    """A field whose value cannot be right. The message names the field and the value; the caller adds the span."""


def bad_field(message: str, *, strict: bool = False) -> None:
    """Raise BadField, unless bad fields are being ignored and `strict` is off. The caller then drops the value."""
    if strict or (ignored := _ignored.get()) is None:
        raise BadField(message) from None
    ignored.append(message)


def ignoring_bad_fields(read: Callable[..., T], *arguments: Any) -> tuple[T, list[str]]:
    """The result of `read`, and a message for each field that was ignored. `read` may be called twice."""
    ignored: list[str] = []
    try:
        return read(*arguments), ignored
    except BadField:
        token = _ignored.set(ignored)
    try:
        return read(*arguments), ignored
    finally:
        _ignored.reset(token)


def read_despite_bad_fields(read: Callable[..., Span], *arguments: Any, name: str, refuse: Refuse) -> list[Span]:
    """The record without its bad optional fields, or nothing. `name` names it in the messages that `refuse` gets."""
    try:
        span, ignored = ignoring_bad_fields(read, *arguments)
    except BadField as error:
        refuse(f"{name}: {error}; the record was left out")
    except RecursionError:
        refuse(f"{name}: its values are nested too deeply; the record was left out")
    else:
        for message in dict.fromkeys(ignored):
            refuse(FieldNote(f"{name}: {message}; the field was ignored"))
        return [span]
    return []
