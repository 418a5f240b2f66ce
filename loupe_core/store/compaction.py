"""Merge small files, so that a watcher's many little commits do not slow every query."""

from collections import defaultdict
from collections.abc import Sequence

from loupe_core.store import catalog
from loupe_core.store.files import File, scan, write_parts, write_spans
from loupe_core.store.writer import Writer

_MERGED_BYTES = 48 << 20
_SMALL_PARTS_A_DAY = 3
_SMALL_SPAN_FILES = 8
_SMALL_SPAN_BYTES = 6 << 20  # Well below what one task reads, or a large ingest would be written twice.


def compact(writer: Writer) -> None:
    """Merge until nothing is worth it, so that a second call changes nothing."""
    while _merge_spans(writer) or _merge_parts(writer):
        pass


def _merge_spans(writer: Writer) -> bool:
    small = [file for file in catalog.span_files(writer.db, pending=False) if file.weight < _SMALL_SPAN_BYTES]
    if files := _worth_merging(small, tolerated=_SMALL_SPAN_FILES):
        spans = scan(writer.root, "spans", files).unique(maintain_order=True).collect()
        writer.commit(added=[write_spans(writer.root, spans)], retired=files)
    return bool(files)


def _merge_parts(writer: Writer) -> bool:
    root = writer.root
    days = defaultdict(list)
    for part in catalog.parts(writer.db):
        days[part.day].append(part)
    added, retired = [], []
    for parts in days.values():
        if files := _worth_merging(parts, tolerated=_SMALL_PARTS_A_DAY):
            steps = scan(root, "steps", files).sort("run_id", "idx").collect()
            added += write_parts(root, steps, scan(root, "runs", files).sort("id").collect())
            retired += files
    if retired:
        writer.commit(added=added, retired=retired)
    return bool(retired)


def _worth_merging(files: Sequence[File], *, tolerated: int) -> list[File]:
    """The smallest files, up to the last that the smaller ones would grow by half: a row is rewritten seldom."""
    small = sorted((file for file in files if file.weight < _MERGED_BYTES / 2), key=lambda file: file.weight)
    if len(small) <= tolerated:
        return []
    total = count = 0
    for position, file in enumerate(small, 1):
        if total + file.weight > _MERGED_BYTES:
            break
        if file.weight <= 2 * total:
            count = position
        total += file.weight
    return small[:count]
