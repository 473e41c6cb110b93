#!/usr/bin/env python3
"""Plants five bugs in shipped policies, and measures how hard each is to find.

Usage: bench/hunt/planted.py SPYHOP [--quick] [BUG...]

For each: the share of runs that survive one fault at a random time, how long a hunt takes to find
it, and the size of the finding. The finding must fail under `sim`, and pass with the policy as it
is shipped. --quick makes one hunt for each, and leaves out the survival.
"""

import json
import pathlib
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from typing import Any, NamedTuple

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SEEDS = 10
BLIND_TRIALS_PER_SEED = 50
SINGLE_FAULT_TRIALS = 500
MOST_TRIALS = 20000


class Bug(NamedTuple):
    policy: str
    scenario: pathlib.Path
    needs_two: bool = False


BUGS = {
    "same-epoch": Bug("failover", ROOT / "scenarios" / "replicas.xml", needs_two=True),
    "cooldown": Bug("failover", ROOT / "scenarios" / "replicas.xml", needs_two=True),
    "in-flight": Bug("ds2", HERE / "scaling.xml"),
    "missing-is-zero": Bug("hpa", HERE / "steady.xml"),
    "told-once": Bug("switch", HERE / "surge.xml"),
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class Planted:
    def __init__(self, program: str, name: str, folder: pathlib.Path) -> None:
        self.program = program
        self.bug = BUGS[name]
        self.folder = folder
        self.source = folder / f"{self.bug.policy}.c"
        for header in (ROOT / "policies").glob("*.h"):
            shutil.copy(header, folder)
        subprocess.run(["patch", "--quiet", "--output", self.source,
                        ROOT / "policies" / self.source.name, HERE / f"{name}.patch"], check=True)

    def run(self, *arguments: object) -> "subprocess.CompletedProcess[str]":
        done = subprocess.run([self.program, *map(str, arguments)], cwd=self.folder,
                              capture_output=True, text=True)
        if done.returncode > 1:
            sys.exit(done.stderr)
        return done

    def hunt(self, *options: object) -> Any:
        before = cpu_seconds()
        done = self.run("hunt", self.bug.scenario, "--json", "--set",
                        f"orchestrator.policy={self.source}", *options)
        return {**json.loads(done.stdout), "cpu_s": cpu_seconds() - before}

    def find(self, *options: object) -> Any:
        """A hunt that must find the planted bug, and not something else."""
        hunt = self.hunt(*options)
        if hunt["finding"] is None:
            sys.exit(f"{self.source}: not found in {hunt['trials']} runs")

        faults = hunt["finding"]["faults"]
        if not (2 if self.bug.needs_two else 1) <= len(faults) <= 3:
            sys.exit(f"{self.source}: the finding is of the wrong size: {faults}")
        if hunt["finding"]["failure"] not in self.run("sim", "finding.xml").stderr:
            sys.exit(f"{self.source}: the finding does not fail the same way: {faults}")
        if self.run("sim", "finding.xml", "--set",
                    f"orchestrator.policy={self.bug.policy}").returncode != 0:
            sys.exit(f"{self.source}: the shipped policy fails too: {faults}")
        return hunt

    def survival(self) -> float:
        hunts = [self.hunt("--blind", "--tally", "--faults", 1, "--trials", BLIND_TRIALS_PER_SEED,
                           "--seed", seed) for seed in range(1, SEEDS + 1)]
        return float(1 - sum(h["failed"] for h in hunts) / sum(h["trials"] for h in hunts))


def measure(name: str, planted: Planted) -> bool:
    survival = planted.survival()
    hunts = [planted.find("--trials", MOST_TRIALS, "--jobs", 2, "--seed", seed)
             for seed in range(1, SEEDS + 1)]
    seconds = [hunt["cpu_s"] for hunt in hunts]
    runs = [hunt["trials"] for hunt in hunts]
    sizes = [len(hunt["finding"]["faults"]) for hunt in hunts]
    alone = planted.bug.needs_two and planted.hunt(
        "--faults", 1, "--trials", SINGLE_FAULT_TRIALS)["finding"] is not None

    print(f"{name:16} survives {survival:6.1%}; found in {statistics.median(seconds):.1f} CPU s "
          f"(at most {max(seconds):.1f}) and {statistics.median(runs):.0f} runs "
          f"(at most {max(runs)}); {min(sizes)} to {max(sizes)} faults"
          + ("; BUT ONE FAULT IS ENOUGH" if alone else ""), flush=True)
    return survival >= 0.95 and not alone and max(seconds) <= 60


def main(program: str, words: list[str]) -> int:
    met = True
    for name in [word for word in words if word != "--quick"] or BUGS:
        with tempfile.TemporaryDirectory() as folder:
            planted = Planted(program, name, pathlib.Path(folder))
            if "--quick" in words:
                hunt = planted.find("--trials", MOST_TRIALS, "--jobs", 2)
                print(f"{name}: {hunt['trials']} runs:", *hunt["finding"]["faults"], flush=True)
            else:
                met &= measure(name, planted)
    return 0 if met else 1


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(main(str(pathlib.Path(sys.argv[1]).resolve()), sys.argv[2:]))
