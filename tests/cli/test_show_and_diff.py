import json
from unittest.mock import ANY

import pytest

from tests.support.cli import loupe
from tests.support.conversations import Agent
from tests.support.otel import otlp_span, request
from tests.support.records import llm, run, tool, write
from tests.support.stores import store_of


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    store_of(
        folder,
        [
            run("monday", *Agent().use(("track", 1, "found")).answer("It ships on Monday.")),
            run("friday", *Agent().use(("track", 1, "found"), fails_first=True).answer("It ships on Friday.")),
            run("sunday", *Agent().use(("track", 1, "found")).answer("It ships on \x1b[2JSunday.")),
            run(
                "odd",
                llm(0, 1, model="home-made"),
                tool("\x1b[31mred", 1, 4, error="two\nlines"),
                llm(3, 4, replayed=True),
            ),
            run(
                "crashed", *Agent().use(("track", 1, "found")).answer("It ships on Monday."), error="OverBudget: ZEBRA"
            ),
            run("declined", *Agent().use(("charge", 1, "ok"), fails_first=True).steps[:2], error="Timeout"),
            run(
                "facts",
                llm(0, 1, attributes={"gen_ai.prompt.name": "support", "gen_ai.prompt.version": "v7"}),
                llm(1, 2, unbilled="cached"),
                tool("reset", -1e8, -1e8 + 60),
                attributes={"tenant": "acme"},
            ),
            run("empty", status=None)[:1],
        ],
    )
    return lambda *arguments: loupe(*arguments, "--store", folder / "store")


def test_show_prints_a_tree_with_nothing_priced_at_zero_and_no_escapes(command):
    out = command("show", "od").out
    assert [" ".join(line.split()) for line in out.splitlines()[4:8]] == [
        "0 bot agent ######################## 4.00 s 1,100 no price",
        "1 | chat home-made llm ######.................. 1.00 s 1,100 no price",
        r"2 | \x1b[31mred tool ......################## 3.00 s error: two lines",
        "3 | chat gpt-4o-mini llm ..................###### 1.00 s not counted: replayed",
    ]
    assert "\x1b" not in out


def test_show_json_has_the_content(command):
    shown = command("show", "mon", "--json").json
    assert shown["run"]["id"] == "monday"
    assert [step["idx"] for step in shown["steps"]] == [0, 1, 2, 3]
    assert shown["steps"][3]["output"] == {"role": "assistant", "content": "It ships on Monday."}


def test_diff_json(command):
    rows = [(0, 0, "same"), (1, 1, "same"), (None, 2, "added"), (2, 3, "same"), (3, 4, "changed")]
    result = command("diff", "mon", "fri", "--json")
    assert result.status == 0
    assert result.json == {
        "identical": False,
        "first_difference": {"a": None, "b": 2},
        "rows": [{"a": a, "b": b, "change": change} for a, b, change in rows],
        "missing_input": ANY,
    }
    same = command("diff", "mon", "mon", "--json").json
    assert (same["identical"], same["first_difference"]) == (True, None)


def test_diff_prints_the_first_difference_word_by_word(command):
    out = command("diff", "mon", "sun").out
    assert "Differs from step 3: 1 changed, 3 steps the same." in out
    assert r"result: It ships on [-Monday-]{+\x1b[2JSunday+}." in out


def test_the_error_of_a_run_is_in_show_search_and_the_diff(command):
    out = command("show", "crashed").out
    assert "Errors 1" in out
    assert "Error: OverBudget: ZEBRA\nNo step recorded this error." in out
    assert command("show", "crashed", "--json").json["run"]["error"] == "OverBudget: ZEBRA"
    assert [one["error"] for one in command("runs", "--search", "zebra", "--json").json] == ["OverBudget: ZEBRA"]
    assert "error: {+OverBudget: ZEBRA+}" in command("diff", "mon", "crashed").out
    diff = command("diff", "mon", "crashed", "--json").json
    assert (diff["identical"], diff["first_difference"]) == (False, {"a": None, "b": None})


def test_show_says_where_the_error_began(command):
    assert "It began in charge, at step 2. The model asked for this tool call in step 1." in command("show", "dec").out


def test_show_has_attributes_prompts_cached_answers_and_wrong_clocks(command):
    out = command("show", "facts").out
    for text in ("Attributes: tenant=acme", "prompt: support@v7", "1 call answered from a cache", "(wrong clock)"):
        assert text in out
    assert "Left out of the duration: 1 step with a wrong clock" in out
    assert "Slowest: step 2, chat gpt-4o-mini took 1.00 s, 50" in out


def test_a_failed_call_in_two_traces_is_one_error_and_names_the_run_that_counts_it(tmp_path):
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
    for letter, scope in (("a", "framework"), ("b", "client")):
        span = otlp_span(call, traceId=letter * 32, status={"code": 2, "message": "HTTP 429"})
        (tmp_path / f"{scope}.json").write_text(json.dumps(request(span, scope=scope, resource={"service.name": "s"})))
    assert loupe("ingest", *tmp_path.glob("*.json")).status == 0
    assert [(one["count"], one["example"]["run_id"]) for one in loupe("failures", "--json").json] == [(1, "a" * 32)]
    assert f"1 call recorded twice, and counted in run {'a' * 32}." in loupe("show", "bbb").out


def test_a_store_without_content_keeps_a_runs_error_as_it_keeps_a_steps(tmp_path):
    traces = write(tmp_path / "runs.jsonl", run("r", tool("find", input="secret", error="Timeout"), error="gave up"))
    assert loupe("ingest", traces, "--no-content").status == 0
    shown = loupe("show", "r", "--json").json
    assert (shown["run"]["error"], shown["steps"][1]["error"], shown["steps"][1]["input"]) == (
        "gave up",
        "Timeout",
        None,
    )


def test_a_run_with_no_steps(command):
    assert "unfinished" in command("show", "empty").out
    assert "4 added" in command("diff", "empty", "mon").out


@pytest.mark.parametrize("arguments", [("show", "nope"), ("diff", "mon", "nope", "--json")])
def test_an_unknown_run_is_one_line_and_status_2(command, arguments):
    result = command(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert "'nope'" in result.err
