from datetime import UTC, datetime, timedelta

import pytest

from loupe_core import Filter
from loupe_core.analysis.overview import headline
from loupe_core.analysis.selection import select
from tests.support.records import START, llm, run, tool
from tests.support.stores import store_of

LAST_EVENING = datetime(2026, 10, 31, 23, 30, tzinfo=UTC)


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    runs = [
        run("a", llm(), tool("search"), agent="x", tags=["beta"], user="u1"),
        run("b", llm(model="gpt-4.1"), agent="y", status="error"),
        run("c", llm(0, 7200), agent="x", at=LAST_EVENING),
    ]
    return store_of(tmp_path_factory.mktemp("selection"), runs)


@pytest.mark.parametrize(
    ("text", "tz", "expected"),
    [
        ("agent=x", "UTC", "ac"),
        ("agent=x,agent=y", "UTC", "abc"),
        ("agent=x,tool=search", "UTC", "a"),
        ("model=gpt-4.1", "UTC", "b"),
        ("tag!=beta", "UTC", "bc"),
        ("user!=u1", "UTC", "bc"),
        ("outcome=failed", "UTC", "b"),
        ("since=2026-11-01", "UTC", "ab"),
        ("until=2026-11", "UTC", "c"),
        ("since=2026-11-01", "Europe/Berlin", "abc"),
        ("until=2026-11-02T09:00", "UTC", "c"),
        ("since=2026-11-02T10:00+01:00", "Asia/Tokyo", "ab"),
    ],
)
def test_a_filter_selects_whole_runs(everything, text, tz, expected):
    chosen = select(everything.snapshot, where=Filter(text), tz=tz)
    runs, steps = chosen.runs().collect(), chosen.steps().collect()
    assert "".join(sorted(runs["id"])) == expected
    assert (set(steps["run_id"]), steps.height) == (set(expected), runs["steps"].sum())


def test_narrowing_twice_means_both(everything):
    assert everything.where(Filter(agent="x")).where(Filter(agent="y")).runs().collect().is_empty()


def test_an_unknown_zone_is_named(everything):
    with pytest.raises(ValueError, match="no time zone 'Mars/Base'"):
        select(everything.snapshot, tz="Mars/Base")


def test_an_unfinished_run_fails_only_once_it_has_been_quiet_for_an_hour(tmp_path):
    snapshot = store_of(tmp_path, [run("done", llm()), run("crashed", llm(0, 99), status=None)]).snapshot
    soon, later = (headline(select(snapshot, now=START + timedelta(minutes=minutes))) for minutes in (30, 90))
    assert (soon.failure_rate, soon.in_flight_runs, later.failure_rate) == (0, 1, 0.5)
    assert later.p95_ms == 1000
