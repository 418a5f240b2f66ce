"""Suggested runs to compare a run with. The run page and the diff page both show them."""

import streamlit as st

from loupe_app import explorer, widgets
from loupe_app.context import everything
from loupe_app.explorer.run_data import RunData, partner_links
from loupe_core.analysis.run.partners import partners
from loupe_core.reports.links import link
from loupe_core.reports.parts import Cell


def offer_partners(data: RunData) -> None:
    selection, run = everything(), data.run.run
    with st.spinner("Looking for runs to compare with…"):
        found = partners(selection, data.run)
    if found:
        explorer.mount("run_links", partner_links(run, found, selection.tz))
    with st.form("other run", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        other = st.text_input("Another run", placeholder="A run's id, or its start").strip()
        is_sent = st.form_submit_button("Diff")
    if is_sent and other:
        widgets.go(link("diff", a=run.id, b=other))
    widgets.notes(
        [["Or tick two in ", Cell("this agent's runs", link("runs", agent=run.agent)), "."]], key="tick", style="small"
    )
