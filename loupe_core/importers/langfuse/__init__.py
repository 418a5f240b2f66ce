"""Langfuse exports, as JSON, CSV or Parquet."""

from loupe_core.importers.fields import shown
from loupe_core.importers.format import Format, Reader, name_by_id
from loupe_core.importers.langfuse.content import content
from loupe_core.importers.langfuse.exports import Export, is_header
from loupe_core.importers.langfuse.stored import read_again
from loupe_core.importers.report import State
from loupe_core.schema.traits import Trait


def _reader(file_name: str, _: State) -> Reader:
    export = Export(file_name)
    return Reader(
        from_value=export.from_value, from_json=export.from_json, is_header=is_header, from_cells=export.from_cells
    )


FORMAT = Format(
    name="langfuse",
    title="Langfuse",
    version=2,
    reader=_reader,
    traits=[Trait.TAGS_RUNS, Trait.UNMARKED_TOOLS],
    content=lambda kind, payload, *_: content(kind, payload),
    read_again=read_again,
    name_of=lambda span: f"observation {shown(span.span_id)}" if span.record == "span" else name_by_id(span),
)
