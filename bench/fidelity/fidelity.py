#!/usr/bin/env python3
"""Calibrates on one load, predicts another, and holds the prediction against real runs."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORLD_CUP = HERE.parents[2] / "shared/data/load/worldcup98_day10.csv"
SEEDS = (1, 2, 3)
CALIBRATION_SEED = 9

TOLERANCES = {
    "tuples_delivered": 0.05,
    "replica_seconds": 0.05,
    "latency_mean_s": 0.10,
    "backlog_peak": 0.10,
    "recovery_s": 0.10,
    "latency_p99_s": 0.20,
}

Summary = dict[str, float]


@dataclass
class Case:
    """Loads are tuples a second in equal parts of the run; the first is calibrated on."""

    name: str
    duration_s: int
    speed: int
    known: list[float]
    unknown: list[float]


CASES = [
    Case("steady", 60, 4, [50, 70, 60], [90] * 3),
    Case("overload", 60, 4, [80, 140, 110], [100, 100, 380, 100, 100, 100]),
    Case("autoscaling", 120, 5, [40, 90, 150, 60], []),
    Case("host-failure", 60, 4, [50, 80, 60], [110] * 3),
    Case("contention", 14, 1, [60, 120, 90], [100, 100, 500, 100, 60, 60, 60]),
    Case("service", 60, 4, [60, 170, 80], [80, 80, 280, 80, 80, 80]),
]

# Ranked by mean latency, and again by replica-seconds, on the autoscaling case.
POLICIES: dict[str, list[str]] = {
    "ds2": [],
    "static": ["--policy", "static"],
    "hpa": ["--policy", "hpa", "--param", "metric=busy_s", "--param", "target=0.8"],
}


def recorded_load(path: Path, parts: int, peak_per_s: float) -> list[float]:
    """A file of evenly spaced counts, in so many parts and scaled to a peak."""
    counts = [float(line.rsplit(",", 1)[1]) for line in path.read_text().splitlines()]
    size = len(counts) // parts
    sums = [sum(counts[i * size:(i + 1) * size]) for i in range(parts)]
    return [total * peak_per_s / max(sums) for total in sums]


class Bench:
    def __init__(self, build: Path, folder: Path, case: Case) -> None:
        self.program = str(build / "spyhop")
        self.folder = folder
        self.case = case
        self.warned = 0
        self.real_runs = 0
        shutil.copy(HERE / f"{case.name}.xml", folder)
        shutil.copy(build / "bench/fidelity/digest.so", folder)

    def spyhop(self, *arguments: str) -> str:
        done = subprocess.run([self.program, *arguments], cwd=self.folder, text=True,
                              capture_output=True)
        if done.returncode != 0:
            sys.exit(f"spyhop {' '.join(arguments)}:\n{done.stderr}")
        self.warned += arguments[0] == "run" and "warning" in done.stderr
        return done.stdout

    def offer(self, rates: list[float]) -> None:
        step_s = self.case.duration_s / len(rates)
        rows = "".join(f"{i * step_s},{rate}\n" for i, rate in enumerate(rates))
        (self.folder / "load.csv").write_text("time,rate\n" + rows)

    def play(self, command: str, seed: int, options: list[str]) -> Summary:
        if command == "run":
            self.real_runs += 1
            world = ["--speed", str(self.case.speed)]
        else:
            world = ["--calibration", "calibration.xml"]
        out = self.spyhop(command, f"{self.case.name}.xml", "--seed", str(seed), "--json", *world,
                          *options)
        summary: Summary = json.loads(out)["summary"]
        return summary

    def calibrate(self) -> None:
        self.offer(self.case.known)
        self.play("run", CALIBRATION_SEED, [])
        self.spyhop("calibrate", "results.db", "1", "-o", "calibration.xml")
        self.offer(self.case.unknown)

    def both_worlds(self, options: list[str]) -> tuple[list[Summary], list[Summary]]:
        return ([self.play("sim", seed, options) for seed in SEEDS],
                [self.play("run", seed, options) for seed in SEEDS])


def mean(runs: list[Summary], figure: str) -> float:
    return statistics.mean(run[figure] for run in runs)


def print_rows(name: str, simulated: list[Summary], real: list[Summary]) -> int:
    """Gives the number of misses."""
    misses = 0
    for figure, tolerance in TOLERANCES.items():
        if any(run.get(figure) is None for run in simulated + real):
            continue
        predicted, found = mean(simulated, figure), mean(real, figure)
        error = (predicted - found) / found if found else float(predicted != 0)
        values = [run[figure] for run in real]
        missed = abs(error) > tolerance
        misses += missed
        print(f"| {name} | {figure} | {predicted:.5g} | {found:.5g} | {min(values):.5g} to "
              f"{max(values):.5g} | {error:+.1%} | {'**missed**' if missed else 'met'} |",
              flush=True)
    return misses


def print_ranking(results: dict[str, tuple[list[Summary], list[Summary]]]) -> int:
    misses = 0
    print("\n| Policies by | Simulated | Real | Order |\n|---|---|---|---|")
    for figure in ("latency_mean_s", "replica_seconds"):
        worlds = [sorted((mean(runs[world], figure), name) for name, runs in results.items())
                  for world in (0, 1)]
        same = [name for _, name in worlds[0]] == [name for _, name in worlds[1]]
        cells = [", ".join(f"{name} {value:.3g}" for value, name in world) for world in worlds]
        misses += not same
        print(f"| {figure} | {cells[0]} | {cells[1]} | {'same' if same else '**missed**'} |")
    return misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("cases", nargs="*", help="by default, all")
    parser.add_argument("--trace", type=Path, default=WORLD_CUP,
                        help="for autoscaling: rows of TIME,COUNT without a header")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the results")
    options = parser.parse_args()
    cases = [case for case in CASES if not options.cases or case.name in options.cases]
    if not cases or (any(not case.unknown for case in cases) and not options.trace.exists()):
        parser.error("name a case that exists, and give autoscaling a recorded load with --trace")

    misses = warned = real_runs = 0
    ranking = {}
    print("| Scenario | Figure | Simulated | Real | Real runs | Error | Target |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases:
            folder = (options.keep or Path(scratch)) / case.name
            folder.mkdir(parents=True)
            case.unknown = case.unknown or recorded_load(options.trace, 60, 220)
            bench = Bench(options.build.resolve(), folder, case)
            bench.calibrate()
            results = bench.both_worlds([])
            misses += print_rows(case.name, *results)
            if case.name == "autoscaling":
                ranking = {name: bench.both_worlds(choice) if choice else results
                           for name, choice in POLICIES.items()}
            warned += bench.warned
            real_runs += bench.real_runs
    if ranking:
        misses += print_ranking(ranking)
    print(f"\n{misses} missed. {warned} of {real_runs} real runs warned about the machine.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
