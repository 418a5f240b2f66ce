"""Figures from the stored sums equal those worked out from single steps and runs."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from loupe_core import ingest
from loupe_core.analysis import day_cache, overview
from loupe_core.analysis.changes.usage import daily_usage
from loupe_core.analysis.daily import daily_charges
from loupe_core.analysis.pricing import GAPS, known_sum
from loupe_core.analysis.sums import costed_runs, run_counts, usage
from loupe_core.schema.dimensions import MODEL, dimension_named
from loupe_core.schema.tables import BILLABLE, IS_LLM_CALL, IS_MODEL_CALL, IS_TOOL_CALL
from loupe_core.store import Store, compaction
from tests.support.cli import loupe
from tests.support.records import START, llm, run, step, tool, write
from tests.support.stores import content, selection_of, store_of

MIDNIGHT = datetime(2026, 11, 1, tzinfo=UTC)  # New York changes its clocks on this day.
# With prices that depend on the prompt's size, on the time of day and on the date, and one with no price.
MODELS = ("gemini-2.5-pro", "claude-sonnet-4-5", "deepseek-chat", "private", "gpt-4o-mini", "unknown-model", None)
SIZES = (0, 1, 3999, 4000, 4001, 199_999, 200_000, 200_001)
PRICES = """
[[price]]
model = "private"
input = 7
output = 11
since = 2026-11-01

