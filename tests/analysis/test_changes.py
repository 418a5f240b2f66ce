import numpy as np
import pytest

from loupe_core.analysis.changes import find_changes
from loupe_core.schema.dimensions import MODEL, dimension_named
from tests.support.changes import A, B, offset, split
from tests.support.changes import changes as detected
from tests.support.records import daily, llm, step
from tests.support.stores import store_of

CASES = {
    "clean": ([(20, A), (20, B)], [("a", "b", 20, "cutover")]),
    "morning": ([(20, A), (1, split(0.75)), (20, B)], [("a", "b", 20, "cutover")]),
    "evening": ([(20, A), (1, split(0.25)), (20, B)], [("a", "b", 21, "cutover")]),
    "stragglers": ([(20, A), (20, split(0.97))], [("a", "b", 20, "cutover")]),
    "rollback": ([(20, A), (5, B), (20, A)], [("a", "b", 20, "cutover"), ("b", "a", 25, "cutover")]),
    "second try": (
        [(9, A), (5, B), (5, A), (9, B)],
        [("a", "b", 9, "cutover"), ("b", "a", 14, "cutover"), ("a", "b", 19, "cutover")],
    ),
    "one of two": ([(20, {"c": 0.6, "a": 0.4}), (20, {"c": 0.6, "b": 0.4})], [("a", "b", 20, "cutover")]),
    "both of two": (
        [(20, {"c": 0.75, "a": 0.25}), (20, {"d": 0.75, "b": 0.25})],
        [("a", "b", 20, "cutover"), ("c", "d", 20, "cutover")],
    ),
    "canary": ([(20, A), (20, split(0.12))], [("a", "b", 20, "rollout")]),
    "steady split": ([(20, A), (20, split(0.5))], [("a", "b", 20, "rollout")]),
    "stages": (
        [(20, A), (7, split(0.12)), (14, split(0.25)), (9, split(0.5)), (30, B)],
        [("a", "b", 20, "rollout")],
    ),
    "a step back": ([(20, A), (9, split(0.5)), (9, split(0.25)), (9, B)], [("a", "b", 20, "rollout")]),
    "withdrawn canary": ([(20, A), (10, split(0.3)), (20, A)], [("a", "b", 20, "rollout")]),
    "routing ends": ([(20, split(0.4)), (20, split(0.55)), (20, B)], [("a", "b", 40, "cutover")]),
    "always routed": ([(60, split(0.5))], []),
    "always routed rarely": ([(60, split(0.03))], []),
    "routing follows the traffic": ([(30, split(0.3)), (30, split(0.55))], []),
    "detour": ([(20, A), (2, B), (20, A)], []),
    "detour from noon to noon": ([(20, A), (1, split(0.4)), (2, B), (1, split(0.4)), (20, A)], []),
    "too recent": ([(20, A), (1, B)], []),
}


@pytest.mark.parametrize("runs", [50, 5000])
@pytest.mark.parametrize("name", CASES)
def test_what_is_a_change(name, runs):
    stretches, expected = CASES[name]
    for seed in range(5):
        found = detected(*stretches, runs=runs, seed=seed)
        assert [(one.old, one.new, offset(one.day), one.kind) for one in found] == expected


@pytest.mark.parametrize("days", [7, 14, 60])
def test_a_slow_ramp_is_one_rollout_that_is_dated_near_its_start(days):
    for seed in range(5):
        [found] = detected((20, A), *((1, split(n / days)) for n in range(1, days)), (10, B), seed=seed)
        assert (found.kind, found.share) == ("rollout", pytest.approx(1, abs=0.05))
        assert 20 <= offset(found.day) <= 21 + days / 7


def test_routing_that_varies_from_day_to_day_is_no_change():
    random = np.random.default_rng(1)
    for seed in range(20):
        assert detected(*((1, split(share)) for share in random.beta(9, 21, 90)), runs=500, seed=seed) == []


def test_a_change_is_provisional_for_three_days():
    assert [detected((10, A), (days, B))[0].provisional for days in (2, 3, 4)] == [True, True, False]


def test_only_a_return_to_the_old_model_is_a_rollback():
    changes = detected((9, A), (9, B), (9, A), (9, {"c": 1}))
    assert [offset(change.rolled_back) for change in changes] == [18, None, None]
    assert offset(detected((20, A), (10, split(0.3)), (20, A))[0].rolled_back) == 30


def described(selection, dimension=MODEL):
    return [(one.subagent, one.old, one.new, one.kind) for one in find_changes(selection, dimension)]


def with_helper(own, helper):
    return llm(model=own), step("agent", "helper"), llm(model=helper, parent=2)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (with_helper("a", "x"), with_helper("a", "y"), [("helper", "x", "y", "cutover")]),
        (with_helper("a", "a"), with_helper("b", "b"), [(None, "a", "b", "cutover")]),
        ([llm(model="a"), llm(model="a")], [llm(model="a"), llm(model="b")], [(None, "a", "b", "cutover")]),
        ([llm(model="a")], [llm(model="a"), llm(model="guard")], []),
        ([llm(model="a")], [llm(model="a", error="overloaded"), llm(1, 2, model="spare")], []),
        ([llm(model="a-2024-08-06")], [llm(model="a", error="overloaded")], []),
    ],
    ids=["sub-agent", "whole agent", "one of two calls", "a new step", "a fallback", "failed calls have no date"],
)
def test_changes_within_runs(tmp_path, before, after, expected):
    assert described(store_of(tmp_path, [*daily(range(5), *before), *daily(range(5, 10), *after)])) == expected


def test_forks_make_no_change(tmp_path):
    forks = daily(range(5, 10), *[llm(model="gpt-4.1")] * 9, name="fork", parent_run_id="0-0", forked_from_step=1)
    assert find_changes(store_of(tmp_path, [*daily(range(10), llm()), *forks])) == []


def test_a_release_is_found_like_a_model(tmp_path):
    everything = store_of(tmp_path, [*daily(range(5), llm(), release="1"), *daily(range(5, 10), llm(), release="2")])
    assert described(everything, dimension_named("release")) == [(None, "1", "2", "cutover")]
