from datetime import UTC, date, datetime

import pytest

from loupe_core import Filter
from loupe_core.analysis.costs import default_month, review_month, what_if
from loupe_core.analysis.costs.month import Month
from loupe_core.analysis.overview import headline
from loupe_core.errors import LoupeError
from loupe_core.reports.costs import CostsReport, explanation, tables, wording
from loupe_core.reports.costs.caveats import caveats
from loupe_core.reports.documents import as_json
from tests.support.months import NOVEMBER, at, chat, november, priced_store, runs
from tests.support.records import step
from tests.support.stores import selection_of, store_of

STEADY = [*runs(at(10), chat()), *runs(at(11, 30), chat())]


def gate(folder, usd, **options):
    return CostsReport(selection_of(folder / "store", **options), budget_usd=usd)


def daily(month, days, **fields):
    return [one for day in days for one in runs(at(month, day), chat(), **fields)]


def notes(review):
    return " ".join(caveats(review))


def test_every_cut_of_the_month(tmp_path):
    review = november(
        tmp_path,
        [
            *runs(at(10), chat("raised")),
            *runs(at(11, 2), chat(cache_read_tokens=400, cache_write_tokens=200), tags=["a", "b"]),
            *runs(at(11, 30), chat("large"), chat("unlisted"), chat(tokens=None), agent="big", status="error"),
        ],
    )
    small = 0.4 + 0.04 + 0.25 + 1
    assert (review.total.cost_usd, review.previous.cost_usd) == pytest.approx((20 + small, 2))
    assert review.total.per_run_usd == pytest.approx((20 + small) / 2)
    assert review.total.per_successful_run_usd == pytest.approx(20 + small)
    assert tables.by_model(review).texts(9) == [
        ["large", "$20.00", "$0.00", "+$20.00", "1"],
        ["small", "$1.69 + unknown", "$0.00", "+$1.69", "2"],
        ["raised", "$0.00", "$2.00", "−$2.00", "0"],
        ["unlisted", "no price", "$0.00", "–", "1"],
    ]
    assert tables.by_agent(review).texts(1) == [["big", "$20.00 + unpriced", "$0.00", "+$20.00", "1", "$20.00"]]
    assert review.by_class["cost_usd"].to_list() == pytest.approx([10.4, 0.04, 0.25, 11])
    assert dict(review.by_dimension["tag"]["name", "cost_usd"].rows()) == pytest.approx(
        {None: 20, "a": small, "b": small}
    )
    assert review.expensive_runs["agent"].to_list() == ["big", "bot"]
    assert "1 call with no price (unlisted)" in notes(review)
    assert "1 call that recorded no usage" in notes(review)


def test_runs_are_counted_as_on_the_overview_and_the_cost_per_run_says_what_it_divides_by(tmp_path):
    (health_check,) = runs(at(11, 5), tags=["a"])
    health_check[1]["kind"] = "other"
    selection = priced_store(tmp_path, [*runs(at(10), chat()), *runs(at(11, 30), chat(), tags=["a"]), health_check])
    review = review_month(selection, NOVEMBER)
    assert headline(selection.between(NOVEMBER, None)).runs == 2
    cards = {card.label: card.value for card in wording.cards(review)}
    assert (cards["Runs"], cards["Cost per run"]) == ("2", "$2.00")
    assert "divided by 1 run. The figures per run and the volume leave out 1 run with no agent" in notes(review)
    for table in (tables.by_agent(review), tables.breakdowns(review)["tag"]):
        assert table.select("runs", "cost_per_run_usd").texts() == [["2", "$2.00"]]
        assert "does not count runs with no agent" in table.note
    assert as_json(CostsReport(selection).document()).items() >= {"runs": 1, "trivial_runs": 1}.items()


def test_months_begin_at_midnight_in_the_zone_on_both_sides_of_a_clock_change(tmp_path):
    # New York is 4 hours behind UTC as November begins, and 5 as it ends.
    starts = [at(11, 1, 3, 59), at(11, 1, 4), at(12, 1, 4, 59), at(12, 1, 5)]
    records = [one for n, start in enumerate(starts) for one in runs(start, *[chat()] * 2**n)]
    review = november(tmp_path, records, tz="America/New_York")
    assert (review.previous.cost_usd, review.total.cost_usd) == pytest.approx((2, 4 + 8))
    assert review.by_day["day"].to_list() == [date(2026, 11, 1), date(2026, 11, 30)]


def test_a_run_belongs_whole_to_the_month_in_which_it_started(tmp_path):
    review = november(tmp_path, runs(at(11, 30, 23, 59), chat(), chat(start=120, end=121)))
    assert review.by_day["day", "calls"].rows() == [(date(2026, 11, 30), 2)]


