from itertools import permutations

import pytest

from loupe_core.analysis.diff import diff_runs
from loupe_core.reports.diff import caveat, headline, row_label, tally
from tests.support.conversations import Agent, opened, said
from tests.support.records import llm, run, step, tool

A, B, C = ("a", 1, "x"), ("b", 2, "y"), ("a", 3, "z")


def diff_of(folder, steps_a, steps_b, **fields):
    return diff_runs(*opened(folder, run("a", *steps_a), run("b", *steps_b, **fields)))


def differences(diff):
    return [tuple(row) for row in diff.rows if row.change != "same"]


def test_call_ids_times_and_tokens_are_no_difference(tmp_path):
    slower = [
        one | {"start": 3 * one["start"], "end": 3 * one["end"], "input_tokens": 5 if "model" in one else None}
        for one in Agent().use(A).use(B).answer()
    ]
    diff = diff_of(tmp_path, Agent().use(A).use(B).answer(), slower)
    assert [(row.a, row.b, row.change) for row in diff.rows] == [(idx, idx, "same") for idx in range(6)]
    assert (diff.first, headline(diff), caveat(diff)) == (None, "No differences", None)


def test_a_retried_tool_is_one_added_row(tmp_path):
    diff = diff_of(tmp_path, Agent().use(A).use(B).answer(), Agent().use(A, fails_first=True).use(B).answer())
    assert differences(diff) == [(None, 2, "added", ())]
    assert headline(diff) == "Differs from step 2, which is only in B"


@pytest.mark.parametrize("attempt", [{"error": "HTTP 429"}, {"reply": said("assistant", "not valid")}])
def test_a_retried_model_call_is_one_added_row(tmp_path, attempt):
    diff = diff_of(tmp_path, Agent().use(A).use(B).answer(), Agent().use(A).call(**attempt).use(B).answer())
    assert differences(diff) == [(None, 3, "added", ())]


@pytest.mark.parametrize("parallel", [True, False])
def test_the_calls_of_one_reply_may_come_in_any_order(tmp_path, parallel):
    runs = [
        run(f"r{n}", *Agent().use(*calls, parallel=parallel).answer())
        for n, calls in enumerate(permutations([A, B, C]))
    ]
    first, *others = opened(tmp_path, *runs)
    assert [differences(diff_runs(first, other)) for other in others] == [[]] * 5


def test_the_order_of_separate_steps_matters(tmp_path):
    diff = diff_of(tmp_path, [tool("a", 0, 1), tool("b", 1, 2)], [tool("b", 0, 1), tool("a", 1, 2)])
    assert sorted(row[2] for row in differences(diff)) == ["added", "removed"]


def test_steps_that_overlap_in_one_run_only(tmp_path):
    diff = diff_of(tmp_path, [tool("a", 0, 5), tool("b", 1, 5)], [tool("b", 0, 1), tool("a", 1, 2)])
    assert differences(diff) == []


def test_parallel_sub_agents_in_another_order(tmp_path):
    def helpers(*tasks):
        steps = [step("agent", "helper", at / 10, 9, input=task) for at, task in enumerate(tasks)]
        for parent, task in enumerate(tasks, start=1):
            later = Agent(task).use(("a", task, "x")).answer()
            steps += [one | {"parent_idx": parent, "start": one["start"] + 1, "end": one["end"] + 1} for one in later]
        return steps

    assert differences(diff_of(tmp_path, helpers("north", "south"), helpers("south", "north"))) == []


def test_one_of_several_parallel_calls_changes(tmp_path):
    def searches(*queries):
        return [tool("search", 0, 1, input=query) for query in queries]

    diff = diff_of(tmp_path, searches("one", "two", "three"), searches("uno", "two", "three"))
    assert differences(diff) == [(1, 1, "changed", ("arguments",))]


