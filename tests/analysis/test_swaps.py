from datetime import date

import pytest

from loupe_core import Filter
from loupe_core.analysis.compare import Criteria
from loupe_core.analysis.swaps import find_swaps, swap_of
from tests.support.changes import A, B, changes, offset, split
from tests.support.records import START, daily, llm, step
from tests.support.reports import verdict_json
from tests.support.stores import store_of


def detected(*stretches, runs=50):
    found = changes(*stretches, runs=runs)
    return [swap_of(one, found) for one in found]


def windows(swaps):
    def day(side, key):
        return offset(date.fromisoformat(side.params()[key][0]))

    return [(day(one.baseline, "since"), day(one.candidate, "since"), day(one.candidate, "until")) for one in swaps]


def test_the_windows_of_a_swap_and_its_rollback_stop_at_each_other():
    assert windows(detected((40, A), (5, B), (40, A))) == [(12, 40, 45), (40, 45, 73)]


def test_a_busy_agent_is_judged_on_one_week_a_side():
    assert windows(detected((40, A), (40, B), runs=1000)) == [(33, 40, 47)]


def test_the_baseline_reaches_across_a_pause():
    assert windows(detected((10, A), (60, None), (10, B))) == [(0, 70, 98)]


def test_a_rollout_is_judged_on_the_days_of_both_models_unless_they_are_very_few():
    assert windows(detected((40, A), (10, split(0.3)), (20, B))) == [(40, 40, 50)]
    assert windows(detected((40, A), (4, split(0.1)), (40, B))) == [(12, 40, 68)]


def test_two_snapshots_are_a_swap_and_runs_that_no_model_answered_count(tmp_path):
    old, new = "gpt-4o-2024-05-13", "gpt-4o-2024-08-06"
    refused = daily(range(5, 10), llm(model="gpt-4o", tokens=None, error="refused"), name="x", count=4, status="error")
    everything = store_of(
        tmp_path, [*daily(range(5), llm(model=old)), *daily(range(5, 10), *[llm(model=new)] * 9), *refused]
    )
    [swap] = find_swaps(everything)
    assert (swap.old, swap.new, swap.day) == (old, new, date(2026, 11, 7))
    failure_rate = verdict_json(swap.judge(everything, Criteria()))["metrics"]["failure_rate"]
    assert (failure_rate["candidate"], failure_rate["verdict"]) == (pytest.approx(4 / 12), "worse")

    assert find_swaps(everything.where(Filter(since="2026-11-07"))) == [swap]
    assert find_swaps(everything.where(Filter(since="2026-11-08"))) == []
    assert find_swaps(everything.where(Filter(until="2026-11-07"))) == []


def test_a_swap_with_no_run_to_judge_is_inconclusive(tmp_path):
    runs = [*daily(range(5), llm()), *daily(range(5, 10), llm(model="gpt-4.1"), status=None)]
    everything = store_of(tmp_path, runs, now=START)
    [swap] = find_swaps(everything)
    assert swap.judge(everything, Criteria()).verdict == "inconclusive"


def judged(everything):
    [swap] = find_swaps(everything)
    return swap, verdict_json(swap.judge(everything, Criteria()))


def test_a_fallback_counts_against_the_new_model_and_a_straggler_is_left_out(tmp_path):
    fallen = daily(range(5, 10), llm(model="gpt-4.1", tokens=None, error="refused"), llm(1, 9), name="x", count=12)
    new = daily(range(5, 10), llm(model="gpt-4.1"))
    _, found = judged(
        store_of(tmp_path, [*daily(range(5), llm()), *new, *fallen, *daily([7], llm(), name="y", count=1)])
    )
    assert (found["candidate_runs"], found["metrics"]["latency_p50"]["candidate"]) == (100, 9)
    assert "Left out: 1 run in the candidate's days that asked gpt-4o-mini first." in found["notes"]


def test_a_canary_is_compared_with_the_same_days_and_owns_its_fallbacks(tmp_path):
    def during(*steps, **options):
        return daily(range(5, 12), *steps, minutes_apart=30, **options)

    # Everything is twice as slow since the canary began. Its failed calls name no snapshot.
    old, new = llm(0, 2), llm(0, 2, model="gpt-4.1-nano-2025-04-14")
    fallen = llm(model="gpt-4.1-nano", tokens=None, error="refused"), llm(1, 2)
    runs = [
        *daily(range(5), llm()),
        *during(old, count=20),
        *during(new, name="n"),
        *during(*fallen, name="f", count=2),
    ]
    swap, found = judged(store_of(tmp_path, runs))
    assert (swap.kind, swap.day, found["baseline_runs"], found["candidate_runs"]) == (
        "rollout",
        date(2026, 11, 7),
        140,
        70,
    )
    assert found["metrics"]["latency_p50"]["verdict"] == "no_change"


