"""The controls that the lists of runs and of sessions share."""

from collections.abc import Mapping

from loupe_app import controls
from loupe_core.analysis.listing import Sort
from loupe_core.reports.links import here
from loupe_core.reports.parts import Cell
from loupe_core.reports.table import Column


def search_box(placeholder: str) -> str:
    look = {"label_visibility": "collapsed", "icon": ":material/search:", "width": 430}
    return controls.text("Search", "search", placeholder=placeholder, **look)


def sort_header(
    view: str, sort_of_column: Mapping[str, str], sorts: Mapping[str, Sort], column: Column, *, sort: str, reverse: bool
) -> Cell:
    """A column's title, as a link that sorts by it or reverses its order."""
    title, key = column.title, sort_of_column.get(column.key)
    if key is None:
        return Cell(title)
    if key != sort:
        return Cell(title, here(view, sort=key, reverse=None, page=None))
    arrow = "↓" if sorts[key].descending != reverse else "↑"
    return Cell(f"{title} {arrow}", here(view, reverse=None if reverse else 1, page=None), "strong")
