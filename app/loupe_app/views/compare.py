"""The Compare page: the verdict on the latest swap, or on the two filters in the URL."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from loupe_app import address, compare_charts, controls, tables, widgets
from loupe_app.attention import swaps_of
from loupe_app.context import cached
from loupe_app.filter_bar import filter_bar
from loupe_core.analysis.compare import Comparison, behaviour
from loupe_core.analysis.compare.metrics import SIDES
from loupe_core.analysis.compare.pairs import pairs
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import Swap
from loupe_core.errors import LoupeError
from loupe_core.reports.compare import notes, wording
from loupe_core.reports.compare.tables import (
    NO_FINISHED_RUN,
    habits_table,
    metrics_table,
    new_causes_table,
    pairs_table,
)
from loupe_core.reports.links import Value, here
from loupe_core.reports.parts import Cell
from loupe_core.reports.swaps import NONE_FOUND, describe_swap
from loupe_core.schema.filter import Filter

_MAX_CAUSES = 8
# The two sides of a swap differ in these, so a filter on one of them hides the swap.
SIDE_KEYS = ("model", "model!", "prompt", "prompt!", "release", "release!")


def page() -> None:
    selection = filter_bar(dates=False)
    swaps = swaps_of(selection)[::-1]
    texts = _controls(swaps, selection)
    try:
        if not all(texts):
            raise LoupeError("Give a filter for each side, such as release=2.3.0 and release=2.4.0.")
        baseline, candidate = (selection.where(Filter(text)) for text in texts)
        found = cached(behaviour.study, baseline, candidate)
    except LoupeError as error:  # Shown below the controls, where the user can fix it.
        widgets.notes([Cell(str(error), tone="bad")], key="refusal")
        return

    _verdict(found.comparison)
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("Changes", help="Lines are intervals. A change inside the grey band is too small to count.")
        compare_charts.changes(found.comparison)
    with right:
        st.subheader("Run latency")
        if found.latency.is_empty():
            st.caption(NO_FINISHED_RUN)
        else:
            compare_charts.latency(found.latency)
    with st.container(border=True):
        _metrics(found.comparison)
    left, right = st.columns([2, 3], border=True)
    with left:
        tables.section(habits_table(found.habits), key="habits")
    with right:
        causes = new_causes_table(cached(behaviour.new_causes, baseline, candidate), Filter(texts[1]), selection.tz)
        tables.section(causes, key="new-causes", max_rows=_MAX_CAUSES)
    with st.container(border=True):
        tables.section(pairs_table(cached(pairs, baseline, candidate)), key="pairs")


def _controls(swaps: Sequence[Swap], selection: Selection) -> tuple[str, str]:
    """The two filters as text. The URL owns them; with none there, they are those of the latest swap."""
    presets = {describe_swap(swap): (str(swap.baseline), str(swap.candidate)) for swap in swaps}
    if data := cached(extent, selection):
        week, both = data.latest(7).first, data.latest(14).first
        presets["The last 7 days of data against the 7 before"] = (
            str(Filter(since=both, until=week)),
            str(Filter(since=week, until=data.until)),
        )
    default = next(iter(presets.values()), ("", ""))

    def in_the_url() -> tuple[str, str]:
        texts = (address.param("baseline"), address.param("candidate"))
        return texts if any(texts) else default

    def params_of(texts: Sequence[str]) -> dict[str, Value]:
        return dict(zip(SIDES, texts, strict=False))

    def edited(side: str, text: str) -> dict[str, Value]:
        return params_of(in_the_url()) | {side: text.strip()}

    texts = in_the_url()
    name = next((name for name, preset in presets.items() if preset == texts), None)
    index = list(presets).index(name) if name else None
    choice, *boxes = st.columns(3)
    draw = partial(choice.selectbox, "Comparison", presets, index, placeholder="Your own filters")
    controls.control("comparison", name or None, draw, lambda chosen: params_of(presets.get(chosen or "", ())))
    for box, side, text in zip(boxes, SIDES, texts, strict=True):
        draw = partial(box.text_input, side.capitalize(), text, placeholder="key=value,…")
        controls.control(side, text, draw, partial(edited, side))
    if not swaps and not address.param("baseline"):
        line = [Cell(NONE_FOUND)]
        if hiding := [key for key in SIDE_KEYS if key in address.current_params()]:
            line.append(Cell(" The filter may hide one: look in all runs.", here("compare", **dict.fromkeys(hiding))))
        widgets.notes([line], key="no-swaps", style="small")
    return texts


def _verdict(comparison: Comparison) -> None:
    with st.container(border=True, gap="xsmall"):
        widgets.notes([wording.headline(comparison).cells()], key="verdict", style="lead")
        widgets.notes([f"{wording.sizes(comparison)} {wording.CAVEAT}"], key="sizes", style="small")


def _metrics(comparison: Comparison) -> None:
    st.subheader("Metrics")
    tables.show(metrics_table(comparison), key="metrics", max_height=640)
    widgets.notes(notes.footnotes(comparison), key="footnotes", style="small")
