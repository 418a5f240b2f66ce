"""The dashboard keeps an answer for as long as the clock cannot change it, and no longer."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from loupe_app.context import cached
from loupe_app.settings import Site
from loupe_core.analysis.clock import NEVER, Clock, Expiry
from loupe_core.analysis.costs import review_month
from loupe_core.analysis.overview import headline
from loupe_core.analysis.periods import Period, extent, trend
from tests.support.records import START, llm, run
from tests.support.stores import store_of

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


@pytest.fixture(scope="module")
def after(tmp_path_factory):
    """`after(time)` is what a page is given that long after a run began that never ends."""
    runs = [
        run("yesterday", llm(), at=START - DAY + 2 * HOUR),
        run("first", llm(), at=START - 5 * DAY),
        run("fine", llm()),
        run("crashed", llm(), status=None),
        run("wrong-clock", llm(), at=START + 10 * DAY),
    ]
    everything = store_of(tmp_path_factory.mktemp("clock"), runs)
    return lambda time: replace(everything, clock=Clock(START + time, Expiry()))


def test_an_answer_is_kept_until_a_run_in_flight_times_out(after):
    first = cached(headline, after(MINUTE))
    page = after(59 * MINUTE)
    assert cached(headline, page) is first
    assert page.clock.expiry.at == START + HOUR + timedelta(seconds=1)

    later = cached(headline, after(61 * MINUTE))
    assert (first.failure_rate, later.failure_rate) == (0, 1 / 5)
    page = after(900 * DAY)
    assert cached(headline, page) is later
    assert page.clock.expiry.at == NEVER


def test_an_answer_is_kept_until_a_run_is_no_longer_in_the_future(after):
    first = cached(extent, after(MINUTE))
    assert cached(extent, after(8 * DAY)) is first
    assert (first.last, cached(extent, after(9 * DAY + MINUTE)).last) == (START.date(), START.date() + 10 * DAY)


def test_only_a_period_that_is_not_over_follows_the_clock(after):
    data = Period(START.date() - 5 * DAY, START.date())

    def today(time):
        return cached(trend, after(time).between(START.date(), data.until), data)

    # Yesterday counts up to the same time of day, and its only run began two hours later than today's.
    assert today(2 * HOUR - 2 * MINUTE).days_before is None
    assert today(2 * HOUR + MINUTE).days_before == 1
    assert today(2 * DAY) is today(5 * DAY)


def test_only_a_month_that_is_not_over_follows_the_clock(after):
    def november(time):
        return cached(review_month, after(time), START.date().replace(day=1))

    assert november(20 * DAY) is november(20 * DAY + MINUTE / 2)
    assert november(20 * DAY + MINUTE).month.as_of == START + 20 * DAY + MINUTE
    assert november(40 * DAY).month.is_over
    assert november(40 * DAY) is november(400 * DAY)


def test_a_fixed_time_is_part_of_the_key(after):
    rates = [cached(headline, after(DAY).at(START + time)).failure_rate for time in (2 * HOUR, MINUTE)]
    assert rates == [1 / 5, 0]


def test_the_clock_of_a_page_is_never_ahead(after):
    before = datetime.now(UTC)
    assert before <= Site(after(DAY).snapshot.store).selection().now <= datetime.now(UTC)
