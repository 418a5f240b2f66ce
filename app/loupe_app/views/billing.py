"""Two sections of the Costs page: the budgets, and the provider's bill against the traces."""

from datetime import date
from pathlib import Path

import streamlit as st

from loupe_app import widgets
from loupe_app.context import cached, drawn_revision
from loupe_app.settings import Revision
from loupe_app.tables import show
from loupe_app.text import own
from loupe_core.analysis.costs import Review
from loupe_core.analysis.reconcile import NoCharges, Reconciliation, reconcile, watched_bills
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.reports import reconcile as wording
from loupe_core.reports.costs.budgets import budget_table
from loupe_core.reports.parts import Cell

_MAX_ROWS = 100
_TABLE_HEIGHT = 400


def budgets(review: Review) -> None:
    with st.container(border=bool(review.budgets)):
        if review.budgets:
            table = budget_table(review.budgets, review.month)
            st.header(own(table.title))
            show(table, key="cost-budgets", max_rows=_MAX_ROWS, max_height=_TABLE_HEIGHT)


def bill(selection: Selection, month: date) -> None:
    """A bill is for all traffic, so a filtered review has no such section."""
    with st.container():
        if selection.filters:
            return
        if not (files := watched_bills(selection.snapshot.store)):
            widgets.notes([wording.HOW_TO_ADD_A_BILL], key="cost-bill-hint", style="small")
            return
        try:
            result = cached(_reconcile, selection, files, month, drawn_revision())
        except NoCharges as error:
            widgets.notes([str(error)], key="cost-bill-hint", style="small")
        except LoupeError as error:
            widgets.notes([Cell(f"The bill cannot be compared. {error}", tone="bad")], key="cost-bill-error")
        else:
            with st.container(border=True):
                _reconciliation(result)


def _reconcile(selection: Selection, files: tuple[Path, ...], month: date, _revision: Revision) -> Reconciliation:
    """A bill that is replaced changes the store's revision, but not the selection."""
    return reconcile(selection, files, month)


def _reconciliation(result: Reconciliation) -> None:
    st.header(own(wording.headline(result)))
    causes = [[Cell(effect, tone="strong"), Cell(f" {detail}")] for effect, detail in wording.explanation(result)]
    widgets.notes(causes, key="cost-bill-causes", style="list")
    if notes := wording.notes(result):
        widgets.notes([Cell(note, tone="warn") for note in notes], key="cost-bill-notes", style="small")
    if proposed := wording.discounts_to_paste(result):
        widgets.notes([wording.how_to_paste(result)], key="cost-bill-paste")
        st.code(proposed, language="toml")
    tables = wording.tables(result)
    with st.expander("The bill in detail"):
        for name, table in tables.items():
            show(table, key=f"cost-bill-{name}", max_rows=_MAX_ROWS, max_height=_TABLE_HEIGHT)
    widgets.notes([wording.scope(result)], key="cost-bill-scope", style="small")
