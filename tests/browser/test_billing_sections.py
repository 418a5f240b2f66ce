"""The budgets and the bill on the Costs page."""

from playwright.sync_api import expect

from tests.support.browser import serve
from tests.support.months import at, chat, priced_store, runs

PROJECT = "![x](/fetched.png) <b>$a$</b>"


def test_a_bill_that_is_dropped_into_the_watched_folder_appears_beside_the_budgets(page, tmp_path):
    priced_store(tmp_path, runs(at(3, 5), chat("large"), agent="search"))
    (tmp_path / "store" / "loupe.toml").write_text('[[budget]]\nwhere = "agent=search"\nusd = 15\n')
    with serve(tmp_path / "traces", "--store", tmp_path / "store") as url:
        page.goto(f"{url}/costs?month=2026-03")
        expect(page.get_by_text("Ran out on 5 Mar 2026")).to_be_visible()
        expect(page.get_by_text("To see why an invoice differs")).to_be_visible()

        rows = f"month,project,model,amount\n2026-03,search,large,20\n2026-03,{PROJECT},large,7\n"
        (tmp_path / "traces" / "invoice.csv").write_text(rows)
        expect(
            page.get_by_text("The bill for March 2026 is $27.00: $7.00 more than the traces' $20.00")
        ).to_be_visible()
        expect(page.get_by_text(f"large in project {PROJECT} ($7.00, no traces at all)")).to_be_visible()
        expect(page.locator("img[src*=fetched]")).to_have_count(0)
