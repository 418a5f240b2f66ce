"""Reports and tables in the terminal."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import typer

from loupe_core.cli.output import inert, note, print_json, say

if TYPE_CHECKING:
    from loupe_core.reports.report import Block, Report
    from loupe_core.reports.table import Table


def print_report(report: "Report", *, as_json: bool, as_markdown: bool = False) -> None:
    """Print the answer, the warning about missing input and the report's messages. Exit with 1 if its gate failed."""
    from loupe_core.reports.parts import Lines
    from loupe_core.reports.render.markdown import markdown

    warnings, messages = report.missing_input.warnings, list(report.messages())
    if as_json:
        print_json(report.document())
        messages = [*warnings, *messages]
    else:
        blocks = [*report.blocks(), Lines(warnings, "warning")]
        if text := markdown(blocks) if as_markdown else _text(blocks, report.max_rows):
            say(text)
    for message in messages:
        note(message)
    if report.fails_gate:
        raise typer.Exit(1)


def print_table(table: "Table") -> None:
    say(_text([table], max_rows=None))


def _text(blocks: "Iterable[Block]", max_rows: int | None) -> str:
    from loupe_core.reports.table import Table

    def lines(block: "Block") -> Iterable[str]:
        if isinstance(block, Table):
            return [*filter(None, [block.title]), *_grid(block, max_rows), *filter(None, [block.footnote(max_rows)])]
        return (f"! {line}" if block.style == "warning" else line for line in block.lines)

    return "\n\n".join(filter(None, ("\n".join(lines(block)) for block in blocks)))


def _grid(table: "Table", max_rows: int | None) -> Iterator[str]:
    """The headings and one line for each row, in aligned columns."""
    from rich.cells import cell_len

    if not (rows := table.texts(max_rows)):
        return
    titles = [column.title for column in table.columns]
    lines = [
        [_one_line(text, column.max_length) for text, column in zip(row, table.columns, strict=True)]
        for row in ([titles, *rows] if any(titles) else rows)
    ]
    widths = [max(map(cell_len, texts)) for texts in zip(*lines, strict=True)]
    for line in lines:
        padded = (
            (gap + text) if column.align == "right" else (text + gap)
            for column, text, width in zip(table.columns, line, widths, strict=True)
            for gap in [" " * (width - cell_len(text))]
        )
        yield "  ".join(padded).rstrip()


def _one_line(text: str, max_length: int) -> str:
    text = inert(" ".join(text.split()))
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
