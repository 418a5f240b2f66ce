import json
import re
import subprocess
import sys
from datetime import timedelta

import pytest

from loupe_core import ingest
from tests.benchmarks import workload
from tests.support.cli import loupe
from tests.support.records import START, llm, run
from tests.support.stores import store_of

MONTHS = ("--baseline", "until=2026-11-01", "--candidate", "since=2026-11-01")


def workload_store(folder, *options):
    arguments = [folder / "traces", "--runs", "3000", "--no-content", "--format", "jsonl", *options]
    subprocess.run([sys.executable, workload.__file__, *arguments], check=True, capture_output=True)
    ingest(folder / "traces", folder / "store")
    return "--store", folder / "store"


@pytest.fixture(scope="module")
def slower(tmp_path_factory):
    return workload_store(tmp_path_factory.mktemp("slower"))


def test_the_workload_has_one_swap_and_it_is_slower(slower):
    result = loupe("swaps", *slower, "--json")
    [swap] = result.json
    facts = [swap[key] for key in ("agent", "from_model", "to_model", "date", "verdict")]
    assert (result.status, facts) == (0, ["support-bot", "gpt-4o-mini", "gpt-4.1-mini", "2026-11-01", "worse"])
    assert swap["metrics"]["latency_p50"]["verdict"] == "worse"

    again = loupe("compare", *slower, "--baseline", swap["baseline"], "--candidate", swap["candidate"], "--json").json
    assert again["metrics"] == swap["metrics"]


def test_without_the_slowdown_only_the_price_closes_the_gate(tmp_path):
    store = workload_store(tmp_path, "--slowdown", "1")
    result = loupe("swaps", *store, "--json", "--fail-on-regression")
    assert result.status == 1
    assert [name for name, one in result.json[0]["metrics"].items() if one["verdict"] == "worse"] == ["cost_per_run"]
    assert loupe("swaps", *store, "--fail-on-regression", "--metric", "latency_p50,latency_p95").status == 0


def test_the_gate_closes_on_worse_alone(slower):
    def gated(*options):
        result = loupe("compare", *slower, *options, "--fail-on-regression", "--json")
        return result.status, result.json["verdict"]

    latency = ("--where", "agent=support-bot", "--metric", "latency_p50")
    assert gated(*MONTHS, *latency) == (1, "worse")
    assert (
        gated(*MONTHS, *latency, "--margin", "80%") == gated(*MONTHS, *latency, "--margin", "0.8") == (0, "no_change")
    )
    assert gated("--baseline", MONTHS[3], "--candidate", MONTHS[1], *latency) == (0, "better")
    assert gated(*MONTHS, "--where", "agent=researcher") == (0, "inconclusive")


@pytest.mark.parametrize(
    ("days", "where", "status"),
    [("aaaaaaa", "", 0), ("aaaaabb", "", 1), ("aaaaabbbbbaaaaa", "", 1), ("aaaaabbbbbaaaaa", "since=2026-11-08", 0)],
    ids=["no swap", "provisional", "rolled back", "the rollback alone"],
)
def test_every_swap_that_is_listed_can_close_the_gate(tmp_path, days, where, status):
    calls = {"a": llm(), "b": llm(0, 2, model="gpt-4.1")}
    store_of(
        tmp_path,
        [
            run(f"{d}-{n}", calls[model], at=START + timedelta(days=d))
            for d, model in enumerate(days)
            for n in range(12)
        ],
    )
    assert loupe("swaps", "--store", tmp_path / "store", "--where", where, "--fail-on-regression").status == status


def test_a_filter_that_matches_no_run_is_not_reported_as_free_of_swaps(slower):
    result = loupe("swaps", *slower, "--where", "agent=suport-bot")
    assert (result.out, result.err.startswith("No run matches")) == ("", True)


@pytest.mark.parametrize(("where", "status"), [("agent=suport-bot", 2), ("agent=support-bot,since=2026-12-15", 0)])
def test_a_misspelt_agent_does_not_pass_the_gate_but_a_quiet_period_does(slower, where, status):
    assert loupe("swaps", *slower, "--where", where, "--fail-on-regression").status == status


def test_json_has_null_for_a_missing_bound(slower):
    days = ("--baseline", "until=2026-10-02", "--candidate", "since=2026-11-30")
    document = json.loads(loupe("compare", *slower, *days, "--json").out, parse_constant=pytest.fail)
    assert document["metrics"]["latency_p95"]["high"] is None


def test_text_and_markdown_carry_the_verdict_and_its_limit(slower):
    text, markdown = loupe("swaps", *slower).out, loupe("swaps", *slower, "--markdown").out
    for output in (text, markdown):
        assert re.search(r"Worse: Runs are \d+% slower", output)
        assert "cannot rule out other things that changed" in output
    assert "| Metric | Baseline | Candidate | Change | Interval | Unweighted | Verdict |\n| --- | ---: |" in markdown
    assert "No model swap was found" in loupe("swaps", *slower, "--where", "agent=researcher").out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--baseline", "agent=researcher", "--candidate", "since=2026-11-01"), "and the candidate overlap"),
        (("--baseline", "agent=researcher", "--candidate", "tag=none"), "No run matches the candidate (tag=none)"),
        ((*MONTHS, "--metric", "speed"), "no metric 'speed'"),
        ((*MONTHS, "--margin", "10"), "write 10%"),
        ((*MONTHS, "--margin", "1"), "write 1% or, if you mean it, 100%"),
        ((*MONTHS, "--margin", "nan"), "above zero"),
        ((*MONTHS, "--margin", "wide"), "not a share"),
        ((*MONTHS, "--json", "--markdown"), "choose one"),
    ],
)
def test_what_cannot_be_compared_gets_one_line(slower, options, words):
    result = loupe("compare", *slower, *options, "--fail-on-regression")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert words in result.err
