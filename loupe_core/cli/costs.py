"""`loupe costs`."""

import math
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from loupe_core.cli.options import ByOption, JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import note
from loupe_core.cli.query import query
from loupe_core.cli.terminal import print_report
from loupe_core.errors import LoupeError


def costs(
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="Default: the latest with data.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report that opens offline.")] = None,
    csv: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a row for each group of --by, else for each day, agent and model."),
    ] = None,
    budget: Annotated[
        float | None,
        typer.Option(metavar="USD", help="Exit 1 if the month or its projection is over this, or traces have stopped."),
    ] = None,
    fail_on_budget: Annotated[
        bool, typer.Option("--fail-on-budget", help="Like --budget, for the budgets in loupe.toml.")
    ] = False,
    model: Annotated[
        str | None, typer.Option("--what-if", metavar="MODEL", help="Price each agent's calls on this model too.")
    ] = None,
    where: WhereOption = None,
    by: ByOption = None,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """The monthly review: what was spent, why it changed, and where to save.

    \b
    loupe costs --month 2026-11 --html november.html
    loupe costs --month 2026-11 --by attr.team --csv chargeback.csv
    loupe costs --where agent=support-bot --budget 500
    """
    from loupe_core.analysis.costs import parse_month
    from loupe_core.reports.costs import CostsReport, html_file, tables
    from loupe_core.reports.render.csv import table_csv

    if budget is not None and not 0 <= budget < math.inf:
        raise LoupeError(f"--budget {budget} is not an amount: give US dollars, such as 500.")
    first_day = None if month is None else parse_month(month)
    build = partial(
        CostsReport, month=first_day, by=by or (), what_if_model=model, budget_usd=budget, fail_on_budget=fail_on_budget
    )
    report = query(build, store=store, where=where, tz=tz, prices=prices)
    if html:
        _write(
            html, html_file.render(report.review, report.year, report.what_if, report.missing_input, report.grouping)
        )
    if csv:
        _write(csv, report.grouping.csv() if report.grouping else table_csv(tables.by_day(report.review)))
    print_report(report, as_json=as_json)


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="")
    note(f"Wrote {path}")
