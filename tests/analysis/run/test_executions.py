"""A reply's tool calls, each beside the step that ran it."""

import json

import pytest

from loupe_core.analysis.run.calls import calls_of
from loupe_core.analysis.run.detail import asker_of, step_detail
from tests.support.conversations import Agent, opened
from tests.support.records import llm, run, step, tool

PARIS, OSLO = {"city": "Paris"}, {"city": "Oslo"}


def executions(folder, asked, ran):
    """The reply is step 1, and asks with the ids c0, c1 and so on. The steps in `ran` follow from 2."""
    calls = [
        {"id": f"c{at}", "type": "function", "function": {"name": "weather", "arguments": json.dumps(arguments)}}
        for at, arguments in enumerate(asked)
    ]
    tools = [tool("weather", 1 + at / 100, 2, **fields) for at, fields in enumerate(ran)]
    [found] = opened(folder, run("r", llm(output={"role": "assistant", "tool_calls": calls}), *tools))
    return step_detail(found, calls_of(found.steps), 1).executions


@pytest.mark.parametrize(
    "recorded",
    [
        lambda call_id, arguments: {"attributes": {"gen_ai.tool.call.id": call_id}},
        lambda call_id, arguments: {"output": {"type": "tool", "content": "21", "tool_call_id": call_id}},
        lambda call_id, arguments: {"input": arguments},
        lambda call_id, arguments: {"input": repr(arguments)},
        lambda call_id, arguments: {"input": arguments | {"unit": "C"}},
        lambda call_id, arguments: {"input": {"args": [], "kwargs": arguments}},
        lambda call_id, arguments: {"input": arguments["city"]},
    ],
    ids=["id", "id in the result", "arguments", "repr", "a default added", "wrapped", "bare"],
)
def test_parallel_calls_that_ran_in_another_order_keep_their_results(tmp_path, recorded):
    ran = [recorded("c1", OSLO) | {"error": "No station in Oslo"}, recorded("c0", PARIS)]
    found = executions(tmp_path, [PARIS, OSLO], ran)
    assert [(one.idx, one.error, one.is_sure) for one in found] == [(3, None, True), (2, "No station in Oslo", True)]


@pytest.mark.parametrize(
    ("asked", "ran", "expected"),
    [
        ([PARIS, OSLO], [{}, {}], [(2, False), (3, False)]),
        ([PARIS, PARIS], [{"input": PARIS}, {"input": PARIS}], [(2, False), (3, False)]),
        ([PARIS], [{"input": OSLO}], [(2, False)]),
        ([PARIS], [{}], [(2, True)]),
        ([PARIS, OSLO], [{"input": OSLO}], [None, (2, True)]),
    ],
    ids=["nothing recorded", "equal calls", "other arguments", "the only call", "one never ran"],
)
def test_a_match_by_order_alone_is_unsure(tmp_path, asked, ran, expected):
    assert [one and (one.idx, one.is_sure) for one in executions(tmp_path, asked, ran)] == expected


def test_a_retried_call_shows_the_result_that_the_model_got(tmp_path):
    ran = [{"input": PARIS, "error": "Timeout"}, {"input": PARIS, "output": "sunny"}]
    assert executions(tmp_path, [PARIS], ran) == ((3, "sunny", None, True, 1),)


def test_a_tool_call_leads_back_to_the_model_call_that_asked_for_it(tmp_path):
    steps = [*Agent().use(("a", 1, "x")).steps, step("other", "POST", 1.1, 1.9, parent=2), tool("unasked", 2, 3)]
    [found] = opened(tmp_path, run("r", *steps, llm(3, 4), tool("b", 4, 5)))
    askers = [asker_of(found, calls_of(found.steps), idx) for idx in (2, 3, 4, 6)]
    assert askers == [(1, True), (1, True), None, (5, False)]
