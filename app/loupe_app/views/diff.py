"""Two runs, aligned: where they differ, and how."""

import streamlit as st

from loupe_app import address, explorer, widgets
from loupe_app.context import everything
from loupe_app.explorer.diff_data import DiffData, diff_data
from loupe_app.explorer.partners import offer_partners
from loupe_app.explorer.run_data import RunData, run_data
from loupe_app.widgets import Text
from loupe_core.errors import LoupeError
from loupe_core.reports.diff import caveat, headline, tally
from loupe_core.reports.links import link
from loupe_core.reports.parts import Cell

_WIDTHS = (64, 36)


def page() -> None:
    found: list[RunData] = []
    problems: list[Text] = []
    for param in ("a", "b"):
        try:
            if name := address.param(param).strip():
                found.append(run_data(everything(), name))
        except LoupeError as error:
            problems.append(Cell(f"{param.upper()}: {error}", tone="bad"))
    match found:
        case [a, b]:
            with st.spinner("Aligning the runs…"):
                data = diff_data(a, b)
            _draw(data)
        case _:
            _ask_for_runs(found, problems)


def _draw(data: DiffData) -> None:
    diff = data.diff
    swapped = address.href(link("diff", a=diff.b.run.run.id, b=diff.a.run.run.id))
    title = {"headline": headline(diff), "tally": tally(diff), "caveat": caveat(diff), "swapped": swapped}
    with st.container(gap="xsmall"):
        explorer.mount("diff_title", title)
        explorer.mount("diff_totals", data.totals(everything().tz))
    if diff.rows:
        rows, panel = st.columns(_WIDTHS)
        with rows:
            explorer.mount("diff_list", data.rows)
        with panel:
            _panel(data)


@st.fragment
def _panel(data: DiffData) -> None:
    asked = address.param("row")
    is_row = asked.isdecimal() and len(asked) < 10 and int(asked) < len(data.diff.rows)
    panel = data.pair_panel(int(asked) if is_row else data.diff.first or 0)
    explorer.mount_panel("pair_panel", panel, param="row", name_of=str)


def _ask_for_runs(found: list[RunData], problems: list[Text]) -> None:
    st.title("Diff two runs")
    if not found:
        advice: list[Text] = [
            "Tick two in ",
            Cell("the list of runs", link("runs")),
            ", or open one and choose Compare with.",
        ]
        widgets.notes([*problems, advice], key="advice")
        return
    run = found[0].run.run
    named = Cell(f"{run.name} {run.id}", link("run", id=run.id))
    widgets.notes([*problems, ["Choose a run to compare with ", named, "."]], key="advice")
    with st.container(width=520):
        offer_partners(found[0])
