"""The values that runs and steps get for attributes, sub-agents and prompts."""

from loupe_core.schema import attributes
from tests.support.spans import call, root, run_of, span, steps_of


def packed(**values):
    return attributes.pack(values.items())


def test_a_run_takes_each_attribute_from_the_step_nearest_its_top():
    run = run_of(
        span("", record="trace", attributes=packed(a="trace row")),
        root(attributes=packed(a="top", b="top"), resource_attributes=packed(b="resource", e="resource", f="resource")),
        span("late", "root", start=5, attributes=packed(b="child", c="late child", d="late child")),
        span("early", "root", start=1, attributes=packed(c="early child")),
        span("deep", "early", start=1, attributes=packed(d="deep", e="deep")),
        span("orphan", "missing", start=-1, attributes=packed(b="orphan")),
    )
    expected = {"a": "trace row", "b": "top", "c": "early child", "d": "late child", "e": "deep", "f": "resource"}
    assert run["attributes"] == expected


def test_a_run_without_attributes_has_an_empty_map():
    assert run_of(root())["attributes"] == {}


def test_any_text_can_be_a_name_or_a_value():
    odd = {"a b=c,d": 'x"y\nz', "marks": "1\x1e2\x1f3", "half": "\ud83d", "long": "x" * 257, "empty": ""}
    expected = {"a b=c,d": 'x"y\nz', "marks": "1 2 3", "half": "?", "long": attributes.TOO_LONG}
    assert run_of(root(attributes=packed(**odd)))["attributes"] == expected


def test_a_run_says_when_the_limit_cut_its_attributes():
    def many(prefix, count):
        return attributes.pack((f"{prefix}{n}", "x") for n in range(count))

    assert attributes.CUT not in run_of(root(attributes=many("a", 128)))["attributes"]
    for spans in (
        [root(attributes=many("a", 500))],
        [root(attributes=many("a", 128)), call("c", attributes=many("b", 9))],
    ):
        assert run_of(*spans)["attributes"].keys() == {f"a{n}" for n in range(128)} | {attributes.CUT}


def test_a_step_belongs_to_the_nearest_agent_above_it_unless_that_is_the_runs_own():
    spans = [
        root(agent="planner"),
        call("own call"),
        span("writer", "root", kind="agent", name="invoke_agent writer"),
        span("loop", "writer"),
        call("writer's call", "loop", provider="openai"),
        span("critic", "loop", kind="agent", agent="critic"),
        call("critic's call", "critic", provider="anthropic"),
        span("back", "critic", kind="agent", agent="planner"),
        call("planner's call", "back"),
    ]
    assert {name: step["subagent"] for name, step in steps_of(*spans).items() if step["subagent"]} == {
        **dict.fromkeys(("writer", "loop", "writer's call"), "writer"),
        **dict.fromkeys(("critic", "critic's call"), "critic"),
    }
    run = run_of(*spans)
    assert (run["subagents"], run["providers"], run["prompts"]) == (["critic", "writer"], ["anthropic", "openai"], [])


def test_a_call_takes_its_prompt_from_above_or_from_its_twin():
    spans = [
        root(),
        span("chain", "root", prompt="outer@1"),
        call("inherits", "chain"),
        call("has its own", "chain", start=3, end=4, prompt="own@2"),
        call("twin", start=5, end=8, scope="a", prompt="twin@3"),
        call("counted", start=6, end=7, scope="b"),
    ]
    prompts = {name: step["prompt"] for name, step in steps_of(*spans).items() if step["counted"] and step["prompt"]}
    assert prompts == {"inherits": "outer@1", "has its own": "own@2", "counted": "twin@3"}
    assert run_of(*spans)["prompts"] == ["outer@1", "own@2", "twin@3"]
