"""Long lists, a page at a time. The page's number is in the URL."""

from loupe_app import widgets
from loupe_app.address import param
from loupe_app.widgets import Text
from loupe_core.reports.links import here
from loupe_core.reports.parts import Cell

_MATCHES_AT_ONCE = 5000  # Checking a match takes time, and a common word is in most runs of a large store.


def search_limit(*, rows: int) -> int:
    """How many matches a search must find for the page in the URL. Paging past them continues the search."""
    return ((_page_number() * rows - 1) // _MATCHES_AT_ONCE + 1) * _MATCHES_AT_ONCE


def page_of(view: str, total: int, *, rows: int, has_more: bool = False) -> range:
    """Draw the links to other pages, and return the positions that are on this one.

    With `has_more`, the list goes on after `total`, so it has a next page and no known last one.
    """
    last = max(1, -(-total // rows))
    number = min(_page_number(), last)
    shown = range((number - 1) * rows, min(number * rows, total))

    def to(label: str, target: int, *, exists: bool) -> Cell:
        return Cell(label, here(view, page=target)) if exists else Cell(label, tone="muted")

    if last > 1:
        line: list[Text] = [to("First", 1, exists=number > 1), " · ", to("Previous", number - 1, exists=number > 1)]
        line += [f"\u2003{shown.start + 1:,} to {shown.stop:,} of {'more than ' * has_more}{total:,}\u2003"]
        line += [to("Next", number + 1, exists=has_more or number < last)]
        line += [] if has_more else [" · ", to("Last", last, exists=number < last)]
        widgets.notes([line], key="paging")
    return shown


def _page_number() -> int:
    asked = param("page")
    return max(int(asked), 1) if asked.isdecimal() and len(asked) < 10 else 1
