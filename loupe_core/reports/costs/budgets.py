"""Budgets as JSON, a table and sentences, and the gate of `loupe costs`."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from loupe_core.analysis.costs import Review
from loupe_core.analysis.costs.budgets import (
    DEAD_FEED,
    BudgetStatus,
    State,
    check_amount,
    dead_since,
)
from loupe_core.analysis.costs.month import Month
from loupe_core.analysis.selection import Selection
from loupe_core.errors import LoupeError
from loupe_core.reports.costs.wording import future_runs, title
from loupe_core.reports.documents import Document
from loupe_core.reports.formatting import cost, day, percent, plural, usd
from loupe_core.reports.links import Link
from loupe_core.reports.parts import Tone
from loupe_core.reports.table import Column, Table
from loupe_core.schema.filter import DATE_KEYS, Filter, without
from loupe_core.schema.settings import Budget

_MAX_WITHIN = 3
_TONES: dict[State, Tone] = {"over": "bad", "at_risk": "warn", "unknown": "warn", "within": "good"}


class BudgetDocument(Document, frozen=True):
    """`spent_usd` is as traced. `state`, `projected_usd` and `runs_out` also count `sampled_out_usd`."""

    where: str
    each: str | None
    value: str | None
    usd: float
    state: State
    spent_usd: float | None
    sampled_out_usd: float
    projected_usd: float | None
    runs_out: date | None
    calls_without_cost: int
    error: str | None


def budget_document(status: BudgetStatus) -> BudgetDocument:
    budget = status.budget
    return BudgetDocument.from_row(
        vars(status), where=budget.where, each=budget.each, usd=budget.usd, state=status.state, error=_error(status)
    )


def budget_name(status: BudgetStatus) -> str:
    """The runs that it covers: `attr.team=search, user u-17`."""
    budget = status.budget
    value = f"each {budget.each}" if status.value is None else f"{budget.each} {status.value}"
    return ", ".join(filter(None, [budget.where, budget.each and value])) or "all runs"


def budget_link(status: BudgetStatus, month: Month) -> Link:
    """The month's cost review of the runs that it covers."""
    params: dict[str, Sequence[str]] = {**without(Filter(status.budget.where), *DATE_KEYS).params()}
    if status.budget.each and status.value is not None:
        params[status.budget.each] = [status.value]
    return Link("costs", {**params, "month": f"{month.first:%Y-%m}"})


def budget_sentence(status: BudgetStatus, month: Month) -> str:
    """A message that can be read alone, as in an alert."""
    if status.state == "unknown":
        return unknown_budget_sentence(status)
    verdict = {"over": "ran out", "at_risk": "is expected to run out", "within": "holds"}[status.state]
    when = f" on {day(status.runs_out)}" if status.runs_out else ""
    return f"{_the_budget(status)} {verdict}{when}: {_spend(status, f'{month.first:%B %Y}')}."


def unknown_budget_sentence(status: BudgetStatus) -> str:
    return f"{_the_budget(status)} cannot be judged. {_why_unknown(status)}"


def budget_table(statuses: Sequence[BudgetStatus], month: Month) -> Table:
    listed = _worth_listing(statuses)
    rows = [
        {
            "status": one,
            "name": budget_name(one),
            "usd": one.budget.usd,
            "spent": "about " * bool(one.sampled_out_usd) + cost(one.whole_usd, 0, one.calls_without_cost),
            "share": one.share_used,
            "projected_usd": one.projected_usd,
        }
        for one in listed
    ]
    columns = (
        Column(
            "name", "Budget for", link=lambda row: None if _error(row["status"]) else budget_link(row["status"], month)
        ),
        Column("spent", "Spent", "right"),
        Column("usd", "Budget", "right", usd),
        Column("share", "Used", "right", percent),
        *([Column("projected_usd", "Projected", "right", usd)] if month.in_progress else []),
        Column("status", "Status", format=_state, tone=lambda row: _TONES[row["status"].state], max_length=200),
    )
    return Table(columns, rows, _headline(statuses), _table_note(listed, is_cut=len(listed) < len(statuses)))


def budget_warnings(statuses: Sequence[BudgetStatus]) -> list[str]:
    """For the top of a page, where the table is out of view."""
    return [f"{_headline(statuses)}."] if any(one.state != "within" for one in statuses) else []


class Gate(NamedTuple):
    """`verdicts` has a line for each thing that was judged."""

    fails: bool
    verdicts: list[str]


