from datetime import date

import pytest

from loupe_core.analysis.costs import review_month, what_if
from loupe_core.analysis.costs.one_offs import find_one_offs
from loupe_core.reports.costs import CostsReport, explanation
from loupe_core.reports.documents import as_json
from tests.support.months import NOVEMBER, at, chat, priced_store, runs, sentences
from tests.support.records import tool

LONG = chat(tokens=(1900, 10))  # $2, and long enough to cache.
LOOP = [LONG, tool("get_status")] * 20
HUGE = chat(tokens=(19_000, 100))


def usual(month, days, call=LONG, **fields):
    return [one for day in days for one in runs(at(month, day), call, **fields)]


@pytest.fixture(scope="module")
def looped(tmp_path_factory):
    """$2 a day from 1 October to 20 November, and two runs of $40 on 18 November."""
    loops = [*runs(at(11, 18), *LOOP, user="ann"), *runs(at(11, 18), *LOOP, status="error")]
    records = [*usual(10, range(1, 32)), *usual(11, range(1, 21)), *loops]
    return priced_store(tmp_path_factory.mktemp("looped"), records, now=at(11, 21, 0)), [one[0]["id"] for one in loops]


def test_a_loop_leads_the_review_and_is_in_no_forecast_or_saving(looped):
    selection, ids = looped
    report = CostsReport(selection)
    document = as_json(report.document())
    assert document["one_offs"] == {"cost_usd": pytest.approx(80), "runs": ids}
    assert (document["cost_usd"], document["projected_usd"]) == pytest.approx((120, 140))
    assert {cause: usd for cause, usd in document["bridge"].items() if usd} == pytest.approx({"calls_per_run": 80})
    assert report.review.failed_usd is report.review.possible_cache_saving_usd is None
    assert what_if(selection, NOVEMBER, "large").by_agent["cost_usd"].item() == pytest.approx(40)
    assert explanation.headline(report.review).endswith(", of which $80.00 was one-off")
    assert sentences(report.review) == [
        "One-off runs cost $80.00. On 18 Nov, 2 runs of bot looped: the largest made 20 model calls and called "
        f"get_status 20 times. A usual run makes 1 model call. This counts under Calls per run. See run {ids[0]}."
    ]


def test_a_small_one_off_is_named_last_and_not_in_the_headline(tmp_path):
    grown = runs(at(11, 2), chat("large"), agent="other", times=25)
    records = [*usual(10, range(1, 9)), *usual(11, range(1, 9)), *runs(at(11, 3), *LOOP), *grown]
    review = review_month(priced_store(tmp_path, records), NOVEMBER)
    assert explanation.headline(review).endswith("from October to November")
    assert sentences(review)[-1].startswith("One-off runs cost $40.00.")


def test_a_filter_selects_one_offs_but_does_not_change_what_is_usual(looped):
    selection, ids = looped
    [found] = find_one_offs(selection.where("user=ann,since=2026-11-18,until=2026-11-19"))
    assert (found.run_ids, found.day, found.tool) == ((ids[0],), date(2026, 11, 18), "get_status")
    assert find_one_offs(selection.where("until=2026-11-18")) == []


def test_a_one_off_in_the_month_before_explains_the_fall(tmp_path):
    records = [*usual(10, range(1, 31)), *usual(11, range(1, 31)), *runs(at(10, 9), HUGE)]
    review = review_month(priced_store(tmp_path, records), NOVEMBER)
    assert {cause: usd for cause, usd in review.bridge.items() if usd} == pytest.approx({"tokens_per_call": -20})
    [sentence] = sentences(review)
    assert sentence.startswith(
        "Spend in October included $20.00 of one-off runs. On 9 Oct, 1 run of bot had very large"
    )


@pytest.mark.parametrize(
    "others",
    [
        [one for day in (2, 7, 12, 17) for one in runs(at(11, day), *LOOP)],
        usual(11, [21, 22], HUGE),
        usual(11, [10], chat("large", tokens=(1900, 10))),
        [*usual(11, [1, 2], agent="young"), *runs(at(11, 3), *LOOP, agent="young")],
        [*usual(11, range(1, 21), chat("large", tokens=(19_000, 0))), *runs(at(11, 5), *[chat(tokens=(10, 0))] * 20)],
    ],
    ids=["a loop that recurs", "larger prompts that go on", "a dearer model", "too few days", "too cheap to matter"],
)
def test_what_is_no_one_off(tmp_path, others):
    assert find_one_offs(priced_store(tmp_path, [*usual(11, range(1, 21)), *others], now=at(11, 23, 0))) == []
