from datetime import UTC, datetime

import polars as pl
import pytest

from loupe_core.analysis.pricing import PriceBook, charges, load_prices, template
from loupe_core.analysis.pricing.checks import missing_rates, tiers_at_standard_rates, unused_discounts
from loupe_core.errors import LoupeError
from tests.support.calls import call, costs_of, steps_of

ENTRY = '[[price]]\nmodel = "acme-*"\ninput = 1\noutput = 10\n'
DISCOUNT = '[[discount]]\nprovider = "anthropic"\npercent = 20\n'
SONNET = "claude-sonnet-4-5-20250929"
PLAIN = 0.001 * 1 + 0.0001 * 10


@pytest.fixture
def prices(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "prices.toml").write_bytes(text.encode(encoding))
        return load_prices(tmp_path / "prices.toml")

    return load


def test_the_file_comes_before_the_trace_and_the_trace_before_the_list(prices):
    rows = [
        call("gpt-4o", reported_cost_usd=7.0),
        call("gpt-4o", reported_cost_usd=7.0, input_tokens=None, output_tokens=None),
        call("gpt-4o-mini", reported_cost_usd=7.0),
        call("gpt-4o-mini"),
    ]
    assert costs_of(rows, prices(ENTRY.replace("acme-*", "GPT-4o"))) == pytest.approx([PLAIN, 7.0, 7.0, 0.00021])


def test_cached_tokens_pay_the_input_rate_unless_the_entry_has_another(prices):
    rows = [call("acme-1", cache_read_tokens=600, cache_write_tokens=300, cache_write_1h_tokens=100)]
    assert costs_of(rows, prices(ENTRY)) == pytest.approx([PLAIN])
    cached = prices(ENTRY + "cache_read = 0\ncache_write = 2")
    assert costs_of(rows, cached) == pytest.approx([(100 * 1 + 300 * 2 + 100 * 10) / 1e6])


def test_media_pay_the_text_rate_and_searches_nothing_unless_the_entry_has_more(prices):
    rows = [call("acme-1", input_audio_tokens=600, output_image_tokens=50, web_searches=2)]
    assert costs_of(rows, prices(ENTRY)) == pytest.approx([PLAIN])
    more = prices(ENTRY + "input_audio = 8\noutput_image = 30\nweb_search = 10")
    assert costs_of(rows, more) == pytest.approx([(400 * 1 + 600 * 8 + 50 * 10 + 50 * 30) / 1e6 + 0.02])


def test_the_first_entry_that_holds_on_the_day_applies(prices):
    book = prices(ENTRY.replace("= 1\n", "= 2\n") + 'since = 2026-11-02\nuntil = "2026-11-04"\n' + ENTRY)
    moments = [(1, 23, 59), (2, 0, 0), (3, 23, 59), (4, 0, 0)]
    rows = [call("acme-1", started_at=datetime(2026, 11, *moment, tzinfo=UTC)) for moment in moments]
    assert costs_of(rows, book) == pytest.approx([PLAIN, PLAIN + 0.001, PLAIN + 0.001, PLAIN])


def test_an_entry_for_one_provider(prices):
    book = prices(ENTRY.replace("acme-*", "gpt-4o-mini") + 'provider = "openai"')
    rows = [call(provider=name) for name in ("openai", "OpenAI.chat", None, "azure.ai.openai")]
    assert costs_of(rows, book) == pytest.approx([PLAIN, PLAIN, PLAIN, 0.00021])


def test_a_name_with_brackets_matches_itself(prices):
    book = prices(ENTRY.replace("acme-*", "claude-sonnet-4-5[1m]"))
    assert costs_of([call("claude-sonnet-4-5[1m]")], book) == pytest.approx([PLAIN])


def test_a_file_from_a_windows_editor_is_the_same_book(prices):
    assert {prices(ENTRY.replace("\n", "\r\n"), "utf-8-sig")} == {prices(ENTRY)} != {PriceBook()}


