"""Read the payload of a stored observation or trace row again."""

from loupe_core.importers.format import Stored
from loupe_core.importers.langfuse import scores
from loupe_core.importers.langfuse.log_view import remove_id_from_name
from loupe_core.importers.langfuse.observations import observation, trace
from loupe_core.importers.langfuse.rows import row_of
from loupe_core.schema.spans import Span


def read_again(stored: Stored) -> list[Span]:
    row = row_of(stored.payload)
    if stored.record == "trace":
        span = trace(row, stored.payload)
    else:
        span = observation(row, stored.payload, run_id=stored.run_id)
        if row.depth is not None and not row.trace_id:
            remove_id_from_name(span, row)
    return [span, *scores.inside(span, row, lambda _: None)]