def test_a_month_in_progress_meets_the_same_days_and_is_projected(tmp_path):
    records = [*daily(10, range(1, 32)), *daily(11, range(1, 11))]
    review = november(tmp_path, records, now=at(11, 11, 0))
    assert (review.total.cost_usd, review.previous.cost_usd, review.projected_usd) == pytest.approx((20, 20, 60))
    assert "November is not over" in notes(review)
    assert gate(tmp_path, 59.99, now=review.month.now).fails_gate
    assert not gate(tmp_path, 60, now=review.month.now).fails_gate


def test_one_run_from_a_wrong_clock_does_not_end_the_month(tmp_path):
    stray = runs(at(11, 30), step("tool", "ping"))
    review = november(tmp_path, [*daily(10, range(1, 32)), *daily(11, range(1, 11)), *stray], now=at(11, 11, 0))
    assert (review.previous.cost_usd, review.projected_usd) == pytest.approx((20, 60))


@pytest.mark.parametrize("start", [at(11, 11, 23), at(11, 30)], ids=["later today", "later this month"])
def test_runs_dated_in_the_future_count_once_and_do_not_set_the_pace(tmp_path, start):
    review = november(tmp_path, [*daily(11, range(1, 6)), *runs(start, chat(), times=20)], now=at(11, 11, 0))
    assert (review.total.cost_usd, review.projected_usd) == pytest.approx((10 + 40, 60 + 40))
    verdict = " ".join(gate(tmp_path, 99, now=review.month.now).messages())
    assert "The traces stop on 5 Nov 2026. Check your clocks: 20 runs are dated in the future" in verdict


@pytest.mark.parametrize("start", [at(12, 1, 0, 1), datetime(2099, 1, 1, tzinfo=UTC)])
def test_a_run_dated_in_the_future_does_not_pick_the_month(tmp_path, start):
    selection = priced_store(tmp_path, [*daily(11, [30]), *runs(start, chat(), agent="skewed")], now=at(11, 30, 23))
    report = CostsReport(selection, budget_usd=1)
    assert (report.review.month.first, report.fails_gate) == (NOVEMBER, True)
    assert "1 run is dated in the future" in notes(report.review)
    with pytest.raises(LoupeError, match="has not begun, so no budget can be judged"):
        CostsReport(selection.where(Filter(agent="skewed")), budget_usd=100)


def test_a_projection_from_stale_traces_assumes_that_spending_went_on(tmp_path):
    review = november(tmp_path, daily(11, range(1, 6)), now=at(11, 21, 0))
    assert "No agent has data since 5 Nov 2026" in notes(review)
    assert review.forecast.low_usd == pytest.approx(10)
    assert list(gate(tmp_path, 20, now=review.month.now).messages())[-1] == (
        "Expected to go over the budget of $20.00: spent $10.00 in November 2026 so far, projected $60.00. "
        "It is expected to run out on 21 Nov 2026. The traces stop on 5 Nov 2026."
    )


def test_unknown_spend_passes_no_budget(tmp_path):
    with pytest.raises(LoupeError, match="No spend is known for November 2026"):
        CostsReport(priced_store(tmp_path, runs(at(11), chat("unlisted"))), budget_usd=100)


def test_a_month_before_with_no_runs_says_so(tmp_path):
    assert "No agent ran in October" in notes(november(tmp_path, [*daily(8, [1]), *daily(11, [30])]))


def test_embedding_tokens_are_a_class_of_their_own_and_unpriced_ones_in_none(tmp_path):
    embedding = step("retrieval", "embed", model="small-embedder", input_tokens=10)
    review = november(tmp_path, runs(at(11), chat(), embedding, chat("unlisted")))
    by_class = tables.breakdowns(review)["token class"].select("class", "tokens", "cost_usd")
    assert review.by_class.filter(tokens=0)["class"].to_list() == ["cache_read", "cache_write"]
    assert [row for row in by_class.texts() if row[1] != "0"] == [
        ["Input, not cached", "1,000", "$1.00"],
        ["Output", "100", "$1.00"],
        ["Embeddings", "10", "$0.010"],
    ]


def test_lines_to_paste_cover_the_month_before_too(tmp_path):
    review = november(tmp_path, [*runs(at(10), chat("unlisted")), *runs(at(11), chat())])
    assert 'model = "unlisted"' in tables.entries_to_paste(review)


