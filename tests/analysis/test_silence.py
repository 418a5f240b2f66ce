from dataclasses import replace
from datetime import date

from loupe_core import Filter
from loupe_core.analysis.silence import outages, silent_agents
from tests.support.months import at, runs
from tests.support.stores import store_of


def test_only_an_agent_that_broke_its_habit_while_others_went_on(tmp_path):
    days = {"daily": range(1, 21), "stopped": range(1, 11), "weekly": (1, 8, 15), "tried-twice": (1, 2)}
    everything = store_of(
        tmp_path, [one for name in days for day in days[name] for one in runs(at(11, day), agent=name)]
    )

    assert silent_agents(everything).rows() == [("stopped", at(11, 10))]
    assert silent_agents(everything.where(Filter(agent="stopped"))).rows() == [("stopped", at(11, 10))]
    assert silent_agents(everything.between(None, at(11, 12))).is_empty()
    assert silent_agents(everything.where(Filter(agent="nobody", since="2030-01-01"))).is_empty()


def test_an_outage_is_a_pause_that_is_not_the_agents_habit(tmp_path):
    weekdays = [day for day in range(1, 31) if at(11, day).weekday() < 5]
    days = {
        "daily": set(range(1, 31)) - {10, 11, 12},
        "office": weekdays,
        "office-with-a-hole": [day for day in weekdays if not 16 <= day <= 18],
        "occasional": (1, 2, 3, 4, 20),
    }
    everything = store_of(
        tmp_path, [one for name in days for day in days[name] for one in runs(at(11, day), agent=name)]
    )

    assert outages(everything).rows() == [
        ("office-with-a-hole", date(2026, 11, 14), date(2026, 11, 18)),
        ("daily", date(2026, 11, 10), date(2026, 11, 12)),
    ]
    a_day_ahead = replace(everything, tz="Pacific/Kiritimati").where(Filter(agent="daily"))
    assert outages(a_day_ahead).rows() == [("daily", date(2026, 11, 11), date(2026, 11, 13))]
    assert outages(everything.where(Filter(agent="nobody"))).is_empty()
