import pytest

from tests.support.spans import call, root, run_of, span, steps_of


def totals(*spans):
    run = run_of(*spans)
    return run["llm_calls"], run["total_input_tokens"], run["total_output_tokens"]


def test_the_innermost_of_nested_calls_counts_and_takes_what_it_lacks():
    steps = steps_of(
        root(),
        call("framework", start=1, end=6, response_model="gpt-4o-2024-08-06", reported_cost_usd=0.5),
        span("http", "framework", 1, 6),
        call("gateway", "http", 2, 5, tokens=(100, 11), cache_read_tokens=64),
        call("client", "gateway", 3, 4),
    )

    client = steps["client"]
    assert (client["counted"], client["output_tokens"], client["cache_read_tokens"]) == (True, 10, 64)
    assert (client["model"], client["reported_cost_usd"]) == ("gpt-4o-2024-08-06", 0.5)
    for twin in (steps["framework"], steps["gateway"]):
        assert (twin["counted"], twin["left_out"], twin["twin_of"]) == (False, "twin", client["idx"])
        assert (twin["input_tokens"], twin["reported_cost_usd"]) == (None, None)


def test_a_call_that_knows_nothing_of_the_cache_takes_its_twins_whole_input():
    outer = call("outer", start=1, end=4, tokens=(1020, 10), cache_read_tokens=1000)
    inner = steps_of(root(), outer, call("inner", "outer", 2, 3, tokens=(20, 10)))["inner"]
    assert (inner["input_tokens"], inner["cache_read_tokens"]) == (1020, 1000)


def test_a_twin_that_wrote_zeros_takes_the_real_counts():
    assert totals(root(), call("outer", end=4), call("inner", "outer", 2, 3, tokens=(0, 0))) == (1, 100, 10)


@pytest.mark.parametrize(
    ("other", "calls"),
    [
        ({"scope": "b", "call_id": "x", "tokens": (100, 11)}, 1),
        ({"scope": "b"}, 1),
        ({"scope": "b", "call_id": "y"}, 2),
        ({"scope": "b", "tokens": (100, 11)}, 2),
        ({"scope": "a", "call_id": "x"}, 2),
        ({"scope": "b", "call_id": "x", "start": 5, "end": 6}, 2),
        ({"scope": "b", "call_id": "x", "parent": "elsewhere"}, 2),
    ],
    ids=["same id", "equal counts", "other id", "other counts", "same scope", "one after the other", "no siblings"],
)
def test_siblings_are_twins_only_when_everything_agrees(other, calls):
    first = call("first", start=1, end=5, scope="a", call_id="x")
    assert totals(root(), first, call("second", **{"start": 2, "end": 4, **other}))[:2] == (calls, 100 * calls)


def test_the_shorter_sibling_has_the_last_word():
    longer = call("longer", start=1, end=5, scope="a", call_id="x", tokens=(100, 11))
    assert totals(root(), longer, call("shorter", start=2, end=4, scope="b", call_id="x")) == (1, 100, 10)


def test_a_fan_out_that_is_recorded_twice_keeps_its_size():
    fan = [call(f"{scope}{i}", start=1 + i / 10, end=5, scope=scope) for scope in "ab" for i in range(3)]
    assert totals(root(), *fan) == (3, 300, 30)


def test_without_scopes_only_a_response_id_makes_twins():
    assert totals(root(), call("judge 1"), call("judge 2"))[0] == 2
    assert totals(root(), call("chat", call_id="x"), call("messages.create", call_id="x"))[0] == 1


def test_failed_siblings_are_twins_only_for_one_model():
    failed = {"tokens": None, "error": "429"}
    assert totals(root(), call("a", scope="a", **failed), call("b", scope="b", **failed))[0] == 1
    assert totals(root(), call("a", scope="a", **failed), call("b", scope="b", request_model="o3", **failed))[0] == 2


def test_a_wrapper_around_sibling_twins_is_their_twin_too():
    steps = steps_of(
        root(),
        call("outer", start=1, end=9, cache_read_tokens=50, scope="framework"),
        call("a", "outer", 2, 8, scope="a"),
        call("b", "outer", 3, 7, scope="b"),
    )
    assert [name for name, step in steps.items() if step["kind"] == "llm" and step["counted"]] == ["b"]
    assert steps["b"]["cache_read_tokens"] == 50