def test_an_early_change_does_not_mark_later_calls_through_their_history(tmp_path):
    diff = diff_of(
        tmp_path, Agent().use(A).use(B).use(C).answer(), Agent().use(("a", 1, "other")).use(B).use(C).answer()
    )
    assert differences(diff) == [(2, 2, "changed", ("result",)), (3, 3, "changed", ("messages",))]
    assert diff.folds() == [range(6, 8)]
    assert tally(diff) == "2 changed, 6 steps the same"


def test_a_system_prompt_counts_where_it_is_first_sent(tmp_path):
    midway = Agent().use(A)
    midway.messages[0] = said("system", "Be kind.")
    base, start, middle = opened(
        tmp_path,
        run("a", *Agent().use(A).use(B).answer()),
        run("b", *Agent(system="Be kind.").use(A).use(B).answer()),
        run("c", *midway.use(B).answer()),
    )
    assert differences(diff_runs(base, start)) == [(1, 1, "changed", ("messages",))]
    assert differences(diff_runs(base, middle)) == [(3, 3, "changed", ("messages",))]


def test_tools_offered_count_where_they_are_first_sent(tmp_path):
    offered = Agent().use(A).answer()
    for call in (offered[0], offered[2]):
        call["input"]["tools"] = [{"type": "function", "function": {"name": "a"}}]
    assert differences(diff_of(tmp_path, Agent().use(A).answer(), offered)) == [(1, 1, "changed", ("tools",))]


def test_calls_meet_their_counterparts_under_another_model(tmp_path):
    diff = diff_of(tmp_path, Agent().use(A).answer(), Agent(model="gpt-4.1").use(A).answer())
    assert differences(diff) == [(1, 1, "changed", ("model",)), (3, 3, "changed", ("model",))]
    assert row_label(diff, diff.rows[1]) == "chat gpt-4o-mini → chat gpt-4.1"


@pytest.mark.parametrize(("inner", "first"), [("other", 3), ("x", 1)])
def test_runs_part_inside_a_step_before_its_result(tmp_path, inner, first):
    def steps(result, inner):
        inside = [tool("a", 1, 2, parent=1), tool("b", 2, 3, parent=1, output=inner)]
        return [step("agent", "helper", 0, 4, output=result), *inside, tool("c", 5, 6, output=result)]

    assert headline(diff_of(tmp_path, steps("yes", "x"), steps("no", inner))) == f"Differs from step {first}"


def test_a_crashed_run_with_no_top_step_aligns_with_a_whole_one(tmp_path):
    whole = run("a", *Agent().use(A).use(B).answer())
    crashed = [record for record in run("b", *Agent().use(A).steps, status=None) if record.get("idx") != 0]
    diff = diff_runs(*opened(tmp_path, whole, crashed))
    assert [(row.a, row.b) for row in diff.rows if row.change == "same"] == [(1, 0), (2, 1)]


def test_runs_without_content_say_how_little_was_compared(tmp_path):
    diff = diff_of(tmp_path, [llm(), tool("a", 1, 2)], [llm(), tool("a", 1, 2, error="boom")])
    assert differences(diff) == [(2, 2, "changed", ("error",))]
    assert caveat(diff).startswith("No content was recorded in either run")


def test_the_replayed_steps_of_a_fork_meet_their_originals_even_in_a_loop(tmp_path):
    agent = Agent()
    for _ in range(4):
        agent.use(B, A, parallel=True)
    steps = agent.answer()
    replayed = [one | {"start": 0, "end": 0, "replayed": True} for one in steps[:6]]
    call = steps[6] | {"start": 0, "end": 1, "output": steps[-1]["output"]}
    parent, fork = run("a", *steps), run("b", *replayed, call, parent_run_id="a", forked_from_step=7)
    parent[1]["output"], fork[1]["replayed"] = "It is on its way.", True
    a, b = opened(tmp_path, parent, fork)

    diff = diff_runs(a, b)
    assert [tuple(row[:3]) for row in diff.rows[:8]] == [*((idx, idx, "same") for idx in range(7)), (7, 7, "changed")]
    assert {row.change for row in diff.rows[8:]} == {"removed"}
    assert headline(diff) == headline(diff_runs(b, a)) == "Differs from step 7"
    assert caveat(diff) == "B is a fork: its totals leave out the 7 steps it replayed."


