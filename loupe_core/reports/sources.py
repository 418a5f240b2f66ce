"""The wording about source files, for `loupe sources`, `loupe ingest` and the Sources page."""

from typing import TypedDict

from loupe_core.importers import format_title
from loupe_core.reports.formatting import UNKNOWN, count_was, plural
from loupe_core.store import Source
from loupe_core.store.ledger import MissingInput


class SourceDocument(TypedDict):
    path: str
    format: str | None
    spans: int
    scores: int
    problems: list[str]
    waiting_bytes: int
    unrecognised_calls: int
    notes: list[str]


def source_document(source: Source) -> SourceDocument:
    return SourceDocument(
        path=source.path,
        format=source.format,
        spans=source.spans,
        scores=source.scores,
        problems=source.problems,
        waiting_bytes=source.waiting_bytes,
        unrecognised_calls=source.unrecognised_calls,
        notes=notes_on(source),
    )


def headline(missing: MissingInput, *, files: int, skipped: int) -> str:
    refused = len(missing.refused_paths)
    sentences = (
        f"{plural(files, 'file')} seen.",
        f"Input was refused in {plural(refused, 'file')}." if refused else "Nothing was refused.",
        missing.bad_fields and f"{count_was(missing.bad_fields, 'bad field')} ignored.",
        missing.unrecognised_calls
        and f"{count_was(missing.unrecognised_calls, 'possible model call')} not recognised.",
        skipped and f"{count_was(skipped, 'file')} skipped.",
    )
    return " ".join(str(sentence) for sentence in sentences if sentence)


def skipped_hint(count: int) -> str:
    return f"{count_was(count, 'file')} skipped. `loupe sources --skipped` says why."


def format_of(source: Source) -> str:
    return format_title(source.format) if source.format else UNKNOWN


def skip_reason(source: Source) -> str:
    return source.skip_reason or "no trace records were found in it"


def notes_on(source: Source) -> list[str]:
    """What a reader should know about a file, apart from its problems."""
    notes = []
    if source.waiting_bytes:
        notes.append(f"its last {source.waiting_bytes:,} bytes are half written; they are read when the rest arrives")
    if count := source.unrecognised_calls:
        notes.append(
            f"{count_was(count, 'possible model call')} not recognised, so calls and cost may be missing. "
            "Such spans have a model or token counts, but follow no convention in docs/conventions.md"
        )
    return notes
