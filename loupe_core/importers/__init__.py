"""Bytes to flat spans. `containers/` finds a file's records; `otlp/`, `langfuse/` and `loupe_jsonl` read them.

Importers judge each record alone. Whatever needs two spans, such as counting a call once, is left to `assemble`.
"""

from loupe_core.importers.content import read_content
from loupe_core.importers.reading import detect_format, read_spans, split
from loupe_core.importers.registry import format_traits, format_versions
from loupe_core.importers.report import Problem, Reading

__all__ = [
    "IMPORTER_VERSION",
    "Problem",
    "Reading",
    "detect_format",
    "format_traits",
    "format_versions",
    "read_content",
    "read_spans",
    "split",
]

# Raise this when a file would now give other spans: stores then read their sources again.
IMPORTER_VERSION = 1
