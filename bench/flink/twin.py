#!/usr/bin/env python3
"""Makes a twin of a Flink job under one load, and holds it against the job under another."""

import argparse
import contextlib
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator
from xml.etree import ElementTree

import sql_shop
from cluster import HERE, await_job, background, cancel_jobs, private_flink

# Flink's autoscaler has its times shortened, from a job of days to one of two minutes.
POLICIES = {
    "ds2": ["target=0.7"],
    "flink-autoscaler": ["metrics.window=10s", "stabilization.interval=5s", "restart.time=2s",
                         "scale-down.interval=10s", "catch-up.duration=1m"],
}
TARGETS = {"tuples_delivered": 0.05, "replica_seconds": 0.10, "backlog_peak": 0.15}
DURATION = "110s"  # of other.csv
PLAN = "35s=3,50s=4,65s=2"  # while the job is watched

Pair = tuple[dict[str, float], dict[str, float]]  # a real run's figures, and the twin's

# The twin is of a job that is running, so the real job's first start is left out of both.
COMMON = ["--set", "scenario.warmup=20s", "--set", "orchestrator.poll=10s"]


def under(policy: str) -> list[str]:
    return ["--policy", policy, *(f"--param={param}" for param in POLICIES[policy]), *COMMON]


class Shop:
    """shop.xml, which Spyhop starts."""

    name = "shop"
    scaled = ["parse", "enrich"]
    judged = list(TARGETS)

    def __init__(self, spyhop: str, url: str, folder: Path) -> None:
        self.spyhop, self.url, self.folder = spyhop, url, folder

    def watch(self, database: Path) -> None:
        """From outside, as a user would, while a schedule rescales the job."""
        run = [self.spyhop, "run", "--on", "flink", "--url", self.url]
        with background(*run, HERE / "shop.xml", "--policy", "schedule", "--param",
                        f"plan={PLAN}", "--duration", "10m",
                        "-o", self.folder / "watched-owner.db") as owner:
            subprocess.run([*run, "--job", await_job(self.url, "Shop", owner), "--duration", "70s",
                            "-o", database, "--set", "platform.metric-push=2s"],
                           check=True, stdout=subprocess.DEVNULL)

    def steer(self, seed: int) -> list[Path]:
        """Both policies at once, each with a job of its own. Gives the load that each saw."""
        with contextlib.ExitStack() as stack:
            runs = []
            for policy in POLICIES:
                runs.append(stack.enter_context(background(
                    self.spyhop, "run", HERE / "shop.xml", "--on", "flink", "--url", self.url,
                    "--seed", seed, "--trace", f"load={HERE / 'other.csv'}",
                    "-o", self.folder / f"{policy}-{seed}.db", *under(policy))))
                time.sleep(5)
            if any(run.wait() != 0 for run in runs):
                raise SystemExit("a real run failed")
        return [HERE / "other.csv"] * len(POLICIES)


class SqlShop(Shop):
    """SqlShop.java, to which Spyhop attaches."""

    name = "sql"
    scaled = sql_shop.SCALED

    # An attached run does not count what was delivered between a restart and the sample before it.
    judged = ["replica_seconds", "backlog_peak"]

    def run(self, load: str, seed: int, options: dict[str, list[str]]) -> list[float]:
        late_s = sql_shop.run_jobs(self.spyhop, self.url, self.folder / "shop.jar", HERE / load,
                                   seed, options)
        cancel_jobs(self.url, list(options))
        return late_s

    def watch(self, database: Path) -> None:
        sql_shop.compile_job(self.folder)
        plan = ";".join(f"{{{name}}}:{PLAN}" for name in self.scaled)
        self.run("watched.csv", 0, {"Watched": ["--policy", "schedule", "--param", f"plan={plan}",
                                                "--duration", "70s", "-o", str(database)]})

    def steer(self, seed: int) -> list[Path]:
        names = [f"{policy}-{seed}" for policy in POLICIES]
        late_s = self.run("other.csv", seed, {
            name: [*under(policy), "--duration", DURATION, "-o", f"{self.folder / name}.db"]
            for name, policy in zip(names, POLICIES)})
        return [sql_shop.shift_load(HERE / "other.csv", late, self.folder / f"{name}.csv")
                for name, late in zip(names, late_s)]


