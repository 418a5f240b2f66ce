"""`loupe sources` and `loupe files`."""

from typing import TYPE_CHECKING, Annotated

import typer

from loupe_core.cli.options import JsonOption, StoreOption
from loupe_core.cli.output import print_json, say
from loupe_core.cli.stores import open_for_reading
from loupe_core.cli.terminal import print_table
from loupe_core.errors import LoupeError

if TYPE_CHECKING:
    from loupe_core.store import Source


def sources(store: StoreOption = None, as_json: JsonOption = False) -> None:
    """List each source file: its format, the spans read, and what was refused and why."""
    from loupe_core.reports.table import Column, Table, count_column

    found = open_for_reading(store).sources()
    if as_json:
        keys = ("path", "format", "spans", "problems", "waiting_bytes")
        print_json([{key: getattr(source, key) for key in keys} for source in found])
        return
    columns = (Column("format", "Format"), count_column("spans", "Spans"), Column("path", "Path", max_length=4096))
    rows = [{column.key: getattr(source, column.key) for column in columns} for source in found]
    print_table(Table(columns, rows, if_empty="No source file has been read."))
    for source in found:
        if source.waiting_bytes:
            say(half_written(source))
        for problem in source.problems:
            say(f"{source.path}: {problem}")


def half_written(source: "Source") -> str:
    return f"{source.path}: its last {source.waiting_bytes:,} bytes are half written, and wait for the rest"


def files(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A table, such as runs or spans.")] = "steps",
    store: StoreOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the live Parquet files of a table, for other engines."""

    from loupe_core.schema.tables import TABLES

    if table not in TABLES:
        raise LoupeError(f"There is no table {table!r}: use {', '.join(TABLES)}.")
    paths = open_for_reading(store).snapshot().paths(table)
    if as_json:
        print_json(paths)
    else:
        for path in paths:
            say(str(path))
