"""What replaces a page when there are no runs to show."""

import streamlit as st

from loupe_app import widgets
from loupe_app.address import current_filter, param
from loupe_app.context import cached, everything, site
from loupe_app.widgets import Text
from loupe_core.analysis.periods import extent, is_reversed
from loupe_core.analysis.selection import Selection
from loupe_core.reports.formatting import day, plural
from loupe_core.reports.links import ALL_TIME, Link, here, link
from loupe_core.reports.parts import Cell
from loupe_core.schema.filter import DATE_KEYS, without


def page() -> None:
    st.title("No runs yet")
    lines: list[list[Text]] = [
        ["Put OTLP files, Langfuse exports or Loupe JSONL in ", Cell(str(folder), tone="code"), ". They appear here."]
        for folder in site().folders
    ] or [["To read a folder of traces, start the server as ", Cell("loupe serve FOLDER", tone="code"), "."]]
    lines += [
        ["With OpenTelemetry, send OTLP/HTTP to ", Cell("/v1/traces", tone="code"), " on this server."],
        ["With no tracing yet, ", Cell("loupe sdk > loupe_sdk.py", tone="code"), " gives you a one-file recorder."],
        ["To look around first, run ", Cell("loupe demo", tone="code"), "."],
    ]
    if refused := site().store.sources(with_problems=True):
        lines.insert(
            0, [Cell(f"Input was refused in {plural(len(refused), 'file')}: see why.", Link("sources"), "bad")]
        )
    widgets.notes(lines, key="empty", style="list")


def nothing_passes(selection: Selection, page: str) -> None:
    """Say that the filter leaves no runs, and offer ways to widen it."""
    line: list[Text] = ["No run passes this filter. "]
    if is_reversed(selection):
        cause = f"until={param('until')} is not after since={param('since')}"
        line = [Cell(f"The period in the address is empty: {cause}. ", tone="bad")]
    if other := cached(extent, selection.all_time()):
        when = f"Show the runs from {day(other.first)} to {day(other.last)}"
        line += [Cell(when, link(page, since=other.first.isoformat(), until=None)), ", or "]
    if everything().snapshot.parts:
        line += [Cell("clear the filter" if other else "Clear the filter", Link(page)), "."]
    widgets.notes([line], key="nothing-passes")


def nothing_matches(selection: Selection) -> None:
    """Say that a search found no run, and offer to widen it where the filter left some out."""
    line: list[Text] = ["No run matches."]
    data = cached(extent, everything())
    if data and (without(current_filter(), *DATE_KEYS) or cached(extent, selection) != data):
        widest = dict.fromkeys(current_filter().params()) | {"since": ALL_TIME.isoformat()}
        line = ["No run matches in this period and filter. ", Cell("Look in all runs", here("runs", **widest)), "."]
    widgets.notes([line], key="nothing-matches")
