"""The "Group by" control, and the table that it adds to the overview and to the cost review."""

from functools import partial

import streamlit as st

from loupe_app import address, controls, tables, widgets
from loupe_app.context import cached, everything
from loupe_core.analysis.coverage import dimension_names
from loupe_core.analysis.groups import MAX_DIMENSIONS, by_text, parse_by
from loupe_core.reports.groups import Grouping
from loupe_core.schema.dimensions import Dimension

_TABLE_HEIGHT = 405  # Ends in the middle of a row, which shows that the table scrolls.


def control() -> tuple[Dimension, ...]:
    """Draw the control, and return the dimensions that the URL's `by` names."""
    by = parse_by(everything(), address.current_params().get("by", []))
    chosen, options = [dimension.name for dimension in by], cached(dimension_names, everything())
    draw = partial(
        st.multiselect,
        "Group by",
        options,
        chosen,
        placeholder="Group by",
        label_visibility="collapsed",
        max_selections=MAX_DIMENSIONS,
        select_all=False,
        width=260,
    )
    controls.control("by", chosen, draw, lambda names: {"by": by_text(names)})
    return by


def section(grouping: Grouping, *, file_name: str) -> None:
    table = grouping.top_table()
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            widgets.notes([table.title], key="groups-title", style="lead")  # An attribute's name is trace text.
            st.download_button(
                "All groups", grouping.csv, file_name, "text/csv", icon=":material/download:", on_click="ignore"
            )
        tables.show(table, key="groups", max_height=_TABLE_HEIGHT)