def test_one_hour_writes_can_have_their_own_rate(prices):
    rows = [call("acme-1", cache_write_tokens=300, cache_write_1h_tokens=100)]
    book = prices(ENTRY + "cache_write = 2\ncache_write_1h = 5")
    assert costs_of(rows, book) == pytest.approx([(700 * 1 + 200 * 2 + 100 * 5 + 100 * 10) / 1e6])


def test_an_entry_for_one_service_tier(prices):
    batch = ENTRY.replace("= 1\n", "= 0\n") + 'service_tier = "batch"\n'
    rows = [call("acme-1", service_tier=tier) for tier in ("batch", None, "default", "priority")]
    assert costs_of(rows, prices(batch + ENTRY)) == pytest.approx([0.001, PLAIN, PLAIN, PLAIN])
    assert costs_of(rows, prices(ENTRY + 'service_tier = "standard"')) == pytest.approx([None, PLAIN, PLAIN, None])


def test_a_discount_keeps_the_cache_rates_and_tiers_of_the_list(prices):
    rows = [
        call(SONNET, cache_read_tokens=500, cache_write_tokens=300, cache_write_1h_tokens=100),
        call(SONNET, input_tokens=300_000),
        call(SONNET, service_tier="batch", web_searches=1),
    ]
    assert costs_of(rows, prices(DISCOUNT)) == pytest.approx([0.8 * usd for usd in costs_of(rows)])
    assert costs_of(rows[:1], prices(DISCOUNT)) == pytest.approx([0.8 * (600 + 150 + 750 + 600 + 1500) / 1e6])


def test_a_discount_follows_the_provider_that_sends_the_bill(prices):
    def shares(book, model, *providers):
        rows = [call(model, provider=name) for name in providers]
        return pytest.approx([new / old for new, old in zip(costs_of(rows, book), costs_of(rows), strict=True)])

    assert shares(prices(DISCOUNT), SONNET, None, "anthropic.messages", "openai", "aws.bedrock") == [0.8, 0.8, 0.8, 1]
    openai = prices(DISCOUNT.replace("anthropic", "openai"))
    assert shares(openai, "gpt-4o", "openai.chat", "azure.ai.openai") == [0.8, 1]
    assert shares(openai, SONNET, "openai") == [1]
    assert shares(prices(DISCOUNT.replace("anthropic", "azure")), "gpt-4o", "openai", "az.ai.openai") == [1, 0.8]


def test_the_first_discount_that_holds_applies_and_an_entry_comes_before_it(prices):
    first = '[[discount]]\nmodel = "claude-sonnet-4-5"\npercent = 50\nsince = 2026-11-02\nuntil = 2026-11-03\n'
    rows = [call(SONNET, started_at=datetime(2026, 11, day, tzinfo=UTC)) for day in (1, 2, 3)]
    assert costs_of(rows, prices(first + DISCOUNT)) == pytest.approx([0.0036, 0.00225, 0.0036])
    assert costs_of(rows[:1], prices(DISCOUNT + ENTRY.replace("acme", "claude"))) == pytest.approx([PLAIN])


def test_a_discount_replaces_a_stated_cost_if_the_list_can_price_the_call(prices):
    stated = {"provider": "anthropic", "reported_cost_usd": 7.0}
    rows = [call(SONNET, **stated), call("private", **stated), call(SONNET, input_tokens=0, output_tokens=0, **stated)]
    assert costs_of(rows, prices(DISCOUNT)) == pytest.approx([0.0036, 7.0, 7.0])


def _lines(rows, book):
    return charges(steps_of(rows), book, by=[pl.col("started_at").dt.date().alias("day")]).collect()


