"""From an e-mail address to its conversation, and from a month's spend to one customer's."""

import csv
import re

import pytest
from playwright.sync_api import expect

from tests.support.conversations import said
from tests.support.months import at, runs
from tests.support.person import choose, download, metric
from tests.support.records import llm


def turn(start, user, question, *, tenant, usd=1):
    call = llm(input={"messages": [said("user", question)]}, output=said("assistant", "No such order."), cost_usd=usd)
    attributes = {"tenant": tenant, "email": f"{user}@example.com"}
    return runs(start, call, user=user, session=f"{user}-{start.month}", attributes=attributes)


@pytest.fixture(scope="module")
def url(serve_runs):
    return serve_runs(
        [
            *turn(at(9, 2), "ana", "Where is order 7?", tenant="acme"),
            *turn(at(9, 2, 13), "ana", "It is on my receipt!", tenant="acme"),
            *turn(at(10, 5), "bo", "Hello", tenant="acme", usd=2),
            *turn(at(11, 20), "bo", "Hello", tenant="acme", usd=5),
            *turn(at(11, 21), "cy", "Hello", tenant="globex", usd=3),
        ]
    ).url


def test_an_email_address_leads_to_a_session_from_before_the_default_period(page, url):
    page.goto(f"{url}/sessions")
    expect(page.get_by_text("2 sessions.")).to_be_visible()
    page.get_by_role("textbox", name="Search").fill("ana@example.com")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="ana-9").click()
    expect(page.locator(".message.user")).to_have_text(["UserWhere is order 7?", "UserIt is on my receipt!"])
    expect(metric(page, "Cost")).to_have_text("$2.00")

    page.get_by_role("link", name="Turn 2").click()
    expect(page.get_by_role("link", name="session ana-9")).to_be_visible()
    page.get_by_role("link", name="user ana").click()
    expect(page.get_by_text("1 session.")).to_be_visible()


def test_a_group_is_in_the_download_and_leads_to_its_own_review(page, url):
    page.goto(f"{url}/costs?month=2026-11")
    choose(page, "Group by", "attr.tenant")
    expect(page).to_have_url(re.compile("by=attr.tenant"))
    page.keyboard.press("Escape")  # The list stays open for a second choice.
    expect(page.get_by_role("row", name="acme")).to_contain_text("$5.0062.5%$2.00+$3.00")
    with download(page, "CSV").path().open(encoding="utf-8", newline="") as file:
        assert {row["attr.tenant"]: float(row["cost_usd"]) for row in csv.DictReader(file)} == {"acme": 5, "globex": 3}
    page.get_by_role("link", name="globex").click()
    expect(metric(page, "Spend")).to_have_text("$3.00")
