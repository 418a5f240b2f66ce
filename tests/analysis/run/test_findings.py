from random import Random

import pytest

from loupe_core.analysis.run.calls import calls_of
from loupe_core.analysis.run.findings import context_sizes, costliest_call, repeated_tools, serial_tools, slowest_step
from loupe_core.analysis.traces import find_run
from loupe_core.reports.run import describe_finding
from tests.support.agent_logs import ClaudeSession
from tests.support.conversations import Agent, opened
from tests.support.records import llm, run, step, tool
from tests.support.stores import store_of

THREE = [("a", 1, "x"), ("b", 2, "y"), ("a", 3, "z")]


def test_the_slowest_step_is_not_the_parent_that_waits_nor_the_request_below_it(tmp_path):
    steps = [tool("delegate", 0, 7), llm(1, 5, parent=1), step("other", "POST", 1, 4.9, parent=2), tool("b", 7, 10)]
    [finding] = map(describe_finding, slowest_step(*opened(tmp_path, run("r", *steps))))
    assert (finding.steps, finding.text) == ([2], "chat gpt-4o-mini took 4.00 s, 40.0% of the run.")


def test_time_between_sub_steps_can_be_the_slowest(tmp_path):
    [finding] = map(
        describe_finding, slowest_step(*opened(tmp_path, run("r", llm(0, 1), tool("a", 0.5, 1), llm(9, 10))))
    )
    assert (finding.steps, finding.text) == ([0], "bot took 8.00 s outside its sub-steps, 80.0% of the run.")


def test_the_costliest_call_names_what_has_no_price(tmp_path):
    calls = [llm(0, 1, cost_usd=0.25), llm(1, 2, cost_usd=0.75)]
    whole, partly, none = opened(
        tmp_path, run("a", *calls), run("b", *calls, llm(2, 3, model="home-made")), run("c", llm(model="home-made"))
    )
    assert [(one.steps, one.text) for one in map(describe_finding, costliest_call(whole))] == [
        ([2], "chat gpt-4o-mini cost $0.75, 75.0% of the run's cost.")
    ]
    assert describe_finding(*costliest_call(partly)).text.endswith("75.0% of the known cost (1 call with no price).")
    assert costliest_call(none) == []


def test_serial_calls_save_all_but_the_longest_of_each_reply(tmp_path):
    [found] = opened(tmp_path, run("r", *Agent().use(*THREE).use(*THREE[:2]).answer()))
    [finding] = serial_tools(found, calls_of(found.steps))
    assert (finding.steps, finding.saving_ms) == ([2, 3, 4, 6, 7], (3000 - 1000) + (2000 - 1000))
    assert describe_finding(finding).text == (
        "5 tool calls from 2 replies ran one after another. Running them in parallel would save 3.00 s."
    )


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param(Agent().use(*THREE, parallel=True).answer(), id="already parallel"),
        pytest.param(Agent().use(THREE[0]).use(THREE[1]).answer(), id="a reply each"),
        pytest.param(Agent().use(THREE[0], fails_first=True).answer(), id="a retry"),
        pytest.param([llm(0, 1), tool("a", 1, 2), tool("b", 2, 3)], id="no reply recorded"),
    ],
)
def test_what_is_not_serial(tmp_path, steps):
    [found] = opened(tmp_path, run("r", *steps))
    assert serial_tools(found, calls_of(found.steps)) == []


def test_repeats_need_the_same_tool_and_recorded_equal_arguments(tmp_path):
    calls = [
        ("a", {"x": 1, "y": 2}),
        ("a", {"x": 9, "y": 2}),
        ("b", {"x": 1, "y": 2}),
        ("a", {"y": 2, "x": 1}),
        ("a", '{"x": 1, "y": 2}'),
        *[("unrecorded", None)] * 4,
        *[("twice", {})] * 2,
    ]
    steps = [tool(name, at, at + 1, input=given) for at, (name, given) in enumerate(calls)]
    [finding] = map(describe_finding, repeated_tools(*opened(tmp_path, run("r", *steps))))
    assert (finding.steps, finding.text) == ([1, 4, 5], "a was called 3 times with the same arguments.")


def test_context_sizes_keep_the_largest_call_of_each_stretch(tmp_path):
    sizes = [100, 300, 200, 150, 500]
    calls = [llm(at, at + 1, tokens=(size, 1), cache_read_tokens=size // 2) for at, size in enumerate(sizes)]
    [found] = opened(tmp_path, run("r", *calls, llm(8, 9, tokens=None)))
    assert context_sizes(found.steps, bars=9)["input_tokens"].to_list() == sizes
    assert context_sizes(found.steps, bars=3).rows() == [(2, 300, 150, 2), (3, 200, 100, 2), (5, 500, 250, 1)]


@pytest.mark.parametrize(
    ("beside", "text"),
    [
        (step("other", "http receive", 0, 10), "chat gpt-4o-mini took 6.00 s, 60.0% of the run."),
        (step("other", "resize", 0, 20), "resize took 20.0 s, 100.0% of the run."),
        (tool("crawl", 0, 10), "crawl took 10.0 s, 100.0% of the run."),
    ],
    ids=["a listener", "work that outlasts the calls", "a parallel tool"],
)
def test_a_step_that_only_listens_while_calls_run_is_not_the_slowest(tmp_path, beside, text):
    [finding] = map(
        describe_finding,
        slowest_step(*opened(tmp_path, run("r", beside, llm(0.2, 6.2), tool("a", 1, 2), tool("b", 6.5, 10)))),
    )
    assert finding.text == text


def test_a_wait_in_a_coding_agents_log_is_not_called_work(tmp_path):
    session = ClaudeSession(Random(0))
    rows = session.rows
    session.add(rows, "user", content="go")
    for call in "ab":
        session.add(rows, "assistant", id="m", content=[{"type": "tool_use", "id": call, "name": "Bash", "input": {}}])
    session.tick(60)
    for call in "ab":
        session.add(rows, "user", content=[{"type": "tool_result", "tool_use_id": call, "content": "done"}])
    found = find_run(store_of(tmp_path, [rows]), rows[1]["uuid"])
    assert describe_finding(*slowest_step(found)).text.endswith("any wait for approval or for earlier tools.")
    assert serial_tools(found, calls_of(found.steps)) == []