def test_a_negotiated_rate_that_misses_the_traces_spelling_is_pointed_out(tmp_path):
    (tmp_path / "mine.toml").write_text('[[price]]\nmodel = "gpt-4o"\ninput = 1\noutput = 1')
    records = runs(at(11), chat("gpt-4o"), chat("gpt-4o-2024-08-06"), chat("gpt-4o-mini"))
    review = review_month(store_of(tmp_path, records, prices=tmp_path / "mine.toml"), NOVEMBER)
    assert review.near_misses == {1: "gpt-4o-2024-08-06"}
    assert "Entry 1 of the price file does not apply to gpt-4o-2024-08-06" in notes(review)


def test_the_pace_counts_only_days_with_traces(tmp_path):
    review = november(tmp_path, daily(11, range(11, 21)), now=at(11, 21, 0))
    assert review.projected_usd == pytest.approx(40)
    assert "begin on 11 Nov 2026" in notes(review)


@pytest.mark.parametrize(
    ("tz", "now", "previous_end"),
    [
        ("UTC", at(3, 30), at(3, 1, 0)),
        ("Europe/Berlin", at(11, 10, 11), at(10, 10, 10)),
        ("UTC", datetime(2027, 1, 5, tzinfo=UTC), at(12, 5, 0)),
    ],
)
def test_the_same_days_end_at_the_same_wall_clock_time(tz, now, previous_end):
    assert Month(now.date().replace(day=1), tz, now, None, None).previous_end == previous_end


def test_the_first_month_has_nothing_to_compare_with(tmp_path):
    review = november(tmp_path, daily(11, [1, 30]))
    assert (review.previous.cost_usd, review.projected_usd) == (None, None)
    assert explanation.headline(review).startswith("No spend is known for October")
    assert (explanation.reasons(review), notes(review)) == ([], "")


def test_a_month_before_that_is_partly_covered_says_so(tmp_path):
    assert "October may be only partly covered" in notes(november(tmp_path, [*daily(10, [20]), *daily(11, [30])]))


def test_dates_in_a_filter_choose_the_month_but_do_not_cut_it(tmp_path):
    selection = priced_store(tmp_path, [*STEADY, *daily(11, [5]), *daily(12, [1]), *daily(11, [6], agent="other")])
    assert default_month(selection) == date(2026, 12, 1)
    dated = selection.where(Filter("agent=bot,since=2026-11-20,until=2026-12-01"))
    review = review_month(dated, default_month(dated))
    assert (review.previous.cost_usd, review.total.cost_usd) == pytest.approx((2, 4))
    assert "the filter's dates do not narrow it" in notes(review)


def test_agents_that_stopped_are_named(tmp_path):
    weekly = daily(11, [2, 9, 16, 23], agent="weekly")
    review = november(
        tmp_path, [*STEADY, *weekly, *daily(11, range(1, 13), agent="halted"), *daily(10, [9], agent="gone")]
    )
    assert "end of November, halted had no data since 12 Nov 2026; gone had no data since 9 Oct 2026." in notes(review)
    assert "weekly" not in notes(review)


def test_when_all_traces_stop_only_agents_that_stopped_earlier_are_named(tmp_path):
    text = notes(november(tmp_path, [*daily(11, range(1, 21)), *daily(11, range(1, 13), agent="halted")]))
    assert "no agent had data since 20 Nov 2026" in text
    assert "halted had no data since 12 Nov 2026" in text
    assert "bot had" not in text


def test_a_hole_in_the_traces_is_named_in_either_month(tmp_path):
    holed = [*daily(10, set(range(1, 32)) - {5, 6, 7}), *daily(11, set(range(1, 31)) - set(range(10, 15)))]
    pauses = "bot has no runs from 10 Nov 2026 to 14 Nov 2026; bot has no runs from 5 Oct 2026 to 7 Oct 2026."
    assert pauses in notes(november(tmp_path, holed))


def test_a_month_after_the_traces_end_is_not_passed_off_as_a_saving(tmp_path):
    assert "no agent had data since 9 Oct 2026" in notes(november(tmp_path, daily(10, [1, 9])))


def test_the_price_table_names_each_source_and_a_stated_cost_far_from_the_list(tmp_path):
    stated = [chat("gpt-4o", cost_usd=0.007), chat("gpt-4.1", cost_usd=0.0028)]
    listed = [chat("claude-sonnet-4-5", provider="anthropic", tokens=(size, 0)) for size in (1000, 250_000)]
    review = november(tmp_path, runs(at(11), chat("large"), *listed, *stated, chat("unlisted")))
    table = tables.prices(review)
    assert [tuple(row) for row in table.select("model", "source", "input_rate").texts()] == [
        ("large", "Price file, entry 2", "$10,000.00"),
        ("claude-sonnet-4-5", "List: anthropic claude-sonnet-4-5", "$3.00"),
        ("claude-sonnet-4-5", "List: anthropic claude-sonnet-4-5, prompts over 200,000 tokens", "$6.00"),
        ("gpt-4o", "Stated in the traces: +100% on the list price", "$2.50"),
        ("gpt-4.1", "Stated in the traces", "$2.00"),
        ("unlisted", "No price", "–"),
    ]
    assert "Entry 1 of the price file (raised) priced no call" in table.note
    assert "far from the list price for gpt-4o." in notes(review)


