"""The dashboard in a stock Firefox: `make test-firefox`."""

import shutil

import pytest

from tests.support.browser import eventually, serve
from tests.support.firefox import HOME_KEY, firefox
from tests.support.records import llm, run, write

FIGURE = "[data-testid=stMetricValue]"  # The first is the count of runs on the overview, and the spend on Costs.
CHOSEN_STEP = "[role=treeitem][aria-selected=true]"


@pytest.fixture(scope="module")
def _shared_tab(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def tab(_shared_tab):
    _shared_tab.thrown.clear()
    yield _shared_tab
    assert not _shared_tab.find("[data-testid=stException]")
    assert not _shared_tab.thrown


@pytest.fixture(scope="module")
def demo(demo_store, tmp_path_factory):
    with serve("--store", shutil.copytree(demo_store, tmp_path_factory.mktemp("served-demo") / "store")) as url:
        yield url


def test_from_a_period_to_a_failure_its_run_and_a_diff(tab, demo):
    tab.goto(demo)
    tab.wait_for(".barlayer .point")
    everything = tab.wait_for(FIGURE)
    tab.click("[aria-label='Choose date range']")
    tab.click("[role=button][aria-label*='November 10']")
    tab.click("[role=button][aria-label*='November 20']")
    tab.wait_for_address("?since=2026-11-10&until=2026-11-21")
    eventually(lambda: tab.wait_for(FIGURE) != everything)
    tab.evaluate("history.back()")
    eventually(lambda: tab.wait_for(FIGURE) == everything)

    tab.click("nav a", "Failures")
    tab.click("tr:has(a[href*='cause='])", "API key lacks scope")
    tab.click("tr:has(a[href*='run?'])", "API key lacks scope")
    tab.click(CHOSEN_STEP, "issue_refund")
    opened = tab.evaluate("location.href")
    tab.type(HOME_KEY)
    tab.wait_for(CHOSEN_STEP, "support-bot")
    eventually(lambda: tab.evaluate("location.href") != opened)

    tab.click("nav a", "Compare")
    tab.wait_for("li", "Trade-off")
    tab.click("a", "Same input")
    tab.wait_for("*", "iffers from step")


def test_costs_sessions_and_sources(tab, demo):
    tab.goto(f"{demo}/costs")
    tab.wait_for(".waterfalllayer .point")
    november = tab.wait_for(FIGURE)
    tab.click("[role=combobox][aria-label=Month]")
    tab.click("[role=option]", "October 2026")
    tab.wait_for_address("?month=2026-10")
    eventually(lambda: tab.wait_for(FIGURE) != november)

    tab.click("nav a", "Sessions")
    tab.click("tbody a[href*='session?']")
    tab.wait_for("a", "Its runs as a table")
    tab.click("nav a", "Sources")
    tab.wait_for("li", "Nothing was refused")


def test_arriving_traces_reach_the_page_and_leave_typing_alone(tab, tmp_path):
    write(tmp_path / "traces" / "a.jsonl", run("a", llm()))
    with serve(tmp_path / "traces", "--store", tmp_path / "store") as url:
        tab.goto(url)
        tab.click("[role=combobox][aria-label=Agent]")
        tab.type("bo")
        write(tmp_path / "traces" / "b.jsonl", run("b", llm()))
        eventually(lambda: tab.wait_for(FIGURE) == "2")
        assert tab.wait_for("[role=combobox][aria-label=Agent]") == "bo"
