from playwright.sync_api import expect

from tests.support.cli import loupe


def test_the_overview_lists_what_check_does_and_links_to_the_evidence(page, demo, demo_store):
    found = loupe("check", "--store", demo_store, "--at", "2026-11-30", "--json").json
    assert "failing_tool" in {item["kind"] for item in found}
    page.goto(f"{demo}/?since=2026-11-01&until=2026-11-30")
    messages = [item["message"] for item in found]
    expect(page.locator(".st-key-attention").get_by_role("listitem")).to_contain_text(messages[:3])
    page.get_by_text(f"{len(found) - 3} more", exact=True).click()
    expect(page.locator(".st-key-attention-more").get_by_role("listitem")).to_contain_text(messages[3:])
    page.get_by_role("link", name="Failing tool", exact=True).click()
    expect(page.get_by_text("API key lacks scope").first).to_be_visible()
    assert "/failures?" in page.url
