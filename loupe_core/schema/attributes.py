"""Attributes that runs can be filtered and grouped by: their limits, and how `spans/` stores them.

A span's attributes are *packed* into one text, in which each name and each value follows a control character. Polars
splits that several times faster than it decodes JSON, and two packed texts can simply be joined.
"""

from collections.abc import Collection, Iterable

import polars as pl

LONGEST_NAME = 200
LONGEST_VALUE = 256
MOST_ATTRIBUTES = 128  # Of one span, and of one run.
TOO_LONG = "(too long)"  # Replaces a longer value, so that its runs do not look as if they had none.
CUT = "loupe.attributes_cut"  # A run has this attribute if some of its attributes were over a limit.

MAP = pl.Map(pl.String, pl.String)
_NAME, _VALUE = "\x1e", "\x1f"
_MARKS = str.maketrans({_NAME: " ", _VALUE: " "})
_CUT_ENTRY = f"{_NAME}{CUT}{_VALUE}true"


def pack(attributes: Iterable[tuple[str, str]]) -> str | None:
    """The packed form of names with their values, or None if there are none."""
    entries = [
        f"{_NAME}{name}{_VALUE}{value}"
        if len(name) <= LONGEST_NAME and len(value) <= LONGEST_VALUE and value.isprintable() and name.isprintable()
        else _unusual(name, value)
        for name, value in attributes
        if name and value
    ]
    if len(entries) > MOST_ATTRIBUTES:
        entries[MOST_ATTRIBUTES:] = [_CUT_ENTRY]
    return "".join(entries) or None


def unpack(packed: str | None) -> dict[str, str]:
    return {name: value for name, _, value in (entry.partition(_VALUE) for entry in (packed or "").split(_NAME)[1:])}


def _unusual(name: str, value: str) -> str:
    if len(name) > LONGEST_NAME:
        return _CUT_ENTRY
    value = value if len(value) <= LONGEST_VALUE else TOO_LONG
    entry = f"{_NAME}{name.translate(_MARKS)}{_VALUE}{value.translate(_MARKS)}"
    return entry.encode(errors="replace").decode()  # Parquet cannot hold half of a surrogate pair.


def has_any(packed: pl.Expr, name: str, values: Iterable[str]) -> pl.Expr:
    return (packed + _NAME).str.contains_any([f"{_NAME}{name}{_VALUE}{value}{_NAME}" for value in values])


def values_text(packed: pl.Expr) -> pl.Expr:
    """The values without their names, as one text to search in."""
    return packed.str.replace_all(f"{_NAME}[^{_VALUE}]*", "")


def only(packed: pl.Expr, names: Collection[str]) -> pl.Expr:
    """The packed attributes with all but `names` removed."""
    if not names:
        return pl.lit(None, pl.String)
    pattern = f"{_NAME}(?:{'|'.join(map(pl.escape_regex, names))}){_VALUE}[^{_NAME}]*"
    return packed.str.extract_all(pattern).list.join("").replace("", None)


def first_of_each_name(rows: pl.LazyFrame, key: str) -> pl.LazyFrame:
    """For each `key`, `attributes` as a map. `rows` has them packed, and an earlier row wins over a later one."""
    entries = (
        rows.drop_nulls("attributes")
        .select(key, entry=pl.col("attributes").str.slice(1).str.split(_NAME))
        .explode("entry")
        .with_columns(pl.col("entry").str.splitn(_VALUE, 2).struct.rename_fields(["key", "value"]))
        .filter(pl.struct(key, pl.col("entry").struct["key"]).is_first_distinct())
        .group_by(key)
        .agg("entry")
    )
    entry = pl.col("entry")
    cut = entry.list.head(MOST_ATTRIBUTES).list.concat(pl.struct(key=pl.lit(CUT), value=pl.lit("true")))
    limited = pl.when(entry.list.len() > MOST_ATTRIBUTES).then(cut).otherwise(entry)
    return entries.select(key, attributes=limited.list.to_map())
