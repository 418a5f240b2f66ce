"""A wrong clock does not move a run."""

from datetime import timedelta

import pytest

from tests.support.records import START
from tests.support.spans import call, root, run_of, span, steps_of

DAY = 86_400
YEAR_2000, YEAR_2099 = -26 * 365 * DAY, 72 * 365 * DAY


def times_of(*spans):
    run = run_of(*spans)
    return (run["started_at"] - START).total_seconds(), run["duration_ms"] / 1000, run["far_off_steps"]


@pytest.mark.parametrize("wrong", [YEAR_2000, -91 * DAY, 91 * DAY, YEAR_2099])
def test_far_off_steps_keep_their_place_and_usage_but_set_no_time(wrong):
    spans = [root(), call("a", start=wrong, end=wrong + 1), call("b", start=wrong + 2, end=wrong + 3)]
    assert times_of(*spans) == (0, 10, 2)
    assert run_of(*spans)["total_input_tokens"] == 200
    assert (steps_of(*spans)["a"]["parent_idx"], steps_of(*spans)["a"]["run_started_at"]) == (0, START)


def test_a_run_of_many_weeks_keeps_its_times():
    assert times_of(root(end=100 * DAY), call("a", start=89 * DAY, end=89 * DAY + 1)) == (0, 100 * DAY, 0)


def test_a_far_off_end_does_not_stretch_the_run():
    assert times_of(root(), call("a", end=YEAR_2099)) == (0, 10, 0)


def test_a_top_step_with_a_reset_clock_is_not_trusted():
    assert times_of(root(start=YEAR_2000, end=YEAR_2000 + 10), call("a")) == (1, 1, 1)


@pytest.mark.parametrize("wrong", [YEAR_2000, YEAR_2099])
def test_without_a_top_step_the_middle_one_is_trusted(wrong):
    assert times_of(call("a"), call("b", start=wrong, end=wrong + 1)) == (1, 1, 1)


def test_the_end_record_of_a_run_can_have_a_wrong_clock_too():
    end = span("", start=None, end=YEAR_2099, record="run_end", format="sdk")
    assert run_of(root(format="sdk"), end)["ended_at"] == START + timedelta(seconds=10)
