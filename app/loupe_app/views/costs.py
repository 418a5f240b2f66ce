"""The monthly cost review: the total, why it changed, where it went, where to save, and the prices behind it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

import streamlit as st

from loupe_app import cost_charts, widgets
from loupe_app.charts import model_colours
from loupe_app.context import cached, everything
from loupe_app.filter_bar import filter_bar
from loupe_app.links import Link, current_filter, current_params, here, link, runs_of_model, set_params
from loupe_app.text import own
from loupe_app.views.empty import nothing_passes
from loupe_app.widgets import Cell
from loupe_core.analysis.costs import Review, WhatIf, default_month, parse_month, review_month, what_if
from loupe_core.analysis.listing import model_names
from loupe_core.analysis.overview import NO_MODEL
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.reports import data, formatting, html_file, tables, wording
from loupe_core.reports.tables import Table

RowLink = Callable[[Mapping[str, Any]], Link | None]

_MOST_ROWS = 100
_TABLE_HEIGHT = 400


def page() -> None:
    bar = st.container(horizontal=True, vertical_alignment="center")
    month_control = bar.container(width=190)
    with bar:
        selection = filter_bar(dates=False)
    if not cached(extent, selection):
        nothing_passes(selection, "costs")
        return
    first_day = _month(selection)
    with month_control:
        _month_picker(first_day)
    review = cached(review_month, selection, first_day)

    _cards(review)
    _change(review)
    _spend(review)
    _savings(review)
    with st.container(border=True):
        alternative = _what_if(selection, review)
    _prices(review)
    with bar:
        _downloads(review, alternative)


def _param(name: str) -> str | None:
    return next(reversed(current_params().get(name, [])), None)


def _month(selection: Selection) -> date:
    """The URL's month. Without one, dates brought from another page choose it, and never cut it short."""
    if asked := _param("month"):
        return parse_month(asked)
    dated = everything().where(current_filter())
    return cached(default_month, dated if cached(extent, dated) else selection)


def _month_picker(first_day: date) -> None:
    days = cached(extent, everything())
    st.session_state["cost-month"] = first_day
    st.selectbox(
        "Month",
        sorted({first_day, *(month.first for month in (days.months() if days else ()))}, reverse=True),
        format_func="{:%B %Y}".format,
        label_visibility="collapsed",
        key="cost-month",
        on_change=lambda: set_params(month=f"{st.session_state['cost-month']:%Y-%m}"),
    )


def _downloads(review: Review, alternative: WhatIf | None) -> None:
    for label, suffix, content in (
        ("Report", "html", lambda: html_file.render(review, alternative)),
        ("CSV", "csv", lambda: data.csv(review)),
    ):
        name = f"llm-spend-{review.month.first:%Y-%m}.{suffix}"
        st.download_button(label, content, name, f"text/{suffix}", icon=":material/download:", on_click="ignore")


def _cards(review: Review) -> None:
    cards = wording.cards(review)
    for column, card in zip(st.columns(len(cards)), cards, strict=True):
        column.metric(
            card.label,
            own(card.value),
            # Streamlit takes the arrow's direction from an ASCII minus.
            None if card.change is None else formatting.change(card.change).replace("−", "-"),
            delta_color="off" if card.label == "Runs" or not card.change else "inverse",
            delta_arrow="auto" if card.change else "off",
            delta_description=own(card.remark) or None,
            border=True,
            height="stretch",
        )
    with st.container():
        if caveats := wording.caveats(review):
            widgets.notes([Cell(caveat, tone="warn") for caveat in caveats], key="cost-caveats", style="small")


def _change(review: Review) -> None:
    with st.container(border=True):
        st.header(own(wording.headline(review)))
        if review.comparable:
            causes = [[Cell(effect, tone="strong"), Cell(f" {doing}")] for effect, doing in wording.explanation(review)]
            widgets.notes(causes, key="cost-causes", style="list")
            cost_charts.waterfall(review)
            with st.expander("Causes by agent, and what each means"):
                _rows(review, tables.bridge_by_agent(review), "bridge")


