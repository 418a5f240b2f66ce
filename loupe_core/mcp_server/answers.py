"""From a function in `tools` to its schemas, and from a call's arguments to its answer."""

import inspect
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import pydantic
from pydantic import Field

from loupe_core.analysis.selection import select
from loupe_core.errors import LoupeError
from loupe_core.mcp_server import tools
from loupe_core.mcp_server.paging import More, page_of
from loupe_core.reports.documents import as_json, json_schema
from loupe_core.reports.parts import Lines
from loupe_core.reports.report import Report
from loupe_core.store import Snapshot, Store
from loupe_core.store.files import FORMAT

_NOTES_CHARACTERS = 6000
_NOTE_CHARACTERS = 800
_OLD_FORMAT = (
    "This store has an older format, so it lacks what this version of Loupe would add or correct. "
    "The user can upgrade it by running `loupe summary`."
)
_Where = Annotated[str, Field(description="Only these runs, such as agent=support-bot,since=2026-11-01.")]


class _Paging(pydantic.BaseModel, extra="forbid"):
    part: str = Field("", description="Only this part of the document: a JSON Pointer, as in `more`.")
    offset: int = Field(0, ge=0, le=10**9, description="Where to start in that list, map or text.")
    limit: int = Field(20, ge=1, le=500, description="At most so many entries of it.")

    @property
    def rows(self) -> int:
        """How many rows of a list this page needs."""
        index = self.part.removeprefix("/").partition("/")[0]
        return int(index[:9]) + 1 if index.isdecimal() else self.offset + self.limit


class Tool:
    def __init__(self, build: tools.Build, *, is_filtered: bool) -> None:
        self.name, self.description, self._build = build.__name__, inspect.getdoc(build), build
        hints, parameters = get_type_hints(build, include_extras=True), inspect.signature(build).parameters
        self._report: type[Report] = hints["return"]
        self._takes_rows = "rows" in parameters
        self._own = [name for name in parameters if name not in ("selection", "rows")]
        fields: dict[str, Any] = {"where": (_Where, "")} if is_filtered else {}
        for name in self._own:
            default = parameters[name].default
            fields[name] = (hints[name], ... if default is inspect.Parameter.empty else default)
        self._arguments = pydantic.create_model(self.name, __base__=_Paging, **fields)

    def input_schema(self) -> dict[str, Any]:
        return self._arguments.model_json_schema()

    def output_schema(self) -> dict[str, Any]:
        document, more = self._report.schema(), json_schema(list[More])
        definitions = document.pop("$defs", {}) | more.pop("$defs")
        return {
            "type": "object",
            "properties": {
                "notes": {"type": "array", "items": {"type": "string"}, "description": "Warnings, then findings."},
                "document": document,
                "part": {"description": "In place of `document`, if the call named a part."},
                "more": more,
            },
            "required": ["notes", "more"],
            "$defs": definitions,
        }

    def answer(self, given: dict[str, Any], store: Store, *, tz: str, prices: Path | None) -> dict[str, Any]:
        """The store is read as it is: unlike a command, a tool does not upgrade it."""
        asked = self._checked(given)
        own = {name: getattr(asked, name) for name in self._own} | ({"rows": asked.rows} if self._takes_rows else {})

        def build(snapshot: Snapshot) -> Report:
            return self._build(select(snapshot, where=getattr(asked, "where", ""), tz=tz, prices=prices), **own)

        report = store.read(build)
        page = page_of(report.document(), asked.part, asked.offset, asked.limit, is_counted=not self._takes_rows)
        notes = [_OLD_FORMAT] * (store.format_version() < FORMAT) + report.missing_input.warnings
        if not (asked.part or asked.offset):
            notes += _sentences(report)
        return {"notes": _bounded(notes), "part" if asked.part else "document": page.value, "more": as_json(page.more)}

    def _checked(self, given: dict[str, Any]) -> _Paging:
        try:
            return self._arguments.model_validate(given)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            names = ", ".join(self._arguments.model_fields)
            raise LoupeError(f"{first['loc'][0]}: {first['msg']}. The arguments of {self.name} are {names}.") from None


def _sentences(report: Report) -> list[str]:
    """What the command says beside its tables. Warnings come first, so that they are never the ones left out."""
    blocks = [block for block in report.blocks() if isinstance(block, Lines)]
    warnings = [line for block in blocks if block.style == "warning" for line in block.lines]
    return [
        *report.messages(),
        *warnings,
        *(line for block in blocks if block.style != "warning" for line in block.lines),
    ]


def _bounded(notes: list[str]) -> list[str]:
    kept, room = [], _NOTES_CHARACTERS
    for note in filter(None, map(str.strip, notes)):
        kept.append(note if len(note) <= _NOTE_CHARACTERS else f"{note[:_NOTE_CHARACTERS]}…")
        if (room := room - len(kept[-1])) < 0:
            return [*kept[:-1], "More notes were left out. A narrower question gives them."]
    return kept


TOOLS = {
    build.__name__: Tool(build, is_filtered=build in tools.FILTERED) for build in (*tools.FILTERED, *tools.UNFILTERED)
}
