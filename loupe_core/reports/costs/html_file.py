"""The review as one HTML file, with no script and nothing to fetch. All text in it is escaped."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from html import escape
from importlib.resources import files

from loupe_core.analysis.costs import Review, WhatIf
from loupe_core.analysis.costs.year import Year
from loupe_core.reports.costs import charts, explanation, svg, tables, wording
from loupe_core.reports.costs import year as year_report
from loupe_core.reports.costs.budgets import budget_table
from loupe_core.reports.costs.caveats import caveats
from loupe_core.reports.formatting import timestamp
from loupe_core.reports.groups import Grouping
from loupe_core.reports.missing_input import MissingInputDocument
from loupe_core.reports.parts import Cell
from loupe_core.reports.render.html import table_html, tag
from loupe_core.reports.table import Table

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def render(
    review: Review,
    year: Year,
    what_if: WhatIf | None,
    missing_input: MissingInputDocument,
    grouping: Grouping | None = None,
) -> str:
    title = f"LLM spend, {wording.title(review)}"
    style = files("loupe_core.reports.costs").joinpath("report.css").read_text(encoding="utf-8")
    made = f"Made by Agent Loupe from traces, not invoices, at {timestamp(datetime.now(UTC), review.month.tz)}."
    parts = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"{tag('title', title)}<style>{style}</style></head><body>",
        tag("h1", title),
        tag("p", wording.scope(review), "note"),
        *_opening(review, missing_input),
        *([table_html(grouping.top_table())] if grouping else []),
        *([table_html(budget_table(review.budgets, review.month))] if review.budgets else []),
        *_spend(review),
        *_year(year),
        _section(
            "Where to save", *tables.savings(review).values(), *([tables.what_if(review, what_if)] if what_if else [])
        ),
        _section("Prices", tables.prices(review)),
        *_to_paste(review),
        _section("Details", *tables.details(review)),
        *([_section("All groups", grouping.full_table())] if grouping and grouping.groups.is_cut else []),
        tag("footer", made, "note"),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _opening(review: Review, missing_input: MissingInputDocument) -> Iterator[str]:
    yield '<div class="cards">'
    for card in wording.cards(review):
        yield f"<div>{tag('span', card.label)}{tag('strong', card.value)}{tag('span', card.comparison)}</div>"
    yield "</div>"
    if warnings := [*missing_input.warnings, *caveats(review)]:
        yield f'<ul class="caveats">{"".join(tag("li", warning) for warning in warnings)}</ul>'
    yield tag("h2", explanation.headline(review))
    yield f"<ul>{''.join(f'<li>{_sentence(one.cells)}</li>' for one in explanation.reasons(review))}</ul>"
    if review.comparable:
        yield svg.waterfall(charts.waterfall(review))
        yield table_html(tables.bridge_by_agent(review))


def _sentence(cells: list[Cell]) -> str:
    return "".join(tag("b", cell.text) if cell.tone == "strong" else escape(cell.text) for cell in cells)


def _spend(review: Review) -> Iterator[str]:
    yield _section("Where it went", tables.by_agent(review), tables.by_model(review))
    if series := charts.daily(review):
        days = (review.month.first.replace(day=number + 1) for number in range(review.month.last.day))
        chart = _stacked(series, {day: str(day.day) for day in days}, "Spend by day and model")
        yield f'<section class="whole"><h3>By day</h3>{chart}</section>'


def _year(year: Year) -> Iterator[str]:
    if year.months[1:] and (series := year_report.series(year)):
        labels = {month: year_report.month_name(year, month) for month in year.months}
        chart = _stacked(series, labels, "Spend by month")
        yield f'<section class="whole">{tag("h2", year_report.title(year))}{chart}</section>'
        for table in year_report.narrow_tables(year):
            yield f'<div class="year">{table_html(replace(table, title=""))}</div>'


def _stacked(series: Mapping[str, Mapping[date, float]], labels: Mapping[date, str], description: str) -> str:
    legend = "".join(tag("span", name, f"s{number}") for number, name in enumerate(series))
    return f'<p class="legend">{legend}</p>{svg.stacked(series, labels, description)}'


def _to_paste(review: Review) -> Iterator[str]:
    if entries := tables.entries_to_paste(review):
        yield f'<section class="whole">{tag("p", tables.how_to_paste(review), "note")}{tag("pre", entries)}</section>'


def _section(title: str, *contents: Table) -> str:
    return "\n".join([tag("h2", title), *map(table_html, contents)])
