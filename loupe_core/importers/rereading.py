"""Read stored payloads again, so that an old store gets today's corrections without its source files."""

import polars as pl

from loupe_core.importers.bad_fields import ignoring_bad_fields
from loupe_core.importers.checks import check
from loupe_core.importers.format import Stored
from loupe_core.importers.registry import FORMATS, format_versions
from loupe_core.schema.scores import Score
from loupe_core.schema.spans import Span
from loupe_core.schema.tables import PAYLOADS, score_frame, span_frame

_BATCH_ROWS = 2500  # Few enough to stay in the CPU's cache.


def read_again(spans: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The `spans` and `scores` that today's importers read from stored payloads. An unreadable row stays as it is."""
    scores: list[tuple[Score, str]] = []
    batches = [_read_batch(rows, scores) for rows in spans.iter_slices(_BATCH_ROWS)]
    numbered = [(score, source, None, position) for position, (score, source) in enumerate(scores)]
    return {"spans": pl.concat([spans.clear(), *batches]), "scores": score_frame(numbered)}


def _read_batch(rows: pl.DataFrame, scores: list[tuple[Score, str]]) -> pl.DataFrame:
    """The scores are added to `scores`, each with its source."""
    fields = rows.with_columns(pl.col(PAYLOADS).cast(pl.Binary)).select(Stored._fields)
    stored_rows = map(Stored, *(column.to_list() for column in fields))
    others = (rows[name].to_list() for name in ("format", "parent_id", "source"))
    spans: list[Span] = []
    sources, unchanged = [], []
    for position, (stored, format, parent_id, source) in enumerate(zip(stored_rows, *others, strict=True)):
        if not (stored.payload and (found := _read(format, stored))):
            unchanged.append(position)
            continue
        for span in found:
            if span.record == stored.record:  # The ids may have come from the file's name, or from other records.
                span.run_id, span.span_id, span.parent_id = stored.run_id, stored.span_id, parent_id
            spans.append(span)
            sources.append(source)
            scores += ((score, source) for score in span.scores or ())
    return pl.concat([span_frame(spans, sources=sources, versions=format_versions()), rows[unchanged]])


def _read(format: str, stored: Stored) -> list[Span]:
    try:
        spans, _ = ignoring_bad_fields(_read_checked, format, stored)
    except MemoryError:
        raise
    except Exception:  # One odd payload must not stop the migration of a whole store.
        return []
    return spans


def _read_checked(format: str, stored: Stored) -> list[Span]:
    return [*map(check, FORMATS[format].read_again(stored))]
