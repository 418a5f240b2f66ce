"""Read and use a page as a person does. Each function waits for a condition, so it works on a busy machine too."""

import re

from playwright.sync_api import expect

_NEXT_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
_BETWEEN_ACTIONS_MS = 150
_SECOND_MS = 1000
# Run before the page's own scripts. It holds back each message from the server for `window.lagMs`.
LAG_SCRIPT = """{
  const listen = WebSocket.prototype.addEventListener;
  WebSocket.prototype.addEventListener = function (type, listener, ...options) {
    const late = (event) => (window.lagMs ? setTimeout(listener, window.lagMs, event) : listener(event));
    listen.call(this, type, type === "message" ? late : listener, ...options);
  };
}"""


def wait_until_drawn(page):
    """Wait until the server has drawn the page. After an action, first expect its effect: the old page is drawn too."""
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    page.evaluate(_NEXT_FRAMES)


def metric(page, label):
    return page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")


def open_tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()


def choose(page, label, option):
    """Choose in a list box. A scroll closes an open list, and its event comes a frame late, so scroll first."""
    box = page.get_by_role("combobox", name=label)
    expect(box).to_be_visible()
    wait_until_drawn(page)
    box.scroll_into_view_if_needed()
    page.evaluate(_NEXT_FRAMES)
    box.click()
    page.get_by_role("option", name=option).click()


def pick_day(page, day):
    """Click a day such as "November 10" in the calendar, which is opened if need be."""
    if not page.get_by_role("grid").is_visible():
        page.get_by_role("button", name="Choose date range").click()
    page.get_by_role("grid").get_by_role("button", name=re.compile(rf"{day}, \d{{4}}[^,]*$")).click()


def pause(page, seconds=1):
    """Do nothing, as a person does between two clicks. The page asks the server for news once a second meanwhile."""
    page.wait_for_timeout(seconds * _SECOND_MS)


def slow_down_the_network(page):
    """Until the next load, replies take over a second. So the page asks for news before it has heard of a change."""
    page.evaluate(f"window.lagMs = {1.2 * _SECOND_MS}")


def download(page, label):
    wait_until_drawn(page)  # Until then the button may still offer the file of the page before.
    with page.expect_download() as started:
        page.get_by_role("button", name=label).click()
    return started.value


def in_a_hurry(page, *actions):
    """Call each action a moment after the last, without waiting for the server: this is how people meet races."""
    for action in actions:
        action()
        page.wait_for_timeout(_BETWEEN_ACTIONS_MS)
