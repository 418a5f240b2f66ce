"""Audio, web searches and cached answers in the monthly review, at list prices."""

import pytest

from loupe_core.analysis.costs import review_month
from loupe_core.analysis.overview import model_latency
from tests.support.months import NOVEMBER, at
from tests.support.records import llm, run
from tests.support.stores import store_of

AUDIO = {"input_audio_tokens": 600, "cache_read_tokens": 500, "cache_read_audio_tokens": 400, "output_audio_tokens": 80}


def test_the_classes_and_the_bridge_sum_to_the_total(tmp_path):
    calls = [
        llm(model="gpt-realtime", **AUDIO),
        llm(model="claude-haiku-4-5", web_searches=3),
        llm(0, 0.002, model="claude-haiku-4-5", unbilled="cached"),
        llm(model="acme-7b", unbilled="cached"),
    ]
    selection = store_of(tmp_path, [run("before", llm(model="gpt-realtime"), at=at(10)), run("now", *calls, at=at(11))])
    review = review_month(selection, NOVEMBER)

    fresh, cached, output = 300 * 4 + 200 * 32 + 1000, 100 * 0.4 + 400 * 0.4, 20 * 16 + 80 * 64 + 100 * 5
    expected = {"input": fresh / 1e6, "cache_read": cached / 1e6, "cache_write": 0, "output": output / 1e6}
    expected["other"] = 0.03
    assert dict(review.by_class.select("class", "cost_usd").rows()) == pytest.approx(expected)
    assert review.total.cost_usd == pytest.approx(sum(expected.values()))
    assert review.bridge_by_agent.drop("agent").sum_horizontal().sum() == pytest.approx(
        review.total.cost_usd - review.previous.cost_usd
    )
    assert review.cache_savings["saved_usd"].item() == pytest.approx((100 * (4 - 0.4) + 400 * (32 - 0.4)) / 1e6)
    assert selection.priced_runs().collect()["unpriced_calls"].sum() == 0
    assert model_latency(selection).select("model", "calls").rows() == [("claude-haiku-4-5", 1), ("gpt-realtime", 2)]
