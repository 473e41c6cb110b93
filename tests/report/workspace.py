"""Runs the built program in a temporary folder, and runs test functions with TAP as output."""

import base64
import gzip
import json
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator

SPYHOP = Path(os.environ["G_TEST_BUILDDIR"]) / "spyhop"
SCENARIOS = Path(os.environ["G_TEST_SRCDIR"]) / "scenarios"

LEAKS = Path(__file__).resolve().with_name("graphviz.supp")
os.environ["LSAN_OPTIONS"] = f"suppressions='{LEAKS}':print_suppressions=0"

# 10 tuples a second, of 50 ms each: one replica is busy half of the time.
STEADY = """<scenario name="steady" duration="{duration}"><hosts name="h" count="1" cores="4"/>
<platform metric-push="{push}" failure-detection="1m"/><application name="Shop">
<operator name="orders" kind="Source" rate="10/s" arrivals="even"/>
<operator name="price" kind="Work" input="orders" wait="50ms"/>
<operator name="out" kind="Sink" input="price"/></application>{more}</scenario>"""


def steady(duration: str = "1m", push: str = "3s", more: str = "") -> str:
    return STEADY.format(duration=duration, push=push, more=more)


def near(value: float, expected: float, share: float = 1e-5) -> bool:
    return abs(value - expected) <= share * abs(expected) + 1e-12


class Workspace:
    def __init__(self, folder: str, name: str = "") -> None:
        self.folder = Path(folder)
        self.name = name

    def run(self, *arguments: object, status: int = 0) -> str:
        """Gives standard output, or standard error if the input is to be refused."""
        done = subprocess.run([SPYHOP, *map(str, arguments)], cwd=self.folder, capture_output=True,
                              text=True, check=False)
        assert done.returncode == status, (arguments, done.returncode, done.stderr)
        return done.stderr if status == 2 else done.stdout

    def sim(self, scenario: str, *arguments: object, status: int = 0) -> None:
        """`scenario` is XML, or the name of a shipped one."""
        self.run("sim", self.scenario(scenario), *arguments, status=status)

    def scenario(self, scenario: str) -> Path:
        if not scenario.startswith("<"):
            return SCENARIOS / f"{scenario}.xml"
        (self.folder / "scenario.xml").write_text(scenario, encoding="utf-8")
        return self.folder / "scenario.xml"

    def rows(self, sql: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self.folder / "results.db", timeout=60)) as database:
            return database.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        return self.rows(sql, *values)[0][0]

    def report(self, *runs: object) -> Path:
        self.run("report", "results.db", *runs)
        return self.folder / "report.html"

    def data(self, *runs: object) -> Any:
        """What a report carries for its script."""
        html = self.report(*runs).read_text(encoding="utf-8")
        packed = re.findall(r'<script id="data"[^>]*>([^<]*)<', html)[0]
        return json.loads(gzip.decompress(base64.b64decode(packed)))

    @contextmanager
    def watched(self, scenario: str) -> Iterator[tuple[str, "subprocess.Popen[str]"]]:
        """Gives the address of a real run's server, and its process."""
        with subprocess.Popen([SPYHOP, "run", self.scenario(scenario), "--watch"], cwd=self.folder,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            try:
                assert run.stderr
                urls = (url for line in run.stderr for url in re.findall(r"http://\S+/", line))
                yield next(urls), run
            finally:
                run.terminate()
                said = run.communicate()[1]
            assert run.returncode == 3, said


def wait_for(condition: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.1)
    return result


def run_tests(scope: dict[str, Any], *more: object) -> int:
    """Calls each test_ function, or those named as arguments, with a workspace and `more`."""
    names = sys.argv[1:] or [name for name in scope if name.startswith("test_")]
    failed = 0
    print(f"1..{len(names)}")
    for number, name in enumerate(names, 1):
        try:
            with tempfile.TemporaryDirectory() as folder:
                scope[name](Workspace(folder, name), *more)
            print(f"ok {number} {name}", flush=True)
        except Exception:
            traceback.print_exc()
            print(f"not ok {number} {name}", flush=True)
            failed += 1
    return 1 if failed else 0
