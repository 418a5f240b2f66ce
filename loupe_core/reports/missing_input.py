"""The warning that every report, gate and page gives while some input is missing from the figures."""

from collections.abc import Sequence
from pathlib import PurePath

from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import count_was, plural
from loupe_core.reports.links import Link
from loupe_core.store.ledger import MissingInput

SOURCES_PAGE = Link("sources")


class MissingInputDocument(Document, frozen=True):
    """Input that the figures may lack. It covers the whole store, whatever the filter."""

    refused_files: int
    bad_fields: int
    unrecognised_calls: int
    note: str | None

    @property
    def warnings(self) -> list[str]:
        """For text that has no links: the note and where to learn more, or nothing."""
        return [f"{self.note} `loupe sources` has the details."] if self.note else []


def describe_missing_input(missing: MissingInput) -> MissingInputDocument:
    causes = []
    if missing.refused_paths:
        causes.append(f"input was refused in {_files(missing.refused_paths)}")
    if count := missing.unrecognised_calls:
        files = _files(missing.unrecognised_call_paths)
        causes.append(f"{count_was(count, 'possible model call')} not recognised in {files}")
    if count := missing.bad_fields:
        causes.append(f"{count_was(count, 'bad field')} ignored in {_files(missing.bad_field_paths)}")
    text = ", and ".join(causes)
    note = f"{text[0].upper()}{text[1:]}, so the figures may be incomplete." if causes else None
    return MissingInputDocument(len(missing.refused_paths), missing.bad_fields, missing.unrecognised_calls, note)


def _files(paths: Sequence[str]) -> str:
    first, *others = paths
    return PurePath(first).name + (f" and {plural(len(others), 'other file')}" if others else "")
