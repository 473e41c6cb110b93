"""What a test does in a browser. chromium.py and firefox.py have the two that there are."""

import json
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

PATIENCE_S = 60
SAVED = (".csv", ".png", ".svg", ".yaml")


class Browser(ABC):
    """One tab. `problems` gathers its console errors, and `requests` the addresses it fetched."""

    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.problems: list[str] = []
        self.requests: list[str] = []

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def value(self, expression: str) -> Any: ...

    @abstractmethod
    def navigate(self, url: str, width: int, dark: bool) -> None: ...

    @abstractmethod
    def drag(self, start_x: float, end_x: float, y: float, times: int = 1) -> None:
        """Twice in one place is a double click."""

    @abstractmethod
    def press(self, key: str) -> None: ...

    @abstractmethod
    def screenshot(self) -> bytes:
        """Of the whole page."""

    def wait_for(self, expression: str) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not self.value(expression):
            assert not self.problems and time.monotonic() < deadline, (expression, self.problems)
            time.sleep(0.02)

    def open(self, url: str, width: int = 1280, dark: bool = False) -> None:
        self.problems.clear()
        self.requests.clear()
        self.value("window.stale = true")
        self.navigate(url, width, dark)
        self.wait_for("!window.stale && !!document.querySelector('main:not([aria-busy])')")

    def texts(self, selector: str) -> Any:
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                          ".map((element) => element.textContent)")

    def text(self, selector: str) -> str:
        return "\n".join(self.texts(selector))

    def box(self, selector: str) -> Any:
        """Brings the element into view, and gives its place in the window."""
        return self.value(f"{{ const element = document.querySelector({json.dumps(selector)});"
                          "element.scrollIntoView({block: 'center'});"
                          "element.getBoundingClientRect().toJSON() }")

    def click(self, selector: str, times: int = 1) -> None:
        box = self.box(selector)
        middle = box["x"] + box["width"] / 2
        self.drag(middle, middle, box["y"] + box["height"] / 2, times)

    def set(self, selector: str, value: object) -> None:
        """Sets a list or a slider."""
        self.value(f"{{ const control = document.querySelector({json.dumps(selector)});"
                   f"control.value = {json.dumps(value)}; for (const kind of ['input', 'change'])"
                   "control.dispatchEvent(new Event(kind, {bubbles: true})) }")

    def download(self, selector: str) -> bytes:
        """Clicks a button, and gives the file that it saves."""
        self.click(selector)
        deadline = time.monotonic() + PATIENCE_S
        while True:
            for path in Path(self.folder.name).glob("*.*"):
                if path.suffix in SAVED and (content := path.read_bytes()):
                    path.unlink()
                    return content
            assert time.monotonic() < deadline, f"{selector} saved nothing"
            time.sleep(0.02)
