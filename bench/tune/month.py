#!/usr/bin/env python3
"""Tunes Flink's autoscaler on a month of the taxi trace, and holds that against random settings.

Usage: month.py SPYHOP TUNE_MONTH [DATA_FOLDER [RANDOM_SETTINGS]]
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SKIPPED = 77
ALLOWED = 0.005
MAX_WALL_S = 126  # two minutes, to the nearest tenth of one
MAX_EXCESS = 0.03
MAX_BYTES = 30e6

# About 16,000 tuples a second.
SCENARIO = """<scenario name="month" warmup="1h" objective="60s">
  <platform rescale="30s" pause="job" restart="job"/>
  <trace name="load" file="{}" values="count" from="2014-10-01" to="2014-10-31" scale="1800"/>
  <application name="Rides">
    <operator name="in" kind="Source" trace="load"/>
    <operator name="price" kind="Work" input="in" cost="1ms" parallelism="20"
              max-parallelism="200"/>
    <operator name="out" kind="Sink" input="price"/>
  </application>
  <orchestrator policy="flink-autoscaler"/>
</scenario>"""


def measure(spyhop: Path, peer: Path, trace: Path, count: str, folder: Path) -> bool:
    (folder / "month.xml").write_text(SCENARIO.format(trace))
    began = time.monotonic()
    said = subprocess.check_output([str(spyhop), "tune", "month.xml", "--json"], cwd=folder)
    wall_s = time.monotonic() - began
    answer = json.loads(said)
    size = sum(file.stat().st_size for file in folder.glob("results.db*"))
    print(f"{wall_s:.0f} s, {answer['settings_tried']} settings, {size / 1e6:.1f} MB")
    print(answer["message"], answer["best"], flush=True)

    command = [str(peer), str(spyhop), "month.xml", "random.db", count, str(ALLOWED)]
    command += [f"{name}={value}" for name, value in answer["best"]["params"].items()]
    lines = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    tuned, *drawn = [[float(cell) for cell in line.split()] for line in lines]
    excesses = []
    for column, phrase in ((2, "with the search's margin"), (1, "with no margin")):
        costs = [row[0] for row in drawn if row[column] <= ALLOWED]
        excesses.append(tuned[0] / min(costs) - 1 if costs else math.inf)
        print(f"against the best of {count} that keep the objective {phrase}: {excesses[-1]:+.1%}")
    return wall_s <= MAX_WALL_S and max(excesses) <= MAX_EXCESS and size < MAX_BYTES


def main() -> int:
    spyhop, peer, *rest = sys.argv[1:]
    data = Path(rest[0]) if rest else Path(__file__).resolve().parents[3] / "shared/data/load"
    trace = data.resolve() / "nab_nyc_taxi.csv"
    if not trace.exists():
        print(f"skipped: {trace} is missing")
        return SKIPPED
    with tempfile.TemporaryDirectory() as scratch:
        programs = Path(spyhop).resolve(), Path(peer).resolve()
        return not measure(*programs, trace, rest[1] if rest[1:] else "2000", Path(scratch))


if __name__ == "__main__":
    sys.exit(main())
