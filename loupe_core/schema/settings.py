"""`loupe.toml`: every setting, with its checks. All of it is optional."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from loupe_core.errors import LoupeError
from loupe_core.schema.dimensions import ATTRIBUTE, NO_VALUE, dimension_named
from loupe_core.schema.filter import Filter
from loupe_core.schema.toml_file import BadSetting, Section, read_toml


class Score(Section, frozen=True):
    """`[scores.NAME]`"""

    better: Literal["higher", "lower"]


class Compare(Section, frozen=True):
    """`[compare]`: more dimensions that are fixed before a run starts. Both sides get the same mix of them."""

    adjust: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        with _checking("adjust"):
            for name in self.adjust:
                dimension_named(name)


class Budget(Section, frozen=True):
    """`[[budget]]`: USD a month for the runs that pass `where`, or for each value of the dimension `each`."""

    usd: Annotated[float, Meta(gt=0, lt=1e15)]
    where: str = ""
    each: str | None = None

    def __post_init__(self) -> None:
        with _checking("where"):
            Filter(self.where)
        if self.each is not None:
            with _checking("each"):
                dimension_named(self.each)


class Sampling(Section, frozen=True):
    """`[[sampling]]`: the share of the runs that pass `where` which is traced."""

    rate: Annotated[float, Meta(gt=0, le=1)]
    where: str = ""

    def __post_init__(self) -> None:
        with _checking("where"):
            Filter(self.where)


class Notify(Section, frozen=True):
    """`[notify]`. The addresses are secrets: never print them."""

    urls: tuple[str, ...] = ()
    dashboard: str | None = None

    def __repr__(self) -> str:
        return f"Notify({len(self.urls)} addresses)"


class Settings(Section, frozen=True):
    """The whole file.

    Attributes:
        keep_attributes: Attributes that stay under `--no-content` and `prune --payloads-only`.
        aliases: For each dimension, old values with the values that replace them in every report.
    """

    keep_attributes: tuple[str, ...] = ()
    aliases: dict[str, dict[str, str]] = field(default_factory=dict)
    scores: dict[str, Score] = field(default_factory=dict)
    compare: Compare = field(default_factory=Compare)
    budget: tuple[Budget, ...] = ()
    sampling: tuple[Sampling, ...] = ()
    notify: Notify = field(default_factory=Notify)

    def __post_init__(self) -> None:
        for name, pairs in self.aliases.items():
            with _checking("aliases", name):
                if dimension_named(name).allowed:
                    raise LoupeError(f"The values of {name} cannot be renamed.")
            self.aliases[name] = {old: _final_name(name, old, pairs) for old in pairs}

    @property
    def kept_attributes(self) -> frozenset[str]:
        """People also write them as dimensions, with the prefix."""
        return frozenset(name.removeprefix(ATTRIBUTE) for name in self.keep_attributes)


@contextmanager
def _checking(*place: str) -> Iterator[None]:
    try:
        yield
    except LoupeError as error:
        raise BadSetting(str(error), *place) from None


def _final_name(dimension: str, old: str, pairs: dict[str, str]) -> str:
    """A value may have been renamed twice."""
    name = old
    for _ in range(len(pairs) + 1):
        if name in ("", NO_VALUE):
            raise BadSetting(f"A name cannot be empty or {NO_VALUE}.", "aliases", dimension, old)
        if pairs.get(name, name) == name:
            return name
        name = pairs[name]
    raise BadSetting(f"The aliases of {old!r} go round in a circle.", "aliases", dimension, old)


def load_settings(path: Path | None) -> Settings:
    return Settings() if path is None else read_toml(path, Settings, title="settings file")
