"""The run and diff pages, driven as a user would."""

import base64
import json
import re
import shlex

import pytest
from playwright.sync_api import expect

from loupe_app import scripts
from loupe_core import ingest
from loupe_core.reports import formatting
from tests.support.conversations import Agent, said
from tests.support.records import llm, run, step, tool, write

MARKUP = '<img src="x" onerror="document.title=1"> **bold** ![](x.png)'
LOOKUPS = [("track", number, f"parcel {number}") for number in range(6)]


def lookups(answer, **options):
    agent = Agent()
    for call in LOOKUPS:
        agent.use(call, **options if call is LOOKUPS[-1] else {})
    return agent.answer(answer)


def runs():
    image = {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64," + base64.b64encode(bytes(10**6)).decode()},
    }
    tree = [
        llm(0, 1),
        step("agent", "helper", 1, 8),
        tool("quick", 2, 3, parent=2, output="a needle"),
        tool("slow", 2.5, 7, parent=2, error="Timeout"),
        llm(8, 9, model="home-made"),
        llm(8.1, 8.9, model="home-made", parent=5),
    ]
    declined = Agent().use(("charge", 20, "ok"), fails_first=True).steps[:2]
    guessed = Agent().use(("weather", "Paris", "21C"), ("weather", "Oslo", "3C"), parallel=True).steps
    groups = [step("agent", "group", 2 * at, 2 * at + 1) for at in range(15)]
    items = [tool("item", 2 * (at % 15), 2 * (at % 15) + 1, parent=1 + at % 15) for at in range(60)]
    return [
        run("declined", *declined, error="Timeout", attributes={"tenant": "acme"}),
        run("crashed", *lookups("It ships on Monday."), error="OverBudget: ZEBRA"),
        run("guessed", guessed[0], *(one | {"input": None} for one in guessed[1:])),
        run("groups", *groups, *items),
        run("tree", *tree),
        run("mute", llm(0, 1), llm(1, 2, tokens=None)),
        run("monday", *lookups("It ships on Monday.")),
        run("friday", *lookups("It ships on Friday.", fails_first=True)),
        run("fork", *Agent(model="gpt-4.1").answer(), parent_run_id="monday", forked_from_step=1),
        run("deep", *(step("other", "level", depth, 7000 - depth, parent=depth - 1) for depth in range(1, 3001))),
        run(
            "it's odd",
            tool(MARKUP, 0, 1, input=MARKUP, output="word " * 10**6, error=MARKUP),
            llm(1, 2, input={"messages": [said("user", [image])]}),
            agent=MARKUP,
        ),
    ]


@pytest.fixture(scope="module")
def site(serve_runs):
    return serve_runs(runs())


@pytest.fixture
def visit(page, site):
    def open_page(path):
        page.goto(site.url + path)
        return page

    return open_page


def row(page, idx):
    return page.locator(f'.row[data-step="{idx}"]')


def expect_step(page, idx):
    expect(row(page, idx)).to_have_attribute("aria-selected", "true")
    expect(page.locator(".step_panel .idx")).to_have_text(f"step {idx}")


def test_a_collapsed_parent_shows_that_it_hides_an_error(visit):
    page = visit("/run?id=tree")
    row(page, 2).locator(".caret").click()
    expect(page.get_by_role("treeitem")).to_have_count(5)
    expect(row(page, 2).get_by_role("img", name="1 error inside")).to_be_visible()
    expect(page.locator(".footer")).to_contain_text("2 steps hidden, 1 failed")

    page.get_by_role("button", name="Next error").click()
    expect_step(page, 4)
    expect(page.locator(".card.error")).to_contain_text("Timeout")

    page.locator('.chip[data-kind="tool"]').click()
    expect(page.get_by_role("treeitem")).to_have_text([re.compile("quick"), re.compile("slow")])


def test_keys_move_collapse_zoom_and_find(visit):
    page = visit("/run?id=tree")
    row(page, 1).click()
    expect_step(page, 1)
    for key in ("ArrowDown", "ArrowRight", "ArrowDown"):
        page.keyboard.press(key)
    expect_step(page, 4)

    page.keyboard.press("c")
    expect(row(page, 4).locator(".critical")).to_have_count(1)
    expect(row(page, 3).locator(".critical")).to_have_count(0)

    page.keyboard.press("z")
    expect(page.locator(".footer")).to_contain_text("4.95 s of 9.00 s")
    expect(row(page, 1).locator(".bar")).to_have_count(0)
    page.keyboard.press("0")
    expect(row(page, 1).locator(".bar")).to_have_count(1)

    overview = page.locator(".overview")
    width = overview.bounding_box()["width"]
    overview.drag_to(overview, source_position={"x": width * 0.5, "y": 9}, target_position={"x": width * 0.75, "y": 9})
    expect(page.locator(".footer")).to_contain_text(re.compile(r"2\.2\d s of 9\.00 s"))

    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    expect_step(page, 2)
    expect(row(page, 2)).to_have_attribute("aria-expanded", "false")

    page.keyboard.press("/")
    page.keyboard.type("NEEDLE")
    expect(page.locator(".finder")).to_contain_text("1 found")
    page.keyboard.press("Enter")
    expect_step(page, 3)


