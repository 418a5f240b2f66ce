"""Count the spans that have a model or token counts, but that no format or convention reads as a model call.

Many such spans only wrap a call, or describe one. So a span is not counted if it overlaps a call of its run in time.
"""

from collections.abc import Sequence

import polars as pl

from loupe_core.ingestion.reading import PieceResult
from loupe_core.store import catalog
from loupe_core.store.files import NewFile, scan
from loupe_core.store.writer import Writer

_SCHEMA = pl.Schema({"piece": pl.Int64(), "run_id": pl.String(), "start": pl.Int64(), "end": pl.Int64()})


def count_unrecognised_calls(writer: Writer, added: Sequence[NewFile], results: Sequence[PieceResult]) -> None:
    """Set the count of each result. Calls are looked for in the store and in the span files that were just `added`."""
    rows = [(piece, *span) for piece, result in enumerate(results) for span in result.possible_calls]
    if not rows:
        return
    suspects = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
    run_ids = suspects["run_id"].unique()
    files = [*catalog.files_of(writer.db, run_ids), *(new.file for new in added)]
    start, end = pl.col("started_at").cast(pl.Int64), pl.col("ended_at").cast(pl.Int64)
    calls = (
        scan(writer.root, "spans", files)
        .filter(pl.col("run_id").is_in(run_ids.implode()), pl.col("kind").is_in(["llm", "retrieval"]))
        .filter((pl.col("kind") == "llm") | pl.col("input_tokens").is_not_null())
        .select("run_id", call_start=start, call_end=pl.max_horizontal(end, start + 1))
        .collect()
        .sort("call_start")
        .with_columns(pl.col("call_end").cum_max().over("run_id"))
    )
    # For each span: the latest end among the calls that start before the span ends.
    joined = (
        suspects.with_columns(last_moment=pl.max_horizontal("start", pl.col("end") - 1))
        .sort("last_moment")
        .join_asof(calls, left_on="last_moment", right_on="call_start", by="run_id", check_sortedness=False)
    )
    alone = joined.filter((pl.col("call_end") <= pl.col("start")).fill_null(True))
    for piece, count in alone.group_by("piece").len().iter_rows():
        results[piece].unrecognised_calls = count