def test_a_wrapper_of_several_calls_is_no_call():
    spans = (root(), call("loop", end=9, tokens=(200, 20)), call("a", "loop", 2, 3), call("b", "loop", 4, 5))
    assert totals(*spans) == (2, 200, 20)
    assert steps_of(*spans)["loop"]["left_out"] == "wrapper"


def test_a_parents_total_is_dropped_when_anything_below_reports():
    spans = (root(tokens=(100, 10), reported_cost_usd=1.0), span("chain", "root"), call("a", "chain"))
    assert totals(*spans) == (1, 100, 10)
    top = steps_of(*spans)["root"]
    assert (top["counted"], top["left_out"], top["reported_cost_usd"]) == (True, "totals", None)


def test_a_parents_total_stands_when_nothing_below_reports_and_is_priced_by_their_model():
    spans = (root(tokens=(300, 30)), call("a", tokens=None), call("b", start=3, end=4, tokens=None))
    assert totals(*spans) == (2, 300, 30)
    assert steps_of(*spans)["root"]["model"] == "gpt-4o"


def test_an_embedding_below_does_not_cancel_a_chat_total():
    embedding = call("embed", kind="retrieval", tokens=(5000, None))
    assert totals(root(tokens=(300, 30)), embedding) == (0, 300, 30)


def test_nested_embedding_spans_are_one_call():
    outer, inner = (call(name, parent, kind="retrieval") for name, parent in (("outer", None), ("inner", "outer")))
    assert [step["input_tokens"] for step in steps_of(outer, inner).values()] == [None, 100]


def test_a_model_that_a_tool_calls_is_another_call():
    assert totals(root(), call("a", end=9), span("tool", "a", 2, 8, kind="tool"), call("b", "tool", 3, 4)) == (
        2,
        200,
        20,
    )


@pytest.mark.parametrize(("inner_id", "calls"), [("call_1", 1), ("call_2", 2), (None, 2)])
def test_a_tool_inside_a_tool_counts_unless_it_has_the_same_call_id(inner_id, calls):
    outer = span("outer", "root", kind="tool", call_id="call_1")
    assert run_of(root(), outer, span("inner", "outer", kind="tool", call_id=inner_id))["tool_calls"] == calls


def test_a_tool_call_that_is_recorded_twice_fails_if_either_record_says_so():
    outer = span("outer", "root", kind="tool", call_id="c", error="boom")
    run = run_of(root(), outer, span("inner", "outer", kind="tool", call_id="c"))
    assert (run["tool_calls"], run["tool_errors"]) == (1, 1)


def test_a_tool_fails_when_a_stage_of_that_call_does():
    stage = span("execution", "tool", call_id="c", error="exit 1")
    run = run_of(root(), span("tool", "root", kind="tool", call_id="c"), stage)
    assert (run["tool_calls"], run["tool_errors"]) == (1, 1)


def test_replayed_steps_add_nothing():
    run = run_of(root(), call("a", replayed=True), span("t", "root", kind="tool", error="x", replayed=True), call("b"))
    assert (run["llm_calls"], run["total_input_tokens"], run["tool_calls"], run["outcome"]) == (1, 100, 0, "ok")


def test_the_copy_that_ends_last_wins():
    copies = [call("a", end=end, tokens=(100, out)) for end, out in ((None, 1), (4, 159), (3, 80))]
    assert totals(root(), *copies) == (1, 100, 159)


def test_a_later_export_without_usage_does_not_lose_it():
    bare = call("a", tokens=None, request_model=None, updated_at=2 * 10**15)
    step = steps_of(root(), call("a", cache_read_tokens=64), bare)["a"]
    assert (step["model"], step["input_tokens"], step["cache_read_tokens"]) == ("gpt-4o", 100, 64)


def test_the_cost_of_an_early_copy_is_not_put_on_later_counts():
    early = call("a", end=2, tokens=(100, 1), reported_cost_usd=0.01)
    assert steps_of(root(), early, call("a", end=3, tokens=(100, 900)))["a"]["reported_cost_usd"] is None