def test_the_url_names_the_step_by_its_span_id(visit):
    page = visit("/run?id=tree&step=6")
    expect_step(page, 6)
    row(page, 2).click()
    expect(page).to_have_url(re.compile(r"step=[0-9a-f]{16}$"))
    expect_step(page, 2)
    shared = page.url
    page.go_back()
    expect_step(page, 6)
    page.goto(shared)
    expect_step(page, 2)


def test_a_late_top_step_renumbers_the_run_but_keeps_the_chosen_step_and_the_keys(visit, site):
    start, top, *steps, end = run("growing", llm(0, 1), tool("chosen", 1, 2), llm(2, 3), agent="grower")
    ingest(write(site.traces / "early.jsonl", [start, *steps]), site.store)
    page = visit("/run?id=growing")
    row(page, 1).click()
    expect_step(page, 1)

    write(site.traces / "late.jsonl", [top, end])
    expect_step(page, 2)
    expect(page.locator(".step_panel h2")).to_have_text("chosen")
    page.keyboard.press("ArrowDown")
    expect_step(page, 3)


def test_what_is_missing_is_said(visit):
    page = visit("/run?id=tree&step=5")
    panel = page.locator(".step_panel")
    expect(row(page, 5)).to_contain_text("twin")
    expect(panel).to_contain_text("Not counted: another span records the same call.")
    panel.get_by_role("button", name="step 6").click()
    expect_step(page, 6)
    expect(panel).to_contain_text("No content was recorded")
    expect(panel.locator(".facts")).to_contain_text("no price")
    expect(row(page, 6)).to_contain_text("no price")

    page = visit("/run?id=mute")
    expect(row(page, 0).get_by_title("1 call with no token counts")).to_have_text("$0.00021+")
    expect(row(page, 2)).to_contain_text("no usage")


def test_a_model_call_reads_as_a_conversation(visit):
    page = visit("/run?id=monday&step=5")
    panel = page.locator(".step_panel")
    expect(panel.locator(".role")).to_have_text(["tool result", "assistant"])
    expect(panel.locator(".call")).to_contain_text("parcel 2")
    panel.get_by_text("5 messages of repeated history").click()
    expect(panel.locator(".role-system")).to_contain_text("Be brief.")
    panel.locator(".role-user").get_by_role("button", name="Copy").click()
    expect(panel).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "Where is my order?"

    page.locator(".findings .expensive").get_by_role("button").click()
    expect_step(page, 1)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert len(json.loads(download.value.path().read_bytes())["steps"]) == 14


def test_huge_and_hostile_values_stay_small_and_stay_text(visit):
    page = visit("/run?id=it%27s+odd&step=1")
    panel = page.locator(".step_panel")
    expect(page.locator(".run_title h1")).to_have_text(MARKUP)
    expect(panel.locator("h2")).to_have_text(MARKUP)
    panel.get_by_role("button", name="more characters").click()
    expect(panel).to_contain_text("4,900,000 more characters in the download")
    expect(page.locator(".part img")).to_have_count(0)

    row(page, 2).click()
    expect(panel).to_contain_text("[image/png, 1,000,000 bytes")
    assert shlex.split(panel.locator(".command .text").inner_text())[:5] == [
        "loupe",
        "rerun",
        "it's odd",
        "--step",
        "2",
    ]


def test_a_deep_link_into_a_deep_tree_draws_only_the_rows_in_view(visit):
    page = visit("/run?id=deep&step=2900")
    expect_step(page, 2900)
    expect(row(page, 2900)).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() < 50


def test_a_fork_and_its_parent_link_both_ways(visit):
    page = visit("/run?id=fork")
    page.get_by_role("link", name="Parent, at step 1").click()
    page.get_by_role("link", name="Fork, at step 1").click()
    page.get_by_role("button", name="Compare with").click()
    page.locator(".partner").first.click()
    expect(page).to_have_url(re.compile(r"/diff\?a=monday&b=fork$"))
    expect(page.locator(".diff_title h1")).to_have_text("Differs from step 1")


