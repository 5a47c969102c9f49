"""Our pages in headless Chromium, driven by its DevTools protocol over a pair of pipes."""

import base64
import json
import os
import re
import select
import shutil
import subprocess

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
PHONE = 360  # pixels
DESK = 1000
PATIENCE_SECONDS = 120


class Browser:
    def __init__(self, profile):
        commands, self._commands = os.pipe()
        self._replies, replies = os.pipe()
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"]
        flags += ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
        # Chromium reads descriptor 3 and writes to 4.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", PROGRAM, *flags]
            + [f"--user-data-dir={profile}", "about:blank"],
            stdin=commands,
            stdout=replies,
            stderr=subprocess.DEVNULL,
        )
        os.close(commands)
        os.close(replies)
        self._unread = b""
        self._sent = 0
        self._session = {}
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **target, flatten=True)
        self._call("Page.enable")

    def close(self):
        os.close(self._commands)  # which ends it
        try:
            self._process.wait(PATIENCE_SECONDS)
        finally:
            self._process.kill()
            os.close(self._replies)

    def _send(self, method, **parameters):
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": parameters, **self._session}
        os.write(self._commands, json.dumps(message).encode() + b"\0")

    def _until(self, is_wanted):
        while True:
            while b"\0" not in self._unread:
                assert select.select([self._replies], [], [], PATIENCE_SECONDS)[0], "no reply"
                more = os.read(self._replies, 2**20)
                assert more, "Chromium has ended"
                self._unread += more
            text, self._unread = self._unread.split(b"\0", 1)
            message = json.loads(text)
            assert "error" not in message, message
            if is_wanted(message):
                return message

    def _call(self, method, **parameters):
        self._send(method, **parameters)
        return self._until(lambda message: message.get("id") == self._sent)["result"]

    def open(self, path, width=DESK):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **size)
        self._send("Page.navigate", url=path.as_uri())
        self._until(lambda message: message.get("method") == "Page.loadEventFired")
        return self

    def value(self, expression):
        reply = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, expression="each.innerText.replaceAll('\\xa0', ' ')"):
        """An expression in `each`, for every element that the selector finds."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.map(each => {expression})")

    def text(self, selector="body"):
        return "\n".join(self.each(selector))

    def centre(self, selector):
        """Of the one element, in pixels from the left and from the top."""
        (box,) = self.each(selector, "each.getBoundingClientRect().toJSON()")
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, selector):
        self.each(selector, "each.scrollIntoView()")
        x, y = self.centre(selector)
        for kind in ("mousePressed", "mouseReleased"):
            self._call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def pdf(self):
        return base64.b64decode(self._call("Page.printToPDF", preferCSSPageSize=True)["data"])

    def sheets(self):
        """The width and height of each printed sheet, in mm."""
        boxes = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", self.pdf())
        return [tuple(round(float(points) * 25.4 / 72) for points in box) for box in boxes]
