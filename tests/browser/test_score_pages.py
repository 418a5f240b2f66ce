"""From a score on the overview to the worst run and its comment."""

from playwright.sync_api import expect

from tests.support.person import wait_until_drawn
from tests.support.records import llm, run

NAME = "correctness **b** <img src=/bait.png>"


def scored(run_id, value, **fields):
    return [*run(run_id, llm()), {"type": "score", "run_id": run_id, "name": NAME, "value": value, **fields}]


def test_the_overview_leads_to_the_worst_run(page, requested, serve_runs):
    unmatched = scored("gone", 1)[-1:]
    served = serve_runs([scored("fine", 0.9), scored("poor", 0.2, comment="![x](/bait.png) Wrong"), unmatched])
    page.goto(served.url)
    expect(page.get_by_text("Scores by day")).to_be_visible()
    expect(page.get_by_text("1 score matches no run")).to_be_visible()

    page.get_by_role("link", name=NAME).click()
    expect(page.get_by_text("2 runs.")).to_be_visible()
    expect(page.get_by_role("row").nth(1)).to_contain_text("poor")
    wait_until_drawn(page)
    page.get_by_role("textbox", name="Score").fill(f"{NAME}<0.5")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 run.")).to_be_visible()

    page.get_by_role("link", name="poor").click()
    page.get_by_text("1 score, 1 comment").click()
    expect(page.get_by_text("![x](/bait.png) Wrong")).to_be_visible()
    assert not [url for url in requested if url.endswith("/bait.png")]
