from playwright.sync_api import expect

from tests.support.browser import serve
from tests.support.cli import loupe
from tests.support.loopback import scripted_server
from tests.support.replays import MODEL, recorded_runs, without_tools
from tests.support.stores import store_of


def test_the_costs_page_gives_the_command_and_the_compare_page_shows_its_result(page, tmp_path):
    store_of(tmp_path, recorded_runs(20))
    store = "--store", tmp_path / "store"
    with scripted_server(without_tools) as model:
        assert loupe("replay", "--model", MODEL, "--base-url", model.url, "--yes", *store).status == 0
    with serve(*store) as address:
        page.goto(f"{address}/costs?month=2026-11&agent=bot&what_if={MODEL}")
        expect(page.get_by_text(f"loupe replay --where agent=bot,since=2026-11-01 --model={MODEL}")).to_be_visible()

        page.goto(f"{address}/compare")
        page.get_by_role("row", name=MODEL).get_by_role("link").click()
        expect(page.get_by_text("Answers are worse (same_action 100.0% → 50.0%, uses_tools")).to_be_visible()
        pair = page.get_by_role("row", name="another action").first
        expect(pair).to_contain_text("find_order(")
        expect(pair).to_contain_text("No tools for me.")
