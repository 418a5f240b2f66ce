"""The user's price file: discounts, negotiated rates and private models."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

import msgspec

from loupe_core.schema.aliases import Aliases
from loupe_core.schema.spans import STANDARD
from loupe_core.schema.toml_file import BadSetting, Section, read_toml

Rate = Annotated[float, msgspec.Meta(ge=0)]
Pattern = Annotated[str, msgspec.Meta(min_length=1)]

_STANDARD_TIERS = ("", "default", "auto", "on_demand", STANDARD)


class Rule(Section, frozen=True, kw_only=True):
    """Which calls a table of the file applies to. Its dates are UTC days, as those of list prices are."""

    model: Pattern = "*"
    provider: str | None = None
    service_tier: Pattern = "*"
    since: date | None = None
    until: date | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.until <= self.since:
            raise BadSetting("It must be after `since`.", "until")

    def covers(self, model: str, provider: str) -> bool:
        """`openai` also covers `openai.chat`: instrumentations append the API to the provider."""
        providers = (provider, provider.partition(".")[0])
        return _matches(model, self.model) and any(_matches(name, self.provider or "*") for name in providers)

    def covers_tier(self, tier: str | None) -> bool:
        """Providers have several names for their standard tier, and most traces name none."""
        names = _STANDARD_TIERS if (tier or "").lower() in _STANDARD_TIERS else (tier or "",)
        return any(_matches(name, self.service_tier) for name in names)

    def holds_on(self, day: date) -> bool:
        return (self.since or date.min) <= day < (self.until or date.max)


class Entry(Rule, frozen=True, kw_only=True):
    """One `[[price]]` table, in USD per million tokens."""

    model: Pattern
    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None
    cache_write_1h: Rate | None = None
    input_audio: Rate | None = None
    input_image: Rate | None = None
    input_video: Rate | None = None
    cache_read_audio: Rate | None = None
    cache_read_image: Rate | None = None
    output_audio: Rate | None = None
    output_image: Rate | None = None
    output_video: Rate | None = None
    web_search: Rate | None = None  # Per thousand searches.

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, value in msgspec.structs.asdict(self).items():
            if value == math.inf:
                raise BadSetting("A rate must be finite.", key)


class Discount(Rule, frozen=True, kw_only=True):
    """One `[[discount]]` table: a percentage off every rate of the list price."""

    percent: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.provider == "" or (self.provider is None and self.model == "*"):
            raise BadSetting('Name its provider or its model. To cover every call, write provider = "*".')
        if not (self.percent == 0 or 1 <= self.percent <= 100):  # 0.2 and -20 are both meant as 20% off.
            raise BadSetting("Give 0, or a number from 1 to 100: write 20 for 20% off.", "percent")


class _PriceFile(Section, frozen=True):
    price: tuple[Entry, ...] = ()
    discount: tuple[Discount, ...] = ()


@dataclass(frozen=True)
class PriceBook:
    """The tables of a price file. The first entry that matches a call applies, or else the first discount."""

    entries: tuple[Entry, ...] = ()
    discounts: tuple[Discount, ...] = ()
    aliases: Aliases = field(default_factory=dict, hash=False)  # A model with no price has that of its alias.
    path: Path | None = None


def load_prices(path: Path | None) -> PriceBook:
    file = _PriceFile() if path is None else read_toml(path, _PriceFile, title="price file")
    return PriceBook(file.price, file.discount, path=path)


def template(models: Iterable[str]) -> str:
    """Price file entries to paste. The rates are placeholder text, so an unfilled one is an error, not a price of 0."""
    return "\n".join(
        f'[[price]]\nmodel = {_exact_pattern(model)}\ninput = "USD per million tokens"\n'
        'output = "USD per million tokens"\n'
        for model in models
    )


def discount_table(discount: Discount) -> str:
    """A discount to paste."""
    names = {"provider": discount.provider, "model": discount.model}
    lines = [f"{key} = {_toml_string(name)}" for key, name in names.items() if name and name != "*"]
    lines += [f"since = {discount.since}"] if discount.since else []
    return "\n".join(["[[discount]]", *lines, f"percent = {discount.percent:g}"])


def _matches(name: str, pattern: str) -> bool:
    """A pattern always matches an identical name, even one with brackets, such as `claude-sonnet-4-5[1m]`."""
    return name.lower() == pattern.lower() or fnmatchcase(name.lower(), pattern.lower())


def _exact_pattern(model: str) -> str:
    """A TOML string with a pattern that matches only this name."""
    return _toml_string(re.sub(r"[*?[]", r"[\g<0>]", model))


def _toml_string(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in quoted)
