"""Choose and order runs by a score, to find the bad ones."""

import operator
import re
from contextlib import suppress

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.schema.dimensions import closest_name
from loupe_core.store.scores import current_scores

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "=": operator.eq}
_SIGN = re.compile(r"<=|>=|<|>|=")


def check_name(selection: Selection, name: str) -> None:
    names = _names(selection)
    if name not in names:
        suggestion = closest_name(name, names)
        remedy = f"Did you mean {suggestion}?" if suggestion else "`loupe scores` lists those that the store has."
        raise LoupeError(f"There is no score {name!r}. {remedy}")


def parse_test(selection: Selection, test: str) -> tuple[str, str, str]:
    """The name, the sign and the value in `correctness<0.5` or `topic=billing`. A name alone has no sign or value."""
    names, whole = _names(selection), (test.strip(), "", "")
    # A name may have such a sign in it too.
    splits = [(test[: sign.start()].strip(), sign[0], test[sign.end() :].strip()) for sign in _SIGN.finditer(test)]
    name, sign, value = next((one for one in (whole, *splits) if one[0] in names), splits[0] if splits else whole)
    check_name(selection, name)
    return name, sign, value


def runs_passing(selection: Selection, test: str) -> pl.LazyFrame:
    """The `id` of each run that passes. A number is compared with the run's mean, and a label with each score."""
    name, sign, value = parse_test(selection, test)
    named, found = pl.col("name") == name, None
    with suppress(ValueError):
        number = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
        found = selection.run_scores().filter(named, _COMPARISONS[sign](pl.col("value").round(12), number))
    if found is None:
        if sign and not (sign == "=" and value):
            raise LoupeError(f"Cannot read the score filter {test!r}: write {name}<0.5 for a number, or {name}=LABEL.")
        found = selection.scores().filter(named, pl.col("label").str.to_lowercase() == value.lower() if sign else True)
    return found.select(id="run_id").unique()


def _names(selection: Selection) -> list[str]:
    return current_scores(selection.snapshot)["name"].unique().to_list()
