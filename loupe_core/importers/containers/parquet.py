"""Parquet, a batch of rows at a time. Each row is handed over as JSON."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from loupe_core.importers import limits
from loupe_core.importers.containers.receiver import Receiver
from loupe_core.importers.containers.source import Unreadable
from loupe_core.importers.decoding import dumps
from loupe_core.schema.spans import Span

MAGIC = b"PAR1"


def read_rows(file: BinaryIO, receiver: Receiver) -> Iterator[list[Span]]:
    for row in _rows(file):
        yield receiver.json(dumps(row))


def _rows(file: BinaryIO) -> Iterator[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def plain(column: Any) -> Any:
        """ClickHouse may write text as binary, and Python's times have no nanoseconds."""
        if pa.types.is_timestamp(column.type):
            return column.cast(pa.timestamp("us"), safe=False)
        return column.cast(pa.large_string()) if pa.types.is_binary(column.type) else column

    try:
        table = pq.ParquetFile(file, buffer_size=limits.MIB, pre_buffer=False)
        for index in range(table.num_row_groups):
            group = table.metadata.row_group(index)
            row_bytes = max(group.total_byte_size // max(group.num_rows, 1), 1)
            if row_bytes > limits.RECORD_BYTES:
                raise Unreadable(limits.TOO_LARGE)
            rows = min(max(16 * limits.MIB // row_bytes, 1), 1024)
            for batch in table.iter_batches(rows, row_groups=[index], use_threads=False):
                columns = [plain(column) for column in batch.columns]
                yield from pa.record_batch(columns, names=batch.schema.names).to_pylist(maps_as_pydicts="strict")
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        if getattr(error, "errno", None):  # pyarrow raises OSError for bad content too, but with no number.
            raise
        raise Unreadable(
            "the Parquet file is cut short or damaged; if it is still being copied it will be read again, "
            "otherwise copy it again"
        ) from None
