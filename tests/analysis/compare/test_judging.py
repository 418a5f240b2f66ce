from datetime import timedelta

import pytest
from statsmodels.stats.proportion import confint_proportions_2indep

from loupe_core import Filter
from loupe_core.analysis.compare import Criteria, behaviour, compare
from loupe_core.errors import LoupeError
from loupe_core.reports.compare import comparison_blocks, tables
from loupe_core.reports.compare.headline import headline
from loupe_core.reports.render.markdown import markdown
from tests.support.records import llm, run, step, tool
from tests.support.reports import verdict_json
from tests.support.stores import NOW, store_of


def runs(tag, *steps, count=60, prefix="", **fields):
    return [run(f"{tag}{prefix}-{n}", *steps, tags=[tag], **fields) for n in range(count)]


def sides(folder, *batches):
    everything = store_of(folder, [one for batch in batches for one in batch])
    return everything.where(Filter(tag="a")), everything.where(Filter(tag="b"))


def judged(folder, *batches, **criteria):
    return compare(*sides(folder, *batches), Criteria(**criteria))


def pairs(both):
    return behaviour.study(*both, Criteria()).pairs


def metric(comparison, name):
    return verdict_json(comparison)["metrics"][name]


def test_each_metric_has_the_value_worked_out_by_hand(tmp_path):
    before = runs("a", llm(0, 2), tool("find"))
    after = runs("b", llm(0, 3), llm(), tool("find"), count=45)
    failed = runs("b", llm(0, 3), llm(), tool("find", error="down"), count=15, prefix="x", status="error")
    found = verdict_json(judged(tmp_path, before, after, failed))
    call = 1000 * 0.15e-6 + 100 * 0.6e-6
    assert {name: [one["baseline"], one["candidate"], one["change"]] for name, one in found["metrics"].items()} == {
        "latency_p50": pytest.approx([2, 3, 0.5]),
        "latency_p95": pytest.approx([2, 3, 0.5]),
        "cost_per_run": pytest.approx([call, 2 * call, 1]),
        "tokens_per_run": pytest.approx([1100, 2200, 1]),
        "steps_per_run": pytest.approx([3, 4, 1 / 3]),
        "failure_rate": pytest.approx([0, 0.25, 0.25]),
        "tool_error_rate": pytest.approx([0, 0.25, 0.25]),
    }
    assert found["verdict"] == found["tools"]["find"]["tool_error_rate"]["verdict"] == "worse"
    assert found["tools"]["find"]["tool_latency"]["verdict"] == "no_change"


@pytest.mark.parametrize(
    ("call", "names", "reason"),
    [
        (llm(model="in-house"), ["cost_per_run"], "no known price"),
        (llm(tokens=None), ["cost_per_run", "tokens_per_run"], "no usage"),
    ],
)
@pytest.mark.parametrize("lacking", ["a", "b"])
def test_a_side_with_gaps_does_not_look_cheaper(tmp_path, call, names, reason, lacking):
    found = judged(tmp_path, *(runs(tag, llm(), call if tag == lacking else llm()) for tag in "ab"))
    assert found.verdict == "inconclusive"
    for name in names:
        one = metric(found, name)
        assert (one["verdict"], one["change"], one["runs_needed"]) == ("inconclusive", None, None)
        assert one["baseline" if lacking == "a" else "candidate"] is None
        assert reason in one["note"]
    assert "cannot be judged" in str(headline(found))


def test_a_candidate_that_costs_more_despite_its_gaps_is_worse(tmp_path):
    found = judged(tmp_path, runs("a", llm()), runs("b", llm(), llm(), llm(model="in-house")))
    assert (metric(found, "cost_per_run")["verdict"], metric(found, "cost_per_run")["high"]) == ("worse", None)


def test_neither_a_failed_call_nor_one_in_its_parents_total_is_a_gap(tmp_path):
    total = step("agent", "helper", model="gpt-4o-mini", input_tokens=1000, output_tokens=100)
    after = runs("b", total, llm(tokens=None, parent=1), llm(tokens=None, model="in-house", error="refused"), count=80)
    found = judged(tmp_path, runs("a", llm(), count=80), after)
    assert metric(found, "cost_per_run")["verdict"] == metric(found, "tokens_per_run")["verdict"] == "no_change"


def test_a_metric_with_nothing_to_measure_gives_no_verdict_and_blocks_none(tmp_path):
    both = sides(tmp_path, runs("a", count=800), runs("b", count=800))
    found = compare(*both, Criteria())
    assert found.verdict == "no_change"
    for name in ("cost_per_run", "tokens_per_run", "tool_error_rate"):
        assert (metric(found, name)["verdict"], metric(found, name)["change"]) == ("inconclusive", None)
    assert compare(*both, Criteria(metrics=["tool_error_rate"])).verdict == "inconclusive"


