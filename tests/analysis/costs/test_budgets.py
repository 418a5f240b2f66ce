from dataclasses import replace
from datetime import date

import pytest

from loupe_core.analysis.costs import budgets
from loupe_core.analysis.costs.budgets import BudgetStatus, check_budgets
from loupe_core.analysis.costs.month import Month, month_of
from loupe_core.analysis.overview import headline
from loupe_core.analysis.sampling import sampled_agents, unmatched_sampling
from loupe_core.reports.costs import CostsReport
from loupe_core.reports.costs.budgets import budget_sentence, budget_table, budget_warnings
from loupe_core.reports.documents import as_json
from loupe_core.reports.summary import caveats
from loupe_core.schema.settings import Budget, Sampling, Settings
from tests.support.months import NOVEMBER, at, chat, priced_store, runs
from tests.support.stores import selection_of


@pytest.fixture(scope="module")
def ten_days(tmp_path_factory):
    """Each day, ann spends $2 and bob $20 with `search`, and `audit` spends $2 with no user."""
    records = []
    for day in range(1, 11):
        records += runs(at(11, day), chat(), agent="search", user="ann")
        records += runs(at(11, day), chat("large"), agent="search", user="bob")
        records += runs(at(11, day), chat(), agent="audit")
    records += runs(at(11, 10), chat("unlisted"), agent="private")
    return priced_store(tmp_path_factory.mktemp("budgets"), records, now=at(11, 11, 0))


def later(selection, now):
    return selection_of(selection.snapshot.store.root, now=now)


def check(selection, *declared, sampling=()):
    selection = replace(selection, settings=Settings(budget=declared, sampling=sampling))
    return check_budgets(selection, month_of(selection, NOVEMBER))


@pytest.mark.parametrize(
    ("usd", "state", "day"), [(19, "over", 10), (20, "at_risk", 11), (45, "at_risk", 23), (60, "within", None)]
)
def test_a_budget_runs_out_on_the_first_day_that_takes_spend_over_it(ten_days, usd, state, day):
    (status,) = check(ten_days.where("agent=search"), Budget(usd, "agent=audit"))
    assert (status.spent_usd, status.projected_usd) == pytest.approx((20, 60))
    assert (status.state, status.runs_out) == (state, day and date(2026, 11, day))


def test_each_value_has_its_own_budget_and_runs_with_no_value_have_none(ten_days):
    statuses = check(ten_days, Budget(100, each="user"))
    assert [(one.value, one.state) for one in statuses] == [("bob", "over"), ("ann", "within")]
    month = month_of(ten_days, NOVEMBER)
    assert budget_sentence(statuses[0], month) == (
        "The budget of $100.00 for user bob ran out on 6 Nov 2026: spent $200.00 in November 2026, projected $600.00."
    )
    assert budget_table(statuses, month).texts()[1] == [
        *("user ann", "$20.00", "$100.00", "20.0%", "$60.00", "Within budget")
    ]


def test_values_past_the_limit_are_listed_only_if_they_need_attention(ten_days, monkeypatch):
    monkeypatch.setattr(budgets, "MAX_VALUES", 1)
    assert [one.value for one in check(ten_days, Budget(61, each="user"))] == ["bob"]
    assert [one.value for one in check(ten_days, Budget(59, each="user"))] == ["bob", "ann"]


def test_a_dimension_of_calls_splits_the_spend(ten_days):
    found = {one.value: one.spent_usd for one in check(ten_days, Budget(1000, each="model"))}
    assert found == {"large": pytest.approx(200), "small": pytest.approx(40), "unlisted": None}


@pytest.mark.parametrize(
    ("budget", "cause"),
    [
        (Budget(5, "agent=serach"), "No run passes its filter"),
        (Budget(5, "attr.team=search"), "No run has the attribute"),
        (Budget(5, "agent=audit", each="user"), "No run of this month has a value for user"),
        (Budget(5, "agent=private"), "No spend is known"),
    ],
)
def test_a_budget_that_cannot_be_judged_does_not_hold(ten_days, budget, cause):
    unknown, other = check(ten_days, Budget(1000), budget)
    assert (unknown.state, other.state) == ("unknown", "within")
    assert cause in budget_sentence(unknown, month_of(ten_days, NOVEMBER))


