"""One store with a story for each agent. Most stories begin on day 21, Monday 28 September."""

import os
from dataclasses import replace
from datetime import timedelta
from functools import lru_cache

import pytest

from loupe_core import ingest
from loupe_core.analysis.alerts import find_incidents
from loupe_core.reports.alerts import Alerts, CheckReport
from loupe_core.schema.settings import Budget, Settings
from tests.support.incidents import call, on, traffic
from tests.support.records import tool
from tests.support.stores import store_of

DAYS = range(28)


def loop(rng, day, n):
    turns = 60 if (day, n) == (21, 4) else 1
    return [call(rng, tokens=100_000 if turns > 1 else 10_000), tool("poll")] * turns, {}


def cache(rng, day, n):
    changed = day >= 21
    return [call(rng, tokens=100_000, cached=0 if changed else 0.9)], {"release": f"r{1 + changed}"}


def judged(rng, day, n):
    return [call(rng)], {"score": ("correctness", rng.gauss(0.5 if day >= 21 else 0.9, 0.05), timedelta(days=1))}


def outage(rng, day, n):
    is_down = day in (21, 22) and n % 2
    error = {"error": "TimeoutError: no answer to 'my secret question'"} if is_down else {}
    return [call(rng)], {**error, "attributes": {"tenant": "acme" if n % 2 else "other"}}


def slow(rng, day, n):
    """One tenant was always slow. From day 21, everyone is three times slower."""
    seconds = (4 if n % 4 == 0 else 2) * (3 if day >= 21 else 1)
    return [call(rng, seconds=seconds)], {"attributes": {"tenant": f"t{n % 4}"}}


def tools(rng, day, n):
    retries = [tool("ask", error="busy")] * 40 if (day, n) == (20, 3) else []
    return [call(rng), tool("find", error="down" if day == 21 else None), tool("ask"), *retries], {}


def swap(rng, day, n):
    is_new = 10 <= day < 21
    return [call(rng, seconds=2.4 if is_new else 2, model="gpt-4.1-mini" if is_new else "gpt-4.1")], {}


def dear(rng, day, n):
    return [call(rng, tokens=100_000)], {}


def flood(rng, day, n):
    return [call(rng, tokens=100_000)], {"user": "ana@example.com" if day == 21 and n % 10 else f"user-{n % 3}"}


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    runs = [
        run for make in (loop, cache, judged, outage, slow, tools, swap) for run in traffic(make.__name__, DAYS, make)
    ]
    runs += traffic("flood", DAYS, flood, runs=lambda day: 80 if day == 21 else 8)
    runs += traffic("stops", range(21), lambda rng, day, n: ([call(rng, model="gpt-4o")], {}))
    runs += traffic("nightly", range(21), lambda rng, day, n: ([tool("copy")], {}), runs=lambda day: 1)
    runs += traffic("own-model", [21], lambda rng, day, n: ([call(rng, model="in-house")], {}), runs=lambda day: 3)
    # Nothing happens to these.
    runs += traffic("office", DAYS, dear, runs=lambda day: 12 * (day % 7 < 5))
    runs += traffic("mondays", DAYS, dear, runs=lambda day: 60 if day % 7 == 0 else 2)
    runs += traffic("growing", DAYS, dear, runs=lambda day: round(4 * 1.09**day))
    runs += traffic("newcomer", range(20, 28), dear, runs=lambda day: 2 if day < 22 else 40)
    runs += traffic("old-name", range(18), lambda rng, day, n: ([tool("mail")], {}))
    runs += traffic("new-name", range(18, 28), lambda rng, day, n: ([tool("mail")], {}))
    runs += traffic("old-job", range(18), lambda rng, day, n: ([tool("sync")], {}), runs=lambda day: 1)
    runs += traffic("new-job", range(18, 28), lambda rng, day, n: ([tool("sync")], {}), runs=lambda day: 1)
    runs += traffic("tiny", DAYS, lambda rng, day, n: ([call(rng, tokens=1000 if day >= 21 else 10)], {}))
    return store_of(tmp_path_factory.mktemp("incidents"), runs)


def is_open_silence(incident):
    return incident.kind == "no_data" and not incident.ended


def alerts_of(selection, agent, time):
    """Through a cache, as on the dashboard."""
    alerts = Alerts(selection.at(time).where(f"agent={agent}"), lambda function, *key: lru_cache(function)(*key))
    return {one.incident.kind: one for one in alerts.open}


