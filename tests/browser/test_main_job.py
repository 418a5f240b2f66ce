"""From a file dropped in a folder to its waterfall and a diff, and the ways between the pages."""

import os
import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import new_page, serve
from tests.support.person import choose, metric, open_tab
from tests.support.records import START, llm, run, tool, write


def test_a_dropped_file_reaches_the_overview_the_waterfall_and_a_diff(page, tmp_path):
    folder = tmp_path / "shared traces [a]"
    folder.mkdir()
    with serve(folder, "--store", tmp_path / "store") as url:
        page.goto(url)
        expect(page.get_by_text("No runs yet")).to_be_visible()

        fine = run("fine", llm(), tool("lookup_order", 1, 2, input={"order": 7}, output="shipped"))
        broken = run("broken", llm(), tool("lookup_order", 1, 2, input={"order": 7}, error="the warehouse is down"))
        write(folder / "today" / "runs.jsonl", fine, broken)
        expect(metric(page, "Runs")).to_have_text("2")
        expect(page.get_by_role("row").filter(has_text="lookup_order")).to_contain_text("50.0%")

        page.get_by_role("link", name="lookup_order", exact=True).click()
        page.get_by_role("link", name="broken").click()
        page.get_by_role("treeitem").filter(has_text="lookup_order").click()
        expect(page.get_by_text("the warehouse is down").last).to_be_visible()

        open_tab(page, "Runs")
        page.get_by_label("Tick fine").check()
        expect(page.get_by_text("Tick one more")).to_be_visible()
        write(folder / "later.jsonl", run("later", tool("lookup_order")))
        expect(page.get_by_role("link", name="later")).to_be_visible()
        expect(page.get_by_label("Tick fine")).to_be_checked()
        page.get_by_label("Tick broken").check()
        page.get_by_role("link", name="Diff the two ticked runs").click()
        expect(page.get_by_text(re.compile("differs from step 2", re.IGNORECASE))).to_be_visible()

        (folder / "notes.json").write_text('{"not": "a trace"}')
        open_tab(page, "Sources")
        expect(page.get_by_text("not a trace file")).to_be_visible()


@pytest.fixture(scope="module")
def two_agents(serve_runs):
    runs = [
        run(f"{agent}-{day:02}", llm(0, day + 1), tool("search"), agent=agent, at=START + timedelta(days=day))
        for day in range(40)
        for agent in ("alpha", "beta")
    ]
    return serve_runs(runs).url


def test_the_filter_lives_in_the_url_through_links_and_back(page, two_agents):
    page.goto(two_agents)
    expect(metric(page, "Runs")).to_have_text("60")

    choose(page, "Agent", "beta")
    page.keyboard.press("Escape")
    expect(page).to_have_url(re.compile("agent=beta"))
    expect(metric(page, "Runs")).to_have_text("30")

    open_tab(page, "Runs")
    expect(page.get_by_text("30 runs.")).to_be_visible()
    page.go_back()
    expect(metric(page, "Runs")).to_have_text("30")
    page.go_back()
    expect(metric(page, "Runs")).to_have_text("60")


def test_a_period_can_be_chosen(page, two_agents):
    page.goto(two_agents)
    choose(page, "Period", "November 2026")
    expect(page).to_have_url(re.compile("since=2026-11-01&until=2026-12-01"))
    expect(metric(page, "Runs")).to_have_text("58")


def test_a_click_on_a_day_leads_to_its_runs_and_back_again(page, two_agents):
    page.goto(two_agents)
    bar = page.locator(".barlayer .point path").first
    bar.hover(force=True)
    bar.click(force=True)
    expect(page).to_have_url(f"{two_agents}/runs?called=gpt-4o-mini&since=2026-11-12&until=2026-11-13&sort=cost")
    expect(page.get_by_text("2 runs.")).to_be_visible()
    page.go_back()
    expect(metric(page, "Runs")).to_have_text("60")


def test_runs_are_sorted_paged_and_searched(page, two_agents):
    page.goto(f"{two_agents}/runs?since=2026-01-01&agent!=nobody")
    first_row = page.locator("tbody tr").first
    page.get_by_role("link", name="Duration").click()
    page.get_by_role("link", name="Duration ↓").click()
    expect(first_row).to_contain_text("alpha-00")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("51 to 80 of 80")).to_be_visible()
    expect(first_row).to_contain_text("alpha-25")

    page.get_by_role("textbox", name="Search").fill("BETA")
    page.keyboard.press("Enter")
    expect(page.get_by_text("40 runs.")).to_be_visible()


def test_a_filter_that_matches_nothing_or_makes_no_sense_says_so(page, two_agents):
    page.goto(f"{two_agents}/?agent=gamma")
    expect(page.get_by_text("No run passes this filter")).to_be_visible()
    page.goto(f"{two_agents}/runs?since=yesterday")
    expect(page.get_by_text("since=yesterday is not a date")).to_be_visible()
    page.get_by_role("link", name="Back to the overview").click()
    expect(metric(page, "Runs")).to_have_text("60")


def test_a_browser_signs_in_with_the_token(browser, tmp_path):
    with (
        serve("--store", tmp_path / "store", env=os.environ | {"LOUPE_TOKEN": "open sesame"}) as url,
        new_page(browser, http_credentials={"username": "me", "password": "open sesame"}) as page,
    ):
        page.goto(url)
        expect(page.get_by_text("No runs yet")).to_be_visible()