def test_from_free_to_paid_is_worse_though_there_is_no_ratio(tmp_path):
    found = judged(tmp_path, runs("a", llm(model="own", cost_usd=0)), runs("b", llm()))
    assert (metric(found, "cost_per_run")["verdict"], metric(found, "cost_per_run")["change"]) == ("worse", None)
    assert "Cost per run rose from $0.00 to $0.00021" in str(headline(found))


def test_a_few_runs_are_inconclusive_and_ask_for_more(tmp_path):
    found = judged(tmp_path, runs("a", llm(0, 1), count=3), runs("b", llm(0, 2), count=1))
    assert (found.verdict, metric(found, "latency_p50")["high"]) == ("inconclusive", None)
    assert f"about {found.runs_needed:,} more runs per side" in str(headline(found))


def test_a_bound_that_says_nothing_is_no_bound(tmp_path):
    sizes = {"a": (100, 9000), "b": (100, 200, 9000, 20_000)}
    batches = [runs(tag, llm(tokens=(size, 0)), count=1, prefix=str(size)) for tag in sizes for size in sizes[tag]]
    cost = metric(judged(tmp_path, *batches), "cost_per_run")
    assert (cost["change"], cost["high"]) == (pytest.approx(29_300 / 4 / 4550 - 1), None)


