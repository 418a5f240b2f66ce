"""Replays on the Compare page. They are made by `loupe replay`: the dashboard sends nothing."""

import streamlit as st

from loupe_app import tables, widgets
from loupe_app.context import cached, everything
from loupe_core.analysis.replay.stored import list_replays
from loupe_core.reports.compare import notes
from loupe_core.reports.compare.headline import headline
from loupe_core.reports.compare.tables import metrics_table
from loupe_core.reports.parts import Cell

_MAX_PAIRS = 20


def listing() -> None:
    if replays := cached(list_replays, everything()):
        from loupe_core.reports.replay import replays_table  # It loads the schema validator, which takes a while.

        with st.container(border=True):
            tables.section(replays_table(replays, everything().tz), key="replays", max_height=300)


def show(replay_id: str) -> None:
    from loupe_core.analysis.replay.verdict import stored_outcome
    from loupe_core.reports import replay

    outcome = cached(stored_outcome, everything(), replay_id)
    found = headline(outcome.comparison)
    with st.container(border=True, gap="xsmall"):
        widgets.notes([found.cells()], key="verdict", style="lead")
        widgets.notes([*found.remarks, replay.month(outcome)], key="remarks")
        widgets.notes([Cell(line, tone="warn") for line in replay.cautions(outcome)], key="cautions")
        widgets.notes([f"A replay of {replay.title(outcome)}."], key="sizes", style="small")
    with st.container(border=True):
        tables.section(replay.pairs_table(outcome.pairs), key="replay-pairs", max_rows=_MAX_PAIRS, max_height=640)
    with st.container(border=True):
        st.subheader("Metrics")
        tables.show(metrics_table(outcome.comparison), key="metrics")
        lines = [*replay.replay_notes(outcome), *notes.footnotes(outcome.comparison)]
        widgets.notes(lines, key="footnotes", style="small")
    listing()
