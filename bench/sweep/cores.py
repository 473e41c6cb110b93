#!/usr/bin/env python3
"""Times one sweep on one core and on two.

Usage: bench/sweep/cores.py [SPYHOP]
"""

import os
import pathlib
import subprocess
import sys
import tempfile
import time

SCENARIO = pathlib.Path(__file__).resolve().parents[2] / "scenarios" / "shelf.xml"


def seconds_on(program: str, count: int) -> float:
    cores = sorted(os.sched_getaffinity(0))[:count]
    with tempfile.TemporaryDirectory() as folder:
        begun = time.perf_counter()
        subprocess.run(
            [program, "sweep", str(SCENARIO), "--engine", "flow", "--duration", "3d",
             "--seeds", "6", "--policy", "hpa,flink-autoscaler", "--jobs", str(count)],
            cwd=folder, check=True, capture_output=True,
            preexec_fn=lambda: os.sched_setaffinity(0, cores))
        return time.perf_counter() - begun


def main(program: str) -> None:
    pairs = [(seconds_on(program, 1), seconds_on(program, 2)) for _ in range(3)]
    one, two = (min(times) for times in zip(*pairs))
    print(f"one core {one:.2f} s, two cores {two:.2f} s: {one / two:.2f} times as fast")


if __name__ == "__main__":
    main(str(pathlib.Path(sys.argv[1] if len(sys.argv) > 1 else "build/spyhop").resolve()))
