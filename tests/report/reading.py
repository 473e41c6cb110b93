"""Opens a workspace's report, reads it, and runs such tests in a browser."""

import csv
import io
import os
import sys
from pathlib import Path
from typing import Any

from browser import Browser
from chromium import Chromium, find_chromium
from firefox import Firefox, find_firefox
from workspace import Workspace, run_tests

SKIPPED = 77
BROWSERS = {"chromium": (find_chromium, Chromium), "firefox": (find_firefox, Firefox)}


def show(work: Workspace, browser: Browser, **looks: Any) -> None:
    assert not browser.problems, browser.problems
    url = work.report().as_uri()
    browser.open(url, **looks)
    assert not browser.problems, browser.problems
    assert [asked for asked in browser.requests if not asked.startswith(("data:", url))] == []
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")
    assert not any(word in browser.text("main") for word in ("NaN", "undefined", "null"))
    keep_screenshot(work, browser)


def saved_table(browser: Browser, name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(browser.download(f"#{name}-csv").decode())))


def saved_line(browser: Browser, chart: str, label: str) -> dict[float, float]:
    return {float(row["time_s"]): float(row[label]) for row in saved_table(browser, chart)
            if row[label]}


def chart_of(browser: Browser, title: str) -> Any:
    return browser.value(f"charts.find((chart) => chart.plan.title === '{title}').plan.id")


def time_ranges(browser: Browser) -> Any:
    return browser.value("[...new Set(charts.filter((chart) => chart.element.closest('#stack'))"
                         ".map((chart) => String(chart.graph.xAxisRange())))]")


def keep_screenshot(work: Workspace, browser: Browser) -> None:
    """In the folder $SCREENSHOTS, if that is set."""
    if folder := os.environ.get("SCREENSHOTS"):
        count = len(list(Path(folder).glob(f"{work.name}-*")))
        Path(folder, f"{work.name}-{count}.png").write_bytes(browser.screenshot())


def run_in_browser(scope: dict[str, Any]) -> int:
    name = sys.argv.pop(1).removeprefix("--")
    find, start = BROWSERS[name]
    program = find()
    if program is None:
        print(f"1..0 # SKIP {name} is not on the PATH, nor named by ${name.upper()}")
        return SKIPPED
    browser = start(program)
    try:
        status = run_tests(scope, browser)
        assert not browser.problems, browser.problems
        return status
    finally:
        browser.close()
