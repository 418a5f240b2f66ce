from unittest.mock import ANY

import pytest

from tests.support.cli import loupe
from tests.support.conversations import Agent
from tests.support.records import llm, run, tool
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


def test_a_run_with_no_steps(command):
    assert "unfinished" in command("show", "empty").out
    assert "4 added" in command("diff", "empty", "mon").out


@pytest.mark.parametrize("arguments", [("show", "nope"), ("diff", "mon", "nope", "--json")])
def test_an_unknown_run_is_one_line_and_status_2(command, arguments):
    result = command(*arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert "'nope'" in result.err
