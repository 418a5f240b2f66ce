"""The review as one HTML file, with no script and nothing to fetch. All text in it is escaped."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files

from loupe_core.analysis.costs import Review, WhatIf
from loupe_core.reports import charts, svg, tables, wording
from loupe_core.reports.formatting import timestamp
from loupe_core.reports.tables import Table

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_MOST_ROWS = 25
_KEPT_ON_A_PAGE = 12  # Rows. A longer table may break across printed pages.


def render(review: Review, what_if: WhatIf | None = None) -> str:
    title = f"LLM spend, {wording.title(review)}"
    style = files("loupe_core.reports").joinpath("report.css").read_text(encoding="utf-8")
    made = f"Made by Agent Loupe from traces, not invoices, at {timestamp(review.month.now, review.month.tz)}."
    parts = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"{_tag('title', title)}<style>{style}</style></head><body>",
        _tag("h1", title),
        _tag("p", wording.scope(review), "note"),
        *_opening(review),
        *_spend(review),
        _section("Where to save", *tables.savings(review).values(), *([tables.what_if(what_if)] if what_if else [])),
        _section("Prices", tables.prices(review)),
        *_to_paste(review),
        _tag("footer", made, "note"),
        "</body></html>\n",
    ]
    return "\n".join(parts)


def _opening(review: Review) -> Iterator[str]:
    yield '<div class="cards">'
    for card in wording.cards(review):
        yield f"<div>{_tag('span', card.label)}{_tag('strong', card.value)}{_tag('span', card.comparison)}</div>"
    yield "</div>"
    if caveats := wording.caveats(review):
        yield f'<ul class="caveats">{"".join(_tag("li", caveat) for caveat in caveats)}</ul>'
    yield _tag("h2", wording.headline(review))
    if review.comparable:
        causes = (f"<li>{_tag('b', effect)} {escape(doing)}</li>" for effect, doing in wording.explanation(review))
        yield f"<ul>{''.join(causes)}</ul>"
        yield svg.waterfall(charts.waterfall(review))
        yield _table(tables.bridge_by_agent(review))


def _spend(review: Review) -> Iterator[str]:
    yield _section("Where it went", tables.by_agent(review), tables.by_model(review))
    if series := charts.daily(review):
        legend = "".join(_tag("span", name, f"s{number}") for number, name in enumerate(series))
        chart = svg.stacked_days(series, review.month.last.day)
        yield f'<section class="whole"><h3>By day</h3><p class="legend">{legend}</p>{chart}</section>'
    yield from map(_table, (tables.by_class(review), *tables.by_labels(review).values(), tables.dearest_runs(review)))


def _to_paste(review: Review) -> Iterator[str]:
    if paste := tables.lines_to_paste(review):
        yield f'<section class="whole">{_tag("p", paste[0], "note")}{_tag("pre", paste[1])}</section>'


def _section(title: str, *contents: Table) -> str:
    return "\n".join([_tag("h2", title), *map(_table, contents)])


def _table(table: Table) -> str:
    styles = ["number" if heading.startswith(">") else "" for heading in table.columns]

    def row(tag: str, texts: list[str]) -> str:
        return f"<tr>{''.join(_tag(tag, text, style) for text, style in zip(texts, styles, strict=True))}</tr>"

    head = row("th", [heading.removeprefix(">") for heading in table.columns])
    body = "\n".join(row("td", texts) for texts in table.texts(_MOST_ROWS))
    grid = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>" if body else ""
    parts = (_tag("h3", table.title), grid, _tag("p", table.footnote(_MOST_ROWS), "note"))
    return f'<section class="{"whole" * (table.frame.height <= _KEPT_ON_A_PAGE)}">{"".join(parts)}</section>'


def _tag(name: str, text: str, style: str = "") -> str:
    attributes = f' class="{style}"' if style else ""
    return f"<{name}{attributes}>{escape(text)}</{name}>"
