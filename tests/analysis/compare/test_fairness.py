"""Scores, the traffic mix, pairs and power, from a real store to the words of the verdict."""

from datetime import timedelta

import numpy as np
import pytest
from scipy import stats

from loupe_core.analysis.compare import Criteria, behaviour, compare
from loupe_core.analysis.compare.differences import fixed_before_a_run
from loupe_core.errors import LoupeError
from loupe_core.reports.compare.notes import low_power
from tests.support.records import START, llm, run
from tests.support.reports import verdict_json
from tests.support.stores import store_of

CHEAP = llm(0, 0.5, tokens=(200, 20))


def runs(tag, *steps, count=60, prefix="", scores=None, delay=None, **fields):
    """`scores` has, for each name, the values that the runs get in turn."""
    made = []
    for n in range(count):
        records = run(f"{tag}{prefix}-{n}", *steps, tags=[tag], **fields)
        at = {"at": (fields["at"] + delay).isoformat()} if delay else {}
        for name, values in (scores or {}).items():
            if (value := values[n % len(values)]) is not None:
                records.append({"type": "score", "run_id": records[0]["id"], "name": name, "value": value, **at})
        made.append(records)
    return made


def sides(folder, *batches):
    everything = store_of(folder, [one for batch in batches for one in batch])
    return everything.where("tag=a"), everything.where("tag=b")


def judged(folder, *batches, **criteria):
    return verdict_json(compare(*sides(folder, *batches), Criteria(**criteria)))


def test_worse_answers_lead_the_headline_and_the_runs_to_diff(tmp_path):
    both = sides(
        tmp_path,
        runs("a", llm(), scores={"correctness": [0.8, 0.92]}),
        runs("b", CHEAP, scores={"correctness": [0.5, 0.86]}),
    )
    study = behaviour.study(*both, Criteria())
    found = verdict_json(study.comparison)
    assert found["headline"] == "Worse: Answers are worse (correctness 0.86 → 0.68), though 50% faster and 80% cheaper."
    assert (found["quality"], found["metrics"]["score:correctness"]["change"]) == ("worse", pytest.approx(68 / 86 - 1))
    assert study.pairs[-1].candidate["value"] == 0.5


def test_better_answers_at_a_higher_price_read_as_a_trade_off(tmp_path):
    found = judged(
        tmp_path, runs("a", CHEAP, scores={"toxicity": [1, 0]}), runs("b", llm(0, 0.5), scores={"toxicity": [0]})
    )
    assert (found["verdict"], found["quality"]) == ("worse", "better")
    assert found["headline"].startswith(
        "Trade-off: Answers are better (toxicity 50.0% → 0.0%), but 400% more expensive"
    )


def test_without_scores_the_headline_says_so(tmp_path):
    found = judged(tmp_path, runs("a", llm(), scores={"rating": [4]}), runs("b", CHEAP))
    assert (found["verdict"], found["quality"]) == ("better", "not_measured")
    assert found["headline"].endswith("; quality not measured.")


def test_a_score_of_unknown_direction_blocks_better_until_the_settings_give_it(tmp_path):
    batches = runs("a", llm(), scores={"tone v2": [-1, 1]}), runs("b", CHEAP, scores={"tone v2": [1]})
    found = judged(tmp_path, *batches)
    assert (found["verdict"], found["quality"]) == ("inconclusive", "inconclusive")
    assert '[scores."tone v2"] and better = "higher"' in found["metrics"]["score:tone v2"]["note"]
    (tmp_path / "store" / "loupe.toml").write_text('[scores."tone v2"]\nbetter = "lower"')
    assert judged(tmp_path, *batches)["verdict"] == "worse"


def test_a_sure_fall_under_the_margin_blocks_better(tmp_path):
    before, after = ({"accuracy": [value - 0.01, value + 0.01]} for value in (0.9, 0.87))
    found = judged(tmp_path, runs("a", llm(), scores=before, count=200), runs("b", CHEAP, scores=after, count=200))
    assert found["verdict"] == "inconclusive"
    assert found["headline"].startswith("Inconclusive: accuracy fell from 0.90 to 0.87, so it is no clear gain that")


