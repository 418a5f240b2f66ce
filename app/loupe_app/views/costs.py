"""The monthly cost review: the total, why it changed, where it went, where to save, and the prices behind it."""

from datetime import date

import streamlit as st

from loupe_app import controls, cost_charts, group_by, widgets
from loupe_app.address import current_filter, param
from loupe_app.context import cached, everything
from loupe_app.filter_bar import filter_bar
from loupe_app.tables import cards, show
from loupe_app.text import own
from loupe_app.views import billing
from loupe_app.views.empty import nothing_passes
from loupe_core.analysis.costs import Review, WhatIf, default_month, parse_month, review_month, what_if
from loupe_core.analysis.costs.year import Year, year_by
from loupe_core.analysis.listing import model_names
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.reports.costs import explanation, html_file, tables, wording
from loupe_core.reports.costs import year as year_report
from loupe_core.reports.costs.budgets import budget_warnings
from loupe_core.reports.costs.caveats import caveats
from loupe_core.reports.costs.grouping import month_grouping
from loupe_core.reports.groups import Grouping
from loupe_core.reports.missing_input import describe_missing_input
from loupe_core.reports.parts import Cell
from loupe_core.reports.render.csv import table_csv
from loupe_core.reports.table import Table
from loupe_core.schema.dimensions import Dimension
from loupe_core.schema.filter import Filter

_MOST_ROWS = 100
_TABLE_HEIGHT = 400


def page() -> None:
    bar = st.container(horizontal=True)
    month_control = bar.container(width=190)
    with bar:
        selection = filter_bar(dates=False)
        by = group_by.control()
    if not cached(extent, selection):
        nothing_passes(selection, "costs")
        return
    first_day = _month(selection)
    with month_control:
        _month_picker(first_day)
    review = cached(review_month, selection, first_day)

    _cards(review)
    grouping = cached(_grouping, selection, first_day, by) if by else None
    with st.container():
        if grouping:
            group_by.section(grouping, file_name=_file_name(review, "csv"))
    _change(review)
    billing.budgets(review)
    billing.bill(selection, first_day)
    _spend(review)
    year = cached(year_by, selection, first_day, *by[:1])
    _year(year)
    _savings(review)
    with st.container(border=True):
        alternative = _what_if(selection, review)
    _prices(review)
    with bar:
        _downloads(review, year, alternative, grouping)


def prepare(all_runs: Selection) -> None:
    """Work out the slow answers of the default view."""
    cached(review_month, all_runs, cached(default_month, all_runs))


def _grouping(selection: Selection, first_day: date, by: tuple[Dimension, ...]) -> Grouping:
    return month_grouping(selection, cached(review_month, selection, first_day), by)


def _month(selection: Selection) -> date:
    """The URL's month. Without one, the filter's dates choose the month. They never narrow it."""
    if asked := param("month"):
        return parse_month(asked)
    dated = everything().where(current_filter())
    return cached(default_month, dated if cached(extent, dated) else selection)


def _month_picker(first_day: date) -> None:
    days = cached(extent, everything())
    months = {first_day, *(month.first for month in (days.months() if days else ()))}
    controls.choice(
        "Month",
        "month",
        [f"{month:%Y-%m}" for month in sorted(months, reverse=True)],
        default=f"{first_day:%Y-%m}",
        format_func=lambda month: f"{parse_month(month):%B %Y}",
        label_visibility="collapsed",
    )


def _file_name(review: Review, suffix: str) -> str:
    return f"llm-spend-{review.month.first:%Y-%m}{'-so-far' * review.month.in_progress}.{suffix}"


def _downloads(review: Review, year: Year, alternative: WhatIf | None, grouping: Grouping | None) -> None:
    missing = describe_missing_input(everything().snapshot.store.missing_input())
    for label, suffix, content in (
        ("Report", "html", lambda: html_file.render(review, year, alternative, missing, grouping)),
        ("CSV", "csv", lambda: grouping.csv() if grouping else table_csv(tables.by_day(review))),
    ):
        name = _file_name(review, suffix)
        st.download_button(label, content, name, f"text/{suffix}", icon=":material/download:", on_click="ignore")


def _cards(review: Review) -> None:
    cards(wording.cards(review))
    with st.container():
        if warnings := [*budget_warnings(review.budgets), *caveats(review)]:
            widgets.notes([Cell(warning, tone="warn") for warning in warnings], key="cost-caveats", style="small")


def _change(review: Review) -> None:
    with st.container(border=True):
        st.header(own(explanation.headline(review)))
        if reasons := explanation.reasons(review):
            widgets.notes([reason.cells for reason in reasons], key="cost-causes", style="list")
        if review.comparable:
            cost_charts.waterfall(review)
            with st.expander("Causes by agent, and what each means"):
                _rows(tables.bridge_by_agent(review), "bridge")


def _spend(review: Review) -> None:
    left, right = st.columns(2, border=True)
    with left:
        _table(tables.by_agent(review), "agents")
    with right:
        _table(tables.by_model(review), "models")
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("By day")
        cost_charts.daily(review)
    with right:
        _breakdowns(review)
    with st.container(border=True):
        _table(tables.expensive_runs(review), "expensive")


def _breakdowns(review: Review) -> None:
    cuts = tables.breakdowns(review)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("By", width="content")
        cut = controls.segments("Breakdown", "breakdown", list(cuts), default="token class")
    _rows(cuts[cut], "cut")


def _year(year: Year) -> None:
    if not year.months[1:]:
        return
    table = year_report.table(year)
    with st.container(border=True):
        widgets.notes([table.title], key="cost-year-title", style="lead")  # An attribute's name is trace text.
        cost_charts.monthly(year)
        with st.expander("As a table"):
            _rows(table, "year")
        st.caption("Click a month for its review. To see another dimension, use Group by at the top of the page.")


def _savings(review: Review) -> None:
    st.header("Where to save")
    found = tables.savings(review)
    for column, (key, table) in zip(st.columns([4, 5, 4], border=True), found.items(), strict=True):
        with column:
            _table(table, key)


def _what_if(selection: Selection, review: Review) -> WhatIf | None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("What would each agent have cost on", width="content")
        model = controls.choice(
            "Another model",
            "what_if",
            cached(model_names, everything()),
            placeholder="Choose or type a model",
            accept_new_options=True,
            label_visibility="collapsed",
            width=320,
        )
    try:
        alternative = cached(what_if, selection, review.month.first, model) if model else None
    except LoupeError as error:
        widgets.notes([Cell(str(error), tone="bad")], key="cost-what-if-error")
        return None
    if alternative:
        _rows(tables.what_if(review, alternative), "what-if")
        _replay_command(selection.between(review.month.first, None), alternative.model)
    return alternative


def _replay_command(selection: Selection, model: str) -> None:
    from loupe_core.reports.replay import command_for

    st.caption("To see its answers and its real token counts, try it on recorded calls:")
    st.code(command_for(model, Filter(",".join(map(str, selection.filters)))), language=None, wrap_lines=True)


def _prices(review: Review) -> None:
    st.header("Prices")
    with st.container(border=True):
        _rows(tables.prices(review), "prices")
        if entries := tables.entries_to_paste(review):
            widgets.notes([tables.how_to_paste(review)], key="cost-paste")
            st.code(entries, language="toml")
    widgets.notes([wording.scope(review)], key="cost-scope", style="small")


def _table(table: Table, key: str) -> None:
    st.subheader(own(table.title))
    _rows(table, key)


def _rows(table: Table, key: str) -> None:
    show(table, key=f"cost-table-{key}", max_rows=_MOST_ROWS, max_height=_TABLE_HEIGHT)