def test_the_dates_of_a_filter_choose_the_months_and_do_not_cut_one(ten_days):
    declared = [Budget(5, f"agent=audit,{dates}") for dates in ("since=2026-11-05", "until=2026-11-01")]
    assert [one.spent_usd for one in check(ten_days, *declared)] == pytest.approx([20])


def test_a_finished_month_is_judged_as_it_stands(ten_days):
    (status,) = check(later(ten_days, at(12, 5)), Budget(20, "agent=audit"))
    assert (status.state, status.projected_usd) == ("within", None)


def test_traffic_that_was_sampled_out_counts_against_a_budget(ten_days):
    (status,) = check(ten_days, Budget(100, "agent=audit"), sampling=(Sampling(0.1, "agent=audit"),))
    assert (status.spent_usd, status.whole_usd, status.projected_usd) == pytest.approx((20, 200, 600))
    assert (status.state, status.runs_out) == ("over", date(2026, 11, 6))


def test_the_first_sampling_setting_that_matches_a_run_applies(ten_days):
    sampling = (Sampling(1, "user=bob"), Sampling(0.5, "attr.absent=1"), Sampling(0.25, "agent=search"))
    assert sampled_agents(ten_days).is_empty()
    (row,) = sampled_agents(replace(ten_days, settings=Settings(sampling=sampling))).rows()
    assert row == ("search", *map(pytest.approx, (220, 60, 280, 0.25)))
    assert unmatched_sampling(replace(ten_days, settings=Settings(sampling=sampling)).where("user=ann")) == [
        sampling[1]
    ]


@pytest.mark.parametrize(
    ("now", "month", "fails"),
    [
        (at(11, 13, 11), None, False),
        (at(11, 13, 13), None, True),
        (at(11, 13, 13), NOVEMBER, True),
        (at(12, 2), None, True),
        (at(12, 2), NOVEMBER, False),
    ],
)
@pytest.mark.parametrize("gate", [{"budget_usd": 1000}, {"fail_on_budget": True}])
def test_a_gate_fails_on_a_dead_feed_unless_a_finished_month_is_named(ten_days, gate, now, month, fails):
    report = CostsReport(replace(later(ten_days, now), settings=Settings(budget=(Budget(1000),))), month=month, **gate)
    (verdict,) = report.messages()
    assert (report.fails_gate, "the newest trace is from 10 Nov 2026" in verdict) == (fails, fails)


def test_the_review_shows_budgets_and_the_estimate_for_a_sample_and_keeps_its_total(ten_days):
    settings = Settings(
        budget=(Budget(100, "agent=audit"),), sampling=(Sampling(0.1, "agent=audit"), Sampling(0.1, "agent=adit"))
    )
    report = CostsReport(replace(ten_days, settings=settings))
    document = as_json(report.document())
    assert (document["cost_usd"], document["sampled"]) == (pytest.approx(240), {"audit": pytest.approx(200)})
    assert [(one["state"], one["runs_out"]) for one in document["budgets"]] == [("over", "2026-11-06")]
    assert any("spend is about $420.00: audit traces 10.0% of its traffic" in note for note in document["notes"])
    assert "spend is about $420.00" in " ".join(caveats(headline(replace(ten_days, settings=settings))))
    assert any("[[sampling]] entry for agent=adit matches no run" in note for note in document["notes"])
    assert not report.fails_gate
    assert CostsReport(replace(ten_days, settings=settings), fail_on_budget=True).fails_gate


def test_the_table_lists_every_value_that_is_over_and_a_few_that_hold():
    budget, month = Budget(usd=10, each="user"), Month(NOVEMBER, "UTC", at(12), at(11), at(11, 30))
    statuses = [BudgetStatus(budget, f"u{usd}", spent_usd=usd) for usd in range(15, 0, -1)]
    table = budget_table(statuses, month)
    assert [row[0] for row in table.texts()] == [f"user u{usd}" for usd in range(15, 7, -1)]
    assert "only the 3 highest" in table.note
    assert (budget_warnings(statuses), budget_warnings(statuses[5:])) == (["Budgets: 5 ran out."], [])