@pytest.mark.parametrize("tools", [0, 1, 3])
def test_every_metric_of_every_tool_shares_the_chance_of_a_false_alarm(tmp_path, tools):
    calls = [llm(), *(tool(f"tool-{n}") for n in range(tools))]
    failed = runs("b", *calls, count=10, prefix="x", status="error")
    found = judged(tmp_path, runs("a", *calls), runs("b", *calls, count=50), failed)
    # The failure rate has 4 of the metrics' 14 shares. Each tool has 2 more, and all tools together at most 4.
    expected = confint_proportions_2indep(10, 60, 0, 60, method="newcomb", alpha=0.05 * 4 / (14 + min(4, 2 * tools)))
    assert len(found.results) == 7 + 2 * tools
    assert (metric(found, "failure_rate")["low"], metric(found, "failure_rate")["high"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("baseline", "failed", "verdict"),
    [(300, 4, "worse"), (5, 4, "worse"), (300, 2, "inconclusive"), (3, 3, "inconclusive")],
)
def test_a_few_runs_that_crash_are_never_better_and_are_worse_if_the_exact_test_says_so(
    tmp_path, baseline, failed, verdict
):
    crashed = runs("b", llm(0, 0.1, tokens=(10, 1)), count=failed, status="error")
    found = judged(tmp_path, runs("a", llm(), count=baseline), crashed)
    assert metric(found, "failure_rate")["low"] > 0
    assert (found.verdict, metric(found, "failure_rate")["verdict"]) == (verdict, verdict)


@pytest.mark.parametrize(("seconds", "verdict"), [(0.004, "inconclusive"), (0.4, "worse")])
def test_a_slower_tool_decides_unless_it_is_by_milliseconds(tmp_path, seconds, verdict):
    before, after = runs("a", llm(), tool("find", 0, 0.002)), runs("b", llm(), tool("find", 0, seconds))
    assert judged(tmp_path, before, after).verdict == verdict


def test_an_agent_on_one_side_only_is_left_out_and_named(tmp_path):
    found = judged(tmp_path, runs("a", llm()), runs("b", llm()), runs("b", llm(0, 50), prefix="x", agent="slow"))
    assert (metric(found, "latency_p50")["change"], found.candidate_runs) == (0, 60)
    assert verdict_json(found)["notes"][0] == "Left out: 60 runs of agents that only the candidate has (slow)."


def test_each_agent_is_compared_with_itself_in_whatever_order_they_come(tmp_path):
    sizes = {"quick": 1, "middle": 4, "slow": 16}
    batches = [
        runs(tag, llm(0, sizes[agent], tokens=(1000 * sizes[agent], 0)), count=count, prefix=str(place), agent=agent)
        for tag, order in (("a", sizes), ("b", reversed(sizes)))
        for place, (agent, count) in enumerate(zip(order, (10, 20, 60), strict=True))
    ]
    found = judged(tmp_path, *batches)
    assert [metric(found, name)["change"] for name in ("latency_p50", "cost_per_run")] == pytest.approx([0, 0])


def test_sides_with_no_agent_in_common_are_compared_as_they_are(tmp_path):
    found = judged(tmp_path, runs("a", llm(0, 2), agent="v1"), runs("b", llm(0, 1), agent="v2"))
    assert (found.verdict, metric(found, "latency_p50")["change"]) == ("better", -0.5)
    assert "no agent in common" in verdict_json(found)["notes"][0]


def test_forks_and_runs_in_flight_are_left_out_but_a_crash_is_a_failure(tmp_path):
    forks = runs("b", llm(0, 9), prefix="fork", parent_run_id="a-0", forked_from_step=1)
    flying = runs("b", llm(0, 9), prefix="now", status=None, at=NOW - timedelta(minutes=5))
    crashed = runs("b", llm(0, 9), prefix="old", status=None)
    found = judged(tmp_path, runs("a", llm()), runs("b", llm()), forks, flying, crashed)
    assert metric(found, "latency_p95")["candidate"] == 1
    assert metric(found, "failure_rate")["candidate"] == pytest.approx(0.5)
    assert verdict_json(found)["notes"][-1].startswith("Left out: 120 runs.")


def test_a_side_of_nothing_but_forks_is_compared(tmp_path):
    assert judged(tmp_path, runs("a", llm()), runs("b", llm(), parent_run_id="a-0")).candidate_runs == 60


def test_a_side_whose_runs_are_all_left_out_says_why(tmp_path):
    with pytest.raises(LoupeError, match=r"The candidate has no run to compare: .* still be running"):
        judged(tmp_path, runs("a"), runs("b", status=None, at=NOW))


def test_names_from_traces_stay_text_in_markdown(tmp_path):
    named = tool("a|b ![x](http://h.example) @team <i> :x:")
    text = markdown(
        comparison_blocks(judged(tmp_path, runs("a", named, count=2), runs("b", named, count=2)), title="t")
    )
    assert "| a\\|b \\!\\[x\\](http:\u2060//h.example) @\u2060team \\<i\\> :\u2060x: error rate |" in text


def test_behaviour_shows_the_tool_mix_and_only_the_causes_that_are_new(tmp_path):
    def limited(model):
        return llm(model=model, tokens=None, error=f"Rate limit reached for {model}")

    before = runs("a", llm(), limited("gpt-4o"), tool("find"), count=5)
    after = runs("b", llm(tokens=(1000, 150)), limited("gpt-4.1-mini"), tool("ask"), tool("ask", error="no"), count=5)
    both = sides(tmp_path, before, after)
    found = behaviour.study(*both, Criteria())
    assert [row[:3] for row in tables.habits_table(found.habits).texts()] == [
        ["Steps", "4.00", "5.00"],
        ["Output tokens", "100.00", "150.00"],
        ["Tool calls", "1.00", "2.00"],
        ["Calls of ask", "0.00", "2.00"],
        ["Calls of find", "1.00", "0.00"],
    ]
    assert found.latency.select("baseline", "candidate").sum().row(0) == pytest.approx((1, 1))
    assert found.new_causes.select("name", "signature", "count").rows() == [("ask", "no", 5)]


def test_pairs_have_the_same_request_whatever_the_system_prompt(tmp_path):
    def asking(name, question):
        messages = [{"role": "system", "content": name}, {"role": "user", "content": question}]
        return run(name, llm(input={"messages": messages}), tags=[name[0]])

    both = sides(tmp_path, [asking("a1", "Hi"), asking("a2", "Why?"), asking("b1", "Why?"), asking("b2", "How?")])
    assert [(one.baseline["id"], one.candidate["id"], one.input) for one in pairs(both)] == [("a2", "b1", "Why?")]


def test_without_inputs_the_pairs_are_a_typical_and_a_slow_run(tmp_path):
    both = sides(tmp_path, [run(f"{tag}{n}", llm(0, 1 + n), tags=[tag]) for tag in "ab" for n in range(21)])
    assert [(one.baseline["id"], one.candidate["id"]) for one in pairs(both)] == [("a10", "b10"), ("a10", "b19")]


def test_a_long_headline_names_failures_then_speed_then_cost(tmp_path):
    found = judged(tmp_path, runs("a", llm(), count=120), runs("b", llm(0, 2), llm(), count=120, status="error"))
    assert str(headline(found)) == (
        "Worse: More runs fail (0.0% → 100.0%), runs are 100% slower and 100% more expensive (100% more tokens); "
        "quality not measured."
    )


def test_better_does_not_hide_what_is_worse_outside_the_gate(tmp_path):
    found = judged(tmp_path, runs("a", llm(0, 2)), runs("b", llm(tokens=(500, 600))), metrics=["latency_p50"])
    assert str(headline(found)) == (
        "Better: Runs are 50% faster; no gated metric is shown to be worse; quality not measured. "
        "Outside the gate, runs are 107% more expensive."
    )


def test_better_says_that_the_cost_is_unknown(tmp_path):
    found = judged(tmp_path, runs("a", llm(0, 2)), runs("b", llm(model="in-house")))
    assert "nothing is shown to be worse, but cost per run cannot be judged" in str(headline(found))


def test_a_seldom_called_tool_asks_for_runs_and_not_for_calls(tmp_path):
    calling = [runs(tag, tool("find"), count=10) for tag in "ab"]
    others = [runs(tag, llm(), count=90, prefix="x") for tag in "ab"]
    always, seldom = (
        verdict_json(judged(tmp_path / name, *batches))["tools"]["find"]["tool_error_rate"]["runs_needed"]
        for name, batches in (("always", calling), ("seldom", calling + others))
    )
    assert seldom == pytest.approx(10 * always, rel=0.05)