def test_the_diff(visit):
    page = visit("/diff?a=monday&b=friday")
    panel = page.locator(".pair_panel")
    expect(page.locator(".diff_title h1")).to_have_text("Differs from step 12, which is only in B")
    expect(page.locator(".row.added")).to_have_attribute("aria-selected", "true")
    expect(panel).to_contain_text("Timeout")

    page.get_by_text("10 unchanged steps").click()
    expect(page.get_by_role("option")).to_have_count(15)
    page.keyboard.press("n")
    expect(panel.locator(".words del")).to_have_text("Monday")
    expect(panel.locator(".words ins")).to_have_text("Friday")
    panel.get_by_role("link", name="B, step 14").click()
    expect_step(page, 14)


def test_a_diff_with_an_unknown_run_offers_partners(visit):
    page = visit("/diff?a=monday&b=nope")
    expect(page.get_by_text("No run's id begins with 'nope'")).to_be_visible()
    expect(page.get_by_role("link", name="Nearest successful run")).to_be_visible()
    page.get_by_label("Another run").fill("fri")
    page.keyboard.press("Enter")
    expect(page.locator(".diff_title h1")).to_contain_text("Differs from step 12")


def test_a_failed_run_opens_where_its_error_began(visit):
    page = visit("/run?id=declined")
    expect_step(page, 2)
    expect(page.get_by_role("region", name="Why the run failed")).to_contain_text("It began in charge, at step 2.")
    expect(page.locator(".footer")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("link", name="acme")).to_have_attribute("href", "./runs?attr.tenant=acme")
    page.locator(".step_panel").get_by_role("button", name="step 1").click()
    expect_step(page, 1)


def test_a_runs_own_error_is_on_the_run_diff_and_failures_pages(visit):
    page = visit("/failures")
    page.get_by_role("row").filter(has_text="ZEBRA").get_by_role("link", name="bot").click()
    expect(page.get_by_text("1 error in 1 run, outside any step.")).to_be_visible()
    page.locator('a[href*="id=crashed"]').click()
    expect(page.get_by_role("region", name="Why the run failed")).to_contain_text("OverBudget: ZEBRA")
    page = visit("/diff?a=monday&b=crashed")
    expect(page.get_by_role("option", selected=True)).to_contain_text("End of the run")
    expect(page.locator(".pair_panel .words ins")).to_have_text(["failed", "OverBudget: ZEBRA"])


def test_a_result_that_is_matched_by_order_says_so(visit):
    expect(visit("/run?id=guessed&step=1").get_by_text("may belong to another call")).to_have_count(2)


def test_enter_waits_for_the_search_in_content(visit):
    page = visit("/run?id=monday")
    page.get_by_label("Find in run").press_sequentially('"q": 3', delay=60)
    page.keyboard.press("Enter")
    expect_step(page, 7)


def test_keys_work_after_a_click_on_a_finding_and_the_chosen_row_stays_in_view(visit):
    page = visit("/run?id=tree")
    page.locator(".findings .slowest").get_by_role("button").click()
    expect_step(page, 4)
    page.keyboard.press("ArrowUp")
    expect_step(page, 3)

    page = visit("/run?id=groups&step=70")
    row(page, 70).click()
    for key in "[]":
        page.keyboard.press(key)
        expect(page.locator(".footer [role=status]")).to_have_text("56 steps hidden" if key == "[" else "")
        expect(row(page, 70)).to_be_in_viewport()


def test_the_legend_counts_calls_and_not_their_twins(visit):
    expect(visit("/run?id=tree").locator('.chip[data-kind="llm"]')).to_have_text("Model call2")


def test_the_diff_shows_whole_names_on_a_small_laptop(visit, page):
    page.set_viewport_size({"width": 1024, "height": 768})
    labels = visit("/diff?a=monday&b=friday").locator(".diff_list .label")
    expect(labels.last).to_have_text("chat gpt-4o-mini")
    assert labels.evaluate_all("labels => labels.filter(one => one.scrollWidth > one.clientWidth).length") == 0


def test_the_browser_writes_numbers_as_python_does(page):
    source = (scripts.FOLDER / "explorer" / "format.js").read_text(encoding="utf-8")
    times = [
        0,
        0.0123,
        4.56,
        9.99,
        12.5,
        999.4,
        999.6,
        1125,
        9994,
        9996,
        10_250,
        99_940,
        99_960,
        100_500,
        3_599_999,
        9e7,
    ]
    amounts = [0, 1e-9, 0.00021, 0.00125, 0.0999, 0.1, 0.125, 1.005, 1234.567]
    script = "[times.map(duration), amounts.map((usd) => cost(usd, 0))]"
    written = page.evaluate(
        f"([times, amounts]) => {{ {source.replace('export ', '')}; return {script} }}", [times, amounts]
    )
    assert written == [list(map(formatting.duration, times)), list(map(formatting.usd, amounts))]
