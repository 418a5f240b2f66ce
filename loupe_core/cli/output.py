"""All that commands print goes through here, so that trace text is never markup or a terminal escape."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

# Control characters but the line feed, and those that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LONGEST_CELL = 100


def inert(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _UNSAFE.sub(lambda match: "    " if match[0] == "\t" else ascii(match[0])[1:-1], text)


def say(text: str = "") -> None:
    """Part of the answer, on standard output."""
    _write(sys.stdout, inert(text))


def note(text: str) -> None:
    """One line of progress or complaint, on standard error."""
    _write(sys.stderr, inert(" ".join(text.splitlines())))


def print_json(document: Any) -> None:
    """ASCII only, so that it survives any terminal and pipe. NaN and infinity become null."""
    import json

    import pydantic_core

    print(json.dumps(json.loads(pydantic_core.to_json(document, inf_nan_mode="null", fallback=str)), indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, longest: int = _LONGEST_CELL) -> None:
    """One line a row. A header that starts with `>` aligns its column to the right. Cells past `longest` are cut."""
    from rich.cells import cell_len

    titles = [header.removeprefix(">") for header in headers]
    lines = [[_cell(text, longest) for text in row] for row in (titles, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (
            (gap + text) if header.startswith(">") else (text + gap)
            for header, text, width in zip(headers, line, widths, strict=True)
            for gap in [" " * (width - cell_len(text))]
        )
        say("  ".join(padded).rstrip())


def _cell(text: str, longest: int) -> str:
    text = inert(" ".join(text.split()))
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _write(stream: TextIO, line: str) -> None:
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "replace").decode(encoding), file=stream, flush=True)
