#!/usr/bin/env python3
"""Times `spyhop trace` on generated CSV beside a Python csv and datetime script.

Usage: speed.py SPYHOP. Exits with 1 if a target is missed.
"""
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

ROWS = 200_000
REPEATS = 3
LEAST_RATIO = 5
MOST_GROWTH = 12


def generate(path: Path, rows: int) -> None:
    start = datetime(2024, 1, 1)
    with path.open("w") as file:
        file.write("time,value\n")
        for row in range(rows):
            file.write(f"{start + timedelta(seconds=row)},{row * 7919 % 10000}\n")


def read_in_python(path: Path) -> tuple[float, float]:
    """The CPU seconds, without start-up, and the total. fromisoformat is the fastest idiom."""
    began = time.process_time()
    times = []
    total = 0.0
    with path.open(newline="") as file:
        rows = csv.reader(file)
        next(rows)
        for stamp, value in rows:
            times.append(datetime.fromisoformat(stamp).timestamp())
            total += float(value)
    return time.process_time() - began, total


def read_in_spyhop(spyhop: str, path: Path) -> tuple[float, float]:
    """The CPU seconds, with start-up, and the total."""
    command = [spyhop, "trace", str(path), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        total = json.load(process.stdout)["total"]
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, total


def main() -> int:
    seconds = []
    ratio = 0.0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "load.csv"
        for rows in (ROWS, 10 * ROWS):
            generate(path, rows)
            python_s, expected = min(read_in_python(path) for _ in range(REPEATS))
            spyhop_s, total = min(read_in_spyhop(sys.argv[1], path) for _ in range(REPEATS))
            assert total == expected, (total, expected)
            seconds.append(spyhop_s)
            ratio = python_s / spyhop_s
            print(f"{rows} rows: Python {python_s:.3f} s, Spyhop {spyhop_s:.3f} s: {ratio:.1f}x")
    growth = seconds[1] / seconds[0]
    print(f"ten times the rows take {growth:.1f} times as long")
    return 0 if ratio >= LEAST_RATIO and growth <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