def _spend(review: Review) -> None:
    left, right = st.columns(2, border=True)
    with left:
        _table(review, tables.by_agent(review), "agents")
    with right:
        _table(review, tables.by_model(review), "models")
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("By day")
        cost_charts.daily(review)
    with right:
        _other_cuts(review)
    with st.container(border=True):
        _table(review, tables.dearest_runs(review), "dearest", lambda row: link("run", id=row["id"]))


def _other_cuts(review: Review) -> None:
    cuts = {"token class": tables.by_class(review), **tables.by_labels(review)}
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("By", width="content")
        cut = st.segmented_control(
            "Group by", list(cuts), default="token class", required=True, key="cost-cut", label_visibility="collapsed"
        )
    _rows(review, cuts[cut], "cut", lambda row: _narrowed(review, cut, row.get("name")))


def _savings(review: Review) -> None:
    def to_failed(row: Mapping[str, Any]) -> Link:
        return link("runs", agent=row["agent"], outcome=["failed", "unfinished"], **_dearest_in_month(review))

    st.header("Where to save")
    found = tables.savings(review)
    for column, (key, table) in zip(st.columns([4, 5, 4], border=True), found.items(), strict=True):
        with column:
            _table(review, table, key, to_failed if key == "failed" else None)


def _what_if(selection: Selection, review: Review) -> WhatIf | None:
    st.session_state["cost-what-if"] = model = _param("what_if")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("What would each agent have cost on", width="content")
        st.selectbox(
            "Another model",
            dict.fromkeys(filter(None, [*cached(model_names, everything()), model])),
            index=None,
            placeholder="Choose or type a model",
            accept_new_options=True,
            label_visibility="collapsed",
            width=320,
            key="cost-what-if",
            on_change=lambda: set_params(what_if=st.session_state["cost-what-if"]),
        )
    try:
        alternative = cached(what_if, selection, review.month.first, model) if model else None
    except LoupeError as error:
        widgets.notes([Cell(str(error), tone="bad")], key="cost-what-if-error")
        return None
    if alternative:
        _rows(review, tables.what_if(alternative), "what-if")
    return alternative


def _prices(review: Review) -> None:
    st.header("Prices")
    with st.container(border=True):
        _rows(review, tables.prices(review), "prices")
        if paste := tables.lines_to_paste(review):
            widgets.notes([paste[0]], key="cost-paste")
            st.code(paste[1], language="toml")
    widgets.notes([wording.scope(review)], key="cost-scope", style="small")


def _narrowed(review: Review, key: str, value: str | None) -> Link | None:
    """The same month for one agent, tag or user."""
    return here("costs", month=f"{review.month.first:%Y-%m}", **{key: value}) if value else None


def _dearest_in_month(review: Review) -> dict[str, str]:
    return {"since": str(review.month.first), "until": str(review.month.until), "sort": "cost"}


def _table(review: Review, table: Table, key: str, to: RowLink | None = None) -> None:
    st.subheader(own(table.title))
    _rows(review, table, key, to)


def _rows(review: Review, table: Table, key: str, to: RowLink | None = None) -> None:
    """An agent leads to its own review, and a model to its runs. `to` gives the first cell a link of its own."""
    rows, colour_of = [], model_colours()
    for row, cells in widgets.cells(table.frame.head(_MOST_ROWS), table.columns):
        if "Agent" in cells:
            cells["Agent"] = Cell(row["agent"], _narrowed(review, "agent", row["agent"]))
        if "Model" in cells:
            model = row["model"]
            has_runs = row["calls"] and model != NO_MODEL
            runs = runs_of_model(model, **_dearest_in_month(review)) if has_runs else None
            cells["Model"] = Cell(model, runs, swatch=colour_of[model])
        name, *rest = cells.values()
        rows.append([replace(name, link=to(row)) if to else name, *rest])
    if rows:
        widgets.table(list(table.columns), rows, key=f"cost-table-{key}", max_height=_TABLE_HEIGHT)
    if footnote := table.footnote(_MOST_ROWS):
        widgets.notes([footnote], key=f"cost-note-{key}", style="small")
