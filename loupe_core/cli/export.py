"""`loupe export`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from loupe_core.cli.options import JsonOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import note, print_json, say
from loupe_core.cli.query import query
from loupe_core.errors import LoupeError

if TYPE_CHECKING:
    from loupe_core.analysis.selection import Selection
    from loupe_core.outbound.export import ExportReport
    from loupe_core.outbound.export.destinations import Destination


def export(
    endpoint: Annotated[str | None, typer.Option(metavar="URL", help="Send to this OTLP/HTTP endpoint.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write this file.")] = None,
    encoding: Annotated[
        Literal["protobuf", "json"] | None,
        typer.Option(help="Default: protobuf, or json for a file named .json or .jsonl."),
    ] = None,
    header: Annotated[list[str] | None, typer.Option(metavar="K=V", help="An HTTP header. May be repeated.")] = None,
    service_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: each run's service, else its agent.")
    ] = None,
    store: StoreOption = None,
    where: WhereOption = None,
    tz: TzOption = "UTC",
    as_json: JsonOption = False,
) -> None:
    """Write runs as OTLP, to a backend or a file. Exits 1 if the backend rejects spans.

    \b
    loupe export --endpoint http://localhost:6006 --where agent=support-bot
    loupe export --out runs.jsonl
    """
    from loupe_core.outbound.export import export as export_runs
    from loupe_core.outbound.export.destinations import Endpoint, to_file
    from loupe_core.outbound.http import shown
    from loupe_core.reports.formatting import plural

    def destination() -> "AbstractContextManager[Destination]":
        if out:
            return to_file(out, encoding or ("json" if out.suffix.lower() in (".json", ".jsonl") else "protobuf"))
        return nullcontext(Endpoint(endpoint or "", encoding or "protobuf", _headers(header or ())))

    def send(selection: "Selection") -> "ExportReport":
        with destination() as target:
            return export_runs(selection, target, service_name=service_name)

    if (endpoint is None) == (out is None):
        raise LoupeError("Name one place to export to: --endpoint URL or --out FILE.")
    report = query(send, store=store, where=where, tz=tz)
    if as_json:
        print_json(report)
    else:
        place = shown(endpoint) if endpoint else out
        say(f"Exported {plural(report.runs, 'run')} ({plural(report.spans, 'span')}) to {place}.")
    for message in report.messages:
        note(f"The backend says: {message}")
    if report.rejected_spans:
        note(f"The backend rejected {plural(report.rejected_spans, 'span')}.")
        raise typer.Exit(1)


def _headers(pairs: Sequence[str]) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs]
    if not all(name.strip() and equals for name, equals, _ in split):
        raise LoupeError("--header takes NAME=VALUE, such as --header 'Authorization=Bearer KEY'.")
    return {name.strip(): value.strip() for name, _, value in split}
