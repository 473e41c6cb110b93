#!/usr/bin/env python3
"""Makes a twin of a Flink job under one load, and holds it against the job under another."""

import argparse
import contextlib
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cluster import HERE, await_job, background, private_flink

# Flink's autoscaler has its times shortened, from a job of days to one of two minutes.
POLICIES = {
    "ds2": ["target=0.7"],
    "flink-autoscaler": ["metrics.window=10s", "stabilization.interval=5s", "restart.time=2s",
                         "scale-down.interval=10s", "catch-up.duration=1m"],
}
TARGETS = {"tuples_delivered": 0.05, "replica_seconds": 0.10, "backlog_peak": 0.15}
SCALED = ["parse", "enrich"]

# The twin is of a job that is running, so the real job's first start is left out of both.
COMMON = ["--set", "scenario.warmup=20s", "--set", "orchestrator.poll=10s"]


def under(policy: str) -> list[str]:
    return ["--policy", policy, *(f"--param={param}" for param in POLICIES[policy]), *COMMON]


def make_twin(spyhop: str, url: str, folder: Path) -> Path:
    """Watches from outside, as a user would, while a schedule rescales the job."""
    database = folder / "watched.db"
    with background(spyhop, "run", HERE / "shop.xml", "--on", "flink", "--url", url, "--policy",
                    "schedule", "--param", "plan=35s=3,50s=4,65s=2", "--duration", "10m",
                    "-o", folder / "watched-owner.db") as owner:
        subprocess.run([spyhop, "run", "--on", "flink", "--url", url, "--job",
                        await_job(url, "Shop", owner), "--duration", "70s", "-o", database,
                        "--set", "platform.metric-push=2s"], check=True, stdout=subprocess.DEVNULL)
    subprocess.run([spyhop, "twin", database, "-o", folder / "twin.xml"], check=True)
    return folder / "twin.xml"


def figures(database: Path) -> dict[str, float]:
    with contextlib.closing(sqlite3.connect(database)) as results:
        found = dict(results.execute("SELECT name, value FROM summary"))
        for name in SCALED:
            found[name] = results.execute(
                "SELECT value FROM metrics WHERE operator = ? AND replica = 0 AND name = "
                "'parallelism' ORDER BY time_s DESC", [name]).fetchone()[0]
    return found


def run_for_real(spyhop: str, url: str, folder: Path, seed: int) -> None:
    """Both policies at once, each with a job of its own, and out of step with the other."""
    with contextlib.ExitStack() as stack:
        runs = []
        for policy in POLICIES:
            runs.append(stack.enter_context(background(
                spyhop, "run", HERE / "shop.xml", "--on", "flink", "--url", url, "--seed", seed,
                "--trace", f"load={HERE / 'other.csv'}", "-o", folder / f"{policy}-{seed}.db",
                *under(policy))))
            time.sleep(5)
        if any(run.wait() != 0 for run in runs):
            raise SystemExit("a real run failed")


def report(policy: str, twin: dict[str, float], real: list[dict[str, float]]) -> bool:
    all_met = True
    for name in [*TARGETS, *SCALED]:
        values = [run[name] for run in real]
        mean = statistics.mean(values)
        if name in TARGETS:
            error = twin[name] / mean - 1
            met, verdict = abs(error) <= TARGETS[name], f"{error:+.1%} | {TARGETS[name]:.0%}"
        else:
            met, verdict = abs(twin[name] - mean) <= 1, f"{twin[name] - mean:+.2g} | 1"
        label = f"`{name}`" if name in TARGETS else f"final replicas of `{name}`"
        print(f"| `{policy}` | {label} | {mean:,.0f} ({min(values):,.0f} to {max(values):,.0f}) "
              f"| {twin[name]:,.0f} | {verdict}{'' if met else ', missed'} |")
        all_met &= met
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spyhop")
    parser.add_argument("--repeats", type=int, default=4)
    parser.add_argument("--keep", type=Path, help="a new folder to leave the databases in")
    options = parser.parse_args()
    seeds = range(1, options.repeats + 1)

    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        with private_flink(options.spyhop, folder) as url:
            twin = make_twin(options.spyhop, url, folder)
            for seed in seeds:
                run_for_real(options.spyhop, url, folder, seed)

        print("\n| Policy | Figure | Flink: mean (least to most) | Twin | Error | Target |")
        print("|---|---|---|---|---|---|")
        met = []
        for policy in POLICIES:
            database = folder / f"{policy}-twin.db"
            subprocess.run([options.spyhop, "sim", twin, "-o", database, "--trace",
                            f"Source_orders={HERE / 'other.csv'}", *under(policy)],
                           check=True, stdout=subprocess.DEVNULL)
            met.append(report(policy, figures(database),
                              [figures(folder / f"{policy}-{seed}.db") for seed in seeds]))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
