"""Markdown for a pull request. Text from traces cannot break a table, make a link or mention anyone."""

import re
from collections.abc import Iterable

from loupe_core.reports.parts import Cell, Lines
from loupe_core.reports.report import Block
from loupe_core.reports.table import Table

_LINE_FORMATS = {"text": "{}", "heading": "### {}", "lead": "**{}**", "notes": "- {}", "warning": "> **Warning:** {}"}


def markdown(blocks: Iterable[Block]) -> str:
    parts = (_table(block) if isinstance(block, Table) else _lines(block) for block in blocks)
    return "\n\n".join(filter(None, parts))


def _lines(block: Lines) -> str:
    separator = "\n" if block.style == "notes" else "\n\n"
    return separator.join(_LINE_FORMATS[block.style].format(_escaped(line)) for line in block.lines)


def _table(table: Table) -> str:
    head = [
        _row(_escaped(column.title) for column in table.columns),
        _row("---:" if column.align == "right" else "---" for column in table.columns),
    ]
    body = [_row(map(_cell, cells)) for cells in table.cells()]
    title = table.title and f"#### {_escaped(table.title)}"
    return "\n\n".join(filter(None, (title, "\n".join(head + body) if body else "", _escaped(table.footnote()))))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(cell: Cell) -> str:
    return f"**{_escaped(cell.text)}**" if cell.tone == "bad" and cell.text else _escaped(cell.text)


def _escaped(text: str) -> str:
    text = re.sub(r"[\\`*\[\]<>|~&$!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    # A backslash does not disable a bare URL, a mention, an issue number or an :emoji:. A word joiner does.
    return re.sub(r"[@#]|:(?=\S)|(?i:www)(?=\.)", "\\g<0>\u2060", text)
