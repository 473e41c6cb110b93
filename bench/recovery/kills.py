#!/usr/bin/env python3
"""Sends SIGKILL to the PEs, agents, policy and controller of real runs of a job that resumes, and
compares what its sinks commit with a simulation that has no faults."""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from jobs import difference, launch, rows_in

SCENARIO = """<scenario name="kills" seed="{seed}"><hosts name="h" count="3" cores="2"/>
<platform failure-detection="1s"/>
<application name="A" recovery="{recovery}" checkpoint="300ms">
<operator name="in" kind="Source" rate="{rate}/s" count="{tuples}" keys="zipf(200,0.8)"
          parallelism="2" pe="head"/>
<operator name="work" kind="Work" input="in" pe="head"/>
<operator name="count" kind="Aggregate" input="work" window="1s" lateness="1h" idle="0s"
          parallelism="2" pe="tail"/>
<operator name="totals" kind="FileSink" input="count" file="totals.csv" pe="tail"/>
<operator name="rows" kind="FileSink" input="work" file="rows.csv"/>
</application></scenario>"""

RATE = 2000
SECONDS_PER_KILL = 1.5
PATIENCE_S = 120

# A host whose agent is killed stays away, so a run can spare only so many.
VICTIMS = ["pe", "agent", "policy", "controller", "pe", "pe", "policy", "controller", "pe", "agent"]
LISTINGS = {"pe": "pes", "agent": "hosts", "policy": "orchestrators"}
ALIVE = ("running", "up")


class Run:
    def __init__(self, build: Path, folder: Path) -> None:
        self.spyhop = str(build / "spyhop")
        self.folder = folder
        self.controller = self.start("scenario.xml", "--grace", f"{PATIENCE_S}s")

    def start(self, *arguments: str) -> "subprocess.Popen[bytes]":
        with open(self.folder / "log", "a") as log:
            return subprocess.Popen([self.spyhop, "run", *arguments], cwd=self.folder, stdout=log,
                                    stderr=log)

    def ctl(self, *arguments: str) -> str:
        command = [self.spyhop, "ctl", "--pid", str(self.controller.pid), "--json", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True).stdout

    def living(self, kind: str) -> list[int]:
        """Waits until there are some. Empty if the run ends first."""
        deadline = time.monotonic() + PATIENCE_S
        while self.controller.poll() is None and time.monotonic() < deadline:
            listing = LISTINGS[kind]
            rows: list[dict[str, Any]] = json.loads(self.ctl(listing) or "{}").get(listing, [])
            pids = [row["pid"] for row in rows
                    if row.get("phase", row.get("state")) in ALIVE and self.owns(row["pid"])]
            if pids:
                return pids
            time.sleep(0.05)
        return []

    def owns(self, pid: Any) -> bool:
        """A listing can be older than a death, and a process id can be used again."""
        try:
            return Path(f"/proc/{int(pid)}/cwd").resolve(strict=True).is_relative_to(self.folder)
        except (OSError, TypeError, ValueError):
            return False

    def kill(self, kind: str, draw: random.Random) -> bool:
        pids = self.living("policy" if kind == "controller" else kind)
        if not pids:
            return False
        if kind == "controller":
            self.controller.kill()
            if self.controller.wait() != -signal.SIGKILL:
                return False
            self.controller = self.start("--resume")
            return True
        try:
            os.kill(draw.choice(pids), signal.SIGKILL)
        except ProcessLookupError:
            return False
        return True

    def finish(self) -> str:
        try:
            status = self.controller.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            return "the run did not end"
        return f"the run exited with {status}" if status != 0 else ""

    def close(self) -> None:
        if self.controller.poll() is None:
            self.controller.terminate()
            self.controller.wait()


def try_run(build: Path, top: Path, seed: int, victims: list[str], spare_s: float,
            killed: Counter[str]) -> bool:
    """The pauses are drawn so that some kills come in the middle of the recovery from the last."""
    draw = random.Random(seed)
    length_s = SECONDS_PER_KILL * len(victims) + spare_s
    settings = {"seed": seed, "rate": RATE, "tuples": int(RATE * length_s)}
    plain, folder = top / f"plain{seed}", top / f"real{seed}"
    launch(build, plain, "sim", SCENARIO.format(recovery="restart", **settings))
    folder.mkdir()
    (folder / "scenario.xml").write_text(SCENARIO.format(recovery="resume", **settings))

    run = Run(build, folder)
    try:
        run.living("pe")
        for kind in draw.sample(victims, len(victims)):
            time.sleep(draw.uniform(0, SECONDS_PER_KILL))
            killed[kind] += run.kill(kind, draw)
        wrong = run.finish() or difference(rows_in(plain), rows_in(folder))
    finally:
        run.close()
    if wrong:
        print(f"run {seed}: {wrong}\n{(folder / 'log').read_text()}", flush=True)
    return not wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))

    killed: Counter[str] = Counter()
    verdicts: list[bool] = []
    with tempfile.TemporaryDirectory() as name:
        # On a slow machine a run can end before its last kill. The next ones then last longer.
        spare_s = 0.0
        while killed.total() < options.kills and spare_s < PATIENCE_S:
            victims, before = VICTIMS[:options.kills - killed.total()], killed.total()
            verdicts.append(try_run(options.build.resolve(), Path(name).resolve(),
                                    options.seed + len(verdicts), victims, spare_s, killed))
            if killed.total() < before + len(victims):
                spare_s = 2 * spare_s + 3
    print(f"{sum(verdicts)} of {len(verdicts)} runs gave exactly the undisturbed rows, through "
          f"{killed.total()} kills: " + ", ".join(f"{kind} {killed[kind]}" for kind in killed))
    return 0 if all(verdicts) and killed.total() >= options.kills else 1


if __name__ == "__main__":
    sys.exit(main())
