from datetime import date, timedelta

import pytest

from loupe_core import ingest
from loupe_core.analysis import attention
from loupe_core.analysis.swaps import find_swaps
from loupe_core.reports.attention import Concern, concerns, shortlist
from loupe_core.reports.links import link
from tests.support.records import START, llm, run, tool
from tests.support.stores import store_of


def daily(days, *steps, each=8, name="", **fields):
    return [run(f"{name}{d}-{n}", *steps, at=START + timedelta(days=d), **fields) for d in days for n in range(each)]


def texts(selection, kind):
    return [concern.message for concern in concerns(selection) if concern.kind == kind]


def test_a_harmful_swap_needs_attention_until_it_is_rolled_back(tmp_path):
    slow = daily(range(5, 10), llm(0, 2, model="gpt-4o-mini-2024-07-18"))
    everything = store_of(tmp_path, [*daily(range(5), llm()), *slow, *daily(range(10, 15), llm())])
    swap, rollback = find_swaps(everything)
    assert texts(everything.between(None, rollback.date), "swap_worse") == [
        "bot moved from gpt-4o-mini to gpt-4o-mini-2024-07-18 on 7 Nov 2026, and back on 12 Nov 2026: "
        "median latency rose 100%"
    ]
    assert attention.harm_of(everything, rollback) is None
    assert texts(everything, "swap_worse") == []
    assert attention.swaps_in_force([swap, rollback]) == [rollback]


def test_a_tool_that_fails_in_many_runs_is_named_and_one_burst_is_not(tmp_path):
    usual = daily(range(21), tool("find"), tool("ask"))
    failing = daily(range(14, 21), tool("find", error="down"), each=2, name="x")
    burst = daily([20], *[tool("ask", error="busy")] * 40, each=1, name="y")
    everything = store_of(tmp_path, [*usual, *failing, *burst])
    assert texts(everything, "failing_tool") == ["find error rate rose from 0.0% to 20.0% in the week from 16 Nov 2026"]
    assert texts(everything.between(date(2026, 11, 16), None), "new_failure") == ["find, in 14 runs: down"]
    earlier = everything.between(None, date(2026, 11, 16))
    assert concerns(earlier) == []


def test_silence_unpriced_calls_and_refused_files(tmp_path):
    stopped = daily(range(4), llm(model="in-house"), each=1, name="x", agent="nightly")
    everything = store_of(tmp_path, [*daily(range(10), llm(), each=1), *stopped])
    assert texts(everything, "no_data") == ["nightly has sent no run since 5 Nov 2026"]
    assert texts(everything, "unpriced") == ["No price is known for 4 calls to in-house"]
    assert texts(everything, "refused") == []
    (tmp_path / "odd.json").write_text('{"a": 1}')
    ingest(tmp_path / "odd.json", tmp_path / "store")
    assert texts(everything, "refused") == ["Input was refused in odd.json, so the figures may be incomplete."]


@pytest.mark.parametrize(("counts", "shown"), [((9, 0, 1), "a0 a1 a2 a3 c0"), ((2,) * 6, "a0 b0 c0 d0 e0 f0")])
def test_the_list_is_short_but_no_check_crowds_out_another(counts, shown):
    by_check = [
        [Concern("no_data", f"{check}{n}", link("")) for n in range(count)]
        for check, count in zip("abcdef", counts, strict=False)
    ]
    assert [concern.message for concern in shortlist(by_check)] == shown.split()


def test_a_rise_of_less_than_a_point_needs_no_attention_however_certain(tmp_path):
    calls = [tool("find")] * 125
    failing = daily(range(7, 14), *calls[1:], tool("find", error="down"), each=4)
    assert attention.rising_tools(store_of(tmp_path, [*daily(range(7), *calls, each=4), *failing])) == []


def test_calls_that_name_no_model_are_not_calls_to_one_named_unknown(tmp_path):
    everything = store_of(tmp_path, daily(range(2), llm(model=None), each=1))
    assert texts(everything, "unpriced") == ["No price is known for 2 calls to an unnamed model"]
