#!/usr/bin/env python3
"""Measures how fast a controller's journal grows, and how long a killed policy and a killed
controller take to act again."""

import argparse
import os
import signal
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from kills import Run

SCENARIO = """<scenario name="resume" duration="1d"><hosts name="h" count="4" cores="2"/>
<application name="A">
<operator name="in" kind="Source" rate="100/s"/>
<operator name="work" kind="Work" input="in" parallelism="18"/>
<operator name="out" kind="Sink" input="work"/></application>
<orchestrator><rules>
<rule name="watch" when="busy > 2"><hold/></rule>
<rule name="answer" on="user" event="ask"><status file="answer" text="here"/></rule>
</rules></orchestrator></scenario>"""

PATIENCE_S = 60


def seconds_to_act(run: Run) -> float:
    began = time.monotonic()
    answer = run.folder / "results.db.runs/1/answer"
    while not run.ctl("event", "ask") and time.monotonic() - began < PATIENCE_S:
        time.sleep(0.01)
    while not answer.exists():
        if time.monotonic() - began > PATIENCE_S:
            raise RuntimeError((run.folder / "log").read_text())
        time.sleep(0.002)
    answer.unlink()
    return time.monotonic() - began


def journal_bytes(run: Run) -> int:
    """Less the newest commits, which have yet to be merged and take at most 1 MiB."""
    query = "SELECT total(length(commits)) FROM segments WHERE plain_size IS NOT NULL"
    with closing(sqlite3.connect(run.folder / "results.db.runs/1.journal")) as journal:
        return int(journal.execute(query).fetchone()[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--seconds", type=float, default=300, help="for which the run goes first")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "scenario.xml").write_text(SCENARIO)
        run = Run(options.build.resolve(), folder)
        try:
            run.living("pe")
            time.sleep(5)
            before = journal_bytes(run)
            time.sleep(options.seconds)
            rate = (journal_bytes(run) - before) / options.seconds
            print(f"20 PEs on 4 hosts: the journal grows by {rate * 3600 / 1e6:.0f} MB an hour")

            os.kill(run.living("policy")[0], signal.SIGKILL)
            print(f"the policy acts again after {seconds_to_act(run):.2f} s")
            run.controller.kill()
            run.controller.wait()
            run.controller = run.start("--resume")
            print(f"the controller acts again after {seconds_to_act(run):.2f} s")
        finally:
            run.close()
    return 0


if __name__ == "__main__":
    sys.exit(main())