def test_the_latest_runs_are_left_out_while_their_feedback_is_arriving(tmp_path):
    def day(tag, number, values, hours):
        at, delay = START + timedelta(days=number), timedelta(hours=hours)
        return runs(tag, llm(), count=20, prefix=str(number), at=at, delay=delay, scores={"thumbs_up": values})

    # Praise takes two days, and complaints come at once.
    settled = [day("ab"[number >= 5], number, [1], 48) for number in range(10)]
    found = judged(tmp_path, *settled, *(day("b", number, [0, None], 2) for number in (10, 11)))
    assert found["metrics"]["score:thumbs_up"]["candidate"] == 1
    assert any("the latest 40 runs, whose scores are still arriving" in note for note in found["notes"])


def test_a_gate_on_a_misspelt_score_is_an_error(tmp_path):
    with pytest.raises(LoupeError, match="No run has the score 'acuracy'"):
        judged(tmp_path, *(runs(tag, llm(), scores={"accuracy": [1]}) for tag in "ab"), metrics=["score:acuracy"])


def shifted(name, *, slowdown=1):
    """A value whose runs take four times as long goes from a fifth of the runs to four fifths."""
    return [
        runs(tag, llm(0, seconds * factor), count=count, prefix=value, attributes={name: value})
        for tag, factor, counts in (("a", 1, (80, 20)), ("b", slowdown, (20, 80)))
        for value, seconds, count in zip(("small", "large"), (1, 4), counts, strict=True)
    ]


def test_a_tenant_that_grew_is_no_regression_and_the_raw_figure_is_shown(tmp_path):
    found = judged(tmp_path, *shifted("tenant.id"))
    latency = found["metrics"]["latency_p50"]
    assert (latency["change"], latency["raw_change"]) == pytest.approx((0, 3))
    assert (found["adjusted_for"], found["also_changed"]) == (["attr.tenant.id"], [])
    assert "attr.tenant.id=large went from 20% to 80% of the runs" in found["headline"]
    assert judged(tmp_path, *shifted("tenant.id"), adjust=None)["verdict"] == "worse"


def test_the_runs_to_diff_are_of_one_tenant(tmp_path):
    typical, _ = behaviour.study(*sides(tmp_path, *shifted("tenant.id", slowdown=2)), Criteria()).pairs
    assert typical.candidate["value"] == 2 * typical.baseline["value"]


def test_an_attribute_that_may_be_an_effect_is_named_and_adjusted_for_only_when_asked(tmp_path):
    found = judged(tmp_path, *shifted("retried"))
    assert (found["verdict"], found["adjusted_for"]) == ("worse", [])
    assert found["also_changed"] == [{"dimension": "attr.retried", "baseline": "small", "candidate": "large"}]
    assert judged(tmp_path, *shifted("retried"), adjust=("attr.retried",))["metrics"]["latency_p50"][
        "change"
    ] == pytest.approx(0)
    (tmp_path / "store" / "loupe.toml").write_text('[compare]\nadjust = ["attr.retried", "attr.of.another.store"]')
    assert judged(tmp_path, *shifted("retried"))["adjusted_for"] == ["attr.retried"]


def test_a_new_tenant_is_left_out_but_many_small_ones_are_not(tmp_path):
    small = [
        runs(tag, llm(), count=1, prefix=str(n), attributes={"org": f"{tag}{n}"}) for tag in "ab" for n in range(50)
    ]
    found = judged(tmp_path, *small, runs("b", llm(0, 9), attributes={"org": "new"}))
    assert found["metrics"]["latency_p50"]["verdict"] == "no_change"
    assert "Left out: 60 runs with values of attr.org that only the candidate has (new)." in found["notes"]


def test_sides_of_different_tenants_are_compared_as_they_are(tmp_path):
    found = judged(tmp_path, runs("a", llm(), attributes={"plan": "x"}), runs("b", llm(0, 2), attributes={"plan": "y"}))
    assert (found["verdict"], found["adjusted_for"]) == ("worse", [])
    assert any("almost no value of attr.plan in common" in note for note in found["notes"])


def test_which_names_are_fixed_before_a_run():
    fixed = ["tenant.id", "customerTier", "app.feature", "cloud.region", "org_id", "Account Name", "task.id"]
    others = ["task.status", "feature_flag.variant", "retried", "planner", "account.lookup_failed", "id"]
    assert fixed_before_a_run(fixed + others) == [f"attr.{name}" for name in fixed]


