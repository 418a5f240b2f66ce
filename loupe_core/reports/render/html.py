"""HTML for a file that opens offline. All text is escaped, and there are no links."""

from collections.abc import Sequence
from html import escape

from loupe_core.reports.table import Table

_MAX_ROWS = 25
_MAX_UNBROKEN_ROWS = 12  # A longer table may break across printed pages.


def table_html(table: Table) -> str:
    styles = ["number" if column.align == "right" else "" for column in table.columns]

    def row(name: str, texts: Sequence[str]) -> str:
        return f"<tr>{''.join(tag(name, text, style) for text, style in zip(texts, styles, strict=True))}</tr>"

    head = row("th", [column.title for column in table.columns])
    body = "\n".join(row("td", texts) for texts in table.texts(_MAX_ROWS))
    grid = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>" if body else ""
    style = "whole" if len(table.rows) <= _MAX_UNBROKEN_ROWS else ""
    parts = (tag("h3", table.title), grid, tag("p", table.footnote(_MAX_ROWS), "note"))
    return f'<section class="{style}">{"".join(parts)}</section>'


def tag(name: str, text: str, style: str = "") -> str:
    attributes = f' class="{style}"' if style else ""
    return f"<{name}{attributes}>{escape(text)}</{name}>"
