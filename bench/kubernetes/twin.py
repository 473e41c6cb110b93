#!/usr/bin/env python3
"""Makes a twin of real consumers from Prometheus, and holds it against them under another load.

One Deployment gets the first load, and three get the second, all at once. The three autoscalers
begin 5 s apart, since where their period of 15 s falls in the load changes what they do.
"""

import argparse
import contextlib
import json
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse
from pathlib import Path
from typing import Any

import consumers
import kafka
from consumers import control_plane, stand_ins

# Messages a second, for a minute each. A pod takes 50.
WATCHED = [60, 60, 60, 220, 220, 220, 380, 380, 380, 90, 90, 90, 60, 60]
OTHER = [80, 80, 160, 280, 440, 440, 300, 150, 150, 340, 340, 70, 70, 70]
STEP_S = 60
LENGTH_S = STEP_S * len(OTHER)
RUNS = {"first": 0, "second": 5, "third": 10}
LOADS = {"watched": WATCHED, **{name: OTHER for name in RUNS}}
TARGETS = {"replica-seconds": 0.05, "peak lag": 0.15}


def offered(rates: list[int], seconds: float) -> float:
    """Since the load began. Before that, it has its first rate."""
    whole = max(0, min(int(seconds // STEP_S), len(rates) - 1))
    return sum(rates[:whole]) * STEP_S + rates[whole] * (seconds - whole * STEP_S)


def play(plane: Any, folder: Path) -> int:
    """Gives the time at which the loads began."""
    cluster = consumers.Cluster(plane, list(LOADS))
    (folder / "hpa.json").write_text(json.dumps(consumers.autoscaler("watched")))
    control_plane.wait_for("the first pods", lambda: all(
        len(workload.processes) == consumers.MIN_REPLICAS for workload in cluster.groups.values()))

    lead_s = 30
    began_s = int(time.time()) + lead_s
    unscaled = {"watched": 0, **RUNS}
    while (seconds := time.time() - began_s) < LENGTH_S + 10:
        for name, rates in LOADS.items():
            cluster.groups[name].topic.produce_until(offered(rates, seconds) + rates[0] * lead_s)
            if seconds >= unscaled.get(name, float("inf")):
                plane.request("POST", "/apis/autoscaling/v2/namespaces/default/"
                              "horizontalpodautoscalers", consumers.autoscaler(name))
                del unscaled[name]
        time.sleep(0.1)
    return began_s


def samples(query: str, began_s: int) -> list[float]:
    asked = urllib.parse.urlencode({"query": query, "start": began_s, "end": began_s + LENGTH_S - 1,
                                    "step": 1})
    reply = json.loads(stand_ins.get(f"{stand_ins.PROMETHEUS}/api/v1/query_range?{asked}")[1])
    [series] = reply["data"]["result"]
    return [float(value) for _, value in series["values"]]


def real_figures(name: str, began_s: int) -> list[float]:
    replicas = samples(f'kube_deployment_spec_replicas{{deployment="{name}"}}', began_s)
    lags = samples(f'sum(kafka_consumergroup_lag{{consumergroup="{name}"}})', began_s)
    return [statistics.mean(replicas) * LENGTH_S, max(lags)]


def predict(spyhop: str, folder: Path, name: str) -> list[float]:
    """The twin's polls fall on multiples of 15 s, so the load is moved to meet them as it did."""
    twin, load, database = folder / "twin.xml", folder / f"{name}.csv", folder / f"{name}.db"
    lead_s = 2 * STEP_S - RUNS[name]
    rows = [f"{max(0, lead_s + (i - 2) * STEP_S)},{rate}\n"
            for i, rate in enumerate([0, OTHER[0], *OTHER])]
    load.write_text("time_s,rate\n" + "".join(rows))
    subprocess.run([spyhop, "sim", twin, "--engine", "flow", "-o", database,
                    "--trace", f"load={load}", "--set", f"scenario.warmup={lead_s}s",
                    "--set", "platform.pause=moved"], check=True, capture_output=True)
    with contextlib.closing(sqlite3.connect(database)) as results:
        return list(results.execute(
            "SELECT (SELECT value FROM summary WHERE name = 'replica_seconds'), max(max) "
            "FROM metrics WHERE name = 'lag'").fetchone())


def judge(spyhop: str, folder: Path, began_s: int) -> bool:
    """All that the twin is told is how rebalances go, which history cannot show."""
    subprocess.run([spyhop, "twin", folder / "hpa.json", "--prometheus", stand_ins.PROMETHEUS,
                    "--from", str(began_s), "--to", str(began_s + LENGTH_S), "--step", "10s",
                    "--restart", f"{kafka.HEARTBEAT_S}s", "-o", folder / "twin.xml"], check=True)
    real = [real_figures(name, began_s) for name in RUNS]
    twin = [predict(spyhop, folder, name) for name in RUNS]
    all_met = True

    print("\n| Figure | Real runs | Twin | Error of the mean | Target |\n|---|---|---|---|---|")
    for (name, target), seen, predicted in zip(TARGETS.items(), zip(*real), zip(*twin)):
        error = sum(predicted) / sum(seen) - 1
        lists = ["; ".join(f"{value:,.0f}" for value in values) for values in (seen, predicted)]
        missed = "" if abs(error) <= target else ", missed"
        print(f"| {name} | {' | '.join(lists)} | {error:+.1%} | {target:.0%}{missed} |")
        all_met &= not missed
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spyhop")
    parser.add_argument("--keep", type=Path, help="a new folder for the twin and the history")
    options = parser.parse_args()
    control_plane.isolate("prometheus")

    controllers = f"{control_plane.WORKLOAD_CONTROLLERS},horizontalpodautoscaling"
    with tempfile.TemporaryDirectory() as scratch, control_plane.ControlPlane(controllers) as plane:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        began_s = play(plane, folder)
        print(f"The loads began at {began_s}.", flush=True)
        shutil.copytree(plane.folder / "tsdb", folder / "tsdb")
        return 0 if judge(options.spyhop, folder, began_s) else 1


if __name__ == "__main__":
    sys.exit(main())
