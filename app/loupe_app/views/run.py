"""One run: what stands out in it, its waterfall, and the chosen step."""

import re

import streamlit as st

from loupe_app import address, explorer, tables, widgets
from loupe_app.context import everything, site
from loupe_app.explorer.partners import offer_partners
from loupe_app.explorer.run_data import RunData, note_data, run_data, run_title
from loupe_app.explorer.step_data import step_panel
from loupe_core.analysis.run.detail import step_named
from loupe_core.analysis.run.facets import steps_with
from loupe_core.analysis.run.partners import family
from loupe_core.analysis.scores.figures import scores_of_run
from loupe_core.reports.formatting import plural
from loupe_core.reports.links import link
from loupe_core.reports.parts import Cell
from loupe_core.reports.run import Note
from loupe_core.reports.scores import run_scores_line, run_scores_table
from loupe_core.store import Store

_WIDTHS = (61, 39)
_SCORES_IN_LINE = 6
_FINDINGS_HEIGHT = 108


def page() -> None:
    if not (run_id := address.param("id").strip()):
        widgets.notes([["No run is chosen. ", Cell("Pick one from the list.", link("runs"))]], key="no-run")
        return
    data = run_data(everything(), run_id)
    with st.container(gap="xsmall"):
        _title(data)
        explorer.mount("run_totals", data.totals(family(everything(), data.run.run)))
        _scores(data)
        if failure := data.failure():
            explorer.mount("run_failure", failure)
    if data.run.steps.is_empty():
        widgets.notes(["This run has started, but none of its steps has been recorded yet."], key="no-steps")
        return

    # The slow parts are drawn last, into space that is reserved for them.
    findings, chart = st.columns(_WIDTHS)
    room = findings.container(height=_FINDINGS_HEIGHT, border=False)
    steps, panel = st.columns(_WIDTHS)
    with steps:
        explorer.mount("waterfall", data.waterfall)
    with panel:
        _panel(data)
    with chart:
        explorer.mount("context_chart", data.context_chart())
    _search(data)
    with room:
        _findings(data)


def _title(data: RunData) -> None:
    run = data.run.run
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        explorer.mount("run_title", run_title(run, everything().tz))
        with st.container(width="content"):
            _compare(data)
        st.download_button(
            "Download",
            lambda: data.run.trace().model_dump_json(indent=2),
            file_name=f"run-{re.sub(r'[^A-Za-z0-9-]', '_', run.id)[:64]}.json",
            mime="application/json",
            icon=":material/download:",
            on_click="ignore",
        )


def _scores(data: RunData) -> None:
    scores = scores_of_run(everything(), data.run.run.id, data.run.steps)
    if scores.height:
        widgets.notes([run_scores_line(scores.head(_SCORES_IN_LINE))], key="scores-line")
    if scores.height > _SCORES_IN_LINE or scores["comment"].count():
        with st.expander(f"{plural(scores.height, 'score')}, {plural(scores['comment'].count(), 'comment')}"):
            tables.show(run_scores_table(scores, everything().tz), key="scores")


@st.fragment
def _compare(data: RunData) -> None:
    menu = st.popover("Compare with", icon=":material/difference:", key=f"compare {data.channel}", on_change="rerun")
    if menu.open:
        with menu, st.container(width=420):
            offer_partners(data)


@st.fragment
def _panel(data: RunData) -> None:
    span_ids = data.run.steps["span_id"]
    name = address.param("step")
    idx = step_named(data.run, name) if name else None
    store = site().store
    options = [] if store == Store.at(None) else ["--store", str(store.root)]
    panel = step_panel(data, data.first_step if idx is None else idx, tz=everything().tz, store_options=options)
    if name and idx is None:
        panel["notes"].insert(0, note_data(Note(f"This run has no step {name[:80]!r}, so another step is shown.")))
    explorer.mount_panel("step_panel", panel, param="step", name_of=lambda chosen: span_ids[chosen % len(span_ids)])


@st.fragment
def _findings(data: RunData) -> None:
    def read_all() -> None:
        st.session_state["read in full"] = data.channel

    with_content = not data.is_long or st.session_state.get("read in full") == data.channel
    explorer.mount("findings", data.findings(with_content=with_content), on_read_change=read_all)


@st.fragment
def _search(data: RunData) -> None:
    """Answer the waterfall's find box with the steps whose content holds its text."""
    query = st.session_state.get("content_search", {}).get("query") or {}
    text = str(query.get("text", "")) if query.get("channel") == data.channel and not data.is_long else ""
    found = {"channel": data.channel, "text": text, "steps": steps_with(data.reading, text) if text else []}
    explorer.mount("content_search", found, on_query_change=lambda: None)
