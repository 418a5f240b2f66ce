"""SQL over `runs` and `steps`, with their costs, and `scores`."""

import re

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.schema.tables import SCORE_COLUMNS

# Polars would run these on a copy of the table, and wrongly report success.
_CHANGES_DATA = re.compile(
    r"(?:[\s;]|--[^\n]*|/\*.*?\*/)*+(delete|truncate|drop|update|insert|create|alter)\b", re.IGNORECASE | re.DOTALL
)
# `runs` and `steps` get a column for each attribute that the query names, such as "attr.tenant.id".
_ATTRIBUTE = re.compile(r'"(attr\.(?:[^"]|"")+)"')


def run_sql(selection: Selection, query: str, *, limit: int | None = None) -> pl.DataFrame:
    if change := _CHANGES_DATA.match(query):
        raise LoupeError(f"SQL only reads the store, so {change[1].upper()} is refused. `loupe prune` deletes runs.")
    attributes = [selection.dimension(name.replace('""', '"')) for name in dict.fromkeys(_ATTRIBUTE.findall(query))]
    tables = {
        "runs": selection.priced_runs().with_columns(one.value for one in attributes),
        "steps": selection.priced_steps(*attributes),
    }
    if "scores" in query.lower():  # Finding the runs of the scores takes time.
        tables["scores"] = selection.scores().select(SCORE_COLUMNS)
    try:
        rows = pl.SQLContext(tables, allow_file_reads=False, allow_file_writes=False).execute(query)
        return (rows if limit is None else rows.head(limit)).collect()
    except pl.exceptions.PolarsError as error:
        if isinstance(error, pl.exceptions.ComputeError):
            selection.snapshot.check()
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise LoupeError(
            f"The query failed: {cause}. The tables are runs, steps and scores; "
            "`SELECT * FROM steps LIMIT 1` shows columns. "
            'Put an attribute in double quotes: "attr.NAME".'
        ) from error
