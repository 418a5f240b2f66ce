from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from loupe_core import Filter
from loupe_core.analysis.compare import Criteria
from loupe_core.analysis.swaps import detect, find_swaps
from tests.support.records import START, llm, run
from tests.support.reports import verdict_json
from tests.support.stores import store_of

FIRST = date(2026, 10, 1)
A, B = {"a": 1}, {"b": 1}


def detected(*stretches, runs=50):
    """Each stretch is a number of days, and the share of each model on them."""
    random = np.random.default_rng(0)
    days = [shares for length, shares in stretches for _ in range(length)]
    rows = [
        ("bot", FIRST + timedelta(days=n), model, int(calls), runs)
        for n, shares in enumerate(days)
        if shares
        for model, calls in zip(shares, random.multinomial(4 * runs, list(shares.values())), strict=True)
        if calls
    ]
    return detect(pl.DataFrame(rows, schema=["agent", "day", "model", "calls", "runs"], orient="row"))


def offset(day):
    return (day - FIRST).days


@pytest.mark.parametrize(
    ("stretches", "expected"),
    [
        ([(20, A), (20, B)], [("a", "b", 20)]),
        ([(20, A), (1, {"a": 0.3, "b": 0.7}), (20, B)], [("a", "b", 20)]),
        ([(20, A), (1, {"a": 0.7, "b": 0.3}), (20, B)], [("a", "b", 21)]),
        ([(20, A), (5, B), (20, A)], [("a", "b", 20), ("b", "a", 25)]),
        ([(9, A), (5, B), (5, A), (9, B)], [("a", "b", 9), ("b", "a", 14), ("a", "b", 19)]),
        ([(20, {"c": 0.6, "a": 0.4}), (20, {"c": 0.6, "b": 0.4})], [("a", "b", 20)]),
        ([(20, {"c": 0.7, "a": 0.3}), (20, {"d": 0.7, "b": 0.3})], [("a", "b", 20), ("c", "d", 20)]),
        ([(20, A), (20, {"a": 0.9, "b": 0.1})], []),
        ([(40, {"a": 0.5, "b": 0.5})], []),
        ([(20, A), (2, B), (20, A)], []),
        ([(20, A), (1, B)], []),
    ],
    ids=[
        *("clean", "morning", "evening", "rollback", "second try", "one of two", "both of two"),
        *("canary", "steady split", "fallback", "too recent"),
    ],
)
def test_what_is_a_swap(stretches, expected):
    assert [(swap.from_model, swap.to_model, offset(swap.date)) for swap in detected(*stretches)] == expected


def windows(swaps):
    return [(offset(swap.since), offset(swap.date), offset(swap.until)) for swap in swaps]


def test_the_windows_of_a_swap_and_its_rollback_stop_at_each_other():
    assert windows(detected((40, A), (5, B), (40, A))) == [(12, 40, 45), (40, 45, 73)]


def test_a_busy_agent_is_judged_on_one_week_a_side():
    assert windows(detected((40, A), (40, B), runs=1000)) == [(33, 40, 47)]


def test_the_baseline_reaches_across_a_pause():
    assert windows(detected((10, A), (60, None), (10, B))) == [(0, 70, 98)]


def test_a_swap_is_provisional_for_three_days():
    assert [detected((10, A), (days, B))[0].provisional for days in (2, 3, 4)] == [True, True, False]


def daily(days, *steps, name="", **fields):
    return [run(f"{name}{day}-{n}", *steps, at=START + timedelta(days=day), **fields) for day in days for n in range(8)]


def test_two_snapshots_are_a_swap_and_runs_that_no_model_answered_count(tmp_path):
    old, new = "gpt-4o-2024-05-13", "gpt-4o-2024-08-06"
    refused = daily(range(5, 8), llm(model="gpt-4o", tokens=None, error="refused"), name="x", status="error")
    everything = store_of(
        tmp_path, [*daily(range(5), llm(model=old)), *daily(range(5, 10), *[llm(model=new)] * 9), *refused]
    )
    [swap] = find_swaps(everything)
    assert (swap.from_model, swap.to_model, swap.date) == (old, new, date(2026, 11, 7))
    failure_rate = verdict_json(swap.judge(everything, Criteria()))["metrics"]["failure_rate"]
    assert (failure_rate["candidate"], failure_rate["verdict"]) == (pytest.approx(24 / 64), "worse")

    assert find_swaps(everything.where(Filter(since="2026-11-07"))) == [swap]
    assert find_swaps(everything.where(Filter(since="2026-11-08"))) == []
    assert find_swaps(everything.where(Filter(until="2026-11-07"))) == []


def test_forks_make_no_swap(tmp_path):
    forks = daily(range(5, 10), *[llm(model="gpt-4.1")] * 9, name="fork", parent_run_id="0-0", forked_from_step=1)
    assert find_swaps(store_of(tmp_path, [*daily(range(10), llm()), *forks])) == []


def test_a_swap_with_no_run_to_judge_is_inconclusive(tmp_path):
    runs = [*daily(range(5), llm()), *daily(range(5, 10), llm(model="gpt-4.1"), status=None)]
    everything = store_of(tmp_path, runs, now=START)
    [swap] = find_swaps(everything)
    assert swap.judge(everything, Criteria()).verdict == "inconclusive"


def test_only_a_return_to_the_old_model_is_a_rollback():
    swaps = detected((9, A), (9, B), (9, A), (9, {"c": 1}))
    assert [swap.rolled_back and offset(swap.rolled_back) for swap in swaps] == [18, None, None]


def test_runs_that_fell_back_to_the_old_model_are_left_out_and_counted(tmp_path):
    fallen = daily([7], llm(model="gpt-4.1", tokens=None, error="refused"), llm(), name="x")
    everything = store_of(tmp_path, [*daily(range(5), llm()), *daily(range(5, 10), llm(model="gpt-4.1")), *fallen])
    [swap] = find_swaps(everything)
    found = swap.judge(everything, Criteria())
    assert found.candidate_runs == 40
    assert verdict_json(found)["notes"] == ["Left out: 8 runs after the swap with gpt-4o-mini as the main model."]


@pytest.mark.parametrize(("tz", "day"), [("UTC", 7), ("Pacific/Honolulu", 6)])
def test_a_swap_is_dated_and_its_sides_are_cut_in_the_time_zone(tmp_path, tz, day):
    everything = store_of(tmp_path, [*daily(range(5), llm()), *daily(range(5, 10), llm(model="gpt-4.1"))], tz=tz)
    [swap] = find_swaps(everything)
    found = swap.judge(everything, Criteria())
    assert (swap.date.day, found.baseline_runs, found.candidate_runs) == (day, 40, 40)
