import random
from datetime import date, timedelta

import polars as pl
import pytest

from loupe_core import Filter
from loupe_core.analysis.costs.forecast import daily_spend, project
from loupe_core.analysis.costs.month import Month, month_of
from loupe_core.reports.costs import CostsReport
from loupe_core.schema.dimensions import dimension_named
from tests.support.months import NOVEMBER, at, chat, priced_store, runs

DAYS = [date(2026, 9, 1) + timedelta(n) for n in range(91)]


def on(day):
    return date(2026, 11, day)


def forecast_on(today, **agents):
    """At the start of a day of November. Each agent is a function from a day to its spend."""
    rows = [(day, agent, float(usd(day))) for agent, usd in agents.items() for day in DAYS if day < on(today)]
    days = pl.DataFrame(rows, schema=["day", "agent", "cost_usd"], orient="row").with_columns(recurring_usd="cost_usd")
    now = at(11, today, 0)
    return project(days, Month(NOVEMBER, "UTC", now, at(9), now - timedelta(hours=1)))


def office(day):
    return 10 if day.weekday() < 5 else 2


PATTERNS = {
    "quiet weekends": office,
    "a weekend on Friday and Saturday": lambda day: 10 * (day.weekday() not in (4, 5)),
    "a weekly job": lambda day: 50 * (day.weekday() == 0),
    "a cheaper model": lambda day: office(day) * (0.2 if day >= on(10) else 1),
    "a longer prompt": lambda day: office(day) * (2 if day >= on(10) else 1),
    "a change that was rolled back": lambda day: office(day) * (2 if on(2) <= day < on(10) else 1),
    "a new agent": lambda day: 10 * (day >= on(10)),
    "an agent that was retired": lambda day: 10 * (day < on(10)),
}


@pytest.mark.parametrize("usd", PATTERNS.values(), ids=PATTERNS)
def test_the_forecast_follows_weekdays_and_steps(usd):
    truth = 30 + sum(usd(day) for day in DAYS if day >= NOVEMBER)
    assert forecast_on(13, steady=lambda day: 1, changing=usd).usd == pytest.approx(truth, rel=0.03)


def test_one_expensive_day_is_no_new_level():
    ahead = forecast_on(13, bot=lambda day: 1000 if day == on(12) else 10)
    assert sum(ahead.to_come.values()) == pytest.approx(18 * 10, rel=0.2)


def test_the_range_holds_the_total_on_noisy_days_and_narrows():
    held, widths = [], {5: 0, 25: 0}
    for seed in range(40):
        rng = random.Random(seed)
        usd = {day: office(day) * rng.lognormvariate(0, 0.4) for day in DAYS}
        for today in widths:
            ahead = forecast_on(today, bot=usd.get)
            held.append(ahead.low_usd <= sum(usd[on(day)] for day in range(1, 31)) <= ahead.high_usd)
            widths[today] += ahead.high_usd - ahead.low_usd
    assert sum(held) >= 0.85 * len(held)
    assert widths[25] < widths[5] / 2


@pytest.fixture(scope="module")
def with_newcomer(tmp_path_factory):
    old = [one for day in range(1, 21) for one in runs(at(11, day), chat(), user="ann")]
    new = [one for day in range(16, 21) for one in runs(at(11, day), chat(), agent="newbie", user="bob")]
    return priced_store(tmp_path_factory.mktemp("newcomer"), [*old, *new], now=at(11, 21, 0))


def test_a_new_agent_is_projected_from_its_own_first_day(with_newcomer):
    report = CostsReport(with_newcomer.where(Filter(agent="newbie")), budget_usd=25)
    assert (report.review.projected_usd, report.fails_gate) == (pytest.approx(30), True)
    assert CostsReport(with_newcomer).review.projected_usd == pytest.approx(60 + 30)


def test_each_value_of_a_dimension_is_projected_from_one_frame(with_newcomer):
    month = month_of(with_newcomer, NOVEMBER)
    users = daily_spend(with_newcomer, month, dimension_named("user")).partition_by("user", as_dict=True)
    assert {user: project(days, month).usd for (user,), days in users.items()} == pytest.approx({"ann": 60, "bob": 30})
