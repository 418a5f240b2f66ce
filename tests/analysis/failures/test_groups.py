from datetime import date, timedelta

import pytest

from loupe_core import Filter
from loupe_core.analysis.failures.groups import failures
from loupe_core.reports.failures import footnotes
from tests.support.cli import loupe
from tests.support.records import START, llm, run, step, tool
from tests.support.stores import store_of

DOWN = "TimeoutError: no answer after 30 s"


def on(day, name, *steps, **fields):
    return run(name, *steps, at=START + timedelta(days=day), **fields)


def helper(error=None, **fields):
    return step("agent", "helper", 0, 5, error=error, **fields)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([helper(DOWN), tool("find", parent=1, error=DOWN)], {"find": 1}),
        ([helper("ToolError: find failed: no answer after 30 s"), tool("find", parent=1, error=DOWN)], {"find": 1}),
        ([helper("error"), tool("find", parent=1, error=DOWN)], {"find": 1}),
        ([helper(DOWN), helper(parent=1), helper(parent=2), tool("find", parent=3, error=DOWN)], {"find": 1}),
        ([helper(DOWN), helper(DOWN, parent=1), tool("find", parent=2, error=DOWN)], {"find": 1}),
        ([helper("gave up"), tool("find", parent=1, error=DOWN)], {"helper": 1, "find": 1}),
        ([helper("ValueError: parse error"), tool("find", parent=1, error="error")], {"helper": 1, "find": 1}),
        ([tool("find", 0, 5, error=DOWN), tool("find", 1, 2, error=DOWN)], {"find": 2}),
        ([helper(DOWN), helper(), tool("find", parent=2, error=DOWN)], {"helper": 1, "find": 1}),
        ([llm(error=DOWN), llm(parent=1, error="refused")], {"chat gpt-4o-mini": 1}),
        ([tool("find", error=DOWN, replayed=True)], {}),
        ([helper(DOWN), helper("error", parent=1), tool("find", parent=2, error=DOWN)], {"find": 1}),
        ([helper("gave up after 10 turns"), tool("find", parent=1, error="KeyError: 0")], {"helper": 1, "find": 1}),
        ([helper("工具调用失败订单不存在"), tool("find", parent=1, error="订单不存在")], {"find": 1}),
    ],
    ids=[
        *("same", "wrapped", "wordless", "through quiet steps", "chain", "own error", "wordless child"),
        *("parallel", "cousin", "twin", "replayed", "through a wordless step", "part of a word", "no spaces"),
    ],
)
def test_an_error_is_counted_once_where_it_arose(tmp_path, steps, expected):
    groups = failures(store_of(tmp_path, [run("r", *steps)])).groups
    assert dict(groups.select("name", "count").iter_rows()) == expected


def test_the_command_gives_counts_times_and_an_example_most_frequent_first(tmp_path):
    twice = on(2, "b", llm(), tool("find", 1, 2, error="no order 2"), tool("find", 2, 3, error="no order 33"))
    store_of(tmp_path, [on(0, "a", tool("find", error="no order 1"), tool("ask", error="no order 1")), twice])
    first, second = loupe("failures", "--store", tmp_path / "store", "--json").json
    assert first == {
        "kind": "tool",
        "name": "find",
        "signature": "no order <n>",
        "count": 3,
        "runs": 2,
        "first_seen": "2026-11-02T09:00:00Z",
        "last_seen": "2026-11-04T09:00:02Z",
        "new": False,
        "standout": None,
        "example": {"run_id": "b", "idx": 3, "message": "no order 33"},
    }
    assert (second["name"], second["count"]) == ("ask", 1)
    assert "▄▁▇" in loupe("failures", "--store", tmp_path / "store").out
    assert loupe("failures", "--store", tmp_path / "store", "--where", "agent=nobody", "--json").json == []


def new(selection):
    return failures(selection).groups.filter("new")["signature"].sort().to_list()


def test_a_cause_is_new_only_against_earlier_runs_of_its_agent(tmp_path):
    runs = [
        on(0, "a", tool("find", error="old")),
        on(10, "b", tool("find", error="old"), tool("find", error="middle")),
        on(30, "c", tool("find", error="late")),
        on(30, "d", tool("ask", error="first ever"), agent="newcomer"),
    ]
    everything = store_of(tmp_path, runs)
    assert new(everything.between(date(2026, 11, 5), None)) == ["late", "middle"]
    assert new(everything) == ["late"]
    only_early = everything.where(Filter(since="2026-11-01", until="2026-11-14"))
    assert new(only_early) == []
    assert "no earlier data" in footnotes(failures(only_early))[0]


def test_a_trend_covers_only_the_days_with_data(tmp_path):
    everything = store_of(tmp_path, [on(0, "a", tool("find", error="no")), on(2, "b")])
    report = failures(everything.between(date(2000, 1, 1), date(9000, 1, 1)))
    assert report.daily(report.groups.row(0, named=True))["count"].to_list() == [1, 0, 0]


def test_a_steady_cause_has_a_flat_trend_though_its_bars_differ_in_days(tmp_path):
    everything = store_of(tmp_path, [on(day, f"r{day}", tool("find", error="no")) for day in range(31)])
    assert failures(everything).groups["trend"].to_list() == [[1] * 15]


def test_causes_that_differ_only_in_their_last_words_stay_apart_in_the_terminal(tmp_path):
    errors = [tool("find", error="Max retries exceeded. " * 10 + end) for end in ("Refused", "No such host")]
    store_of(tmp_path, [run("a", *errors)])
    out = loupe("failures", "--store", tmp_path / "store").out
    assert (out.count("Refused\n"), out.count("No such host\n")) == (1, 1)


def test_a_run_that_fails_with_no_failed_step_is_mentioned(tmp_path):
    report = failures(store_of(tmp_path, [run("a", status="error"), run("b", status=None), run("c")]))
    assert (report.groups.height, report.unexplained_runs) == (0, 2)


@pytest.mark.parametrize(
    ("steps", "error", "expected"),
    [
        ([tool("find")], "OverBudget: 12 calls", [("run", "bot", "OverBudget: <n> calls", 1)]),
        ([tool("find", error="no")], "gave up", [("run", "bot", "gave up", 1), ("tool", "find", "no", 1)]),
        ([tool("find", error="no order")], "no order", [("tool", "find", "no order", 1)]),
        ([tool("find", error="no order")], "ToolError: find: no order", [("tool", "find", "no order", 1)]),
    ],
    ids=["between steps", "after another error", "passed up", "wrapped"],
)
def test_the_error_of_a_run_is_a_cause_unless_it_comes_from_a_step(tmp_path, steps, error, expected):
    report = failures(store_of(tmp_path, [run("r", *steps, error=error)]))
    assert report.groups.select("kind", "name", "signature", "idx").rows() == expected
    assert report.unexplained_runs == 0


def test_a_run_that_failed_before_its_first_step_is_a_cause(tmp_path):
    start, _, end = run("r", error="no API key")
    store_of(tmp_path, [[start, end]])
    [cause] = loupe("failures", "--store", tmp_path / "store", "--json").json
    assert cause["example"] == {"run_id": "r", "idx": None, "message": "no API key"}
    assert "no API key" in loupe("failures", "--store", tmp_path / "store").out


def test_a_cause_was_first_seen_when_it_began_not_when_the_period_did(tmp_path):
    runs = [on(day, f"r{day}", tool("find", error="no")) for day in (0, 10, 12)]
    groups = failures(store_of(tmp_path, runs).between(date(2026, 11, 10), None)).groups
    assert groups.select("count", "first_seen", "last_seen").rows() == [(2, START, START + timedelta(days=12))]
