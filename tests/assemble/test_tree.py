from tests.support.spans import assembled, root, span, steps_of


def tree(*spans):
    return [(span_id, step["idx"], step["parent_idx"]) for span_id, step in steps_of(*spans).items()]


def test_steps_are_numbered_by_start_time():
    spans = (span("late", "root", 5, 6), span("inner", "early", 3, 4), span("early", "root", 1, 9), root())
    assert tree(*spans) == [("root", 0, None), ("early", 1, 0), ("inner", 2, 1), ("late", 3, 0)]


def test_each_run_is_numbered_from_zero():
    steps = assembled(
        *(span(name, parent, run=run) for run in "xy" for name, parent in (("a", None), ("b", "a")))
    ).steps
    assert steps.select("run_id", "idx", "parent_idx").rows() == [
        ("x", 0, None),
        ("x", 1, 0),
        ("y", 0, None),
        ("y", 1, 0),
    ]


def test_a_child_with_a_slow_clock_still_follows_its_parent():
    assert tree(span("child", "root", 0, 1), root(start=5)) == [("root", 0, None), ("child", 1, 0)]


def test_of_two_steps_that_start_together_the_shorter_is_first():
    assert [name for name, *_ in tree(root(), span("a", "root", 1, 5), span("b", "root", 1, 1))] == ["root", "b", "a"]


def test_the_sources_numbering_settles_ties():
    spans = [
        span(name, parent, sequence=i) for i, (name, parent) in enumerate(zip("zyxw", [None, *"zyz"], strict=True))
    ]
    assert tree(*spans) == [("z", 0, None), ("y", 1, 0), ("x", 2, 1), ("w", 3, 0)]


def test_orphans_and_the_earliest_step_of_a_cycle_are_roots():
    spans = (span("a", "b", 1), span("b", "a", 2), span("below", "b", 0), span("self", "self", 4), span("lost", "?", 5))
    assert tree(*spans) == [("a", 0, None), ("b", 1, 0), ("below", 2, 1), ("self", 3, None), ("lost", 4, None)]


def test_a_tree_3000_deep():
    steps = assembled(*(span(f"s{i}", f"s{i - 1}" if i else None, -i, tokens=(1, 1)) for i in range(3000))).steps
    assert steps["parent_idx"].to_list() == [None, *range(2999)]
    assert steps["input_tokens"].sum() == 1


def test_a_missing_or_early_end_is_no_duration():
    steps = steps_of(root(), span("open", "root", 1, None), span("backwards", "root", 3, 2))
    assert [step["duration_ms"] for step in steps.values()] == [10_000, 0, 0]
