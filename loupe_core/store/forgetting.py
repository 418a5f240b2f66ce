"""What the store was told not to keep. It is saved outside the catalog, so that a rebuild keeps it."""

import hashlib
import io
import re
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from loupe_core.schema import attributes
from loupe_core.schema.tables import PAYLOADS
from loupe_core.store.files import FORMAT, FORMAT_KEY, Damaged, write_durably
from loupe_core.store.ledger import Source
from loupe_core.store.location import NO_CONTENT, PRUNED
from loupe_core.store.reader import Store

_SCHEMA = pl.Schema({"run_id": pl.String(), "payloads_only": pl.Boolean()})
_ERROR_NOT_KEPT = "The tool reported an error in its output, which this store does not keep."
_SCORE_KEY = "loupe.score:"
_CHECKSUM_KEY = "loupe.crc32"
_QUOTED = re.compile(r"""['"].*['"…]""")  # From the first quote mark to the last. The text may end in an ellipsis.


def keep_no_content(root: Path) -> bool:
    """Stop storing content. Return True if the store kept content until now."""
    if is_new := not (root / NO_CONTENT).exists():
        write_durably(root / NO_CONTENT, b"While this file exists, Loupe stores no inputs, outputs or attributes.\n")
    return is_new


def remember_pruned(root: Path, run_ids: Sequence[str], *, payloads_only: bool) -> None:
    new = pl.DataFrame({"run_id": run_ids, "payloads_only": [payloads_only] * len(run_ids)}, schema=_SCHEMA)
    pruned = pl.concat([_pruned(root), new]).group_by("run_id").agg(pl.col("payloads_only").all()).sort("run_id")
    buffer = io.BytesIO()
    pruned.write_parquet(buffer, metadata={FORMAT_KEY: str(FORMAT), _CHECKSUM_KEY: _checksum(pruned)})
    write_durably(root / PRUNED, buffer.getvalue())


def kept_attributes(store: Store) -> frozenset[str]:
    """A store that keeps everything does not read its settings, so a mistake in them cannot stop its ingest."""
    return store.settings().kept_attributes if _is_pruned_or_keeps_no_content(store.root) else frozenset()


def allowed_rows(root: Path, spans: pl.DataFrame, *, keep: Collection[str] = ()) -> pl.DataFrame:
    """What may be stored of newly read `spans`. Where content is removed, only the attributes in `keep` stay."""
    if (root / NO_CONTENT).exists():
        spans = _without_payloads(spans, pl.lit(True), keep)
    return without_pruned(root, spans, keep=keep, again=pl.lit(True))


def allowed_scores(root: Path, scores: pl.DataFrame) -> pl.DataFrame:
    """What may be stored of newly read `scores`. A comment is content."""
    if (root / NO_CONTENT).exists():
        scores = scores.with_columns(comment=pl.lit(None, pl.String))
    return without_pruned(root, scores, table="scores")


def score_keys(scores: pl.DataFrame) -> pl.Series:
    """What the list of pruned runs holds for a score that names no pruned run: a hash of all that identifies it."""
    rows = scores.select(
        "run_id", "span_id", "response_id", "session", "name", "user", "score_id", pl.col("at").cast(pl.Int64)
    )
    hashes = [_SCORE_KEY + hashlib.sha256(ascii(row).encode()).hexdigest()[:32] for row in rows.iter_rows()]
    return pl.Series("key", hashes, pl.String)


def redact_errors(root: Path, sources: Sequence[Source]) -> Sequence[Source]:
    """Remove quoted trace text from parse errors if the store was pruned or keeps no content."""
    if not _is_pruned_or_keeps_no_content(root):
        return sources
    return [replace(one, refusals=_unquoted(one.refusals), bad_fields=_unquoted(one.bad_fields)) for one in sources]


def _unquoted(messages: Sequence[str]) -> tuple[str, ...]:
    return tuple(_QUOTED.sub("…", message) for message in messages)


def pruned_runs(root: Path) -> pl.Series:
    return _pruned(root).filter(~pl.col("payloads_only"))["run_id"]


def without_pruned(
    root: Path, rows: pl.DataFrame, *, table: str = "spans", keep: Collection[str] = (), again: pl.Expr | bool = False
) -> pl.DataFrame:
    """Rows whose payload is gone already keep the attributes that were kept then, unless `again` selects them."""
    pruned = _pruned(root)
    if pruned.is_empty():
        return rows
    if table == "scores":
        return _without_pruned_scores(rows, pruned)
    marked = rows.join(pruned, on="run_id", how="left", maintain_order="left")
    kept = marked.filter(pl.col("payloads_only").fill_null(True))
    chosen = pl.col("payloads_only").fill_null(False) & (pl.col("payload").is_not_null() | again)
    return _without_payloads(kept, chosen, keep).drop("payloads_only")


def _without_pruned_scores(scores: pl.DataFrame, pruned: pl.DataFrame) -> pl.DataFrame:
    has_score_keys = pruned["run_id"].str.starts_with(_SCORE_KEY).any()
    keys = [pl.col("run_id"), *([pl.lit(score_keys(scores))] if has_score_keys else [])]

    def is_among(listed: pl.DataFrame) -> pl.Expr:
        return pl.any_horizontal(key.is_in(listed["run_id"].implode()) for key in keys).fill_null(False)

    emptied = scores.with_columns(pl.when(~is_among(pruned)).then("comment"))
    return emptied.filter(~is_among(pruned.filter(~pl.col("payloads_only"))))


def _is_pruned_or_keeps_no_content(root: Path) -> bool:
    return (root / NO_CONTENT).exists() or (root / PRUNED).exists()


def _without_payloads(spans: pl.DataFrame, chosen: pl.Expr, keep: Collection[str]) -> pl.DataFrame:
    """Any attribute or event may quote a message, so the whole payload is removed."""
    spans = spans.filter(~(chosen & (pl.col("record") == "log")))
    # Format 1 did not mark such errors, so that of any tool may be one.
    is_content = pl.col("error_is_content").fill_null((pl.col("kind") == "tool") & pl.col("error").is_not_null())
    error = pl.when(chosen & is_content).then(pl.lit(_ERROR_NOT_KEPT)).otherwise("error")
    kept = {
        name: pl.when(chosen).then(attributes.only(pl.col(name), keep)).otherwise(name)
        for name in ("attributes", "resource_attributes")
    }
    return spans.with_columns(pl.when(~chosen).then(pl.col(PAYLOADS)), error=error, **kept)


def _pruned(root: Path) -> pl.DataFrame:
    path = root / PRUNED
    if not path.exists():
        return _SCHEMA.to_frame()
    data = path.read_bytes()
    with suppress(OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        pruned = pl.read_parquet(data, schema=_SCHEMA)
        if pl.read_parquet_metadata(data).get(_CHECKSUM_KEY) == _checksum(pruned):
            return pruned
    raise Damaged(
        f"The list of pruned runs, {path}, is damaged. Restore it from a backup, or delete it and prune again."
    )


def _checksum(pruned: pl.DataFrame) -> str:
    """The checksum of the rows as text. Without it, a flipped bit in an id would let a pruned run be stored again."""
    text = pruned.select(pl.format("{} {}", "run_id", pl.col("payloads_only").cast(pl.Int8)).str.join("\n")).item()
    return f"{zlib.crc32(text.encode()):08x}"
