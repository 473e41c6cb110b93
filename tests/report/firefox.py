"""Drives headless Firefox through WebDriver BiDi, over a WebSocket on loopback."""

import atexit
import base64
import json
import os
import shutil
import socket
import struct
import subprocess
from pathlib import Path
from typing import Any, Optional

from browser import PATIENCE_S, Browser
from workspace import wait_for

KEYS = {"Tab": "\ue004", "Enter": "\ue007", "ArrowLeft": "\ue012", "ArrowRight": "\ue014"}
MASK = b"mask"
EVENTS = ["log.entryAdded", "network.beforeRequestSent", "browsingContext.userPromptOpened"]

# It saves without asking, and reaches nothing that has a name.
PREFERENCES = {"browser.download.folderList": 2, "browser.download.useDownloadDir": True,
               "browser.download.alwaysOpenPanel": False,
               "browser.download.viewableInternally.enabledTypes": "",
               "network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5,
               "dom.ipc.processPrelaunch.enabled": False}


def find_firefox() -> Optional[str]:
    names = [os.environ.get("FIREFOX", "firefox-esr"), "firefox"]
    return next(filter(None, map(shutil.which, names)), None)


class WebSocket:
    """As much of RFC 6455 as Firefox uses: whole text frames."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), 4 * PATIENCE_S)
        self.input = self.socket.makefile("rb")
        key = base64.b64encode(os.urandom(16)).decode()
        self.socket.sendall(
            f"GET /session HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nConnection: Upgrade\r\n"
            f"Upgrade: websocket\r\nSec-WebSocket-Key: {key}\r\n"
            "Sec-WebSocket-Version: 13\r\n\r\n".encode())
        assert b" 101 " in self.input.readline()
        while self.input.readline().strip():
            pass

    def send(self, text: str) -> None:
        body = bytes(byte ^ MASK[i % 4] for i, byte in enumerate(text.encode()))
        size = (struct.pack(">B", 0x80 | len(body)) if len(body) < 126
                else struct.pack(">BH", 0x80 | 126, len(body)))
        self.socket.sendall(b"\x81" + size + MASK + body)

    def receive(self) -> bytes:
        kind, size = self.input.read(2)
        assert kind == 0x81, "Firefox has ended"
        if size >= 126:
            size = int.from_bytes(self.input.read(2 if size == 126 else 8), "big")
        return self.input.read(size)


def plain(remote: Any) -> Any:
    """A value of the protocol's as Python's."""
    if remote["type"] == "array":
        return [plain(item) for item in remote["value"]]
    if remote["type"] == "object":
        return {name: plain(item) for name, item in remote["value"]}
    return remote.get("value")


class Firefox(Browser):
    def __init__(self, program: str) -> None:
        super().__init__()
        profile = Path(self.folder.name) / "profile"
        profile.mkdir()
        preferences = {**PREFERENCES, "browser.download.dir": self.folder.name}
        (profile / "user.js").write_text("".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items()))
        self.process = subprocess.Popen(
            [program, "--headless", "--no-remote", "--profile", profile,
             "--remote-debugging-port=0", "about:blank"], env={**os.environ, "HOME": str(profile)},
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        atexit.register(self.process.terminate)

        address = profile / "WebDriverBiDiServer.json"
        wait_for(lambda: address.exists() and address.read_text().endswith("}"))
        self.socket = WebSocket(json.loads(address.read_text())["ws_port"])
        self.sent = 0
        self.call("session.new", capabilities={})
        # In the first tab, the address bar has the focus.
        self.tab = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", events=EVENTS, contexts=[self.tab])

    def close(self) -> None:
        self.process.terminate()
        self.process.wait(PATIENCE_S)
        self.folder.cleanup()

    def call(self, method: str, **params: Any) -> Any:
        self.sent += 1
        self.socket.send(json.dumps({"id": self.sent, "method": method, "params": params}))
        while (answer := json.loads(self.socket.receive())).get("id") != self.sent:
            if answer["method"] == "network.beforeRequestSent":
                self.requests.append(answer["params"]["request"]["url"])
            else:
                self.problems.append(json.dumps(answer["params"])[:1000])
        assert "error" not in answer, answer
        return answer["result"]

    def value(self, expression: str) -> Any:
        result = self.call("script.evaluate", expression=expression, awaitPromise=True,
                           target={"context": self.tab})
        assert result["type"] == "success", result
        return plain(result["result"])

    def navigate(self, url: str, width: int, dark: bool) -> None:
        """The system's theme cannot be set from here, so this uses the page's switch."""
        self.call("browsingContext.setViewport", context=self.tab,
                  viewport={"width": width, "height": 900})
        self.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")
        if dark:
            self.wait_for("!!document.getElementById('theme')")
            self.click("#theme")

    def perform(self, kind: str, actions: list[dict[str, Any]]) -> None:
        self.call("input.performActions", context=self.tab,
                  actions=[{"type": kind, "id": kind, "actions": actions}])

    def drag(self, start_x: float, end_x: float, y: float, times: int = 1) -> None:
        start, end = ({"type": "pointerMove", "x": round(x), "y": round(y)}
                      for x in (start_x, end_x))
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self.perform("pointer", [start, *[down, *[end] * (start != end), up] * times])

    def press(self, key: str) -> None:
        self.perform("key", [{"type": kind, "value": KEYS.get(key, key)}
                             for kind in ("keyDown", "keyUp")])

    def screenshot(self) -> bytes:
        self.value("scrollTo(0, 0)")
        shot = self.call("browsingContext.captureScreenshot", context=self.tab, origin="document")
        return base64.b64decode(shot["data"])
