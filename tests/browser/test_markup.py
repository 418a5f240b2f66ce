"""Markup in every field of a trace, on every page: it shows as text, and nothing is fetched."""

from datetime import timedelta
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.browser import serve
from tests.support.person import wait_until_drawn
from tests.support.records import START, llm, run, tool, write

# The server's own origin, which its Content-Security-Policy allows: so this tests the pages, not their backstop.
MARKUP = "![i](/bait.png) <img src=/bait.png> <a href='/bait'>a</a> [l](/bait) **b** $x$ :red[r] %{x} `"


def marked(name):
    return f"{name} {MARKUP}"


def runs():
    for day in range(12):
        for i in range(12):
            request = {"messages": [{"role": role, "content": MARKUP} for role in ("system", "user", MARKUP)]}
            asked = {"id": MARKUP, "type": "function", "function": {"name": marked("tool"), "arguments": MARKUP}}
            reply = {"role": "assistant", "content": MARKUP, "reasoning_content": MARKUP, "tool_calls": [asked]}
            is_late = day >= 6
            model = marked("new" if is_late else "old")
            call = llm(0, 1 + 5 * is_late + i / 9, model=model, provider=MARKUP, input=request, output=reply)
            steps = [
                call | {"cost_usd": 1 + is_late, "attributes": {MARKUP: MARKUP}},
                tool(marked("tool"), 8, 9, input={MARKUP: MARKUP}, output=MARKUP, error=MARKUP if is_late else None),
                llm(9, 10, model=marked("unpriced")) if i == 0 else tool("plain", 9, 10),
            ]
            labels = dict.fromkeys(("service", "environment", "release", "session", "user"), MARKUP)
            at = START + timedelta(days=day - 7)
            yield run(marked(f"{day}-{i}"), *steps, agent=marked("agent"), at=at, tags=[MARKUP], **labels)


def settle(page):
    expect(page.get_by_text("bait.png").filter(visible=True).first).to_be_visible()
    wait_until_drawn(page)
    page.wait_for_load_state("networkidle")
    expect(page.locator('img[src*="bait"], a[href^="/bait"], .js-plotly-plot a, .katex')).to_have_count(0)
    expect(page.get_by_test_id("stException")).to_have_count(0)


def test_no_page_reads_trace_text_as_markup(page, requested, tmp_path):
    write(tmp_path / "traces" / "![i](bait.png).jsonl", *runs())
    (tmp_path / "traces" / "__bad__.json").write_text(f'{{"{MARKUP}": 1}}')
    early, late = marked("0-1"), marked("11-0")
    views = [
        ("", {"tag": MARKUP, "agent": marked("agent"), "user!": marked("other"), "by": "user,model"}),
        ("costs", {"by": f"attr.{MARKUP}"}),
        ("sessions", {}),
        ("session", {"id": MARKUP}),
        ("compare", {}),
        ("failures", {}),
        ("runs", {"search": MARKUP}),
        ("run", {"id": late, "step": 1}),
        ("run", {"id": late, "step": 2}),
        ("diff", {"a": early, "b": late}),
        ("sources", {}),
        ("run", {"id": marked("unknown")}),
        ("runs", {"since": MARKUP}),
    ]
    with serve(tmp_path / "traces", "--store", tmp_path / "store") as url:
        for path, params in views:
            page.goto(f"{url}/{path}?{urlencode(params)}")
            settle(page)
            for choice in page.get_by_role("radio").all() + page.get_by_role("tab").all():
                if choice.is_visible():
                    choice.click()
                    settle(page)

    assert [one for one in requested if not one.startswith((url, f"blob:{url}", "data:"))] == []
    assert [one for one in requested if "bait" in one.partition("?")[0]] == []
