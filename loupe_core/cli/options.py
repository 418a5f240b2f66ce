"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

StoreOption = Annotated[
    Path | None,
    typer.Option(
        "--store",
        metavar="DIR",
        help="The store. Default: LOUPE_STORE, else data/ in a checkout, else your data folder.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
WhereOption = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="FILTER", help="Only these runs, such as agent=support-bot,since=2026-11-01."),
]
ByOption = Annotated[
    list[str] | None,
    typer.Option("--by", metavar="A,B", help="Add a table by one or two dimensions. `loupe dimensions` lists them."),
]
TzOption = Annotated[str, typer.Option("--tz", metavar="ZONE", help="Where days and months begin.")]
PricesOption = Annotated[
    Path | None, typer.Option("--prices", metavar="FILE", help="A price file. Default: prices.toml in the store.")
]
BaseUrlOption = Annotated[
    str | None,
    typer.Option(
        "--base-url", metavar="URL", help="An OpenAI-compatible API. Default: OPENAI_BASE_URL, else OpenAI's."
    ),
]
PollOption = Annotated[bool, typer.Option("--poll", help="Only rescan on a timer; do not listen for file events.")]
NoContentOption = Annotated[
    bool, typer.Option("--no-content", help="Store no inputs, outputs or attributes. The store remembers this.")
]
