"""The detector on simulated sums, at volumes that would be too slow to ingest."""

from datetime import timedelta

import numpy as np
import pytest

from loupe_core.analysis.alerts.baseline import Series
from loupe_core.analysis.alerts.cusum import find_episodes
from loupe_core.analysis.alerts.shifts import FAILURES, LATENCY
from loupe_core.analysis.alerts.timeline import DAY, Timeline
from tests.support.incidents import on

TIMELINE = Timeline.up_to(on(91), "UTC")
SLOTS = np.arange(TIMELINE.slots)
DAYS, HOURS = TIMELINE.day_of, TIMELINE.hour_of


def episodes(seed, rule, runs_a_day, level, *, drift, timeline=TIMELINE):
    """`level` is the failure rate, or the seconds, in each slot. Each day multiplies it by a lognormal `drift`."""
    random = np.random.default_rng(seed)
    runs = random.poisson(runs_a_day / DAY, len(SLOTS)).astype(float)
    level = level * random.lognormal(0, drift, TIMELINE.days)[DAYS]
    if rule.is_rate:
        values = random.binomial(runs.astype(int), level.clip(0, 1)) / runs.clip(1)
    else:
        values = np.log(1000 * level) + random.normal(0, 0.6, len(SLOTS)) / np.sqrt(runs.clip(1))
    kept = (runs > 0) & (timeline.slots > SLOTS)
    return list(find_episodes(Series(SLOTS[kept], DAYS[kept], runs[kept], values[kept], runs[kept]), rule, timeline))


def between(first, until, inside, outside):
    return np.where((first <= DAYS) & (until > DAYS), inside, outside)


@pytest.mark.parametrize("runs_a_day", [20, 500, 100_000])
@pytest.mark.parametrize(("rule", "level", "drift"), [(FAILURES, 0.02, 0.25), (LATENCY, 4, 0.1)])
def test_drift_gives_few_false_alarms_at_any_volume(runs_a_day, rule, level, drift):
    # 20 series of 12 weeks are about a month of ten agents with six measures each.
    assert sum(len(episodes(seed, rule, runs_a_day, level, drift=drift)) for seed in range(20)) <= 1


@pytest.mark.parametrize(
    "pattern",
    [np.where(HOURS == 3, 30, 4), np.where(DAYS % 7 >= 5, 12, 4), 4 * 1.005**DAYS],
    ids=["hour", "week", "creep"],
)
def test_a_regular_pattern_is_usual(pattern):
    assert [episodes(seed, LATENCY, 20_000, pattern, drift=0.03) for seed in range(3)] == [[], [], []]


def test_a_weekday_at_the_weekend_s_level_is_not_usual():
    level = np.where((DAYS % 7 >= 5) | (DAYS == 51), 12, 4)
    (found,) = episodes(0, LATENCY, 2000, level, drift=0.03)
    assert found.opened // DAY == 51


@pytest.mark.parametrize(
    ("rule", "runs_a_day", "levels", "hours"),
    [(FAILURES, 5000, (0.3, 0.02), 1), (FAILURES, 100, (0.2, 0.02), 48), (LATENCY, 100, (10, 4), 24)],
)
def test_a_rise_is_found_soon_and_once_and_ends_when_it_is_over(rule, runs_a_day, levels, hours):
    for seed in range(10):
        (found,) = episodes(seed, rule, runs_a_day, between(50, 64, *levels), drift=0.05)
        assert 0 < found.opened - 50 * DAY <= 4 * hours
        assert found.ending == "recovered"
        assert 64 <= found.ended / DAY <= 68


def test_a_rise_that_lasts_becomes_the_usual_level_and_the_next_one_is_found():
    first, second = episodes(0, LATENCY, 500, between(30, 80, 10, 4) * between(80, 99, 7, 1), drift=0.05)
    assert (first.ending, first.ended - first.opened) == ("accepted", 28 * DAY)
    assert np.exp(second.usual[0]) == pytest.approx(10_000, rel=0.1)


def test_what_an_earlier_look_found_stays_found():
    level = between(50, 51, 0.3, 0.02)
    (final,) = episodes(0, FAILURES, 200, level, drift=0.1)
    for slots in range(final.opened - 2, final.ended + 3):
        found = episodes(0, FAILURES, 200, level, drift=0.1, timeline=Timeline(TIMELINE.start, slots, "UTC"))
        ended = final.ended if slots >= final.ended else None
        assert [(one.opened, one.ended) for one in found] == [(final.opened, ended)] * (slots >= final.opened)
    assert TIMELINE.time(final.ended) - TIMELINE.time(final.opened) >= timedelta(hours=24)