def test_the_planted_incidents_are_found_and_nothing_else(company):
    found = [one for one in find_incidents(company.at(on(27, 17))) if one.ending != "renamed"]
    assert sorted((one.agent or "", one.kind) for one in found) == [
        ("", "unpriced"),
        ("cache", "cache_drop"),  # Its cost is no second incident.
        ("flood", "spend_spike"),
        ("judged", "score_drop"),
        ("loop", "spend_spike"),
        ("nightly", "no_data"),
        ("outage", "failure_rise"),
        ("outage", "new_failure"),
        ("slow", "latency_rise"),
        ("stops", "no_data"),
        ("tools", "failing_tool"),
        ("tools", "new_failure"),
    ]
    assert [one.kind for one in find_incidents(company.at(on(21, 8))) if one.ending != "renamed"] == ["swap_worse"]


def test_a_loop_is_raised_at_once_and_stays_open_for_a_day(company):
    assert alerts_of(company, "loop", on(21, 10)) == {}
    first, last = (alerts_of(company, "loop", time)["spend_spike"] for time in (on(21, 10.25), on(22, 10.2)))
    assert first.incident.id == last.incident.id
    assert first.incident.usd == pytest.approx(12, rel=0.1)  # 60 calls of 100,000 tokens at $2 a million.
    assert "on 28 Sep 2026 between 10:00 and 10:15 UTC" in first.message
    assert "a loop in 1 run. It made 60 model calls (usually 1) and called poll 60 times." in first.message
    assert (first.link.page, first.link.params) == ("run", {"id": "loop-21-4"})
    assert alerts_of(company, "loop", on(22, 10.25)) == {}


def test_more_runs_than_the_weekday_usually_has(company):
    alert = alerts_of(company, "flood", on(22))["spend_spike"]
    assert alert.incident.usd == pytest.approx(72 * 0.2, rel=0.05)
    assert "in 80 runs. Usual for that time of the week: $1.6" in alert.message


def test_a_cache_drop_has_its_cost_and_the_release_that_came_with_it(company):
    soon, later = (alerts_of(company, "cache", time)["cache_drop"] for time in (on(21, 17), on(27, 17)))
    assert soon.incident.id == later.incident.id
    # Each run pays $2 a million, and not $0.50, for 90,000 tokens.
    assert later.incident.usd == pytest.approx(7 * 16 * 0.135, rel=0.03)
    for alert in (soon, later):
        assert "the cache hit rate fell from 90.0% to 0.0%" in alert.message
        assert alert.message.endswith("Likely cause: the release changed from r1 to r2 on 28 Sep 2026.")


def test_a_score_counts_from_when_it_was_given(company):
    assert alerts_of(company, "judged", on(22, 8)) == {}
    shift = alerts_of(company, "judged", on(23))["score_drop"].incident.facts
    assert (shift.usual, shift.level, shift.runs) == pytest.approx((0.9, 0.5, 16), abs=0.04)


def test_a_tenant_is_named_only_if_the_others_were_spared(company):
    failures = alerts_of(company, "outage", on(23))["failure_rise"].private_message
    assert "100% of the failed runs are in attr.tenant=acme, which has 50% of the agent's runs." in failures
    assert "tenant" not in alerts_of(company, "slow", on(27))["latency_rise"].message


def test_a_user_is_named_on_the_page_but_not_in_a_notification(company):
    alert = alerts_of(company, "flood", on(22))["spend_spike"]
    assert "Likely cause: user=ana@example.com grew from 0% to 90% of the agent's runs" in alert.message
    assert "Likely cause: one value of user grew" in alert.private_message
    assert "ana@" not in alert.private_message


def test_an_error_s_text_stays_out_of_notifications(company):
    alert = alerts_of(company, "outage", on(22))["new_failure"]
    assert "in 8 of 15 runs: TimeoutError: no answer to 'my secret question'." in alert.message
    assert "in 8 of 15 runs: TimeoutError." in alert.private_message
    assert "secret" not in alert.private_message + alert.subject + str(alert.link)


def test_a_harmful_swap_is_open_until_it_is_undone(company):
    assert (
        "gpt-4.1-mini on 17 Sep 2026. Runs are 18% slower" in alerts_of(company, "swap", on(20))["swap_worse"].message
    )
    assert alerts_of(company, "swap", on(10)) == alerts_of(company, "swap", on(27)) == {}
    topic = alerts_of(company, "swap", on(20))["swap_worse"].incident.topic
    later = Alerts(company.at(on(27)).where("agent=swap"))
    assert later.why_gone("swap_worse", topic) == "The new model is no longer in use."


