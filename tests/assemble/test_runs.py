import pytest

from tests.support.spans import assembled, call, root, run_of, span, steps_of

BAD_TOOL = span("t", "root", kind="tool", error="boom")


def marker(record, **fields):
    return span("", format="sdk", record=record, **fields)


@pytest.mark.parametrize(
    ("spans", "outcome", "status"),
    [
        ([root(), call("a")], "ok", "ok"),
        ([root(), BAD_TOOL], "recovered", "error"),
        ([root(error="boom")], "failed", "error"),
        ([call("a"), call("b")], "unfinished", "ok"),
        ([call("a")], "unfinished", "ok"),
        ([root(end=None), call("a")], "unfinished", "ok"),
        ([root(parent="web"), BAD_TOOL], "recovered", "error"),
        ([root(), call("a", "missing")], "ok", "ok"),
        ([call("a", None, error="429"), call("b", None, 3, 4)], "recovered", "error"),
        ([root(format="sdk")], "unfinished", "error"),
        ([root(format="sdk", error="caught"), marker("run_end")], "recovered", "ok"),
        ([root(format="sdk"), marker("run_end", error="error")], "failed", "error"),
        ([marker("run_start", end=None)], "unfinished", "error"),
    ],
)
def test_outcome_and_status(spans, outcome, status):
    run = run_of(*spans)
    assert (run["outcome"], run["status"]) == (outcome, status)


@pytest.mark.parametrize(
    ("spans", "agent"),
    [
        ([root(agent="inner", run_name="checkout")], "checkout"),
        ([root(agent="outer"), span("sub", "root", kind="agent", agent="inner")], "outer"),
        ([root(name="planner"), span("sub", "root", kind="agent", agent="inner")], "planner"),
        ([root(name="invoke_agent"), call("c", agent="named below")], "named below"),
        ([root(name="Agent workflow"), span("sub", "root", kind="agent", agent="travel")], "travel"),
        ([root(name="POST /chat", kind="other"), span("sub", "root", kind="agent", agent="inner")], "inner"),
        ([call("job", None, end=9), call("a", "job"), call("b", "job", start=3, end=4)], "job"),
        ([call("chat gpt-4o", None, service="shop"), *(call(one, "chat gpt-4o") for one in "ab")], "shop"),
        ([root(name="invoke_agent planner", service="shop")], "planner"),
        ([call("chat gpt-4o", None, service="shop")], "shop"),
        ([call("chat gpt-4o", None, service="shop", run_name="chat gpt-4o")], "shop"),
        ([call("generation", None, run_name="summarise")], "summarise"),
        ([call("chat gpt-4o", None)], "unknown"),
    ],
)
def test_the_agent_survives_a_model_swap(spans, agent):
    assert run_of(*spans)["agent"] == agent


@pytest.mark.parametrize("name", ["execute_tool lookup", "running tool: lookup", "tool.lookup", "lookup.tool"])
def test_a_tool_is_named_without_its_operation(name):
    step = steps_of(span("t", kind="tool", name=name))["t"]
    assert (step["tool"], step["name"]) == ("lookup", name)


def test_a_trace_row_names_a_run_but_makes_none():
    row = span("", format="langfuse", record="trace", start=-100, run_name="billing", tags=["prod"], user="u1")
    assert assembled(row).runs.is_empty()
    run = run_of(row, root(format="langfuse", user="u2", tags=["beta", "prod"]))
    assert (run["name"], run["tags"], run["user"]) == ("billing", ["prod", "beta", "langfuse"], "u1")
    assert run["duration_ms"] == 10_000


def test_the_main_model_is_that_of_most_calls():
    calls = [call(str(i), start=i, end=i + 1, request_model=model) for i, model in enumerate("baab" + "a")]
    assert run_of(root(), *calls)["model"] == "a"


def test_a_run_of_only_other_steps_is_trivial():
    assert run_of(span("GET /health"))["trivial"]
    assert not run_of(span("root"), call("a"))["trivial"]


@pytest.mark.parametrize("records", [[], [span("a", record="log")], [span("", format="langfuse", record="trace")]])
def test_records_that_make_no_run_give_empty_tables(records):
    assert [table.height for table in assembled(*records)] == [0, 0]
