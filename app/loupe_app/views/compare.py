"""The Compare page: the verdict on the latest swap, or on the two filters in the URL."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from loupe_app import address, charts, compare_charts, controls, tables, widgets
from loupe_app.context import cached
from loupe_app.filter_bar import filter_bar
from loupe_app.views import replay
from loupe_core.analysis.attribute_names import attribute_names
from loupe_core.analysis.compare import Comparison, Criteria, behaviour
from loupe_core.analysis.compare.metrics import SIDES
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import Swap, dated_within, timeline
from loupe_core.errors import LoupeError
from loupe_core.reports.compare import notes, wording
from loupe_core.reports.compare.headline import headline
from loupe_core.reports.compare.tables import (
    NO_FINISHED_RUN,
    habits_table,
    metrics_table,
    new_causes_table,
    pairs_table,
)
from loupe_core.reports.links import Value, here
from loupe_core.reports.parts import Cell
from loupe_core.reports.swaps import describe_swap, none_found, timeline_table
from loupe_core.schema.dimensions import ATTRIBUTE, DIMENSIONS
from loupe_core.schema.filter import Filter

PARAMS = (*SIDES, "adjust", "pair_by", "replay")
# The two sides of a swap differ in these, so a filter on one of them hides the swap.
SIDE_KEYS = ("model", "model!", "prompt", "prompt!", "release", "release!")

_MAX_CAUSES = 8
_MOST_JUDGED = 12  # Of the changes on the timeline. An older one is judged when it is opened.


def page() -> None:
    if replay_id := address.param("replay"):
        replay.show(replay_id)
        return
    selection = filter_bar(dates=False)
    swaps = dated_within(cached(timeline, selection.all_time()), selection)
    texts, criteria = _controls(swaps, selection)
    swap = next((one for one in swaps if _filters(one) == texts), None)
    try:
        if not all(texts):
            raise LoupeError("Give a filter for each side, such as release=2.3.0 and release=2.4.0.")
        baseline, candidate = map(selection.where, texts)
        found = cached(behaviour.study, baseline, candidate, criteria)
    except LoupeError as error:  # Shown below the controls, where the user can fix it.
        widgets.notes([Cell(str(error), tone="bad")], key="refusal")
        _timeline(swaps, selection)
        return

    comparison = found.comparison
    if swap:
        comparison = swap.explained(comparison, cached(Swap.later_harm, swap, selection, criteria))
    _verdict(comparison, swap)
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("Changes", help="Lines are intervals. A change inside the grey band is too small to count.")
        compare_charts.changes(comparison)
    with right:
        st.subheader("Sub-agent latency" if comparison.subagent else "Run latency")
        if found.latency.is_empty():
            st.caption(NO_FINISHED_RUN)
        else:
            compare_charts.latency(found.latency)
    timeline_place = st.container()
    with st.container(border=True):
        _metrics(comparison)
    with st.container(border=True):
        tables.section(pairs_table(found.pairs), key="pairs")
    left, right = st.columns([2, 3], border=True)
    with left:
        tables.section(habits_table(found.habits), key="habits")
    with right:
        causes = new_causes_table(found.new_causes, Filter(texts[1]), selection.tz)
        tables.section(causes, key="new-causes", max_rows=_MAX_CAUSES)
    charts.draw_waiting()
    with timeline_place:  # It is filled last, because it judges every change.
        _timeline(swaps, selection)


def prepare(all_runs: Selection) -> None:
    """Work out the slow answers of the default view."""
    swaps = cached(timeline, all_runs)
    for swap in _models_first(swaps)[:1]:
        baseline, candidate = map(all_runs.where, _filters(swap))
        cached(behaviour.study, baseline, candidate, Criteria())
        cached(Swap.later_harm, swap, all_runs, Criteria())
    _judged(swaps, all_runs)


def _models_first(swaps: Sequence[Swap]) -> list[Swap]:
    return sorted(swaps, key=lambda swap: swap.dimension.name != "model")


def _judged(swaps: Sequence[Swap], selection: Selection) -> dict[Swap, Comparison]:
    return {swap: cached(Swap.judge, swap, selection, Criteria()) for swap in swaps[:_MOST_JUDGED]}


def _filters(swap: Swap) -> tuple[str, str]:
    return str(swap.baseline), str(swap.candidate)


def _controls(swaps: Sequence[Swap], selection: Selection) -> tuple[tuple[str, str], Criteria]:
    """The two filters as text. The URL owns them; with none there, they are those of the latest model swap."""
    presets = {describe_swap(swap): _filters(swap) for swap in _models_first(swaps)}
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
    choice, *boxes, options = st.columns([4, 3, 3, 1.4], vertical_alignment="bottom")
    controls.control(
        "comparison",
        name or None,
        lambda **bound: choice.selectbox("Comparison", presets, index, placeholder="Your own filters", **bound),
        lambda chosen: params_of(presets.get(chosen or "", ())),
    )
    for box, side, text in zip(boxes, SIDES, texts, strict=True):
        draw = partial(box.text_input, side.capitalize(), text, placeholder="key=value,…")
        controls.control(side, text, draw, partial(edited, side))
    with options.popover("Options", width="stretch"):
        criteria = _criteria(selection)
    if not swaps and not address.param("baseline"):
        line = [Cell(none_found())]
        if hiding := [key for key in SIDE_KEYS if key in address.current_params()]:
            line.append(Cell(" The filter may hide one: look in all runs.", here("compare", **dict.fromkeys(hiding))))
        widgets.notes([line], key="no-swaps", style="small")
    return texts, criteria


def _criteria(selection: Selection) -> Criteria:
    names = [*(ATTRIBUTE + name for name in attribute_names(selection.snapshot)), *DIMENSIONS]
    adjust = controls.choices(
        "Also give both sides one mix of", "adjust", names, help="Choose only what is fixed before a run starts."
    )
    pair_by = controls.choice(
        "Pair runs by", "pair_by", names, placeholder="No pairs", help="An id that the same task has on both sides."
    )
    return Criteria(adjust=tuple(adjust), pair_by=pair_by or None)


def _verdict(comparison: Comparison, swap: Swap | None) -> None:
    found = headline(comparison)
    with st.container(border=True, gap="xsmall"):
        widgets.notes([found.cells()], key="verdict", style="lead")
        if found.remarks:
            widgets.notes(found.remarks, key="remarks")
        subject = f"{describe_swap(swap)}. " if swap else ""
        widgets.notes([subject + wording.sizes(comparison)], key="sizes", style="small")
        if swap:
            compare_charts.shares(swap)


def _timeline(swaps: Sequence[Swap], selection: Selection) -> None:
    if swaps:
        judged = _judged(swaps, selection)
        with st.container(border=True):
            tables.section(timeline_table(swaps, judged), key="timeline", max_height=300)
    replay.listing()


def _metrics(comparison: Comparison) -> None:
    st.subheader("Metrics")
    table = metrics_table(comparison)
    if table.title:
        widgets.notes([table.title], key="scope", style="small")
    tables.show(table, key="metrics", max_height=640)
    widgets.notes(notes.footnotes(comparison), key="footnotes", style="small")
