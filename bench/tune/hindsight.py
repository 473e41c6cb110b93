#!/usr/bin/env python3
"""Holds the schedule from hindsight against every plan of small generated cases, all simulated.

Usage: hindsight.py SPYHOP TUNE_HINDSIGHT [CASES [FIRST_SEED]]
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

STEP_S = 30  # what a rescale takes, and so the planner's own step
STEPS = 6  # of each half
WARMUP_S = 600
MOST = 4
MAX_EXCESS = 0.02


def write_case(draws: random.Random, folder: Path) -> str:
    rates = [draws.uniform(30, 330) for _ in range(WARMUP_S // STEP_S // 2 + STEPS)]
    rows = [f"{2 * i * STEP_S},{rate:.0f}\n" for i, rate in enumerate(rates)]
    (folder / "load.csv").write_text("".join(rows))
    pause = draws.choice(["job", "operator", "group", "moved"])
    start_s = draws.choice([10, 20, 25])
    rescale_s = STEP_S - start_s if pause in ("group", "moved") else STEP_S
    times = f'rescale="{rescale_s}s" pe-start="{start_s}s"'
    partitions = draws.choice([4, 12, 12, 16])
    (folder / "case.xml").write_text(
        f"""<scenario name="case" warmup="{WARMUP_S}s" objective="{draws.choice([35, 45, 60])}s">
          <platform pause="{pause}" {times}/>
          <trace name="load" file="load.csv" values="rate"/>
          <application name="A">
            <operator name="in" kind="Source" trace="load" arrivals="even" cost="10ms"
                      partitions="{partitions}" parallelism="{MOST}" max-parallelism="{MOST}"/>
            <operator name="out" kind="Sink" input="in" pe="in"/>
          </application>
          <orchestrator policy="ds2"/>
        </scenario>"""
    )
    (folder / "later.xml").write_text(
        f'<scenario warmup="{WARMUP_S + STEPS * STEP_S}s"><include file="case.xml"/></scenario>'
    )
    return f"pause={pause} {times} partitions={partitions}"


def find_excess(spyhop: str, peer: str, seed: int, folder: Path) -> float:
    draws = random.Random(seed)
    described = write_case(draws, folder)
    keep = draws.choice([100, 99.5, 98])
    command = [spyhop, "tune", "case.xml", "--keep", f"{keep}%", "--budget", "0s", "--json"]
    answer = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)
    cost = float(answer["hindsight"]["cost"] if answer["hindsight"] else "inf")

    allowed_s = (100 - keep) / 100 * STEPS * STEP_S
    command = [peer, "later.xml", str(STEP_S), "1", str(MOST), str(allowed_s)]
    least = float(subprocess.check_output(command, cwd=folder).split()[0])
    print(f"{seed}: {described} keep={keep}%: {cost:.0f} against {least:.0f}", flush=True)
    return cost / least - 1


def main() -> int:
    spyhop, peer = (str(Path(path).resolve()) for path in sys.argv[1:3])
    count = int(sys.argv[3]) if sys.argv[3:] else 40
    first = int(sys.argv[4]) if sys.argv[4:] else 1000
    with tempfile.TemporaryDirectory() as scratch:
        seeds = range(first, first + count)
        excesses = [find_excess(spyhop, peer, seed, Path(scratch)) for seed in seeds]
    mean = sum(excesses) / count
    print(f"hindsight against exhaustive search: {mean:+.1%}, and at most {max(excesses):+.1%}")
    return max(excesses) > MAX_EXCESS


if __name__ == "__main__":
    sys.exit(main())