[[discount]]
model = "claude-*"
percent = 20
until = 2026-11-02
"""
ALIASES = '[aliases.agent]\nold = "bot"\n[aliases.model]\nprivate = "gpt-4o-mini"\n[aliases.tool]\nfind = "search"\n'
ZONES = ("UTC", "Asia/Kathmandu", "America/New_York", "Australia/Lord_Howe")
FILTERS = (
    "",
    "agent=bot",
    "agent!=bot,since=2026-11-01",
    "attr.tenant=a",
    "model=gpt-4o-mini,until=2026-11-02",
    "since=2026-10-31T23:52:11,until=2026-11-01T18:22:07",
    "since=2026-11-01T00:01,until=2026-11-01T00:09",
)


def random_run(rng, number):
    """Runs start near the edges of days and of quarter-hours, and their calls cross those edges."""
    edge = MIDNIGHT + timedelta(days=rng.randint(-1, 1), minutes=rng.choice((0, 30, 240, 300, 990, 1095)))
    steps = [step("agent", "helper", 0, 1300)] * rng.randint(0, 1)
    parents, models = range(len(steps) + 1), rng.sample(MODELS, 2)
    is_uniform = rng.random() < 0.5  # Its calls are alike, so that several are summed in one row.
    for _ in range(rng.randint(0, 8)):
        start = rng.uniform(0, 5 if is_uniform else 1200)
        end = start + rng.choice((0, rng.uniform(0, 9), rng.uniform(0, 400)))
        fields = rng.choice(({}, {}, {}, {"error": f"HTTP {rng.choice((429, 500))} after {number} ms"}))
        fields |= {"parent": rng.choice(parents)}
        if rng.random() < 0.3:
            steps.append(tool(rng.choice(("search", "find", "pay")), start, end, **fields))
            continue
        size = rng.choice(SIZES[-1:] if is_uniform else SIZES)
        fields |= rng.choice(({}, {"attributes": {"prompt_name": "ask", "prompt_version": rng.choice(("v1", "v2"))}}))
        cached = {"cache_read_tokens": size // 2, "cache_write_tokens": size // 4}
        fields |= rng.choice(({}, {}, {"cost_usd": rng.random()}, cached, {"service_tier": "batch"}))
        tokens = rng.choice(((size, rng.randint(0, 99)),) * 5 + (None,))
        call = llm(start, end, model=rng.choice(models), tokens=tokens, **fields)
        steps.append(call | rng.choice(({}, {}, {}, {"kind": "retrieval"}, {"kind": "other"})))
    return run(
        f"{rng.getrandbits(40):x}",
        *steps,
        agent=rng.choice(("bot", "old", "other")),
        at=edge + timedelta(seconds=rng.uniform(-600, 600)),
        status=rng.choice(("ok", "ok", "ok", "error", None)),
        attributes=rng.choice(({}, {"tenant": "a"}, {"tenant": "b"})),
    )


@pytest.fixture(scope="module", params=[0, 1])
def store(request, tmp_path_factory):
    """Its parts have been merged, given late steps, and pruned. The second store has aliases."""
    rng, folder = random.Random(request.param), tmp_path_factory.mktemp("sums")
    records = [record for number in range(300) for record in random_run(rng, number)]
    rng.shuffle(records)
    for number in range(5):
        ingest(write(folder / f"{number}.jsonl", records[number::5]), folder / "store")
    pruned = loupe("prune", "--where", "agent=other,attr.tenant=b", "--yes", "--store", folder / "store")
    assert pruned.status == 0, pruned.err
    (folder / "store" / "prices.toml").write_text(PRICES)
    (folder / "store" / "loupe.toml").write_text(ALIASES * request.param)
    return folder / "store"


@pytest.fixture(params=list(enumerate(FILTERS)), ids=FILTERS)
def selection(request, store):
    number, where = request.param
    found = selection_of(store, where=where, tz=ZONES[number % len(ZONES)])
    assert found.runs().collect().height
    return found


def assert_same(found, expected):
    assert_frame_equal(found[expected.columns], expected, check_row_order=False, check_dtypes=False, rel_tol=1e-9)


def percentiles(durations):
    return {f"p{rank}_ms": durations.quantile(rank / 100, "linear") for rank in (50, 95)}


def test_costs_and_tokens_are_those_of_the_steps(selection):
    tokens = pl.col("input_tokens", "output_tokens", "cache_read_tokens").sum()
    for by in map(dimension_named, ("agent", "attr.tenant")):
        keys = ("day", by.name, "model")
        steps = selection.priced_steps(by).filter(BILLABLE).with_columns(selection.day("run_started_at"))
        gaps = dict(zip(GAPS, (pl.col("unpriced").sum(), pl.col("without_usage").sum()), strict=True))
        expected = steps.group_by(keys).agg(known_sum("cost_usd"), tokens, calls=pl.len(), **gaps)
        found = (
            daily_charges(selection, (by,)).group_by(keys).agg(known_sum("cost_usd"), tokens, pl.sum("calls", *GAPS))
        )
        assert_same(found, expected.collect())
    by_run = selection.priced_runs().select("id", *GAPS, cost_usd="total_cost_usd")
    assert_same(costed_runs(selection).collect(), by_run.collect())


def test_counts_and_percentiles_are_those_of_the_steps_and_runs(selection):
    steps, day, duration = selection.steps(), selection.day("run_started_at"), pl.col("duration_ms")
    tools = steps.filter(IS_TOOL_CALL).group_by(day, "tool")
    expected = tools.agg(calls=pl.len(), failures=pl.col("error").count(), **percentiles(duration))
    assert_same(overview.daily_tools(selection), expected.collect())
    models = steps.filter(IS_MODEL_CALL).group_by(day, overview.MODEL)
    expected = models.agg(calls=pl.len(), **percentiles(duration.filter(duration > 0)))
    assert_same(overview.daily_model_latency(selection), expected.collect())
    expected = selection.timed_runs().group_by(selection.day()).agg(runs=pl.len(), **percentiles(duration))
    assert_same(overview.daily_run_latency(selection), expected.collect())
    rates = selection.rated_runs().group_by("agent").agg(failure_rate=(pl.col("status") == "error").mean())
    assert_same(overview.agents(selection), rates.collect())
    assert overview.summary(selection).totals["steps"] == steps.collect().height


def test_the_first_last_and_largest_runs_are_those_of_the_runs(selection):
    tokens = pl.sum_horizontal("total_input_tokens", "total_output_tokens")
    expected = selection.runs().select(
        "agent", "outcome", "started_at", last_started_at="started_at", most_calls="llm_calls", most_tokens=tokens
    )
    extremes = (pl.min("started_at"), pl.max("last_started_at", "most_calls", "most_tokens"))
    keys = (selection.day(), "agent", "outcome")
    assert_same(*(rows.group_by(keys).agg(extremes).collect() for rows in (run_counts(selection), expected)))


def test_usage_is_in_the_quarter_hours_in_which_its_calls_started_and_ended(selection):
    keys = pl.col("started_at", "ended_at").dt.truncate("15m")
    both = (usage(selection), selection.steps().filter(BILLABLE))
    assert_same(*(rows.group_by(keys).agg(pl.sum("output_tokens")).collect() for rows in both))


@pytest.mark.parametrize("name", ["model", "prompt"])
def test_the_use_of_models_and_prompts_leaves_out_fallbacks_after_a_failed_call(selection, name):
    calls = selection.steps().filter(IS_LLM_CALL).drop_nulls(name).with_columns(selection.day("run_started_at"))
    failed, chosen = {}, []
    for call in calls.sort("run_id", "idx").collect().iter_rows(named=True):
        scope = (call["run_id"], call["subagent"])
        if failed.get(scope, call[name]) == call[name]:
            chosen.append(call)
        if call["error"]:
            failed.setdefault(scope, call[name])
    assert chosen
    rows = pl.DataFrame(chosen, calls.collect_schema()).group_by("agent", "subagent", "day", value=name)
    expected = rows.agg(runs=pl.n_unique("run_id"), calls=pl.len(), answered=pl.col("error").null_count())
    assert_same(daily_usage(selection, dimension_named(name)).drop_nulls("value"), expected)


def test_a_store_without_sums_gives_the_same_answers(selection):
    """Such is a read-only store of format 1."""
    parts = tuple(replace(part, tables=("steps", "runs")) for part in selection.snapshot.parts)
    older = replace(selection, snapshot=replace(selection.snapshot, parts=parts))
    for query in (overview.agents, overview.failing_tools, lambda one: daily_usage(one, MODEL)):
        assert_same(query(selection), query(older))
    assert_same(costed_runs(selection).drop("attributes").collect(), costed_runs(older).drop("attributes").collect())


def test_a_tier_that_begins_inside_a_band_of_sizes_is_priced_from_the_steps(tmp_path):
    """This model's higher rate starts at 200,000 tokens, and not above that."""
    calls = (llm(model="grok-4.3", provider="x-ai", tokens=(size, 0)) for size in (199_000, 200_000))
    selection = store_of(tmp_path, [run("r", *calls)])
    short, long = selection.priced_steps().collect()["cost_usd"].drop_nulls()
    assert long > 1.5 * short
    assert overview.headline(selection).cost_usd == pytest.approx(short + long)
    assert costed_runs(selection).collect()["cost_usd"].item() == pytest.approx(short + long)


