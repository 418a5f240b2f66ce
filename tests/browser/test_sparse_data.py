"""Pages on a laptop's screen with little data, or long lists: no false axis, no dead end, nothing out of reach."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.records import START, llm, run, tool

LONG = "a-long-name-" * 14


@pytest.fixture(scope="module")
def site(serve_runs):
    runs = [
        run("ancient", tool("find", output="needle"), at=START - timedelta(days=90)),
        run("unpriced", llm(model="home-made"), tool("ask", error="no answer"), agent="lone"),
        run("aside", llm(0, 1), llm(1, 2), llm(2, 3, model="home-made")),
        run(LONG, llm()),
        *(run(f"r{n:02}", tool("find", error="down"), at=START + timedelta(days=1, minutes=n)) for n in range(60)),
    ]
    return serve_runs(runs).url


@pytest.fixture
def page(page):
    page.set_viewport_size({"width": 1366, "height": 768})
    return page


def test_a_chart_of_one_day_names_it_once_and_a_chart_of_nothing_says_why(page, site):
    page.goto(f"{site}/?agent=lone")
    expect(page.get_by_text("No call in these runs has a known cost.")).to_be_visible()
    expect(page.locator(".xtick").get_by_text("2 Nov")).to_have_count(1)


def test_a_cause_has_whole_counts_and_its_runs_keep_the_filter(page, site):
    page.goto(f"{site}/failures?agent=lone")
    expect(page.locator(".ytick")).to_have_text(["0", "1"])
    page.get_by_role("link", name="2026-11-02 09:00:00").click()
    expect(page).to_have_url(re.compile(r"/run\?agent=lone&id=unpriced"))


def test_a_model_leads_to_every_run_that_called_it(page, site):
    page.goto(site)
    page.get_by_role("link", name="home-made", exact=True).click()
    expect(page.get_by_text("2 runs.")).to_be_visible()
    page.get_by_role("button", name="Called home-made").click()
    expect(page.get_by_text("63 runs.")).to_be_visible()


def test_a_search_that_finds_nothing_can_be_widened(page, site):
    page.goto(f"{site}/runs?search=needle&agent=lone")
    page.get_by_role("link", name="Look in all runs").click()
    expect(page.get_by_role("link", name="ancient")).to_be_visible()


def test_down_a_long_list_the_diff_is_in_reach_and_the_next_page_starts_at_its_top(page, site):
    page.goto(f"{site}/runs")
    page.get_by_label("Tick r15").check()
    expect(page.get_by_text("Tick one more")).to_be_in_viewport()
    page.get_by_label("Tick r14").check()
    page.get_by_role("link", name="Diff the two ticked runs").click(trial=True)
    expect(page.get_by_label("Tick r14")).to_be_in_viewport()
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("51 to 63 of 63")).to_be_attached()
    expect(page.get_by_role("navigation")).to_be_in_viewport()


def test_a_long_heading_leaves_the_buttons_of_a_run_on_one_line(page, site):
    page.goto(f"{site}/run?id={LONG}")
    heading = page.get_by_role("heading", level=1).bounding_box()
    download = page.get_by_role("button", name="Download").bounding_box()
    assert download["y"] < heading["y"] + heading["height"]
