"""The wording about source files, for `loupe sources` and the Sources page."""

from loupe_core.importers import format_title
from loupe_core.reports.formatting import UNKNOWN
from loupe_core.store import Source


def format_of(source: Source) -> str:
    return format_title(source.format) if source.format else UNKNOWN
