#!/usr/bin/env python3
"""Tunes every autoscaler alike on two real traces, and judges them on three others.

Usage: forecast.py SPYHOP DATA_FOLDER [SETTINGS_PER_POLICY]
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

DAY_S = 86400
DAYS = 4
MEASURED_S = (DAYS - 1) * DAY_S
MEAN_PER_S = 16000
BUDGETS = (0.005, 0.01, 0.02, 0.05)  # of the time outside the objective
BAR = 0.15


class Trace(NamedTuple):
    file: str
    step_s: int
    first_day: int


TUNING = {
    "World Cup": Trace("worldcup98_per_minute.csv", 60, 10),
    "Wikipedia": Trace("dsp_wiki_en_5min.csv", 300, 0),
}
JUDGING = {
    "taxi": Trace("nab_nyc_taxi.csv", 1800, 42),
    "Twitter": Trace("nab_Twitter_volume_IBM.csv", 300, 21),
    "load balancer": Trace("nab_elb_request_count_8c0756.csv", 300, 7),
}

# The first setting of each policy is its default; the rest are drawn from these.
SPACES = {
    "schedule": {"plan": [f"0s={size}" for size in range(18, 50, 2)]},
    "ds2": {
        "target": "0.4 0.5 0.6 0.7 0.8 0.9".split(),
        "activation_time": "4 20 40 80 100".split(),
        "min_change": "1 2 4 6".split(),
    },
    "flink-autoscaler": {
        "utilization.target": "0.5 0.6 0.7 0.8 0.9".split(),
        "target.utilization.boundary": "0.1 0.2 0.3".split(),
        "metrics.window": "1m 5m 15m".split(),
        "stabilization.interval": "1m 5m".split(),
        "scale-down.interval": "15m 1h 3h".split(),
        "restart.time": "30s 5m".split(),
    },
    "hpa": {
        "target": "0.4 0.5 0.6 0.7 0.8".split(),
        "tolerance": "0.1 0.2 0.3".split(),
        "scaleUp.stabilizationWindowSeconds": "0 120 300".split(),
        "scaleDown.stabilizationWindowSeconds": "900 1800 3600".split(),
    },
    "keda": {
        "lagThreshold": "1000 10000 30000 100000".split(),
        "minReplicaCount": "8 16 20 24 32".split(),
        "maxReplicaCount": "40 100".split(),
        "scaleDown.stabilizationWindowSeconds": "900 3600".split(),
    },
    "dhalion": {
        "health.policy.interval.ms": "120000 600000 1800000 7200000".split(),
        "noiseFilterMillis": "20 50 100 200".split(),
    },
    "forecast": {
        "target": "0.85 0.9 0.95 1".split(),
        "margin": "1 2 3 4".split(),
        "horizon": "30m 1h 2h 3h".split(),
        "pause-price": "2 5 15".split(),
    },
}


class Result(NamedTuple):
    replicas: float  # the mean
    outside: float  # the share of the time outside the objective


Setting = tuple[str, ...]


def write_load(source: Path, trace: Trace, folder: Path) -> None:
    """Takes the rows as consecutive, and scales them to the common mean."""
    cells = [line.rsplit(",", 1)[-1] for line in source.read_text().splitlines()[1:]]
    per_day = DAY_S // trace.step_s
    values = [float(cell) for cell in cells[trace.first_day * per_day:][:DAYS * per_day]]
    scale = MEAN_PER_S / statistics.mean(values)
    rows = [f"{i * trace.step_s},{value * scale:.3f}\n" for i, value in enumerate(values)]
    folder.mkdir()
    (folder / "load.csv").write_text("time,value\n" + "".join(rows))
    shutil.copy(Path(__file__).with_name("shelf.xml"), folder)


def simulate(spyhop: str, folder: Path, policy: str, setting: Setting) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        command = [spyhop, "sim", str(folder / "shelf.xml"), "--engine", "flow", "--json"]
        command += ["--policy", policy, "-o", f"{scratch}/results.db"]
        command += [f"--param={param}" for param in setting]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stderr)
    summary = json.loads(done.stdout)["summary"]
    return Result(summary["replica_seconds"] / MEASURED_S, summary["slo_violation_s"] / MEASURED_S)


def draw_settings(policy: str, count: int) -> list[Setting]:
    draws = random.Random(policy)
    settings: dict[Setting, None] = {(): None}
    for _ in range(100 * count):
        settings[tuple(f"{k}={draws.choice(v)}" for k, v in SPACES[policy].items())] = None
    return list(settings)[:count]


def tune(spyhop: str, work: Path, policy: str, count: int) -> dict[float, Setting]:
    """For each budget, the cheapest setting within it, else the one that comes nearest."""
    scores = {}
    for setting in draw_settings(policy, count):
        results = [simulate(spyhop, work / name, policy, setting) for name in TUNING]
        scores[setting] = Result(
            statistics.mean(result.replicas for result in results),
            statistics.mean(result.outside for result in results),
        )
    return {
        budget: min(scores, key=lambda s: (max(scores[s].outside, budget), scores[s].replicas))
        for budget in BUDGETS
    }


def judge(spyhop: str, folder: Path, tuned: dict[str, dict[float, Setting]]) -> None:
    results = {
        (policy, setting): simulate(spyhop, folder, policy, setting)
        for policy, picks in tuned.items()
        for setting in dict.fromkeys(picks.values())
    }
    print(f"\n{folder.name}")
    for (policy, setting), result in results.items():
        print(f"  {result.replicas:6.1f} {result.outside:7.2%}  {policy} {' '.join(setting)}")

    ours = results["forecast", tuned["forecast"][0.01]]
    rivals = [
        (result.replicas, policy)
        for (policy, _), result in results.items()
        if policy != "forecast" and result.outside <= ours.outside
    ]
    print(f"  forecast, tuned for 1%: {ours.replicas:.1f} replicas, {ours.outside:.2%} outside")
    if not rivals:
        print("  no baseline keeps the objective as well")
        return
    replicas, policy = min(rivals)
    saving = 1 - ours.replicas / replicas
    verdict = "met" if saving >= BAR else "missed"
    print(f"  against {policy} at {replicas:.1f}: saves {saving:.1%}; the bar is {verdict}")


def main() -> None:
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    spyhop = sys.argv[1]
    count = int(sys.argv[3]) if len(sys.argv) > 3 else 8
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        for name, trace in (TUNING | JUDGING).items():
            write_load(Path(sys.argv[2], "load", trace.file), trace, work / name)
        tuned = {policy: tune(spyhop, work, policy, count) for policy in SPACES}
        print("mean replicas, and time outside the objective")
        for name in JUDGING:
            judge(spyhop, work / name, tuned)


if __name__ == "__main__":
    main()
