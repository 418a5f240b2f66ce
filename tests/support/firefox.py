"""Use a stock Firefox through WebDriver BiDi, which needs no driver. Playwright sends commands that the ESR lacks."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import count

from websockets.sync.client import connect

from tests.support.browser import VIEWPORT, eventually, free_port

FIREFOX = os.environ.get("LOUPE_FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
HOME_KEY = "\ue011"
_OFFLINE = {
    "network.dns.disabled": True,  # So it reaches no host by name. Servers of tests have a loopback address.
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
}
# The first visible element that matches, also inside the shadow roots of components.
_FIND = """(selector, text) => {
  const shadows = (root) => [...root.querySelectorAll("*")].flatMap((one) => one.shadowRoot ?? []);
  const below = (root) => [root, ...shadows(root).flatMap(below)];
  const found = below(document).flatMap((root) => [...root.querySelectorAll(selector)])
    .find((one) => one.checkVisibility() && one.textContent.includes(text));
  if (!found) return null;
  found.scrollIntoView({ block: "nearest" });
  const { x, y, width, height } = found.getBoundingClientRect();
  const shown = found instanceof HTMLInputElement ? found.value : found.textContent;
  return JSON.stringify({ text: shown, x: x + width / 2, y: y + height / 2 });
}"""


class Tab:
    def __init__(self, socket):
        self._socket, self._ids = socket, count()
        self.thrown = []  # Errors that the page's scripts did not catch.
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.setViewport", context=self._context, viewport=VIEWPORT)

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        reply = self._send(
            "script.evaluate", expression=expression, target={"context": self._context}, awaitPromise=False
        )
        assert reply["type"] == "success", reply
        return reply["result"].get("value")

    def find(self, selector, text=""):
        """The `text` and the centre of an element that contains `text`, or None."""
        return json.loads(self.evaluate(f"({_FIND})({json.dumps(selector)}, {json.dumps(text)})") or "null")

    def wait_for(self, selector, text=""):
        return eventually(lambda: self.find(selector, text))["text"]

    def wait_for_address(self, part):
        eventually(lambda: part in self.evaluate("location.href"))

    def click(self, selector, text=""):
        """Click with the mouse, a second after the element appears, as a person would."""
        self.wait_for(selector, text)
        time.sleep(1)
        eventually(lambda: self.find("[data-test-script-state=notRunning]"))
        found = eventually(lambda: self.find(selector, text))
        move = {"type": "pointerMove", "x": round(found["x"]), "y": round(found["y"])}
        self._perform("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def type(self, keys):
        self._perform("key", [{"type": action, "value": key} for key in keys for action in ("keyDown", "keyUp")])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._context, actions=[source])

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": (request := next(self._ids)), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(timeout=60))).get("id") != request:
            if reply["params"].get("type") == "javascript":
                self.thrown.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def firefox(profile):
    """Start Firefox with a new profile in the folder `profile`, and yield a `Tab`."""
    assert FIREFOX, "Put Firefox on the PATH, or name it in LOUPE_FIREFOX."
    preferences = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _OFFLINE.items())
    (profile / "user.js").write_text("".join(preferences))
    port = free_port()

    def connected():
        assert process.poll() is None, "Firefox stopped"
        with suppress(OSError):
            return connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None)
        return None

    command = [FIREFOX, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"MOZ_CRASHREPORTER_DISABLE": "1"}) as process:
        try:
            with eventually(connected) as socket:
                yield Tab(socket)
        finally:
            process.terminate()
