"""The Compare and Failures pages, and the overview's way into them, on the demo's traces."""

import re

from playwright.sync_api import expect

from tests.support.browser import serve
from tests.support.person import choose
from tests.support.records import llm, run
from tests.support.stores import store_of


def test_the_overview_leads_to_the_harmful_swap_and_the_other_swap_to_a_diff(page, demo):
    page.goto(demo)
    expect(page.get_by_text("→ gpt-4.1", exact=True)).to_have_count(3)  # On each chart by day.
    page.get_by_role("link", name="Harmful model swap").click()
    expect(page).to_have_url(re.compile(r"/compare\?baseline=agent%3Dcode-reviewer"))
    expect(page.get_by_text("Worse: Answers are worse")).to_be_visible()

    choose(page, "Comparison", "support-bot moved from gpt-4.1-mini to gpt-4.1")
    expect(page).to_have_url(re.compile(r"/compare\?baseline=agent%3Dsupport-bot"))
    expect(page.get_by_role("row", name="Median latency")).to_contain_text("worse")
    expect(page.get_by_text("Separately, issue_refund error rate rose")).to_be_visible()
    expect(page.get_by_role("row", name="API key lacks scope")).to_have_count(0)
    page.get_by_role("link", name="Same input").first.click()
    expect(page).to_have_url(re.compile(r"/diff\?a=\w+&b=\w+"))


def test_compare_opens_on_the_latest_swap_and_its_filters_can_be_changed(page, demo):
    page.goto(f"{demo}/compare")
    expect(page.get_by_text(re.compile(r"Trade-off: Answers are better .*, but \d+% slower"))).to_be_visible()
    expect(page.get_by_test_id("stPlotlyChart")).to_have_count(3)
    expect(page.get_by_text("intervals contain the true change")).to_be_visible()
    expect(page.get_by_text("cannot rule out other things")).to_have_count(1)

    page.get_by_role("link", name="20 Oct 2026").click()
    expect(page.get_by_text("Worse: Answers are worse")).to_be_in_viewport()
    page.go_back()
    expect(page.get_by_text("Trade-off: Answers are better")).to_be_visible()

    candidate = page.get_by_role("textbox", name="Candidate")
    candidate.fill("agent=support-bot")
    candidate.press("Enter")
    expect(page.get_by_text("The baseline and the candidate overlap")).to_be_visible()
    expect(page).to_have_url(re.compile("candidate=agent%3Dsupport-bot$"))

    choose(page, "Comparison", "The last 7 days")
    expect(candidate).to_have_value("since=2026-11-24,until=2026-12-01")
    expect(page.get_by_text("both sides are weighted to one mix of agent")).to_be_visible()

    page.goto(f"{demo}/compare?baseline=release%3D2.4.0&candidate=release%3D2.4.1")
    expect(page.get_by_role("row", name="issue_refund error rate")).to_contain_text("worse")


def test_a_new_cause_is_marked_and_leads_to_its_step(page, demo):
    page.goto(f"{demo}/failures")
    cause = page.get_by_role("row", name="API key lacks scope refunds:write (request <n>)")
    expect(cause.get_by_text("new", exact=True)).to_be_visible()
    cause.click()
    expect(page.get_by_text("New: issue_refund: HTTP 403")).to_be_visible()
    page.get_by_role("row", name="support-bot HTTP 403").first.click()
    expect(page).to_have_url(re.compile(r"/run\?id=\w+&step=\w+"))


def test_an_interval_with_no_bound_is_drawn_across_no_change(page, tmp_path):
    store_of(tmp_path, [run("quick", llm(0, 1)), run("slow", llm(0, 9, model="gpt-4.1"))])
    with serve("--store", tmp_path / "store") as address:
        page.goto(f"{address}/compare?baseline=model%3Dgpt-4o-mini&candidate=model%3Dgpt-4.1")
        chart = page.locator(".st-key-changes .js-plotly-plot")
        expect(chart.locator(".scatterlayer .trace").first).to_be_attached()
        ratios = chart.evaluate("chart => chart.data.filter(one => one.y[0] == 'Median latency').flatMap(one => one.x)")
    assert min(ratios) < 0.9
    assert max(ratios) > 9