def test_an_entry_with_no_cache_rate_is_found_and_the_proposed_line_corrects_it(prices):
    entry = f'[[price]]\nmodel = "{SONNET}"\ninput = 2.4\noutput = 12\n'
    rows = [call(SONNET, input_tokens=100_000, cache_read_tokens=90_000)]
    (found,) = missing_rates(_lines(rows, prices(entry)), prices(entry))
    assert (found.entry, found.key) == (1, "cache_read")
    assert (found.rate, found.excess_usd) == pytest.approx((0.24, 0.09 * (2.4 - 0.24)))
    corrected = prices(f"{entry}cache_read = {found.rate}")
    assert missing_rates(_lines(rows, corrected), corrected) == []
    assert costs_of(rows, corrected) == pytest.approx(costs_of(rows, prices(DISCOUNT)))


def test_a_tier_that_the_list_has_no_rates_for_is_found():
    calls = [("gpt-4", "flex", None), ("gpt-4", "flex", 9.0), ("gpt-4", "default", None), (SONNET, "batch", None)]
    rows = [call(model, service_tier=tier, reported_cost_usd=usd) for model, tier, usd in calls]
    assert tiers_at_standard_rates(_lines(rows, PriceBook())) == pytest.approx({("gpt-4", "flex"): 0.036})


def test_a_discount_that_matches_nothing_is_found(prices):
    book = prices(DISCOUNT.replace("anthropic", "antropic") + DISCOUNT + DISCOUNT + "until = 2020-01-01")
    assert unused_discounts(book, _lines([call(SONNET)], book)) == [1]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("input = 1", "line 5, price: output is missing"),
        ("input = 1\noutput = 2\ncached = 3", "line 9, price.cached: There is no such setting"),
        ('input = "$1"\noutput = 2', "line 7, price.input"),
        ("input = true\noutput = 2", "line 7, price.input"),
        ("input = 1\noutput = -2", "line 8, price.output"),
        ("input = nan\noutput = 2", "line 7, price.input"),
        ("input = inf\noutput = 2", "line 7, price.input: A rate must be finite"),
        ('input = 1\noutput = 2\nsince = "November"', "line 9, price.since"),
        ("input = 1\noutput = 2\nsince = 2026-11-02T09:00:00Z", "line 9, price.since"),
        ("input = 1\nOutput = 2", "line 8, price.Output: There is no such setting. Use output"),
        ("input = 1\noutput = 2\nsince = 2026-11-02\nuntil = 2026-11-02", "line 10, price.until: It must be after"),
    ],
)
def test_a_mistake_names_its_line(prices, mistake, cause):
    with pytest.raises(LoupeError, match=cause):
        prices(f'{ENTRY}[[price]]\nmodel = "mine"\n{mistake}')


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ENTRY.replace("price", "prices"), "line 1, prices: There is no such setting. Use price"),
        (ENTRY.replace("[[price]]", "[price]"), "line 1, price: .* double brackets"),
        (ENTRY.replace("10", "1,0"), "line 4"),
        (ENTRY.replace('model = "acme-*"', ""), "model is missing"),
        ("[[discount]]\npercent = 20", "line 1, discount: Name its provider or its model"),
        (DISCOUNT.replace("anthropic", ""), "line 1, discount: Name its provider or its model"),
        *((DISCOUNT.replace("20", bad), "line 3, discount.percent") for bad in ("0.2", "-20", "120", "nan", '"20%"')),
    ],
)
def test_a_file_of_another_shape_is_refused(prices, text, cause):
    with pytest.raises(LoupeError, match=cause):
        prices(text)


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(LoupeError, match="Cannot read the price file"):
        load_prices(tmp_path / "typo.toml")


@pytest.mark.parametrize("model", ["acme-7b", "claude[1m]*?", 'a"\\\n[[price]]\x7f', "模型🙂"])
def test_lines_to_paste_price_that_model_alone_once_filled_in(prices, model):
    with pytest.raises(LoupeError, match="line 3"):
        prices(template([model]))
    book = prices(template([model]).replace('"USD per million tokens"', "1"))
    assert costs_of([call(model), call(model + "x")], book) == pytest.approx([0.0011, None])
