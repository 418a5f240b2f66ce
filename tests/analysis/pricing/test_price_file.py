from datetime import UTC, datetime

import pytest

from loupe_core.analysis.pricing import PriceBook, load_prices, template
from loupe_core.errors import LoupeError
from tests.support.calls import call, costs_of

ENTRY = '[[price]]\nmodel = "acme-*"\ninput = 1\noutput = 10\n'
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


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("input = 1", "missing required field `output`"),
        ("input = 1\noutput = 2\ncached = 3", "unknown field `cached`"),
        ('input = "$1"\noutput = 2', "`input`"),
        ("input = true\noutput = 2", "`input`"),
        ("input = 1\noutput = -2", "`output`"),
        ("input = nan\noutput = 2", "`input`"),
        ("input = inf\noutput = 2", "finite"),
        ('input = 1\noutput = 2\nsince = "November"', "`since`"),
        ("input = 1\noutput = 2\nsince = 2026-11-02T09:00:00Z", "`since`"),
        ("input = 1\nOutput = 2", "unknown field `Output`"),
        ("input = 1\noutput = 2\nsince = 2026-11-02\nuntil = 2026-11-02", "after `since`"),
    ],
)
def test_a_mistake_names_its_entry(prices, mistake, cause):
    with pytest.raises(LoupeError, match=r"entry 2 \('mine'\)") as raised:
        prices(f'{ENTRY}[[price]]\nmodel = "mine"\n{mistake}')
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ENTRY.replace("price", "prices"), "'prices' outside an entry"),
        (ENTRY.replace("[[price]]", "[price]"), "outside an entry"),
        (ENTRY.replace("10", "1,0"), "line 4"),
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
    with pytest.raises(LoupeError, match="entry 1"):
        prices(template([model]))
    book = prices(template([model]).replace('"USD per million tokens"', "1"))
    assert costs_of([call(model), call(model + "x")], book) == pytest.approx([0.0011, None])
