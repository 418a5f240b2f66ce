"""The Compare page: the verdict on the latest swap, or on the two filters in the URL."""

from collections.abc import Iterable, Sequence
from typing import Any

import streamlit as st

from loupe_app import compare_charts, widgets
from loupe_app.attention import swaps_of
from loupe_app.context import cached
from loupe_app.filter_bar import filter_bar
from loupe_app.links import Link, link, set_params
from loupe_app.widgets import Cell, Text, Tone
from loupe_core.analysis.compare import Comparison, behaviour, wording
from loupe_core.analysis.compare.metrics import SIDES
from loupe_core.analysis.compare.pairs import pairs
from loupe_core.analysis.failures.groups import group_id
from loupe_core.analysis.periods import extent
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import NONE_FOUND, Swap
from loupe_core.errors import LoupeError
from loupe_core.reports import formatting
from loupe_core.schema.filter import Filter

_TONES: dict[str, Tone] = {"worse": "bad", "better": "good", "inconclusive": "muted"}
_MOST_CAUSES = 8
_LONGEST_INPUT = 300


def page() -> None:
    selection = filter_bar(dates=False)
    swaps = swaps_of(selection)[::-1]
    texts = _controls(swaps, selection)
    try:
        if not all(texts):
            raise LoupeError("Give a filter for each side, such as release=2.3.0 and release=2.4.0.")
        baseline, candidate = (selection.where(Filter(text)) for text in texts)
        found = cached(behaviour.study, baseline, candidate)
    except LoupeError as error:  # Shown below the controls, where it can be put right.
        widgets.notes([Cell(str(error), tone="bad")], key="refusal")
        return

    _verdict(found.comparison)
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("Changes", help="Lines are intervals. Inside the grey band a change is not material.")
        compare_charts.changes(found.comparison)
    with right:
        st.subheader("Run latency")
        if found.latency.is_empty():
            st.caption("One side has no finished run.")
        else:
            compare_charts.latency(found.latency)
    with st.container(border=True):
        _metrics(found.comparison)
    left, right = st.columns([2, 3], border=True)
    with left:
        _habits(found.habits)
    with right:
        _new_causes(baseline, candidate, Filter(texts[1]))
    with st.container(border=True):
        _pairs(baseline, candidate)


def _controls(swaps: Sequence[Swap], selection: Selection) -> tuple[str, str]:
    """The two filters as text. The URL owns them; with none there, they are those of the latest swap."""
    presets = {str(swap): (str(swap.baseline), str(swap.candidate)) for swap in swaps}
    if data := cached(extent, selection):
        week, both = data.latest(7).first, data.latest(14).first
        presets["The last 7 days of data against the 7 before"] = (
            str(Filter(since=both, until=week)),
            str(Filter(since=week, until=data.until)),
        )
    texts = (st.query_params.get("baseline", ""), st.query_params.get("candidate", ""))
    if not any(texts):
        texts = next(iter(presets.values()), texts)

    sides = dict(zip(SIDES, texts, strict=True))

    def choose(key: str) -> None:
        if chosen := presets.get(st.session_state[key]):
            set_params(**dict(zip(SIDES, chosen, strict=True)))

    def edit(side: str, key: str) -> None:
        set_params(**sides | {side: st.session_state[key].strip()})

    # Each key holds the value that the URL gives its control, so a new URL makes a new control.
    choice, *boxes = st.columns(3)
    index = next((at for at, preset in enumerate(presets.values()) if preset == texts), None)
    key = f"comparison-{index}"
    choice.selectbox(
        "Comparison", presets, index, key=key, placeholder="Your own filters", on_change=choose, args=[key]
    )
    for box, (side, text) in zip(boxes, sides.items(), strict=True):
        key = f"{side}-{text}"
        box.text_input(side.capitalize(), text, key=key, placeholder="key=value,…", on_change=edit, args=[side, key])
    if not swaps and "baseline" not in st.query_params:
        widgets.notes([NONE_FOUND], key="no-swaps", style="small")
    return texts


def _verdict(comparison: Comparison) -> None:
    word, colon, reason = wording.headline(comparison).partition(":")
    verdict = [Cell(word + colon, tone=_TONES.get(comparison.verdict)), Cell(reason)]
    with st.container(border=True, gap="xsmall"):
        widgets.notes([verdict], key="verdict", style="lead")
        widgets.notes([f"{wording.sizes(comparison)}. {wording.CAVEAT}"], key="sizes", style="small")


def _metrics(comparison: Comparison) -> None:
    st.subheader("Metrics")
    rows: list[list[Text]] = []
    for result in comparison.results:
        label, *figures, verdict = wording.row(result, comparison)
        name = Cell(label, tone=None if result.tool else "strong")
        rows.append([name, *figures, Cell(verdict, tone=_TONES.get(result.verdict), hint=result.note)])
    widgets.table(wording.HEADERS, rows, key="metrics", max_height=640)
    widgets.notes(wording.footnotes(comparison), key="footnotes", style="small")


def _habits(habits: Sequence[behaviour.Habit]) -> None:
    st.subheader("Behaviour")
    rows = (
        [one.label, *(formatting.number(value, digits=2) for value in one[1:]), formatting.change(one.change)]
        for one in habits
    )
    widgets.table(["In an average run", ">Baseline", ">Candidate", ">Change"], rows, key="habits")


def _new_causes(baseline: Selection, candidate: Selection, terms: Filter) -> None:
    st.subheader("Failure causes that only the candidate has")
    groups = cached(behaviour.new_causes, baseline, candidate)
    if groups.is_empty():
        st.caption("None.")
        return
    rows: Iterable[list[Text]] = (
        [
            Cell(group["name"], link("failures", **terms.params(), cause=group_id(group))),
            Cell(group["signature"], tone="code"),
            formatting.number(group["runs"]),
            formatting.timestamp(group["first_seen"], candidate.tz)[:10],
        ]
        for group in groups.head(_MOST_CAUSES).iter_rows(named=True)
    )
    widgets.table(["Step", "Error", ">Runs", "First seen"], rows, key="new-causes")
    if groups.height > _MOST_CAUSES:
        st.caption(f"And {formatting.plural(groups.height - _MOST_CAUSES, 'rarer cause')}.")


def _pairs(baseline: Selection, candidate: Selection) -> None:
    st.subheader("Runs to diff")
    found = cached(pairs, baseline, candidate)
    if not found:
        st.caption("One side has no finished run.")
        return
    rows: Iterable[list[Text]] = (
        [
            Cell(pair.why, Link("diff", {"a": pair.baseline["id"], "b": pair.candidate["id"]})),
            (pair.input or formatting.UNKNOWN)[:_LONGEST_INPUT],
            _run(pair.baseline),
            _run(pair.candidate),
        ]
        for pair in found
    )
    widgets.table(["Diff", "Input", "Baseline run", "Candidate run"], rows, key="pairs")


def _run(run: dict[str, Any]) -> Cell:
    facts = (formatting.duration(run["duration_ms"]), formatting.plural(run["steps"], "step"), run["outcome"])
    return Cell(", ".join(facts), Link("run", {"id": run["id"]}))
