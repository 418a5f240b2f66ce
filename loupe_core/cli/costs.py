"""`loupe costs`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import note, print_json, print_table, say
from loupe_core.cli.query import query
from loupe_core.errors import LoupeError

if TYPE_CHECKING:
    from loupe_core.analysis.costs import Review, WhatIf
    from loupe_core.analysis.selection import Selection
    from loupe_core.reports.tables import Table

_MOST_ROWS = 15


def costs(
    month: Annotated[str | None, typer.Option(metavar="YYYY-MM", help="Default: the latest with data.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report that opens offline.")] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a row for each day, agent and model.")] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="USD", help="Exit 1 if the month, or its projection, is over this.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--what-if", metavar="MODEL", help="Price each agent's calls on this model too.")
    ] = None,
    where: WhereOption = None,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """The monthly review: what was spent, why it changed, and where to save.

    \b
    loupe costs --month 2026-11 --html november.html
    loupe costs --where agent=support-bot --budget 500
    """
    from loupe_core.analysis.costs import default_month, parse_month, review_month, what_if
    from loupe_core.reports import data, html_file, wording

    if budget is not None and not 0 <= budget < math.inf:
        raise LoupeError(f"--budget {budget} is not an amount: give US dollars, such as 500.")
    asked = None if month is None else parse_month(month)

    def report(selection: "Selection") -> "tuple[Review, WhatIf | None]":
        # Also with a month named, a filter that matches nothing is an error: a typo must not pass a budget.
        latest = default_month(selection.all_time() if asked else selection)
        first_day = asked or latest
        return review_month(selection, first_day), what_if(selection, first_day, model) if model else None

    review, alternative = query(report, store=store, where=where, tz=tz, prices=prices)
    is_over = budget is not None and review.is_over(budget)
    if html:
        _write(html, html_file.render(review, alternative))
    if csv:
        _write(csv, data.csv(review))
    if as_json:
        print_json(data.document(review, alternative))
    else:
        _print_opening(review)
        _print_tables(review, alternative)
    if budget is not None:
        note(wording.budget_verdict(review, budget))
        raise typer.Exit(int(is_over))


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="")
    note(f"Wrote {path}")


def _print_opening(review: "Review") -> None:
    from loupe_core.reports import wording

    say(wording.scope(review))
    print_table(["", ">", ""], [(card.label, card.value, card.comparison) for card in wording.cards(review)])
    for caveat in wording.caveats(review):
        say(f"! {caveat}")
    say(f"\n{wording.headline(review)}.")
    for effect, doing in wording.explanation(review):
        say(f"  {effect} {doing}")


def _print_tables(review: "Review", alternative: "WhatIf | None") -> None:
    from loupe_core.reports import charts, tables

    if review.comparable:
        print_table(["", ">"], [(bar.label, bar.text) for bar in charts.waterfall(review)])
    for table in (
        *(make(review) for make in (tables.by_agent, tables.by_model, tables.by_class)),
        *tables.by_labels(review).values(),
        tables.dearest_runs(review),
        *tables.savings(review).values(),
        *([tables.what_if(alternative)] if alternative else []),
        tables.prices(review),
    ):
        _print(table)
    if paste := tables.lines_to_paste(review):
        say("\n" + "\n\n".join(paste).rstrip())


def _print(table: "Table") -> None:
    say(f"\n{table.title}")
    if rows := table.texts(_MOST_ROWS):
        print_table(list(table.columns), rows)
    if footnote := table.footnote(_MOST_ROWS):
        say(footnote)
