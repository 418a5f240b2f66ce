"""A page shows what its address says. These walks go at a person's speed, with a slow network and arriving traces."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.person import (
    choose,
    download,
    metric,
    open_tab,
    pause,
    pick_day,
    slow_down_the_network,
    wait_until_drawn,
)
from tests.support.records import START, llm, run, tool, write

DAY = timedelta(days=1)
NOVEMBER = {"since": "2026-11-01", "until": "2026-12-01"}


def query(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def period(page):
    return page.get_by_role("combobox", name="Period")


@pytest.fixture
def november(serve_runs):
    """A run of each agent on every day of November except the 15th. Those of beta fail."""
    return serve_runs(
        run(f"{agent}-{day}", llm(), agent=agent, at=START + (day - 2) * DAY, status=status)
        for day in range(1, 31)
        for agent, status in (("alpha", "ok"), ("beta", "error"))
        if day != 15
    )


def test_the_filter_holds_while_traces_arrive(page, november):
    def arrives(name, *, at=START, status="ok"):
        write(november.traces / f"{name}.jsonl", run(name, llm(), agent="gamma", at=at, status=status))

    runs = metric(page, "Runs")
    page.goto(november.url)
    expect(runs).to_have_text("58")
    # Each of the two latency lines breaks on the day with no runs.
    expect(page.locator(".scatterlayer .js-line")).to_have_count(4)

    agent = page.get_by_role("combobox", name="Agent")
    agent.press_sequentially("alp")
    arrives("while-typing")
    expect(runs).to_have_text("59")
    pause(page)
    expect(agent).to_have_value("alp")
    agent.clear()
    agent.press("Escape")

    pick_day(page, "November 10")
    pause(page)
    arrives("while-picking")
    expect(runs).to_have_text("60")
    pick_day(page, "November 20")
    expect(runs).to_have_text("20")
    assert query(page) == {"since": "2026-11-10", "until": "2026-11-21"}

    choose(page, "Period", "All time")
    expect(runs).to_have_text("60")
    arrives("old", at=START - 100 * DAY)
    expect(runs).to_have_text("61")
    expect(period(page)).to_have_value("All time")

    # The second change is sent before the browser has heard of the first.
    page.get_by_role("button", name="More filters").click()
    expect(page.get_by_role("combobox", name="Values")).to_be_visible()
    slow_down_the_network(page)
    choose(page, "Values", "failed")
    arrives("while-choosing", status="error")
    page.keyboard.press("Escape")  # The list of values, and then the menu.
    page.keyboard.press("Escape")
    period(page).click()
    page.get_by_role("option", name="November 2026").click()
    expect(runs).to_have_text("30")
    pause(page, 3)
    assert query(page) == NOVEMBER | {"outcome": "failed"}
    expect(runs).to_have_text("30")
    page.reload()
    expect(runs).to_have_text("30")
    expect(period(page)).to_have_value("November 2026")


def test_compare_finds_the_swap_again_and_a_chosen_comparison_holds(page, demo):
    baseline, candidate = "release=2.4.0", "release=2.4.1,model!=gpt-4.1-mini"
    page.goto(f"{demo}/compare?{urlencode({'baseline': baseline, 'candidate': candidate})}")
    page.get_by_role("row", name="API key lacks scope").click()
    expect(page.get_by_text("issue_refund: HTTP 403")).to_be_visible()
    open_tab(page, "Compare")
    expect(page.get_by_role("combobox", name="Comparison")).to_have_value(re.compile("moved from gpt-4.1-mini"))

    wait_until_drawn(page)
    slow_down_the_network(page)
    choose(page, "Comparison", "The last 7 days")
    expect(page).to_have_url(re.compile("candidate=since"))
    pause(page, 3)
    assert query(page)["candidate"] == "since=2026-11-24,until=2026-12-01"
    expect(page.get_by_role("textbox", name="Candidate")).to_have_value(query(page)["candidate"])


def test_a_failing_tool_lists_its_own_runs_and_a_search_has_no_end(page, serve_runs):
    runs = [run(f"r{n}", tool("get_order", error="down" if n < 3 else None)) for n in range(5050)]
    runs += [run("other", tool("get_order"), tool("pay", error="declined"), tool("pay", error="declined"))]
    page.goto(serve_runs(runs).url)
    page.get_by_role("link", name="get_order", exact=True).click()
    expect(page.get_by_text("3 runs.")).to_be_visible()
    page.get_by_role("button", name="get_order failed").click()

    page.get_by_role("textbox", name="Search").fill("order get")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(r"/runs\?search=order\+get$"))
    expect(page.get_by_text("More than 5,000 runs.")).to_be_visible()
    page.goto(f"{page.url}&page=100")
    expect(page.get_by_text("4,951 to 5,000 of more than 5,000")).to_be_visible()
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("5,001 to 5,050 of 5,051")).to_be_visible()


@pytest.fixture(scope="module")
def tenants(serve_runs):
    """Each run costs $0.15 at list prices. One tenant has three runs, and 300 others have one."""
    names = ["acme"] * 3 + [f"t{n:03}" for n in range(300)]
    call = llm(tokens=(1_000_000, 0))
    return serve_runs(run(f"r{n}", call, attributes={"tenant.id": name}) for n, name in enumerate(names))


def test_any_dimension_can_be_picked_and_a_wrong_key_is_named(page, tenants):
    page.goto(f"{tenants.url}/costs?tenant=acme")
    expect(page.get_by_text("tenant=acme in the address was not applied")).to_be_visible()
    page.get_by_role("link", name="Did you mean attr.tenant.id?").click()
    expect(metric(page, "Spend")).to_have_text("$0.45")
    expect(page.get_by_text("was not applied")).to_have_count(0)

    page.get_by_role("button", name="More filters").click()
    page.get_by_role("combobox", name="Filter by").fill("tenant")
    page.get_by_role("option", name="attr.tenant.id").click()
    expect(page.get_by_text("The list has the 200 most common")).to_be_visible()
    page.get_by_role("combobox", name="Values").fill("t000")
    page.get_by_role("option", name="t000").click()
    expect(metric(page, "Spend")).to_have_text("$0.60")
    expect(page).to_have_url(re.compile(r"\?attr.tenant.id=acme&attr.tenant.id=t000$"))

    page.goto(f"{tenants.url}/runs?attr.tenant=acme")
    expect(page.get_by_text("Did you mean attr.tenant.id?")).to_be_visible()
    page.goto(f"{tenants.url}/?since=2026-11-20&until=2026-11-10")
    expect(page.get_by_text("until=2026-11-10 is not after since=2026-11-20")).to_be_visible()
    expect(page.get_by_test_id("stDateInput")).not_to_contain_text("2026")


def test_saved_prices_settings_and_the_clock_reach_an_open_page(page, november):
    prices, spend = november.store / "prices.toml", metric(page, "Spend")
    page.goto(f"{november.url}/costs")
    expect(spend).to_be_visible()
    prices.write_text('[[price]]\nmodel = "gpt-4o-mini"\ninput = 1000\noutput = 0\n')
    expect(spend).to_have_text("$58.00")
    (november.store / "loupe.toml").write_text('[aliases.agent]\nbeta = "renamed"\n')
    expect(page.get_by_role("link", name="renamed").locator("visible=true").first).to_be_visible()
    wait_until_drawn(page)
    assert "renamed,gpt-4o-mini" in download(page, "CSV").path().read_text(encoding="utf-8")

    prices.write_text("[[price]\n")
    expect(spend).to_have_count(0)
    expect(page.get_by_text(str(prices))).to_be_visible()
    open_tab(page, "Runs")
    expect(page.get_by_text("58 runs.")).to_be_visible()
    expect(page.get_by_text("this page uses list prices")).to_be_visible()
    open_tab(page, "Sources")
    expect(page.get_by_role("row", name="runs.jsonl")).to_be_visible()
    prices.unlink()
    expect(page.get_by_text("this page uses list prices")).to_have_count(0)

    # A run with no end counts as failed after an hour. This one gets there while the page is open.
    page.goto(f"{november.url}/?agent=crashes")
    expect(page.get_by_text("No run passes this filter")).to_be_visible()
    started = datetime.now(UTC) - timedelta(hours=1, seconds=-3)
    write(november.traces / "crash.jsonl", run("crash", llm(), agent="crashes", at=started, status=None))
    expect(metric(page, "Failure rate")).to_have_text("100.0%")
