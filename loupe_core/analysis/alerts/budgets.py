"""Budgets of the settings that ran out, or are expected to."""

from collections.abc import Iterator
from datetime import date, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from loupe_core.analysis.alerts.incident import SHORTEST, Incident, Overrun
from loupe_core.analysis.costs.budgets import BudgetStatus, check_budgets
from loupe_core.analysis.costs.month import Month, month_of
from loupe_core.analysis.selection import Selection

_CLEARLY_OVER = 1.05  # A forecast moves a little each day. One that is this far over its budget opens an incident.
_HELD_DAYS = 7


def overruns(selection: Selection) -> Iterator[Incident]:
    """A forecast counts as it was at midnight, so that it cannot come and go during the day."""
    if not selection.settings.budget:
        return
    everyone, now, today = selection.unfiltered(), selection.now, _today(selection)
    month = month_of(everyone, today.replace(day=1))
    over = {_name(one): one for one in check_budgets(everyone, month) if one.state == "over"}
    yield from (_incident(status, month, status.runs_out or today) for status in over.values())

    days = [today - timedelta(days=back) for back in range(min(_HELD_DAYS, today.day))]
    for name, status in _at_risk(everyone.as_of(month.midnight(today)), month.first).items():
        earlier = (_at_risk(everyone.as_of(month.midnight(day)), month.first).get(name) for day in days)
        if name not in over and any(map(_is_clearly_over, earlier)):
            yield _incident(status, month, month.first)

    if now < month.start + SHORTEST:  # A budget that ran out on the month's last day also stays open for a day.
        previous = month_of(everyone, month.previous_first)
        late = (one for one in check_budgets(everyone, previous) if one.runs_out == previous.last)
        yield from (_incident(status, previous, previous.last) for status in late)


def unwatched_budgets(selection: Selection) -> list[BudgetStatus]:
    """Those that can raise no incident, because their filter matches no run or names something unknown."""
    if not selection.settings.budget:
        return []
    everyone = selection.unfiltered()
    month = month_of(everyone, _today(selection).replace(day=1))
    return [one for one in check_budgets(everyone, month) if one.error or one.lacks == "runs"]


def _today(selection: Selection) -> date:
    return selection.now.astimezone(ZoneInfo(selection.tz)).date()


@lru_cache(maxsize=16)
def _at_risk(selection: Selection, first: date) -> dict[str, BudgetStatus]:
    return {_name(one): one for one in check_budgets(selection, month_of(selection, first)) if one.state == "at_risk"}


def _is_clearly_over(status: BudgetStatus | None) -> bool:
    return status is not None and (status.projected_usd or 0) > _CLEARLY_OVER * status.budget.usd


def _name(status: BudgetStatus) -> str:
    return repr((status.budget.where, status.budget.each, status.budget.usd, status.value))


def _incident(status: BudgetStatus, month: Month, since: date) -> Incident:
    extra = max(status.projected_usd or 0, status.whole_usd or 0) - status.budget.usd
    subject, facts = f"{month.first} {_name(status)}", Overrun(status, month)
    return Incident("budget", None, subject, month.midnight(since), facts, usd=extra, stage=int(status.state == "over"))
