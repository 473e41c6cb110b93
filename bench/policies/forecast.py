#!/usr/bin/env python3
"""Tunes `forecast` and `flink-autoscaler` on five real traces, and holds them against hindsight.

The first half of each file is for working on a policy. The figures in the docs are of the second.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, Optional

LENGTH = timedelta(days=10)
MEAN_PER_S = 16000
ALLOWED = 0.005  # of the time outside the objective


class Trace(NamedTuple):
    file: str
    over_hindsight: Optional[float]  # the most that `forecast` should cost more than these two
    over_flink: float


TRACES = {
    "taxi": Trace("nab_nyc_taxi.csv", 0.10, -0.05),
    "wikipedia": Trace("dsp_wiki_en_5min.csv", 0.10, -0.05),
    "world-cup": Trace("worldcup98_per_minute.csv", 0.20, -0.05),
    "twitter": Trace("nab_Twitter_volume_IBM.csv", None, 0.02),
    "load-balancer": Trace("nab_elb_request_count_8c0756.csv", None, 0.02),
}


def write_load(source: Path, half: str, folder: Path) -> None:
    """Takes up to ten days next to the file's middle row, and scales them to the common mean."""
    cells = [line.split(",") for line in source.read_text().splitlines()[1:]]
    rows = [(datetime.fromisoformat(time), float(value)) for time, value in cells]
    begin = rows[len(rows) // 2][0] - (LENGTH if half == "first" else timedelta())
    rows = [(time, value) for time, value in rows if begin <= time < begin + LENGTH]
    scale = MEAN_PER_S / statistics.mean(value for _, value in rows)
    lines = [f"{time.isoformat()},{value * scale:.3f}\n" for time, value in rows]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "load.csv").write_text("time,value\n" + "".join(lines))
    shutil.copy(Path(__file__).with_name("shelf.xml"), folder)


def tune(options: argparse.Namespace, folder: Path, policy: str) -> Any:
    command = [options.spyhop, "tune", str(folder / "shelf.xml"), "--policy", policy, "--json"]
    command += ["--keep", f"{100 - 100 * ALLOWED}%", "--budget", options.budget]
    command += ["-j", options.jobs, "-o", str(folder / f"{policy}.db")]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    (folder / f"{policy}.json").write_text(done.stdout)
    return json.loads(done.stdout)


def show(name: str, answer: Any, key: str) -> None:
    result = answer[key]
    seconds = answer["judged"]["to_s"] - answer["judged"]["from_s"]
    line = (f"  {name:16} {result['cost'] / seconds:6.2f} replicas {result['outside']:6.2%} outside"
            f" {result['rescales'] * 86400 / seconds:4.0f} rescales a day")
    if key == "best":
        line += f"; {answer['settings_tried']} tried{'' if answer['settled'] else ', not settled'}:"
        line += "".join(f" {param}={value}" for param, value in result["params"].items())
    print(line)


def compare(ours: Any, name: str, other: Any, most: Optional[float]) -> None:
    more = ours["cost"] / other["cost"] - 1
    line = f"  against {name}: {more:+.1%}"
    if most is not None:
        met = more <= most and ours["outside"] <= ALLOWED
        line += f"; the aim of {most:+.0%} is {'met' if met else 'missed'}"
    if other["outside"] > ALLOWED:
        line += f"; {name} misses the objective"
    print(line, flush=True)


def judge(options: argparse.Namespace, name: str, folder: Path) -> None:
    trace = TRACES[name]
    write_load(options.data / "load" / trace.file, options.half, folder)
    ours = tune(options, folder, "forecast")
    flink = tune(options, folder, "flink-autoscaler")
    print(name)
    show("forecast", ours, "best")
    show("flink-autoscaler", flink, "best")
    if ours["hindsight"] is not None:
        show("hindsight", ours, "hindsight")
        compare(ours["best"], "hindsight", ours["hindsight"], trace.over_hindsight)
    compare(ours["best"], "flink-autoscaler", flink["best"], trace.over_flink)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spyhop")
    parser.add_argument("data", type=Path, help="the folder that has load/")
    parser.add_argument("--half", choices=("first", "second"), default="second")
    parser.add_argument("--trace", action="append", choices=TRACES, help="only these")
    parser.add_argument("--budget", default="10m", help="for each search")
    parser.add_argument("--jobs", default="2")
    parser.add_argument("--keep-in", type=Path, help="a folder to keep and resume the searches in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.trace or TRACES:
            judge(options, name, (options.keep_in or Path(scratch)) / options.half / name)


if __name__ == "__main__":
    main()
