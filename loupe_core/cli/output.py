"""All command output goes through here, so that trace text is never treated as markup or as a terminal escape."""

import os
import re
import sys
from typing import Any, TextIO

# Control characters other than the line feed, and those that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """Escape the characters that a terminal would act on."""
    return _UNSAFE.sub(lambda match: "    " if match[0] == "\t" else ascii(match[0])[1:-1], text)


def say(text: str = "") -> None:
    """Part of the answer, on standard output."""
    write(sys.stdout, inert(text) + "\n")


def note(text: str) -> None:
    """One line of progress, a warning or an error, on standard error."""
    write(sys.stderr, inert(" ".join(text.splitlines())) + "\n")


def confirm(question: str) -> bool:
    write(sys.stderr, f"{question} [y/N] ")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def print_json(document: Any) -> None:
    """ASCII only, so that it survives any terminal and pipe."""
    import json

    from loupe_core.reports.documents import as_json

    write(sys.stdout, json.dumps(as_json(document), indent=2) + "\n")


def write(stream: TextIO | None, text: str) -> None:
    """If the reader has gone, as `head` does, discard the output: the command must still reach its own exit status."""
    if stream is None:  # It was closed before the command started.
        return
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "replace").decode(encoding))
        stream.flush()
    except BrokenPipeError:
        # Python flushes the stream again at exit, and would then exit with 120.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
