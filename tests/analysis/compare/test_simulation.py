"""A quick form of `tests/benchmarks/false_alarms.py`, for the stories that a plain comparison gets wrong."""

import pytest

from tests.support.simulation import HARMFUL, HARMLESS, false_alarms, power


@pytest.mark.parametrize(
    "name",
    [
        "Days drift by 15%, runs nearly equal",
        "Days drift by 15%, one day a side and a past",
        "An outage of one day",
        "A large tenant grows from 10% to 55%",
        "A 10% canary whose provider drifts by 15%",
    ],
)
def test_a_harmless_change_seldom_raises_an_alarm(name):
    assert false_alarms(HARMLESS[name], 20) <= 0.1  # At a true 2%, more would be one case in 140.


@pytest.mark.parametrize(
    "name",
    [
        "35% slower",
        "A score falls by 10%",
        "60% slower, one week a side of days that drift by 15%",
        "35% slower, hidden by a large tenant that shrinks",
        "35% slower, 30 tasks in pairs",
    ],
)
def test_real_harm_is_found(name):
    assert power(*HARMFUL[name], 10) >= 0.7
