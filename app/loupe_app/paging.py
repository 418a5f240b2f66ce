"""Long lists, a page at a time. The page's number is in the URL."""

from loupe_app import widgets
from loupe_app.address import param
from loupe_app.widgets import Text
from loupe_core.reports.links import here
from loupe_core.reports.parts import Cell


def page_of(view: str, total: int, *, rows: int) -> range:
    """Draw the links to other pages, and return the positions that are on this one."""
    pages = [range(start, min(start + rows, total)) for start in range(0, total, rows)] or [range(0)]
    asked = param("page")
    number = min(max(int(asked), 1), len(pages)) if asked.isdecimal() and len(asked) < 10 else 1
    shown = pages[number - 1]

    def to(label: str, target: int) -> Cell:
        is_there = 1 <= target <= len(pages) and target != number
        return Cell(label, here(view, page=target)) if is_there else Cell(label, tone="muted")

    if len(pages) > 1:
        line: list[Text] = [to("First", 1), " · ", to("Previous", number - 1)]
        line += [f"\u2003{shown.start + 1:,} to {shown.stop:,} of {total:,}\u2003"]
        line += [to("Next", number + 1), " · ", to("Last", len(pages))]
        widgets.notes([line], key="paging")
    return shown