def test_failed_spend_leaves_out_runs_in_flight(tmp_path):
    ended = [one for status in ("ok", "error", None) for one in runs(at(11), chat(), status=status)]
    review = november(tmp_path, [*ended, *runs(at(11, 9), chat("large"), status=None)], now=at(11, 9, 12, 30))
    assert review.failed_spend["agent", "runs", "cost_usd"].rows() == [("bot", 2, pytest.approx(4))]


def test_what_caching_saved_and_could_save(tmp_path):
    cached = [chat(tokens=(2000, 0), cache_write_tokens=2000), chat(tokens=(3000, 0), cache_read_tokens=2000)]
    review = november(
        tmp_path,
        [
            *runs(at(11), *cached, agent="cached"),
            *runs(at(11), chat(tokens=(2000, 0)), chat(tokens=(3000, 0)), agent="resends"),
            *runs(at(11), chat(tokens=(2000, 0)), agent="one-shot", times=2),
            *runs(at(11), chat(), chat(), agent="short"),
            *runs(at(11), *[chat("large", tokens=(2000, 0))] * 2, agent="no-discount"),
        ],
    )
    assert review.cache_savings.rows() == [("cached", pytest.approx(2 * 0.9 - 2 * 0.25), 0.4)]
    assert review.uncached_prompts["agent", "saving_usd"].rows() == [
        ("resends", pytest.approx(5 - (2 * 0.1 + 3 * 1.25))),
        ("one-shot", None),
    ]


def test_a_cache_that_stopped_working_during_the_month_is_a_saving(tmp_path):
    first, resent = chat(tokens=(2000, 0)), chat(tokens=(3000, 0))
    working = runs(at(11, 1), first, resent | {"cache_read_tokens": 2000}, times=3)
    review = november(tmp_path, [*working, *runs(at(11, 2), first, resent | {"cache_read_tokens": 100})])
    assert review.uncached_prompts["saving_usd"].item() == pytest.approx(4.91 - (2 * 0.1 + 3 * 1.25))


@pytest.mark.parametrize("share", [0, 0.5])
def test_savings_follow_the_cost_that_the_traces_state(tmp_path, share):
    resent = chat("gpt-4o", tokens=(400_000, 0), cost_usd=share)  # The list price is $1, and half that from the cache.
    cached = chat("gpt-4o", tokens=(400_000, 0), cache_read_tokens=400_000, cost_usd=share / 2)
    review = november(tmp_path, [*runs(at(11), resent, resent), *runs(at(11), cached, agent="cached")])
    assert review.total.cost_usd == pytest.approx(2.5 * share)
    assert review.cache_savings["saved_usd"].item() == pytest.approx(share / 2)
    assert review.uncached_prompts["saving_usd"].item() == (pytest.approx(share / 2) if share else None)


def test_a_cache_that_is_written_and_never_read_is_a_loss(tmp_path):
    review = november(tmp_path, runs(at(11), chat(cache_write_tokens=1000)))
    assert tables.savings(review)["cached"].title == "Caching lost $0.25"


def test_what_if_prices_the_same_calls_one_by_one(tmp_path):
    left_out = [chat("unlisted"), step("retrieval", "embed", model="small-embedder", input_tokens=10)]
    calls = [chat(tokens=(150_000, 0)), chat(tokens=(250_000, 0)), chat("x", tokens=(100_000, 0), cost_usd=1)]
    selection = priced_store(tmp_path, [*runs(at(10), chat()), *runs(at(11), *calls, *left_out)])
    sonnet = 0.15 * 3 + 0.25 * 6 + 0.1 * 3
    assert what_if(selection, NOVEMBER, "claude-sonnet-4-5").by_agent.rows() == [
        pytest.approx(("bot", 3, 401, sonnet, sonnet - 401, sonnet / 401 - 1))
    ]
    assert what_if(selection, NOVEMBER, "large").by_agent["what_if_usd"].item() == pytest.approx(5000)
    with pytest.raises(LoupeError, match="no price for 'typo'"):
        what_if(selection, NOVEMBER, "typo")
    with pytest.raises(LoupeError, match="choose a chat model"):
        what_if(selection, NOVEMBER, "text-embedding-3-small")
    table = tables.what_if(review_month(selection, NOVEMBER), what_if(selection, NOVEMBER, "gpt-4o"))
    assert table.note.endswith("Priced as: openai (assumed) gpt-4o.")
