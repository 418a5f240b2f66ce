"""Bytes to flat spans. `containers/` finds the records of a file, and the formats in `registry` read them.

Whatever needs all spans of a run, such as counting a call once, is left to `assemble`.
"""

from loupe_core.importers.content import read_content
from loupe_core.importers.reading import detect_format, read_spans, split
from loupe_core.importers.registry import format_title, format_traits, format_versions
from loupe_core.importers.report import Problem, Reading

__all__ = [
    "Problem",
    "Reading",
    "detect_format",
    "format_title",
    "format_traits",
    "format_versions",
    "read_content",
    "read_spans",
    "split",
]
