from loupe_core import Filter
from loupe_core.analysis.silence import silent_agents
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