def test_pairs_find_what_the_same_runs_cannot_show_without_them(tmp_path):
    random = np.random.default_rng(0)
    before = random.lognormal(1, 1, 30).round(3)
    after = (1.35 * before * random.lognormal(0, 0.25, 30)).round(3)
    batches = [
        runs(tag, llm(0, seconds), count=1, prefix=str(n), attributes={"case": str(n)})
        for tag, times in (("a", before), ("b", after))
        for n, seconds in enumerate(times)
    ]
    both = sides(tmp_path, *batches, runs("b", llm(0, 500), count=1, attributes={"case": "new"}))

    unpaired, paired = compare(*both, Criteria()), compare(*both, Criteria(pair_by="attr.case"))

    assert unpaired.verdict == "inconclusive"
    assert "too little power to fail. It could have missed a rise in median latency" in low_power(unpaired)
    logs = np.log(after / before)
    expected = np.expm1([logs.mean(), *stats.ttest_1samp(logs, 0).confidence_interval(1 - 0.05 * 4 / 14)])
    latency = verdict_json(paired)["metrics"]["latency_p50"]
    assert [latency[key] for key in ("change", "low", "high")] == pytest.approx(expected, rel=1e-3)
    assert (paired.verdict, low_power(paired), paired.candidate_runs) == ("worse", None, 30)
    with pytest.raises(LoupeError, match="no pairs to compare"):
        compare(*both, Criteria(pair_by="tag"))


def test_the_runs_that_are_asked_for_add_up_to_about_the_same_at_any_size(tmp_path):
    def total(count):
        times = np.random.default_rng(count).lognormal(0, 0.4, (2, count))
        batches = (
            runs(tag, llm(0, t), count=1, prefix=str(n))
            for tag, own in zip("ab", times, strict=True)
            for n, t in enumerate(own)
        )
        return count + judged(tmp_path / str(count), *batches)["runs_needed"]

    assert 0.5 < total(5) / total(400) < 2


def test_a_gate_on_a_score_that_could_never_fail_is_an_error(tmp_path):
    both = sides(
        tmp_path, runs("a", llm(), scores={"accuracy": [1], "tone": [1]}), runs("b", llm(), scores={"tone": [0]})
    )
    for name, message in (("accuracy", "No run of the candidate has"), ("tone", "whether a higher 'tone' is better")):
        with pytest.raises(LoupeError, match=message):
            compare(*both, Criteria(metrics=[f"score:{name}"]))


def tasks(tag, call, numbers):
    return [run(f"{tag}{n}", call, tags=[tag], attributes={"case": str(n), "tenant": "xy"[n % 2]}) for n in numbers]


def test_runs_that_crashed_before_they_recorded_their_tenant_or_task_still_count(tmp_path):
    both = sides(
        tmp_path, tasks("a", llm(), range(40)), tasks("b", CHEAP, range(20)), runs("b", CHEAP, count=20, status="error")
    )
    for pair_by in (None, "attr.case"):
        failures = verdict_json(compare(*both, Criteria(pair_by=pair_by)))["metrics"]["failure_rate"]
        assert (failures["candidate"], failures["verdict"]) == (pytest.approx(0.5, abs=0.15), "worse")


def test_tasks_that_are_missing_or_have_not_ended_forbid_better(tmp_path):
    killed = runs("b", CHEAP, count=20, status=None)
    everything = store_of(tmp_path, [*tasks("a", llm(), range(40)), *tasks("b", CHEAP, range(20)), *killed], now=START)
    found = verdict_json(compare(everything.where("tag=a"), everything.where("tag=b"), Criteria(pair_by="attr.case")))
    assert (found["verdict"], found["metrics"]["cost_per_run"]["verdict"]) == ("inconclusive", "better")
    assert "no run for 20 of the baseline's 40 tasks" in found["headline"]
    assert "20 of the candidate's 40 runs, because they have not ended" in found["headline"]


def test_quick_fallbacks_forbid_better(tmp_path):
    refused, new = llm(0, 0.01, model="gpt-4.1-nano", tokens=None, error="refused"), llm(0, 0.5, model="gpt-4.1-nano")
    batches = runs("a", llm()), runs("b", new), runs("b", refused, llm(), prefix="f", count=20)
    everything = store_of(tmp_path, [one for batch in batches for one in batch])
    both = everything.where("model=gpt-4o-mini"), everything.where("model=gpt-4.1-nano")
    found = verdict_json(compare(*both, Criteria(metrics=["latency_p50"])))
    assert (found["verdict"], found["metrics"]["latency_p50"]["verdict"]) == ("inconclusive", "better")
    assert "In 25.0% of the candidate's runs, the first model call failed" in found["headline"]
