"""A quick form of `tests/benchmarks/false_alarms.py`."""

import pytest

from loupe_core.reports.compare.notes import describe_note
from tests.support.simulation import comparisons, false_alarms, power


@pytest.mark.parametrize("runs", [30, 300, 1000])
def test_identical_sides_seldom_raise_an_alarm(runs):
    assert false_alarms(100, (runs, runs)) <= 0.05


def test_a_real_slowdown_is_found():
    assert power(20, (1000, 1000)) >= 0.9


def test_a_shift_towards_a_slow_agent_is_reported_but_is_no_regression():
    found = list(comparisons(20, (1000, 1000), baseline={"slow_share": 0.2}, candidate={"slow_share": 0.7}))
    assert sum(one.verdict == "worse" for one in found) <= 1
    assert all("The traffic mix shifted" in describe_note(one.notes[-1]) for one in found)


def test_a_shift_towards_a_fast_agent_does_not_hide_a_slowdown():
    slower = {"slow_share": 0.2, "slowdown": 1.35}
    verdicts = [
        one.metrics[0].verdict for one in comparisons(20, (1000, 1000), baseline={"slow_share": 0.7}, candidate=slower)
    ]
    assert verdicts.count("worse") >= 14
    assert "better" not in verdicts
