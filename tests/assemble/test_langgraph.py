"""Plain Langfuse spans under LangGraph's node `tools` are tools."""

import pytest

from tests.support.spans import assembled, run_of, span


def row(span_id, parent="tools", **fields):
    return span(span_id, parent, **{"format": "langfuse"} | fields)


GRAPH = (row("graph", None), row("tools", "graph"))


def tools(*spans):
    run = run_of(*spans)
    return run["tools"], run["tool_calls"], run["tool_errors"]


def test_the_spans_under_the_node_are_tools_but_not_what_they_run():
    steps = (row("search"), row("weather", error="boom"), row("parse", "weather", error="boom"))
    assert tools(*GRAPH, *steps) == (["search", "weather"], 2, 1)


@pytest.mark.parametrize(
    "name", ["ChannelWrite<tools,messages>", "_write", "RunnableSequence", "tools_condition", "route_tool_responses"]
)
def test_plumbing_is_no_tool(name):
    assert tools(*GRAPH, row("search"), row(name)) == (["search"], 1, 0)


def test_a_node_inside_the_node_is_no_tool():
    assert tools(*GRAPH, row("inner", name="tools"), row("search", "inner")) == (["search"], 1, 0)


@pytest.mark.parametrize("parent", ["tools", "plain"])
def test_a_tool_that_is_marked_is_not_doubled(parent):
    assert tools(*GRAPH, row("plain"), row("search", parent, kind="tool")) == (["search"], 1, 0)


@pytest.mark.parametrize(("scope", "calls"), [("langfuse-sdk", 1), ("my-app", 0), (None, 0)])
def test_only_langfuse_spans_are_read_so(scope, calls):
    assert run_of(span("tools", scope=scope), span("search", "tools", scope=scope))["tool_calls"] == calls


def test_a_node_says_nothing_about_another_run_with_the_same_ids():
    other = (row("tools", None, run="s", name="agent"), row("search", run="s"))
    assert assembled(*GRAPH, row("search"), *other).runs["tool_calls"].to_list() == [1, 0]
