"""The list of what needs attention: the checks, in order, and a line for each thing that they find."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any, Literal

from loupe_core.analysis import attention
from loupe_core.analysis.failures.groups import group_id
from loupe_core.analysis.missing_input import missing_input
from loupe_core.analysis.overview import NO_MODEL
from loupe_core.analysis.selection import Selection
from loupe_core.analysis.swaps import dated_within, find_swaps
from loupe_core.reports.compare.wording import movement, movements
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import day, plural
from loupe_core.reports.links import Link, link
from loupe_core.reports.missing_input import SOURCES_PAGE, describe_missing_input
from loupe_core.reports.swaps import describe_swap

Kind = Literal["swap_worse", "failing_tool", "new_failure", "no_data", "unpriced", "refused"]
Call = Callable[..., Any]  # `call(function, *arguments)`. The dashboard passes one that caches.

MAX_LINES = 5
NOTHING_FOUND = "Nothing needs attention in these runs."
TITLES: dict[Kind, str] = {
    "swap_worse": "Model swap",
    "failing_tool": "Failing tool",
    "new_failure": "New failure",
    "no_data": "Silent agent",
    "unpriced": "Unpriced spend",
    "refused": "Missing input",
}


class Concern(Document, frozen=True):
    """One thing that needs attention, with a link to the page that shows the evidence."""

    kind: Kind
    message: str
    link: Link


def _directly(function: Call, *arguments: Any) -> Any:
    return function(*arguments)


def concerns(selection: Selection, call: Call = _directly) -> list[Concern]:
    return shortlist([list(islice(check(selection, call), MAX_LINES)) for check in _CHECKS])


def shortlist(by_check: Sequence[Sequence[Concern]]) -> list[Concern]:
    """The first concern of every check, and then further ones up to `MAX_LINES` in all."""
    ranked = [concern for rank in zip_longest(*by_check) for concern in rank if concern]
    chosen = ranked[:MAX_LINES] + [found[0] for found in by_check if found]
    return [concern for found in by_check for concern in found if concern in chosen]


def _harmful_swaps(selection: Selection, call: Call) -> Iterator[Concern]:
    for swap in attention.swaps_in_force(dated_within(call(find_swaps, selection.all_time()), selection)):
        if comparison := call(attention.harm_of, selection.all_time(), swap):
            message = f"{describe_swap(swap)}: {movements(comparison.deciding, 'worse')}"
            sides = link("compare", baseline=str(swap.baseline), candidate=str(swap.candidate))
            yield Concern("swap_worse", message, sides)


def _failing_tools(selection: Selection, call: Call) -> Iterator[Concern]:
    for result, since, split, until in call(attention.rising_tools, selection):
        errors = link("failures", tool=result.tool, since=str(since), until=str(until))
        yield Concern("failing_tool", f"{movement(result)} in the week from {day(split)}", errors)


def _new_failures(selection: Selection, call: Call) -> Iterator[Concern]:
    for group in call(attention.new_causes, selection).iter_rows(named=True):
        message = f"{group['name']}, in {plural(group['runs'], 'run')}: {group['signature']}"
        yield Concern("new_failure", message, link("failures", cause=group_id(group)))


def _silent_agents(selection: Selection, call: Call) -> Iterator[Concern]:
    for agent, last_day in call(attention.gone_silent, selection).iter_rows():
        yield Concern("no_data", f"{agent} has sent no run since {day(last_day)}", link("runs", agent=agent))


def _unpriced_spend(selection: Selection, call: Call) -> Iterator[Concern]:
    calls, models = call(attention.unpriced_calls, selection)
    if calls:
        first, *others = models
        named = "an unnamed model" if first == NO_MODEL else first
        more = f" and {plural(len(others), 'other model')}" if others else ""
        yield Concern("unpriced", f"No price is known for {plural(calls, 'call')} to {named}{more}", link("costs"))


def _missing_input(selection: Selection, call: Call) -> Iterator[Concern]:
    # Never cached: a refused file does not change the snapshot.
    if note := describe_missing_input(missing_input(selection.snapshot.store)).note:
        yield Concern("refused", note, SOURCES_PAGE)


_CHECKS = (_harmful_swaps, _failing_tools, _new_failures, _silent_agents, _unpriced_spend, _missing_input)
