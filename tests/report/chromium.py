"""Drives headless Chromium through the DevTools protocol, over a pipe."""

import base64
import fcntl
import json
import os
import shutil
import subprocess
from typing import Any, Optional

from browser import PATIENCE_S, Browser

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--remote-debugging-pipe"]
KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowLeft": 37, "ArrowRight": 39, "Home": 36}


def find_chromium() -> Optional[str]:
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


class Chromium(Browser):
    def __init__(self, program: str) -> None:
        super().__init__()
        self.unread = b""
        self.sent = 0
        self.session: dict[str, str] = {}
        self.process = self.start(program)

        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=self.folder.name)
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in "Runtime", "Log", "Page", "Network":
            self.call(f"{domain}.enable")

    def start(self, program: str) -> "subprocess.Popen[bytes]":
        commands, self.commands = os.pipe()
        self.answers, answers = os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 5) for end in (commands, answers)]

        def place_pipes() -> None:
            os.dup2(ends[0], 3)
            os.dup2(ends[1], 4)

        # Chromium will not start as root with its sandbox.
        flags = FLAGS + ["--no-sandbox"] * (os.geteuid() == 0)
        process = subprocess.Popen([program, *flags, f"--user-data-dir={self.folder.name}/profile"],
                                   preexec_fn=place_pipes, close_fds=False,
                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for end in commands, answers, *ends:
            os.close(end)
        return process

    def close(self) -> None:
        os.close(self.commands)
        self.process.wait(PATIENCE_S)
        os.close(self.answers)
        self.folder.cleanup()

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            more = os.read(self.answers, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        return json.loads(text)

    def call(self, method: str, **params: Any) -> Any:
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.sent:
            if answer["method"] == "Network.requestWillBeSent":
                self.requests.append(answer["params"]["request"]["url"])
            elif answer["method"] in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled",
                                      "Log.entryAdded", "Page.javascriptDialogOpening"):
                self.problems.append(json.dumps(answer["params"])[:1000])
        assert "error" not in answer, answer
        return answer["result"]

    def value(self, expression: str) -> Any:
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def navigate(self, url: str, width: int, dark: bool) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.call("Page.navigate", url=url)

    def drag(self, start_x: float, end_x: float, y: float, times: int = 1) -> None:
        steps = ("mousePressed", start_x), ("mouseMoved", end_x), ("mouseReleased", end_x)
        for count in range(1, times + 1):
            for kind, x in steps:
                self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left",
                          clickCount=count)

    def press(self, key: str) -> None:
        text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                      windowsVirtualKeyCode=KEY_CODES.get(key, 0))

    def screenshot(self) -> bytes:
        width, height = self.value("scrollTo(0, 0), [innerWidth, document.body.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(shot["data"])