def with_twins(steps):
    """Each model call gets a second span around it."""
    calls = [(idx, one) for idx, one in enumerate(steps, start=1) if one["kind"] == "llm"]
    return steps + [
        one | {"parent_idx": idx, "start": one["start"] + 0.1, "end": one["end"] - 0.1} for idx, one in calls
    ]


def test_twins_are_not_calls(tmp_path):
    good, bad = Agent().use(A).use(B).steps, Agent().use(A).use(B).steps
    bad[-1] |= {"output": None, "error": "card expired"}
    diff = diff_of(tmp_path, with_twins(good), bad)
    assert differences(diff) == [(6, 4, "changed", ("result", "error"))]
    assert caveat(diff) == "Calls are compared once. Left out: 2 twin or wrapper spans."


def test_an_error_that_only_a_twin_has_is_the_calls(tmp_path):
    twins = with_twins(Agent().answer())
    twins[0]["error"] = "The reply is not JSON"
    assert differences(diff_of(tmp_path, Agent().answer(), twins)) == [(1, 2, "changed", ("error",))]


def test_a_wrapper_around_a_retry_is_no_difference(tmp_path):
    first, second = Agent().call(said("assistant", "not valid")).answer()
    wrapped = [llm(0, 2, tokens=None), first | {"parent_idx": 1}, second | {"parent_idx": 1}]
    assert differences(diff_of(tmp_path, Agent().answer(), wrapped)) == [(None, 2, "added", ())]


@pytest.mark.parametrize("data", [{"type": "tool", "name": "Drill"}, {"role": "user", "content": "Hello"}])
@pytest.mark.parametrize("key", ["id", "usage"])
def test_the_id_or_usage_in_a_tools_result_is_data(tmp_path, data, key):
    diff = diff_of(tmp_path, *([tool("find", output=data | {key: value})] for value in (17, 99)))
    assert differences(diff) == [(1, 1, "changed", ("result",))]


def test_the_ids_of_messages_in_a_frameworks_state_are_no_difference(tmp_path):
    states = ({"messages": [{"type": "ai", "content": "Hello", "id": one}]} for one in ("m1", "m2"))
    assert differences(diff_of(tmp_path, *([step("other", "node", output=state)] for state in states))) == []


@pytest.mark.parametrize(
    ("name", "old", "new"), [("temperature", 0, 1.9), ("max_tokens", 4000, 5), ("tool_choice", "auto", "none")]
)
def test_a_setting_is_a_difference(tmp_path, name, old, new):
    calls = ([llm(input={"messages": [said("user", "Hello")], name: value})] for value in (old, new))
    assert differences(diff_of(tmp_path, *calls)) == [(1, 1, "changed", ("settings",))]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ({"error": "OverBudget"}, "only B failed"),
        ({"status": "error"}, "only B failed"),
        ({"status": None}, "only B did not finish"),
    ],
)
def test_runs_with_the_same_steps_may_end_differently(tmp_path, ending, expected):
    diff = diff_of(tmp_path, [tool("a")], [tool("a")], **ending)
    assert headline(diff) == f"The steps are the same, but {expected}"


def test_trees_3000_deep(tmp_path):
    def nested(result):
        return [
            step("other", "level", depth, 7000 - depth, parent=depth - 1, output=result) for depth in range(1, 3001)
        ]

    assert headline(diff_of(tmp_path, nested("yes"), nested("no"))) == "Differs from step 3000"


def test_runs_long_enough_to_be_read_in_two_processes(tmp_path):
    steps = [tool("poll", at, at + 1, input=at % 7, output="pending") for at in range(4000)]
    retry = tool("poll", 2000, 2000, input=2000 % 7, error="Timeout")
    diff = diff_of(tmp_path, steps, [*steps[:2000], retry, *steps[2000:]])
    assert differences(diff) == [(None, 2001, "added", ())]