@pytest.mark.parametrize(
    ("outer", "expected"),
    [
        ({"tokens": (101, 11), "cache_read_tokens": 64, "reasoning_tokens": 4}, (100, 10)),
        ({"tokens": (164, 14), "cache_read_tokens": 64, "reasoning_tokens": 4}, (164, 14)),
        ({"tokens": (901, 10), "cache_write_tokens": 800}, (900, 10)),
    ],
    ids=["a twin that is off by one", "parts left out", "a part that cannot fit"],
)
def test_a_twins_parts_change_the_whole_only_where_they_were_left_out(outer, expected):
    assert totals(root(), call("outer", end=4, **outer), call("inner", "outer", 2, 3)) == (1, *expected)


def test_a_wrapper_of_retries_is_the_twin_of_the_one_that_was_answered():
    failures = [call(f"try {at}", "outer", at, at + 1, tokens=None, error="429") for at in (1, 2)]
    spans = (root(), call("outer", end=9, cache_read_tokens=64), *failures, call("answer", "outer", 4, 5))
    assert totals(*spans) == (3, 100, 10)
    assert steps_of(*spans)["answer"]["cache_read_tokens"] == 64


@pytest.mark.parametrize("successors", [1, 2])
def test_the_agent_that_a_call_hands_over_to_is_no_part_of_that_call(successors):
    handoff = span("execute_tool transfer_to_agent", "first", 2, 3)
    later = [call(f"later {at}", "next", 4 + at, 5 + at, tokens=(7, 1)) for at in range(successors)]
    spans = (root(), call("first", end=9), handoff, span("next", "first", 3, 9, kind="agent"), *later)
    assert totals(*spans) == (1 + successors, 100 + 7 * successors, 10 + successors)


def test_a_total_is_dropped_though_the_span_between_it_and_its_calls_is_missing():
    assert totals(root(tokens=(100, 10)), call("a", "lost")) == (1, 100, 10)


@pytest.mark.parametrize(
    ("inner", "calls"),
    [({"scope": "mcp"}, 1), ({"scope": "agents"}, 2), ({"scope": "mcp", "tool": "fetch"}, 2)],
    ids=["recorded again", "recursion", "another tool"],
)
def test_without_call_ids_the_same_tool_from_another_instrumentation_is_one_call(inner, calls):
    outer = span("outer", "root", kind="tool", name="execute_tool search", scope="agents", call_id="c")
    nested = span("inner", "outer", kind="tool", **{"tool": "search"} | inner)
    assert run_of(root(), outer, nested)["tool_calls"] == calls


@pytest.mark.parametrize(("name", "errors"), [("claude_code.tool.execution", 1), ("GET", 0)])
def test_without_call_ids_a_tools_execution_is_known_by_its_name(name, errors):
    tool = span("tool", "root", kind="tool", name="claude_code.tool")
    assert run_of(root(), tool, span("below", "tool", name=name, error="exit 1"))["tool_errors"] == errors


def test_a_later_export_with_only_the_cost_does_not_lose_the_tokens():
    priced = call("a", tokens=None, reported_cost_usd=0.5, updated_at=2 * 10**15)
    step = steps_of(root(), call("a"), priced)["a"]
    assert (step["input_tokens"], step["reported_cost_usd"]) == (100, 0.5)


def test_parallel_calls_stay_two_when_one_comes_from_an_export_without_scopes():
    assert totals(root(), call("a", name="chat", scope="openai"), call("b", name="chat", format="langfuse"))[0] == 2


def test_a_tool_call_that_is_recorded_twice_costs_once():
    tool = {"kind": "tool", "call_id": "c", "reported_cost_usd": 0.5}
    steps = steps_of(span("outer", **tool), span("inner", "outer", **tool))
    assert [step["reported_cost_usd"] for step in steps.values()] == [None, 0.5]


def test_a_recorded_scope_is_kept_over_the_name_of_a_convention():
    recorded = [call("a", name="chat", scope="framework"), call("b", name="chat", scope="client")]
    exported_again = [call(span_id, name="chat", end=3, scope="convention:langfuse") for span_id in "ab"]
    assert totals(root(), *exported_again) == (2, 200, 20)
    assert totals(root(), *recorded, *exported_again) == (1, 100, 10)
