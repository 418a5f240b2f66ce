"""Warnings above a page, for when its figures are not what the reader expects them to be."""

from collections.abc import Collection, Iterator

from loupe_app.address import current_params
from loupe_app.context import everything, site
from loupe_core.analysis.coverage import dimension_names
from loupe_core.errors import LoupeError
from loupe_core.reports.links import here
from loupe_core.reports.missing_input import SOURCES_PAGE, describe_missing_input
from loupe_core.reports.parts import Cell
from loupe_core.schema.dimensions import closest_name
from loupe_core.schema.filter import DATE_KEYS, is_filter_key

Notice = list[Cell]


def input_is_missing() -> Iterator[Notice]:
    if note := describe_missing_input(site().store.missing_input()).note:
        yield [Cell(f"{note} ", tone="warn"), Cell("Sources has the details.", SOURCES_PAGE)]


def defaults_are_used(error: LoupeError) -> Notice:
    return [Cell(f"{error} Until it is fixed, this page uses list prices and no settings.", tone="bad")]


def params_are_unknown(page: str, known: Collection[str]) -> Iterator[Notice]:
    """One for each parameter of the URL that is neither a filter key nor one of the page's own."""
    for key, values in current_params().items():
        if key in known or is_filter_key(key):
            continue
        name = key.removesuffix("!")
        terms = ", ".join(f"{key}={value}" for value in values)
        cause = Cell(f"{terms} in the address was not applied: this page has no key {key!r}. ", tone="bad")
        removal = here(page, **{key: None})
        suggestion = closest_name(name, [*dimension_names(everything()), *DATE_KEYS, *known])
        if suggestion and suggestion != name:
            corrected = here(page, **{key: None, suggestion + key.removeprefix(name): values})
            yield [
                cause,
                Cell(f"Did you mean {suggestion}?", corrected),
                Cell(" If not, "),
                Cell("remove it.", removal),
            ]
        else:
            yield [cause, Cell("Remove it.", removal)]
