"""`loupe sources` and `loupe files`."""

from typing import TYPE_CHECKING, Annotated

import typer

from loupe_core.cli.options import JsonOption, StoreOption
from loupe_core.cli.output import note, print_json, say
from loupe_core.cli.stores import open_for_changing, open_for_reading
from loupe_core.cli.terminal import print_table
from loupe_core.errors import LoupeError

if TYPE_CHECKING:
    from loupe_core.store import Source, Store

_LONGEST_PATH = 4096


def sources(
    store: StoreOption = None,
    skipped: Annotated[
        bool, typer.Option("--skipped", help="List the files that were skipped because they hold no traces.")
    ] = False,
    dismiss: Annotated[
        bool, typer.Option("--dismiss", help="Stop warning about the records and fields that were refused so far.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List each source file: its format, the spans read, and what was refused and why."""
    from loupe_core.reports.sources import notes_on, skipped_hint, source_document
    from loupe_core.reports.table import Column, Table, count_column

    if dismiss:
        _dismiss(open_for_changing(store))
    opened = open_for_reading(store)
    if skipped:
        _print_skipped(opened.skipped_sources(), as_json=as_json)
        return
    found = opened.sources()
    if as_json:
        print_json([source_document(source) for source in found])
        return
    path = Column("path", "Path", max_length=_LONGEST_PATH)
    scores = [count_column("scores", "Scores")] * any(source.scores for source in found)
    columns = (Column("format", "Format"), count_column("spans", "Spans"), *scores, path)
    rows = [{column.key: getattr(source, column.key) for column in columns} for source in found]
    print_table(Table(columns, rows, if_empty="No source file has been read."))
    for source in found:
        for text in (*notes_on(source), *source.problems):
            say(f"{source.path}: {text}")
    if count := len(opened.skipped_sources()):
        say(skipped_hint(count))
    if not dismiss and any(source.problems or source.unrecognised_calls for source in found):
        say("If you cannot correct a file, `loupe sources --dismiss` ends its warning.")


def _dismiss(store: "Store") -> None:
    from loupe_core.reports.formatting import plural
    from loupe_core.store import ledger
    from loupe_core.store.writer import writing

    with store.naming_damage(), writing(store.root) as writer:
        cleared = ledger.dismissed(writer.db)
        writer.commit(sources=cleared)
        remaining = len(ledger.with_problems(writer.db))
    note(f"Dismissed the warnings of {plural(len(cleared), 'source')}. The figures still lack that input.")
    if remaining:
        note(f"Warnings remain for {plural(remaining, 'file')} that could not be read. Correct or remove those.")


def _print_skipped(skipped: "list[Source]", *, as_json: bool) -> None:
    from loupe_core.reports.sources import skip_reason, source_document
    from loupe_core.reports.table import Column, Table

    if as_json:
        print_json([source_document(source) | {"reason": skip_reason(source)} for source in skipped])
        return
    columns = (Column("path", "Path", max_length=_LONGEST_PATH), Column("reason", "Reason", max_length=_LONGEST_PATH))
    rows = [{"path": source.path, "reason": skip_reason(source)} for source in skipped]
    print_table(Table(columns, rows, if_empty="No file was skipped."))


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
