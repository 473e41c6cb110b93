#!/usr/bin/env python3
"""What a poll of about 20 replicas costs in the flow engine, stored and as a trial of a search."""

import json
import math
import random
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from runs import SPYHOP, verdict

TRIAL = SPYHOP.parent / "bench" / "flow-trial"
DAY_S = 86400
POLL_S = 15
MONTH_DAYS = 30
MAX_INSTRUCTIONS = 20_000
MAX_MONTH_S = 0.3
COUNTED = "flink-autoscaler"  # the policy whose instructions are counted

POLICIES: dict[str, list[str]] = {
    "flink-autoscaler": [],
    "hpa": ["target=0.7"],
    "keda": ["lagThreshold=10000", "minReplicaCount=16", "maxReplicaCount=40"],
    "forecast": [],
}

SCENARIO = """<scenario name="polls" seed="1" objective="10s" resolution="1d">
<hosts name="h" count="8" cores="64"/>
<platform pe-start="10s" rescale="30s" pause="{pause}"/>
<trace name="load" file="load.csv" values="rate"/>
<application name="Job">
<operator name="source" kind="Source" trace="load"/>
<operator name="work" kind="Work" input="source" cost="exponential(1ms)" parallelism="16"
          max-parallelism="128"/>
<operator name="sink" kind="Sink" input="work"/>
</application>
</scenario>
"""


def write_load(folder: Path) -> None:
    """Generated: a rate per five minutes, in a daily wave around 12,000 a second, with noise."""
    noise = random.Random(1)
    rows = ["time,rate\n"]
    for time_s in range(0, MONTH_DAYS * DAY_S, 300):
        wave = 1 + 0.4 * math.sin(2 * math.pi * time_s / DAY_S)
        rows.append(f"{time_s},{12000 * wave * noise.gauss(1, 0.03):.0f}\n")
    (folder / "load.csv").write_text("".join(rows))


def instructions(folder: Path, command: list[str]) -> int:
    done = subprocess.run(["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null",
                           *command], cwd=folder, capture_output=True, text=True, check=True)
    return int(re.findall(r"Collected : (\d+)", done.stderr)[0])


def per_poll(folder: Path, command: Callable[[int], list[str]]) -> float:
    """Of the second and third day, so that what comes before a run is left out."""
    counts = [instructions(folder, command(days)) for days in (1, 3)]
    return (counts[1] - counts[0]) / (2 * DAY_S / POLL_S)


def trial(policy: str, days: int) -> list[str]:
    return [str(TRIAL), "scenario.xml", policy, f"{days}d", *POLICIES[policy]]


def stored(days: int) -> list[str]:
    """Sampled every two minutes, as a month is by default."""
    return [str(SPYHOP), "sim", "scenario.xml", "--engine", "flow", "--policy", COUNTED,
            "--duration", f"{days}d", "--resolution", "2h", "-o", f"{days}.db"]


def measure_month(folder: Path, policy: str, pause: str) -> bool:
    month = json.loads(subprocess.check_output(trial(policy, MONTH_DAYS), cwd=folder))
    replicas = month["replica_seconds"] / (MONTH_DAYS * DAY_S)
    print(f"{policy}, pause={pause}: {replicas:.0f} replicas, {month['rescales']:.0f} rescales")
    return verdict("  a month as a trial", f"{month['cpu_s']:.2f} s", f"{MAX_MONTH_S} s",
                   month["cpu_s"] <= MAX_MONTH_S)


def main() -> int:
    met = True
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_load(folder)
        for pause in ("moved", "job"):
            (folder / "scenario.xml").write_text(SCENARIO.format(pause=pause))
            for policy in POLICIES:
                met &= measure_month(folder, policy, pause)
        counts = {"a trial": per_poll(folder, lambda days: trial(COUNTED, days)),
                  "a stored run": per_poll(folder, stored)}
        for what, count in counts.items():
            met &= verdict(f"instructions a poll of {what}", f"{count:,.0f}",
                           f"{MAX_INSTRUCTIONS:,}", count <= MAX_INSTRUCTIONS)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