def test_a_sub_agent_is_judged_on_its_own_steps(tmp_path):
    def steps(model, seconds):
        return llm(0, 60), step("agent", "helper", 60, 60 + seconds), llm(60, 60 + seconds, model=model, parent=2)

    runs = [*daily(range(5), *steps("gpt-4o-mini", 1)), *daily(range(5, 10), *steps("gpt-4.1-nano", 3))]
    swap, found = judged(store_of(tmp_path, runs))
    assert (swap.subagent, found["verdict"]) == ("helper", "worse")
    assert [found["metrics"][name]["change"] for name in ("latency_p50", "steps_per_run")] == pytest.approx([2, 0])
    assert found["whole_run"]["latency_p50"]["change"] == pytest.approx(63 / 61 - 1)
    assert found["headline"].startswith("Worse: The sub-agent helper is 200% slower")


def test_a_model_that_always_follows_the_old_one_is_judged_too(tmp_path):
    runs = [*daily(range(5), llm(), llm(1, 2)), *daily(range(5, 10), llm(), llm(1, 4, model="gpt-4.1-nano"))]
    _, found = judged(store_of(tmp_path, runs))
    assert (found["candidate_runs"], found["metrics"]["latency_p50"]["change"]) == (40, pytest.approx(1))


def test_a_release_on_the_same_day_is_named_in_the_headline(tmp_path):
    runs = [*daily(range(5), llm(), release="1"), *daily(range(5, 10), llm(0, 2, model="gpt-4.1"), release="2")]
    _, found = judged(store_of(tmp_path, runs))
    assert found["also_changed"] == [{"dimension": "release", "baseline": "1", "candidate": "2"}]
    assert "The release (1 → 2) changed too, and the data cannot tell which" in found["headline"]


def test_harm_that_began_days_later_is_another_incident(tmp_path):
    new = llm(model="gpt-4o-mini-2024-07-18")
    runs = [*daily(range(8), llm()), *daily(range(8, 12), new), *daily(range(12, 24), new, status="error")]
    _, found = judged(store_of(tmp_path, runs))
    assert (found["verdict"], found["candidate_runs"]) == ("inconclusive", 32)
    assert [(one["date"], one["metric"]) for one in found["incidents"]] == [("2026-11-14", "failure_rate")]
    assert "Separately, failure rate rose from 0.0% to 100.0% on 14 Nov 2026" in found["headline"]


def test_harm_that_began_days_earlier_is_not_the_swaps(tmp_path):
    new = llm(0, 3, model="gpt-4o-mini-2024-07-18")
    _, found = judged(
        store_of(tmp_path, [*daily(range(12), llm()), *daily(range(12, 17), llm(0, 3)), *daily(range(17, 24), new)])
    )
    assert (found["metrics"]["latency_p50"]["change"], found["baseline_runs"]) == (0, 40)


@pytest.mark.parametrize(("tz", "day"), [("UTC", 7), ("Pacific/Honolulu", 6)])
def test_a_swap_is_dated_and_its_sides_are_cut_in_the_time_zone(tmp_path, tz, day):
    everything = store_of(tmp_path, [*daily(range(5), llm()), *daily(range(5, 10), llm(model="gpt-4.1"))], tz=tz)
    [swap] = find_swaps(everything)
    found = swap.judge(everything, Criteria())
    assert (swap.day.day, found.baseline_runs, found.candidate_runs) == (day, 40, 40)


def test_harm_that_began_two_days_earlier_is_not_the_swaps(tmp_path):
    new = llm(0, 3, model="gpt-4o-mini-2024-07-18")
    runs = [*daily(range(12), llm()), *daily(range(12, 14), llm(0, 3)), *daily(range(14, 20), new)]
    _, found = judged(store_of(tmp_path, runs))
    assert (found["metrics"]["latency_p50"]["change"], found["baseline_runs"]) == (0, 16)


NANO = "gpt-4.1-nano"


def test_a_rollout_to_one_tenant_compares_that_tenant_with_its_own_past(tmp_path):
    def tenant(name, days, call):
        return daily(days, call, name=name, count=12, minutes_apart=30, attributes={"tenant": name})

    large = [*tenant("large", range(5), llm(0, 4)), *tenant("large", range(5, 10), llm(0, 4, model=NANO))]
    swap, found = judged(store_of(tmp_path, [*large, *tenant("small", range(10), llm())]))
    assert (swap.kind, found["metrics"]["latency_p50"]["change"]) == ("rollout", 0)
    assert any("The roll-out follows attr.tenant" in note for note in found["notes"])


def test_harm_after_a_good_canary_is_reported_with_its_date(tmp_path):
    canary = daily(range(4, 10), llm(model=NANO), name="n", count=12, minutes_apart=30)
    full = daily(range(10, 15), llm(model=NANO), count=12, status="error")
    _, found = judged(store_of(tmp_path, [*daily(range(10), llm(), count=12, minutes_apart=30), *canary, *full]))
    assert found["metrics"]["failure_rate"]["candidate"] == 0
    assert "Later in the roll-out, from 12 Nov 2026, failure rate rose from 0.0% to 100.0%" in found["headline"]
