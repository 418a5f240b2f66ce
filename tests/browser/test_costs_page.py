"""The Costs page in a real browser, and its agreement with every other place that shows spend."""

import csv
import re

import pytest
from playwright.sync_api import expect

from loupe_core.reports.formatting import usd
from tests.support.browser import VIEWPORT, serve
from tests.support.cli import loupe
from tests.support.months import at, chat, priced_store, runs
from tests.support.person import choose, download, metric, wait_until_drawn

NOVEMBER = "since=2026-11-01,until=2026-12-01"


@pytest.fixture(scope="module")
def review(demo_store):
    return loupe("costs", "--store", demo_store, "--month", "2026-11", "--json").json


def spend(page):
    return metric(page, "Spend")


def test_overview_costs_run_page_summary_and_sql_agree_to_the_cent(page, demo, demo_store, review):
    def ask(*arguments):
        return loupe(*arguments, "--store", demo_store, "--json").json

    summary = ask("summary", "--where", NOVEMBER)
    assert review["cost_usd"] > 10
    assert summary["cost_usd"] == pytest.approx(review["cost_usd"], abs=1e-9)
    assert summary["cost_by_model"] == pytest.approx(review["by_model"], abs=1e-9)
    assert summary["unpriced_calls"] == sum(review["unpriced"].values()) > 0
    both_months = pytest.approx(review["cost_usd"] + review["previous_cost_usd"], abs=1e-9)
    assert ask("sql", "select sum(cost_usd) as usd from steps") == [{"usd": both_months}]
    assert ask("sql", "select sum(total_cost_usd) as usd from runs") == [{"usd": both_months}]

    for path in ("/?since=2026-11-01&until=2026-12-01", "/costs?month=2026-11"):
        page.goto(demo + path)
        expect(spend(page)).to_have_text(usd(review["cost_usd"]))

    run_id, cost = next(iter(review["dearest_runs"].items()))
    assert ask("show", run_id)["run"]["total_cost_usd"] == pytest.approx(cost, abs=1e-9)
    page.get_by_role("link", name=run_id[:12]).click()
    expect(page).to_have_url(re.compile(f"/run\\?id={run_id}"))
    expect(page.get_by_text("Most expensive runs")).to_have_count(0)
    expect(page.get_by_text(usd(cost), exact=True).first).to_be_visible()


def test_the_url_holds_the_month_the_filter_and_the_other_model(page, demo, review):
    page.goto(f"{demo}/costs?since=2026-11-20")
    expect(spend(page)).to_have_text(usd(review["cost_usd"]))
    expect(page.get_by_text(re.compile("support-bot .* of its calls to gpt-4.1"))).to_be_visible()
    expect(page.locator(".waterfalllayer .point")).to_have_count(9)

    model = page.get_by_role("link", name="gpt-4o-mini").first
    expect(model).to_have_attribute("href", re.compile(r"runs\?.*=gpt-4o-mini"))
    expect(model).to_have_attribute("href", re.compile("since=2026-11-01.*until=2026-12-01"))

    page.get_by_role("link", name="support-bot").locator("visible=true").first.click()
    expect(spend(page)).to_have_text(usd(review["by_agent"]["support-bot"]))

    choose(page, "Another model", "gpt-4o-mini")
    expect(page.get_by_text("On that model")).to_be_visible()
    choose(page, "Month", "October 2026")
    expect(page.get_by_text("No spend is known for September")).to_be_visible()
    for term in ("month=2026-10", "agent=support-bot", "what_if=gpt-4o-mini"):
        expect(page).to_have_url(re.compile(term))


def test_the_downloads_match_the_page_and_the_report_needs_no_network(page, requested, demo, review, tmp_path):
    page.goto(f"{demo}/costs?month=2026-11")
    with download(page, "CSV").path().open(encoding="utf-8", newline="") as file:
        assert sum(float(row["cost_usd"] or 0) for row in csv.DictReader(file)) == pytest.approx(review["cost_usd"])

    report = download(page, "Report")
    assert report.suggested_filename == "llm-spend-2026-11.html"
    report.save_as(saved := tmp_path / "report.html")
    requested.clear()
    page.goto(saved.as_uri())
    expect(page.locator(".cards strong").first).to_have_text(usd(review["cost_usd"]))
    expect(page.get_by_role("img", name="The change in spend").locator("rect")).to_have_count(9)
    assert [url for url in requested if not url.startswith(demo)] == [saved.as_uri()]


def test_names_stay_text_and_mistakes_get_a_sentence(page, tmp_path):
    name = "![x](/fetched.png) <b>$a$</b>"
    priced_store(tmp_path, [*runs(at(2), chat()), *runs(at(3), chat(f"s{name}"), chat(name), agent=name, tags=[name])])
    with serve("--store", tmp_path / "store") as url:
        page.goto(f"{url}/costs?what_if=typo")
        expect(page.get_by_text(f"{name} (+$2.00) went from 0 to 1 run")).to_be_visible()
        expect(page.get_by_text("There is no price for 'typo'")).to_be_visible()
        expect(page.get_by_test_id("stCode")).to_contain_text("[[price]]")
        expect(page.locator("img[src*=fetched]")).to_have_count(0)
        page.goto(f"{url}/costs?month=soon")
        expect(page.get_by_text("'soon' is not a month")).to_be_visible()


def test_a_phone_shows_the_months_spend_in_every_table_without_scrolling(page, demo):
    page.set_viewport_size({"width": 390, "height": 800})
    try:
        page.goto(f"{demo}/costs?month=2026-11")
        expect(page.get_by_text("Amounts are in US dollars")).to_be_visible()
        headings = (
            page.locator("th").filter(has_text=re.compile("^(November|Spend|Saving|Saved)$")).locator("visible=true")
        )
        hidden = "th => th.getBoundingClientRect().right > th.closest('.frame').getBoundingClientRect().right + 1"
        assert headings.count() >= 7
        assert [one.inner_text() for one in headings.all() if one.evaluate(hidden)] == []
    finally:
        page.set_viewport_size(VIEWPORT)


def test_the_year_follows_group_by_and_a_bar_opens_its_month(page, demo):
    page.goto(f"{demo}/costs?month=2026-11&by=model")
    expect(page.get_by_text("2 months by model")).to_be_visible()
    wait_until_drawn(page)
    bar = page.locator(".st-key-cost-months .bars .point path").first
    bar.scroll_into_view_if_needed()
    bar.hover(force=True)
    bar.click(force=True)
    expect(page).to_have_url(re.compile("month=2026-10"))
    expect(page.get_by_text("No spend is known for September")).to_be_visible()
