"""A real `loupe serve` on loopback, and a real Chromium."""

import http.client
import os
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from functools import partial

from tests.support.cli import COMMAND
from tests.support.forks import forked_loupe

CHROMIUM = os.environ.get("LOUPE_CHROMIUM") or next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
VIEWPORT = {"width": 1440, "height": 900}
TIMEOUT_MS = 60_000  # Long enough for a busy machine. Only a failing test waits that long.

_used_ports = []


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
def serve(*arguments, env=None):
    """Run `loupe serve ARGUMENTS` in a fork, which starts in under a second, and yield its URL."""
    with _serving(partial(forked_loupe, "serve", *map(str, arguments), env=env)) as url:
        yield url


@contextmanager
def serve_in_new_process(*arguments, command=(*COMMAND, "serve"), **options):
    """Like `serve`, for an installed `loupe`, or to measure the process. `options` are those of `Popen`."""
    with _serving(partial(_new_process, *command, *map(str, arguments), **options)) as url:
        yield url


@contextmanager
def _new_process(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield lambda: process.poll() is None
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


@contextmanager
def _serving(start):
    port = _reused_port()

    def answers():
        assert is_running(), "the server stopped"
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection, suppress(OSError):
            connection.request("GET", "/_stcore/health")
            return connection.getresponse().status in (200, 401)
        return False

    with start("--port", str(port), "--no-browser") as is_running:
        eventually(answers, seconds=120)
        yield f"http://127.0.0.1:{port}"


def _reused_port():
    """The browser keeps compiled scripts by their URL, so a page loads three times faster from a port that it knows."""
    for port in _used_ports:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    _used_ports.append(free_port())
    return _used_ports[-1]


@contextmanager
def chromium(*arguments):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*_OFFLINE, *arguments])
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser, **options):
    """A page with an empty cache, the size of a laptop's screen."""
    page = browser.new_page(viewport=VIEWPORT, **options)
    page.set_default_timeout(TIMEOUT_MS)
    return page