def budget_gate(
    selection: Selection, review: Review, *, amount_usd: float | None, of_settings: bool, month_was_named: bool
) -> Gate:
    """Judge an amount for the selected runs, the budgets of the settings, or both."""
    month, verdicts = review.month, []
    if amount_usd is not None:
        status = check_amount(selection, month, amount_usd)
        verdicts.append((status.state, _amount_verdict(status, review)))
    if of_settings:
        if not selection.settings.budget:
            raise LoupeError("The settings have no budget to judge: add a [[budget]] to loupe.toml, or use --budget.")
        failing = [(one.state, budget_sentence(one, month)) for one in review.budgets if one.state != "within"]
        verdicts += failing or [("within", f"Every budget of the settings holds in {title(review)}.")]
    failures = [text for state, text in verdicts if state != "within"]
    feed = selection if amount_usd is not None else selection.unfiltered()
    if verdicts and not (month_was_named and month.is_over) and (newest := dead_since(feed)):
        return Gate(True, [_dead_feed(month.day_of(newest)), *failures])
    return Gate(bool(failures), [text for _, text in verdicts])


def _the_budget(status: BudgetStatus) -> str:
    return f"The budget of {usd(status.budget.usd)} for {budget_name(status)}"


def _worth_listing(statuses: Sequence[BudgetStatus]) -> list[BudgetStatus]:
    """A budget for each user has a row for every one that needs attention, and for a few others."""
    within: Counter[Budget] = Counter()
    listed = []
    for one in statuses:
        within[one.budget] += one.state == "within"
        if one.state != "within" or within[one.budget] <= _MAX_WITHIN:
            listed.append(one)
    return listed


def _dead_feed(newest: date) -> str:
    return (
        f"The budget check fails: the newest trace is from {day(newest)}, over {DEAD_FEED.days} days ago, so later "
        "spend is unknown. Check that traces still arrive. To judge a finished month, name it with --month."
    )


def _amount_verdict(status: BudgetStatus, review: Review) -> str:
    state = {"within": "Within", "at_risk": "Expected to go over"}.get(status.state, "Over")
    verdict = f"{state} the budget of {usd(status.budget.usd)}"
    parts = [f"{verdict}: {_spend(status, title(review))}."]
    if status.state == "at_risk" and status.runs_out:
        parts.append(f"It is expected to run out on {day(status.runs_out)}.")
    if review.month.silent_since:
        parts.append(f"The traces stop on {day(review.month.silent_since)}.")
    return " ".join([*parts, *([future_runs(review)] if review.future.runs else [])])


def _spend(status: BudgetStatus, period: str) -> str:
    parts = [f"spent {usd(status.spent_usd)} in {period}"]
    if status.sampled_out_usd:
        parts.append(f"or about {usd(status.whole_usd)} with the traffic that sampling left out")
    if status.projected_usd:
        parts.append(f"projected {usd(status.projected_usd)}")
    if status.calls_without_cost:
        parts.append(f"not counting {plural(status.calls_without_cost, 'call')} with no cost")
    return ", ".join(parts)


def _state(status: BudgetStatus) -> str:
    if status.state == "unknown":
        return f"Unknown. {_why_unknown(status)}"
    if status.state == "within" or not status.runs_out:
        return "Within budget" if status.state == "within" else "Over budget"
    return f"{'Ran out' if status.state == 'over' else 'Expected to run out'} on {day(status.runs_out)}"


def _why_unknown(status: BudgetStatus) -> str:
    return _error(status) or "No spend is known for its runs."


def _error(status: BudgetStatus) -> str | None:
    if status.lacks == "runs":
        return "No run passes its filter."
    if status.lacks == "values":
        return f"No run of this month has a value for {status.budget.each}."
    return status.error


def _headline(statuses: Sequence[BudgetStatus]) -> str:
    words = {"over": "ran out", "at_risk": "expected to run out", "unknown": "cannot be judged"}
    counts = {text: sum(one.state == state for one in statuses) for state, text in words.items()}
    return f"Budgets: {', '.join(f'{count:,} {text}' for text, count in counts.items() if count) or 'all hold'}"


def _table_note(statuses: Sequence[BudgetStatus], *, is_cut: bool) -> str:
    notes = ["Each budget covers the runs of its own filter in loupe.toml, for the whole month."]
    if any(one.sampled_out_usd for one in statuses):
        notes.append("“About” includes the estimate for traffic that sampling left out.")
    if is_cut:
        notes.append(f"Of the values that are within a budget, only the {_MAX_WITHIN} highest are listed.")
    return " ".join(notes)
