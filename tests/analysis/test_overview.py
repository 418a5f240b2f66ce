from datetime import UTC, date, datetime, timedelta

import pytest

from loupe_core import ingest
from loupe_core.analysis import overview
from loupe_core.analysis.periods import Period, extent, trend
from loupe_core.reports.documents import as_json
from loupe_core.reports.summary import SummaryReport, caveats
from tests.support.records import START, llm, run, tool
from tests.support.stores import selection_of, store_of

ONE_CALL_USD = 1000 * 0.15e-6 + 100 * 0.60e-6


def test_summary(tmp_path):
    runs = [run(f"r{seconds}", llm(0, seconds), tool("search", 0, seconds / 10)) for seconds in (1, 2, 3, 4)]
    runs.append(run("bad", llm(0, 10, model="acme-7b"), tool("search", error="timeout"), status="error"))

    summary = as_json(SummaryReport(store_of(tmp_path, runs)).document())

    assert (summary["runs"], summary["steps"], summary["input_tokens"]) == (5, 15, 5000)
    assert summary["run_seconds"] == {"p50": 3, "p95": pytest.approx(4 + 0.8 * 6)}
    assert summary["cost_by_model"] == {"gpt-4o-mini": pytest.approx(4 * ONE_CALL_USD), "acme-7b": None}
    assert (summary["unpriced_calls"], summary["failure_rate"]) == (1, 0.2)
    assert (summary["tool_calls"], summary["tool_errors"]) == ({"search": 5}, {"search": 1})


def test_a_model_call_of_no_length_is_counted_but_not_timed(tmp_path):
    selection = store_of(tmp_path, [run("r", llm(0, 4), llm(5, 5), llm(6, 6), llm(7, 7, model="acme-7b"))])
    found = overview.model_latency(selection).select("model", "calls", "p50_ms").rows()
    assert found == [("acme-7b", 1, None), ("gpt-4o-mini", 3, 4000)]


def test_spend_that_is_all_unpriced_is_not_zero(tmp_path):
    assert SummaryReport(store_of(tmp_path, [run("r", llm(model="acme-7b"))])).document().cost_usd is None


def test_a_tools_commonest_error_ignores_its_numbers(tmp_path):
    errors = ["timeout after 1 s", "timeout after 2 s", "timeout after 3 s", "denied", "denied", None]
    selection = store_of(tmp_path, [run("r", tool("fine"), *(tool("search", error=error) for error in errors))])
    first, second = overview.failing_tools(selection).iter_rows(named=True)
    assert (first["tool"], first["calls"], first["failures"], first["failure_rate"]) == ("search", 6, 5, 5 / 6)
    assert (first["common_error"], second["common_error"]) == ("timeout after <n> s", None)


def test_a_health_check_is_counted_but_has_no_latency(tmp_path):
    (tmp_path / "a.json").write_text(
        '{"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "t", "spanId": "s", "name": "GET /health",'
        '"startTimeUnixNano": "1793610000000000000", "endTimeUnixNano": "1793610001000000000"}]}]}]}'
    )
    ingest(tmp_path / "a.json", tmp_path / "store")
    head = overview.headline(selection_of(tmp_path / "store"))
    assert (head.runs, head.trivial_runs, head.p95_ms, head.failure_rate) == (1, 1, None, None)
    assert "1 run with no agent, model or tool step" in caveats(head)[0]


def test_a_run_belongs_whole_to_the_local_day_of_its_start(tmp_path):
    evening = datetime(2026, 11, 1, 4, 59, tzinfo=UTC) - timedelta(hours=1)
    selection = store_of(tmp_path, [run("r", llm(), llm(600, 601), at=evening)], tz="America/New_York")
    days = overview.daily_spend(selection, "model")
    assert days.select("day", "cost_usd").rows() == [(date(2026, 10, 31), pytest.approx(2 * ONE_CALL_USD))]


def daily(tmp_path, runs_a_day, **options):
    days = [(START + timedelta(days=day), count) for day, count in enumerate(runs_a_day)]
    return store_of(tmp_path, [run(f"{at}-{i}", llm(), at=at) for at, count in days for i in range(count)], **options)


def test_a_period_is_compared_with_the_one_before(tmp_path):
    selection = daily(tmp_path, [9, 1, 1, 3, 3])
    figures = trend(selection.between(date(2026, 11, 5), None), extent(selection))
    assert (figures.now.runs, figures.days_before, figures.runs, figures.cost_usd) == (6, 2, 2, pytest.approx(2))


def test_totals_are_not_compared_with_a_period_that_the_data_half_covers(tmp_path):
    selection = daily(tmp_path, [1, 1, 1, 1])
    figures = trend(selection.between(date(2026, 11, 3), None), extent(selection))
    assert (figures.runs, figures.cost_usd, figures.p95_ms, figures.data_begins) == (None, None, 0, date(2026, 11, 2))


def test_a_period_that_is_not_over_is_compared_with_as_much_of_the_one_before(tmp_path):
    selection = daily(tmp_path, [2, 2, 2, 2, 2], now=START + timedelta(days=4, hours=1))
    assert trend(selection.between(date(2026, 11, 5), date(2026, 11, 8)), extent(selection)).runs == 0


def test_one_run_from_the_future_does_not_move_the_default_period(tmp_path):
    runs = [run(str(i), llm()) for i in range(2)] + [run("skewed", llm(), at=START.replace(year=2090))]
    assert extent(store_of(tmp_path, runs)) == Period(START.date(), START.date())
