"""The warning that every report, gate and page gives while some input is missing from the figures."""

from collections.abc import Sequence
from pathlib import PurePath

from loupe_core.analysis.missing_input import MissingInput
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import plural
from loupe_core.reports.links import Link

SOURCES_PAGE = Link("sources")


class MissingInputDocument(Document, frozen=True):
    """Input that the figures may lack. It covers the whole store, whatever the filter."""

    refused_files: int
    note: str | None

    @property
    def warnings(self) -> list[str]:
        """For text that has no links: the note and where to learn more, or nothing."""
        return [f"{self.note} `loupe sources` has the details."] if self.note else []


def describe_missing_input(missing: MissingInput) -> MissingInputDocument:
    note = None
    if missing.refused_paths:
        note = f"Input was refused in {_files(missing.refused_paths)}, so the figures may be incomplete."
    return MissingInputDocument(len(missing.refused_paths), note)


def _files(paths: Sequence[str]) -> str:
    first, *others = paths
    return PurePath(first).name + (f" and {plural(len(others), 'other file')}" if others else "")
