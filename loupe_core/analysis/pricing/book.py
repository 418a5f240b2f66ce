"""The user's price file: negotiated rates and private models."""

import json
import math
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import msgspec

from loupe_core.errors import LoupeError
from loupe_core.schema.aliases import Aliases

Rate = Annotated[float, msgspec.Meta(ge=0)]


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[price]]` table, in USD per million tokens. Its dates are UTC days, as those of list prices are."""

    model: Annotated[str, msgspec.Meta(min_length=1)]
    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None
    input_audio: Rate | None = None
    input_image: Rate | None = None
    input_video: Rate | None = None
    cache_read_audio: Rate | None = None
    cache_read_image: Rate | None = None
    output_audio: Rate | None = None
    output_image: Rate | None = None
    output_video: Rate | None = None
    web_search: Rate | None = None  # Per thousand searches.
    provider: str | None = None
    since: date | None = None
    until: date | None = None

    def __post_init__(self) -> None:
        if math.inf in msgspec.structs.astuple(self):
            raise ValueError("a rate must be finite")
        if self.since and self.until and self.until <= self.since:
            raise ValueError("`until` must be after `since`")

    def covers(self, model: str, provider: str) -> bool:
        """`openai` also covers `openai.chat`: instrumentations append the API to the provider."""
        providers = (provider, provider.partition(".")[0])
        return _matches(model, self.model) and any(_matches(name, self.provider or "*") for name in providers)

    def holds_on(self, day: date) -> bool:
        return (self.since or date.min) <= day < (self.until or date.max)


_KEYS = f"An entry has model, input and output, and may have {', '.join(Entry.__struct_fields__[3:])}"


@dataclass(frozen=True)
class PriceBook:
    """The entries of a price file, of which the first that matches applies. If it has none, list prices apply."""

    entries: tuple[Entry, ...] = ()
    aliases: Aliases = field(default_factory=dict, hash=False)  # A model with no price has that of its alias.


def load_prices(path: Path | None) -> PriceBook:
    if path is None:
        return PriceBook()
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise LoupeError(f"Cannot read the price file {path}: {error.strerror}. Check its path.") from None
    except ValueError as error:
        raise LoupeError(f"The price file {path} is not TOML in UTF-8: {error}. Fix it and try again.") from None
    tables = document.pop("price", [])
    if document or not isinstance(tables, list):
        found = next(iter(document), "[price]")
        raise LoupeError(f"The price file {path} has {found!r} outside an entry: start each entry with [[price]].")
    return PriceBook(tuple(_entry(path, number, table) for number, table in enumerate(tables, 1)))


def template(models: Iterable[str]) -> str:
    """Entries to paste. Their rates are text, so that one left unfilled is an error and never a price of 0."""
    return "\n".join(
        f'[[price]]\nmodel = {_exact_pattern(model)}\ninput = "USD per million tokens"\n'
        'output = "USD per million tokens"\n'
        for model in models
    )


def _entry(path: Path, number: int, table: Any) -> Entry:
    try:
        return msgspec.convert(table, Entry)
    except msgspec.ValidationError as error:
        model = f" ({table['model']!r})" if isinstance(table, dict) and "model" in table else ""
        cause = str(error).replace(" - at `$.", " for `")
        raise LoupeError(f"{path}, entry {number}{model}: {cause}. {_KEYS}; rates are numbers.") from None


def _matches(name: str, pattern: str) -> bool:
    """A name matches itself, even one with brackets, such as `claude-sonnet-4-5[1m]`."""
    return name.lower() == pattern.lower() or fnmatchcase(name.lower(), pattern.lower())


def _exact_pattern(model: str) -> str:
    """A TOML string that matches this name alone."""
    quoted = json.dumps(re.sub(r"[*?[]", r"[\g<0>]", model), ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)
