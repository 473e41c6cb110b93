#!/usr/bin/env python3
"""Sweeps how often scenarios/checkpoint-copies.xml copies its checkpoints to the backup site. The
best interval has to be clearly better than both ends of the range, and the nearest to Young's."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

SCENARIO = Path(__file__).resolve().parents[2] / "scenarios" / "checkpoint-copies.xml"
INTERVALS_S = [30, 60, 120, 240, 480]

# A copy of 10 MB has half of 2 MB/s. A cut of 1 minute comes 10 to 20 minutes after the last.
YOUNG_S = math.sqrt(2 * 10 * 16 * 60)


def main() -> int:
    values = ",".join(f"{interval}s" for interval in INTERVALS_S)
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([Path(sys.argv[1]).resolve() / "spyhop", "sweep", SCENARIO, "--json",
                               "--set", f"Ledger.checkpoint={values}"],
                              cwd=folder, stdout=subprocess.PIPE, check=True)
    standings = {int(standing["candidate"].split("=")[1].rstrip("s")): standing
                 for standing in json.loads(done.stdout)["rankings"][0]["standings"]}
    for interval, standing in sorted(standings.items()):
        print(f"every {interval:3} s: {standing['mean']:.0f} ± {standing['margin']:.0f} s outside "
              "the objective")

    best = next(interval for interval in standings if standings[interval]["rank"] == 1)
    met = best == min(INTERVALS_S, key=lambda interval: abs(math.log(interval / YOUNG_S))) and all(
        standings[end]["gap"] > standings[end]["gap_margin"]
        for end in (INTERVALS_S[0], INTERVALS_S[-1]))
    print(f"{'met' if met else 'MISSED'}: best {best} s, Young's {YOUNG_S:.0f} s")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
