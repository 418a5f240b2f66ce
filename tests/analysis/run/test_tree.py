import pytest

from loupe_core.analysis.run.critical_path import critical_path
from loupe_core.analysis.run.tree import tree
from loupe_core.reports.diff import compare_totals
from loupe_core.reports.run import describe_totals
from tests.support.conversations import opened
from tests.support.records import llm, run, step, tool


def test_rows_are_in_preorder_with_totals_of_all_below(tmp_path):
    # gpt-4o-mini: 1,000 in at $0.15 and 100 out at $0.60 a million is $0.00021.
    [found] = opened(
        tmp_path,
        run(
            "r",
            step("agent", "left", 1, 9),
            step("agent", "right", 2, 9),
            llm(3, 4, parent=1),
            llm(4, 5, parent=2, model="home-made", tokens=(7, 3)),
            tool("fetch", 5, 6, parent=1, error="boom"),
            step("retrieval", "embed", 6, 7, parent=1, model="text-embedding-3-small", input_tokens=1_000_000),
        ),
    )
    rows = tree(found.steps).to_dict(as_series=False)
    assert rows["idx"] == [0, 1, 3, 5, 6, 2, 4]
    assert rows["depth"] == [0, 1, 2, 2, 2, 1, 2]
    assert rows["descendants"] == [6, 3, 0, 0, 0, 1, 0]
    assert rows["errors_below"] == [1, 1, 0, 0, 0, 0, 0]
    assert rows["total_tokens"] == [1110, 1100, 1100, None, None, 10, 10]
    assert rows["total_cost_usd"] == pytest.approx([0.02021, 0.02021, 0.00021, None, 0.02, None, None])
    assert rows["unpriced_calls"] == [1, 0, 0, 0, 0, 1, 1]


def test_a_tree_3000_deep(tmp_path):
    nested = [step("other", "level", depth, 7000 - depth, parent=depth - 1) for depth in range(1, 3000)]
    [found] = opened(tmp_path, run("r", *nested, llm(3000, 3001, parent=2999)))
    rows = tree(found.steps)
    assert rows["depth"][-1] == 3000
    assert set(rows["total_tokens"]) == {1100}
    assert {segment.idx for segment in critical_path(found.steps)} == set(range(3001))


@pytest.mark.parametrize(
    ("steps", "path"),
    [
        pytest.param([llm(0, 2), tool("a", 3, 5)], [(1, 0, 2), (0, 2, 3), (2, 3, 5)], id="a gap is the parent's"),
        pytest.param(
            [llm(0, 1), tool("quick", 1, 2), tool("slow", 1.5, 6), llm(6, 7)],
            [(1, 0, 1), (0, 1, 1.5), (3, 1.5, 6), (4, 6, 7)],
            id="only the slower of parallel calls",
        ),
        pytest.param(
            [tool("outer", 0, 9), llm(2, 5, parent=1)], [(1, 0, 2), (2, 2, 5), (1, 5, 9)], id="through a child"
        ),
        pytest.param(
            [llm(0, 2), tool("late", 2, 6, parent=1), llm(6, 7)],
            [(1, 0, 2), (2, 2, 6), (3, 6, 7)],
            id="a child that outlasts its parent",
        ),
        pytest.param([llm(0, 2.001), tool("a", 2, 4)], [(1, 0, 2), (2, 2, 4)], id="a rough clock"),
    ],
)
def test_critical_path(tmp_path, steps, path):
    [found] = opened(tmp_path, run("r", *steps))
    assert [(idx, start / 1000, end / 1000) for idx, start, end in critical_path(found.steps)] == path


def test_a_run_with_no_steps_yet(tmp_path):
    [found] = opened(tmp_path, run("r", status=None)[:1])
    assert tree(found.steps).is_empty()
    assert critical_path(found.steps) == []
    assert [total.text for total in describe_totals(found).values()] == ["0 ms", "–", "0", "0", "0", "0", "–", "–"]


def test_no_change_is_stated_for_a_cost_that_is_incomplete(tmp_path):
    a, b, c, d = opened(
        tmp_path,
        run("a", llm(0, 2)),
        run("b", llm(0, 1), llm(1, 3)),
        run("c", llm(0, 2, model="home-made")),
        run("d", llm(0, 1), llm(1, 2), llm(2, 3, tokens=None)),
    )

    def compared(other, label):
        return next((one.b.text, one.b.note, one.change) for one in compare_totals(a, other) if one.a.label == label)

    assert compared(b, "Duration") == ("3.00 s", "", "+50%")
    assert compared(b, "Cost") == ("$0.00042", "", "+100%")
    assert compared(c, "Cost") == ("no price", "1 call with no price", "")
    assert compared(d, "Cost") == ("$0.00042 + unknown", "1 call with no token counts", "")