def test_silence_is_measured_against_the_agent_s_own_hours(company):
    opened = {one.agent: one.opened for one in find_incidents(company.at(on(27))) if is_open_silence(one)}
    assert opened == {"stops": on(21, 11.75), "nightly": on(23)}  # Eight missed slots, and two missed nights.


@pytest.mark.parametrize("time", [on(18, 12), on(20, 1)])
def test_a_renamed_agent_is_not_silent_even_in_its_first_hours(company, time):
    assert list(filter(is_open_silence, find_incidents(company.at(time)))) == []


def test_a_check_suggests_an_alias_and_names_a_budget_that_matches_no_run(company):
    settings = Settings(budget=(Budget(5, "agent=ofice"),))
    report = CheckReport(replace(company, settings=settings).at(on(20)).where("agent=old-name,agent=new-name"))
    budget, alias = report.messages()
    assert budget == "The budget of $5.00 for agent=ofice cannot be judged. No run passes its filter."
    assert alias.endswith('old-name = "new-name"')
    assert not report.fails_gate


def test_a_long_silence_counts_all_the_runs_that_it_missed(company):
    assert "There are usually about 224 runs in that time." in alerts_of(company, "stops", on(35))["no_data"].message


@pytest.mark.parametrize("day", [29, 70, 3000])
def test_all_traces_stopping_is_one_incident_that_comes_first_and_lasts(company, day):
    first, *others = Alerts(company.at(on(day))).open
    assert first.message.startswith("No run has come from any agent since 4 Oct 2026 16:00 UTC.")
    assert first.incident.id == Alerts(company.at(on(28, 12))).open[0].incident.id
    assert {one.incident.agent for one in others if one.incident.kind == "no_data"} <= {"stops", "nightly"}


def test_a_filter_on_a_release_is_not_silent_when_the_release_is_replaced(company):
    assert find_incidents(company.at(on(27)).where("release=r1")) == []


def test_a_budget_is_raised_when_it_will_run_out_and_again_when_it_has(company):
    """`office` spends $2.40 on each working day: $43.20 in September from the 7th, and $36 by the 25th."""
    with_budget = replace(company, settings=Settings(budget=(Budget(35, "agent=office"), Budget(500, "agent=office"))))
    early, late = (alerts_of(with_budget, "office", on(day))["budget"] for day in (15, 20))
    assert (early.incident.id, early.incident.stage, late.incident.stage) == (late.incident.id, 0, 1)
    assert "is expected to run out" in early.message
    assert "ran out on 25 Sep 2026" in late.message


def test_unpriced_calls_and_refused_files(tmp_path):
    everything = store_of(tmp_path, traffic("bot", [0], lambda rng, day, n: ([call(rng, model=None)], {})))
    assert [one.message for one in Alerts(everything.at(on(1))).open] == [
        "No price is known for 16 calls to an unnamed model since 7 Sep 2026 08:00 UTC, so spend is shown too low. "
        "Add the model to the price file."
    ]
    (odd := tmp_path / "odd.json").write_text('{"a": 1}')
    os.utime(odd, (on(10).timestamp(),) * 2)
    ingest(odd, tmp_path / "store")
    assert Alerts(everything.at(on(9))).open == []
    assert [one.message for one in Alerts(everything.at(on(11))).open] == [
        "Input was refused in odd.json, so the figures may be incomplete."
    ]


def test_a_swap_with_better_answers_and_slower_runs_is_called_a_trade_off(tmp_path):
    def better(rng, day, n):
        score = ("correctness", rng.gauss(0.9 if day >= 10 else 0.6, 0.05), timedelta(0))
        return swap(rng, day, n)[0], {"score": score}

    everything = store_of(tmp_path, traffic("bot", range(20), better))
    alert = alerts_of(everything, "bot", on(20))["swap_worse"]
    assert alert.title == "Model swap with a trade-off"
    assert "Answers are better (correctness 0.60 → 0.90) and runs are 80% cheaper, but 18% slower." in alert.message
    assert "is still in use. Loupe stops" in Alerts(everything.at(on(50))).why_gone("swap_worse", alert.incident.topic)


def test_a_second_try_of_a_swap_that_was_rolled_back_is_raised_again(tmp_path):
    def twice(rng, day, n):
        return swap(rng, 10 * (day // 6 % 2), n)

    everything = store_of(tmp_path, traffic("swap", range(24), twice))
    assert alerts_of(everything, "swap", on(18)) == {}
    assert "on 25 Sep 2026. Runs are" in alerts_of(everything, "swap", on(24))["swap_worse"].message
