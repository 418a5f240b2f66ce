"""Read and use a page as a person does. Each function waits for a condition, so it works on a busy machine too."""

from playwright.sync_api import expect

_NEXT_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
_BETWEEN_ACTIONS_MS = 150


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


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("button", name=label).click()
    return started.value


def in_a_hurry(page, *actions):
    """Call each action a moment after the last, without waiting for the server: this is how people meet races."""
    for action in actions:
        action()
        page.wait_for_timeout(_BETWEEN_ACTIONS_MS)
