"""The demo and the samples hold what they promise."""

from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from loupe_core import detect_format, import_any, open_store
from loupe_core.demo import write_demo
from tests.support.cli import loupe

SAMPLES = Path(__file__).parents[2] / "samples"


def test_any_moment_of_a_month_gives_the_same_two_months_before(tmp_path):
    for day in (1, 31):
        write_demo(tmp_path / str(day), now=datetime(2027, 1, day, tzinfo=UTC))
    first, last = ({path.name: path.read_bytes() for path in folder.iterdir()} for folder in tmp_path.iterdir())
    assert first == last
    assert {name[-13:-6] for name in first} == {"2026-11", "2026-12"}
    assert {detect_format(data) for data in first.values()} == {"otlp", "langfuse", "sdk"}


def test_every_run_is_labelled_and_every_feature_has_an_example(demo_store):
    runs, steps = open_store(demo_store).runs().collect(), open_store(demo_store).steps().collect()
    assert runs["tags"].list.contains("synthetic").all()
    assert set(runs["agent"]) == {"support-bot", "code-reviewer", "market-researcher"}
    assert set(runs["outcome"]) == {"ok", "recovered", "failed", "unfinished"}
    assert set(steps["left_out"]) == {None, "twin"}
    assert set(steps.filter("unpriced")["model"]) == {"fernhill-audit-8b"}
    assert set(steps.filter(pl.col("cache_read_tokens") > 0)["agent"]) == {"code-reviewer"}
    assert steps.filter(kind="retrieval")["input_tokens"].sum() > 0
    assert runs.filter(agent="support-bot")["model"].value_counts()["count"].min() >= 1000


def test_the_swap_is_a_trade_off_and_is_not_blamed_for_the_key_and_the_canary_is_worse(demo_store):
    canary, swap = loupe("swaps", "--json", "--store", demo_store).json
    assert (swap["from_model"], swap["to_model"], swap["date"]) == ("gpt-4.1-mini", "gpt-4.1", "2026-11-03")
    assert {swap["metrics"][name]["verdict"] for name in ("cost_per_run", "latency_p50", "latency_p95")} == {"worse"}
    assert (swap["quality"], swap["headline"][:9]) == ("better", "Trade-off")
    assert [(one["date"], one["tool"]) for one in swap["incidents"]] == [("2026-11-21", "issue_refund")]
    assert (canary["agent"], canary["kind"], canary["quality"]) == ("code-reviewer", "rollout", "worse")


def test_it_has_attributes_prompts_sessions_and_scores(demo_store):
    store = open_store(demo_store)
    runs = store.runs().with_columns(team=pl.col("attributes").map.get("team")).collect()
    assert set(runs["team"]) == {"support", "platform", "marketing"}
    assert set(store.steps().collect()["prompt"]) == {None, "support@v12", "brief@2", "brief@3"}
    assert set(store.scores().collect()["name"]) == {"correctness", "thumbs_up", "helpfulness", "faithfulness"}
    assert runs.filter(agent="support-bot")["session"].value_counts()["count"].max() >= 4


def test_the_samples_are_one_synthetic_run_each():
    found = {}
    for path in SAMPLES.glob("*.json*"):
        [trace] = import_any(path.read_bytes())
        assert "synthetic" in trace.run.tags
        found[path.name] = (detect_format(path.read_bytes()), len(trace.steps))
    expected = {"otlp.json": ("otlp", 7), "langfuse.json": ("langfuse", 7), "loupe.jsonl": ("sdk", 9)}
    assert found == expected | {"30-steps.jsonl": ("sdk", 30)}