def test_totals_and_percentiles_read_no_steps_and_no_runs(tmp_path):
    selection = store_of(tmp_path, [run("r", llm(0, 2), tool("search", error="Timeout 5"), step("other", "x"))])
    for path in (*selection.snapshot.paths("steps"), *selection.snapshot.paths("runs")):
        path.unlink()
    summary = overview.summary(selection)
    assert (summary.totals["steps"], summary.headline.p95_ms) == (4, 2000)
    assert summary.headline.cost_usd == pytest.approx(0.00021)
    assert selection.run_scores().collect().is_empty()
    assert summary.tools["common_error"].to_list() == ["Timeout <n>"]


def part_counts(folder, *batches):
    """The number of parts after each batch of runs has been ingested."""
    for number, runs in enumerate(batches):
        ingest(write(folder / f"{number}.jsonl", *runs), folder / "parts")
        yield len(Store.at(folder / "parts").snapshot().parts)


def test_the_large_parts_of_a_day_are_merged_once_a_later_day_has_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "_LARGE_PART_BYTES", 1)
    times = (START.replace(year=2099), START, START, START + timedelta(days=1))
    runs = [run(str(number), llm(), at=time) for number, time in enumerate(times)]
    assert list(part_counts(tmp_path, *([one] for one in runs))) == [1, 2, 3, 3]
    assert content(tmp_path / "parts") == content(store_of(tmp_path, runs).snapshot.store.root)


def test_a_few_late_runs_do_not_rewrite_a_much_larger_part(tmp_path, monkeypatch):
    monkeypatch.setattr(compaction, "_LARGE_PART_BYTES", 1)
    rng = random.Random(0)
    many = [run(rng.randbytes(60).hex(), llm()) for _ in range(3000)]
    next_day = run("next", llm(), at=START + timedelta(days=1))
    assert list(part_counts(tmp_path, [*many, next_day], [run("late", llm())], [run("later", llm())])) == [2, 3, 3]


def test_a_total_has_the_same_digits_each_time(store):
    def total():
        day_cache.forget()
        return overview.headline(selection_of(store)).cost_usd

    assert len({total() for _ in range(8)}) == 1
