"""A tab in Chromium or in Firefox, with the same few ways to look at it and to touch it.

Playwright drives only its own build of Firefox, so Debian's is driven through WebDriver BiDi.
"""

import json
import os
import subprocess
import threading
from contextlib import contextmanager
from itertools import count

HEIGHT = 800
_CENTRE = """(() => {
  const target = document.querySelector(%s);
  target.scrollIntoView({ block: "center" });
  const box = target.getBoundingClientRect();
  return [Math.round(box.left + box.width * %s), Math.round(box.top + box.height / 2)];
})()"""
# A resize observer is called after the next frame's callbacks.
_TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(null))))"
_UNTIL = """new Promise((done, fail) => {
  setTimeout(() => fail(new Error("it never held")), 20000);
  (function poll() { (%s) ? done(null) : requestAnimationFrame(poll); })();
})"""


class Tab:
    def settle(self):
        self.evaluate(_TWO_FRAMES)

    def until(self, condition):
        self.evaluate(_UNTIL % condition)

    def each(self, selector, attribute="textContent"):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map((each) => each.{attribute})")

    def select(self, selector, pointer, along=0.5):
        """Clicks with the `mouse`, or taps with a `touch`."""
        self.press_at(*self.evaluate(_CENTRE % (json.dumps(selector), along)), pointer)
        self.settle()


class Chromium(Tab):
    def __init__(self, browser):
        self._page, self.errors = browser.new_page(has_touch=True), []
        self._page.on("console", lambda message: self.errors.append(message.text))
        self._page.on("pageerror", self.errors.append)

    def open(self, url):
        self._page.goto(url)
        self.settle()

    def evaluate(self, expression):
        return self._page.evaluate(expression)

    def resize(self, width):
        self._page.set_viewport_size({"width": width, "height": HEIGHT})
        self.settle()

    def press_at(self, x, y, pointer):
        (self._page.touchscreen.tap if pointer == "touch" else self._page.mouse.click)(x, y)

    def close(self):
        self._page.close()


class Connection:
    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, count(), []

    def call(self, method, **params):
        self._socket.send(json.dumps({"id": (asked := next(self._ids)), "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(timeout=60))).get("id") != asked:
            self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextmanager
def start_firefox(program, home):
    from websockets.sync.client import connect

    command = [program, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "0"]
    # Or else it asks Mozilla for settings.
    (home / "user.js").write_text('user_pref("services.settings.server", "data:,#remote-settings-dummy/v1");')
    environment = os.environ | {"HOME": str(home), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            address = next(line.split()[-1] for line in process.stderr if "WebDriver BiDi listening" in line)
            # A full pipe would stop it.
            threading.Thread(target=process.stderr.read, daemon=True).start()
            with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                connection = Connection(socket)
                connection.call("session.new", capabilities={})
                yield connection
        finally:
            process.terminate()


class Firefox(Tab):
    def __init__(self, connection):
        self._call = connection.call
        self.errors = connection.errors = []
        self._context = self._call("browsingContext.create", type="tab")["context"]
        self._call("session.subscribe", events=["log.entryAdded"], contexts=[self._context])

    def open(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")
        self.settle()

    def evaluate(self, expression):
        as_json = f"Promise.resolve({expression}).then((value) => JSON.stringify(value ?? null))"
        found = self._call("script.evaluate", expression=as_json, target={"context": self._context}, awaitPromise=True)
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])

    def resize(self, width):
        self._call("browsingContext.setViewport", context=self._context, viewport={"width": width, "height": HEIGHT})
        self.settle()

    def press_at(self, x, y, pointer):
        steps = [
            {"type": "pointerMove", "x": x, "y": y},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]
        source = {"type": "pointer", "id": pointer, "parameters": {"pointerType": pointer}, "actions": steps}
        self._call("input.performActions", context=self._context, actions=[source])

    def close(self):
        self._call("browsingContext.close", context=self._context)
