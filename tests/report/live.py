"""The page of `run --watch`."""

import json
import re
from urllib.request import ProxyHandler, build_opener

from browser import Browser
from reading import keep_screenshot
from workspace import Workspace, steady, wait_for

# The page's requests fail while `failing` is above zero.
UNRELIABLE = """{ const real = fetch; window.failing = 0;
    window.fetch = (...all) => failing-- > 0 ? Promise.reject(new TypeError()) : real(...all);
    0 }"""


def wait_for_refresh(browser: Browser) -> None:
    browser.wait_for(f"live.shown_ms > {browser.value('live.shown_ms')}")


def test_live(work: Workspace, browser: Browser) -> None:
    with work.watched(steady("10m", "200ms")) as (url, run):
        browser.open(url)
        assert "is running" in browser.text("h1")
        browser.wait_for("!!document.querySelector('#chart-0 canvas')")

        # A list that keeps the focus does not hold the page up, and a link keeps the focus too.
        browser.value("document.getElementById('graph-boxes').focus()")
        browser.set("#graph-boxes", "PEs")
        wait_for_refresh(browser)
        assert browser.value("document.activeElement.id") == "graph-boxes"
        browser.value("document.querySelectorAll('nav a')[2].focus(), scrollTo(0, 300)")
        wait_for_refresh(browser)
        assert browser.value("[document.activeElement.hash, scrollY]") == ["#graph", 300]
        assert re.fullmatch(r"Live · \w+ old", browser.text("#live"))
        assert 0 < browser.value("document.getElementById('live').getBoundingClientRect().y") < 40

        browser.value(UNRELIABLE)
        browser.value("failing = Infinity")
        browser.wait_for("document.getElementById('live').textContent.startsWith('No answer')")
        assert "ended" not in browser.text("h1")
        browser.value("failing = 0")
        wait_for_refresh(browser)
        assert "is running" in browser.text("h1") and not browser.problems, browser.problems
        keep_screenshot(work, browser)

        # Another tab is the first to get the end.
        run.terminate()
        other_tab = build_opener(ProxyHandler({}))
        wait_for(lambda: json.load(other_tab.open(url + "data"))["runs"][0]["status"] != "running")
        browser.wait_for("document.getElementById('live').textContent === 'Ended'")
        assert "ended early" in browser.text("h1")
        run.wait()
