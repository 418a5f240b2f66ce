"""SQL over `runs` and `steps`, with their costs."""

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError


def run_sql(selection: Selection, query: str) -> pl.DataFrame:
    tables = {"runs": selection.priced_runs(), "steps": selection.priced_steps()}
    try:
        return pl.SQLContext(tables, allow_file_reads=False, allow_file_writes=False).execute(query).collect()
    except pl.exceptions.PolarsError as error:
        if isinstance(error, pl.exceptions.ComputeError):
            selection.snapshot.check()
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise LoupeError(
            f"The query failed: {cause}. The tables are runs and steps; `SELECT * FROM steps LIMIT 1` shows columns."
        ) from error
