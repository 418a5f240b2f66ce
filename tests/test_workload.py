"""The benchmarks' synthetic traces give the same, right numbers in every format."""

import statistics

import pytest

from tests.benchmarks.workload import ENCODERS, RATES, make_runs, write_traces
from tests.support.cli import loupe

RUNS = 150


@pytest.mark.parametrize("format", ENCODERS)
def test_totals_cost_and_p95_are_those_of_the_runs_before_encoding(tmp_path, format):
    totals = write_traces(tmp_path / "traces", runs=RUNS, runs_per_file=100, format=format, seed=7, slowdown=2)
    runs = list(make_runs(RUNS, seed=7, slowdown=2, turns=None, content=True))
    calls = [step for run in runs for step in run.steps if step.model]
    cost = sum(count * rate for call in calls for count, rate in zip(call.tokens, RATES[call.model], strict=True)) / 1e6
    seconds = [(run.steps[0].end - run.steps[0].start).total_seconds() for run in runs]

    assert loupe("ingest", tmp_path / "traces").status == 0
    summary = loupe("summary", "--json").json

    assert {key: summary[key] for key in totals} == totals
    assert summary["cost_usd"] == pytest.approx(cost)
    assert summary["run_seconds"]["p95"] == pytest.approx(statistics.quantiles(seconds, n=20, method="inclusive")[-1])
