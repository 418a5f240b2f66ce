"""Providers' bills. Ingest only recognises them, so that the Costs page can find them. `reading.py` reads them."""

from typing import Any

from loupe_core.importers.bills.layouts import bucket_layout, table_layout
from loupe_core.importers.format import Format, Reader
from loupe_core.importers.report import Refuse
from loupe_core.schema.bills import BILL_FORMAT
from loupe_core.schema.spans import Span


def _from_value(value: dict[str, Any], _: Refuse) -> list[Span] | None:
    """An API bucket, or a row of FOCUS in Parquet. A JSON object with a date and a cost could be anything else."""
    return [] if bucket_layout(value) or "BilledCost" in value else None


def _from_cells(cells: dict[str, str], _: Refuse) -> list[Span] | None:
    return [] if table_layout(tuple(cells)) else None


_READER = Reader(
    from_value=_from_value, is_header=lambda cells: table_layout(tuple(cells)) is not None, from_cells=_from_cells
)

FORMAT = Format(name=BILL_FORMAT, title="provider bill", version=1, reader=lambda *_: _READER)
