"""A real `loupe serve` on loopback, and a real Chromium."""

import http.client
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.support.cli import COMMAND

CHROMIUM = os.environ.get("LOUPE_CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, *, seconds=60):
    """Wait for `condition()` to be true, and return it. The bound only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


@contextmanager
def serve(*arguments, command=(*COMMAND, "serve"), **options):
    """Run `loupe serve ARGUMENTS`, and yield its URL."""
    port = free_port()
    process = subprocess.Popen([*command, *map(str, arguments), "--port", str(port), "--no-browser"], **options)

    def answers():
        assert process.poll() is None, "the server stopped"
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        try:
            connection.request("GET", "/_stcore/health")
            return connection.getresponse().status in (200, 401)
        except OSError:
            return False
        finally:
            connection.close()

    try:
        eventually(answers, seconds=120)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser, **options):
    """A page the size of a laptop's screen."""
    return browser.new_page(viewport={"width": 1440, "height": 900}, **options)
