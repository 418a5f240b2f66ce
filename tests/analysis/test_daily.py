from datetime import UTC, date, datetime, timedelta

import pytest

from loupe_core import Filter, ingest
from loupe_core.analysis.day_cache import PART_DAY, kept_by_day
from loupe_core.analysis.overview import daily_spend, headline
from tests.support.records import llm, run, write
from tests.support.stores import selection_of, store_of

FIRST = datetime(2026, 11, 1, tzinfo=UTC)


def costing(usd, *, hours, agent="bot"):
    return run(f"run-{usd}", llm(cost_usd=usd), agent=agent, at=FIRST + timedelta(hours=hours))


@pytest.fixture
def selection(tmp_path):
    runs = [costing(1, hours=1), costing(2, hours=23, agent="other"), costing(4, hours=30), costing(8, hours=50)]
    return store_of(tmp_path, runs)


def test_kept_sums_never_answer_for_other_dates_filters_zones_or_prices(selection, tmp_path):
    assert headline(selection).cost_usd == 15
    assert headline(selection.between(date(2026, 11, 2), None)).cost_usd == 12
    assert headline(selection.between(FIRST + timedelta(hours=2), FIRST + timedelta(hours=49))).cost_usd == 6
    assert headline(selection.between(date(2027, 1, 1), None)).cost_usd is None
    assert headline(selection.where(Filter(agent="other"))).cost_usd == 2
    assert daily_spend(selection, "model")["cost_usd"].to_list() == [3, 4, 8]
    berlin = selection_of(tmp_path / "store", tz="Europe/Berlin")
    assert daily_spend(berlin, "model")["cost_usd"].to_list() == [1, 6, 8]

    prices = tmp_path / "prices.toml"
    prices.write_text('[[price]]\nmodel = "*"\ninput = 0\noutput = 0\n')
    assert headline(selection_of(tmp_path / "store", prices=prices)).cost_usd == 0


def test_new_traces_cost_a_look_at_their_own_day_alone(selection, tmp_path):
    looked_at = []

    def steps_by_day(chosen):
        looked_at.append({part.day for part in chosen.snapshot.parts})
        return chosen.steps().group_by(PART_DAY).len().collect()

    before = kept_by_day(steps_by_day, selection)["len"].sum()
    added = ingest(write(tmp_path / "late.jsonl", costing(16, hours=31)), tmp_path / "store").spans
    later = selection_of(tmp_path / "store")

    assert kept_by_day(steps_by_day, later)["len"].sum() == before + added
    assert kept_by_day(steps_by_day, selection)["len"].sum() == before
    assert looked_at == [{"2026-11-01", "2026-11-02", "2026-11-03"}, {"2026-11-02"}]