def figures(database: Path, scaled: list[str]) -> dict[str, float]:
    with contextlib.closing(sqlite3.connect(database)) as results:
        found = dict(results.execute("SELECT name, value FROM summary"))
        for name in scaled:
            found[name] = results.execute(
                "SELECT value FROM metrics WHERE operator LIKE ? || '%' AND replica = 0 AND name = "
                "'parallelism' ORDER BY time_s DESC", [name]).fetchone()[0]
    return found


def predict(job: Shop, policy: str, load: Path, seed: int, database: Path) -> dict[str, float]:
    twin = job.folder / "twin.xml"
    [trace] = ElementTree.parse(twin).findall("trace")
    subprocess.run([job.spyhop, "sim", twin, "-o", database, "--duration", DURATION,
                    "--seed", str(seed), "--trace", f"{trace.get('name')}={load}", *under(policy)],
                   check=True, stdout=subprocess.DEVNULL)
    return figures(database, job.scaled)


def compare(job: Shop, policy: str, pairs: list[Pair]) -> Iterator[str]:
    for name in [*job.judged, *job.scaled]:
        values = [real[name] for real, _ in pairs]

        # Runs that fall on both sides of a threshold end at two sizes, and at none between them.
        middle = statistics.mean if name in TARGETS else statistics.median
        flink = middle(values)
        twin = middle(predicted[name] for _, predicted in pairs)
        if name in TARGETS:
            error = twin / flink - 1
            met, verdict = abs(error) <= TARGETS[name], f"{error:+.1%} | {TARGETS[name]:.0%}"
        else:
            met, verdict = abs(twin - flink) <= 1, f"{twin - flink:+.2g} | 1"
        label = f"`{name}`" if name in TARGETS else f"final replicas of `{name}`"
        yield (f"| {job.name} | `{policy}` | {label} | {flink:,.0f} ({min(values):,.0f} to "
               f"{max(values):,.0f}) | {twin:,.0f} | {verdict}{'' if met else ', missed'} |")


def measure(job: Shop, repeats: int) -> list[str]:
    """Rows of the table."""
    pairs: dict[str, list[Pair]] = {policy: [] for policy in POLICIES}
    job.folder.mkdir()
    job.watch(job.folder / "watched.db")
    subprocess.run([job.spyhop, "twin", job.folder / "watched.db", "-o", job.folder / "twin.xml"],
                   check=True)
    for seed in range(1, repeats + 1):
        for policy, load in zip(POLICIES, job.steer(seed)):
            stem = job.folder / f"{policy}-{seed}"
            pairs[policy].append((figures(Path(f"{stem}.db"), job.scaled),
                                  predict(job, policy, load, seed, Path(f"{stem}-twin.db"))))
    return [row for policy in POLICIES for row in compare(job, policy, pairs[policy])]


def main() -> int:
    jobs = {job.name: job for job in (Shop, SqlShop)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spyhop")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--job", choices=jobs, help="only this one")
    parser.add_argument("--keep", type=Path, help="a new folder to leave the databases in")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        os.environ["XDG_STATE_HOME"] = str(folder)
        with private_flink(options.spyhop, folder) as url:
            rows = [row for name in ([options.job] if options.job else jobs) for row in
                    measure(jobs[name](options.spyhop, url, folder / name), options.repeats)]
    print("\n| Job | Policy | Figure | Flink (least to most) | Twin | Error | Target |")
    print("|---|---|---|---|---|---|---|", *rows, sep="\n")
    return 1 if any("missed" in row for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
