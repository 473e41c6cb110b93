#!/usr/bin/env python3
"""Hunts the core and the shipped policies. Findings are left in the current folder.

Usage: bench/hunt/shipped.py SPYHOP [TRIALS [NAME,... [HUNT OPTION...]]]
"""

import fnmatch
import json
import pathlib
import subprocess
import sys

HERE = pathlib.Path(__file__).resolve().parent
SCENARIOS = HERE.parents[1] / "scenarios"
CORE = str(HERE / "core.xml")
EXACT = str(HERE / "exact.xml")

HUNTS = {
    **{policy: [CORE, "--policy", policy] for policy in
       ["static", "ds2", "hpa", "keda", "dhalion", "flink-autoscaler", "forecast"]},
    "whole-job": [CORE, "--policy", "ds2", "--set", "platform.pause=job",
                  "--set", "platform.restart=job"],
    "ideal": [CORE, "--policy", "ds2", "--set", "platform.pe-start=", "--set", "platform.rescale=",
              "--set", "platform.latency=", "--set", "platform.restore="],
    "flow": [CORE, "--policy", "ds2", "--engine", "flow"],
    "flow-whole-job": [CORE, "--policy", "hpa", "--engine", "flow", "--set", "platform.pause=job",
                       "--set", "platform.restart=job"],
    "exact": [EXACT],
    "exact-pairs": [EXACT, "--set", "Orders.pairs=true"],
    "exact-next": [EXACT, "--set", "Orders.rescale-from=next-checkpoint"],
    "exact-last": [EXACT, "--set", "Orders.rescale-from=last-checkpoint"],
    # Rates are rounded to whole tuples at each rollback.
    "exact-flow": [EXACT, "--engine", "flow", "--set", "expect.min=594", "--set", "expect.max=606"],
    "sites": [str(HERE / "sites.xml")],
    "federation": [str(SCENARIOS / "federation.xml"), "--invariants-only", "--engine", "flow",
                   "--duration", "5m", "--until", "2m"],
    "replicas": [str(SCENARIOS / "replicas.xml")],
    "surge": [str(HERE / "surge.xml")],
    **{name: [str(SCENARIOS / f"{name}.xml"), "--invariants-only"] for name in
       ["shed", "switch", "dependencies", "failover", "sentiment", "composition"]},
}


def main(program: str, trials: str = "1000", names: str = "*", *options: str) -> int:
    worst = 0
    for name, arguments in HUNTS.items():
        if not any(fnmatch.fnmatch(name, pattern) for pattern in names.split(",")):
            continue
        done = subprocess.run([program, "hunt", *arguments, "--trials", trials, "--json",
                               "-o", f"finding-{name}.xml", *options],
                              stdout=subprocess.PIPE, text=True)
        worst = max(worst, done.returncode)
        if done.returncode > 1:
            continue
        hunt = json.loads(done.stdout)
        finding = hunt["finding"]
        print(f"{name:17} {hunt['trials']} runs, {hunt['inconclusive']} inconclusive:",
              *([finding["failure"], *finding["faults"]] if finding else ["nothing"]), flush=True)
    return worst


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))
