#!/usr/bin/env python3
"""Tries to beat the lower bound of `tune` in generated cases.

The contenders are two shipped policies, the schedule from hindsight, and that schedule in the tuple
engine with all replicas but one let go for as long as the objective allows at the end.

Usage: bound.py SPYHOP [CASES [FIRST_SEED]]
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator

LENGTH_S = 2400


def draw_hosts(draws: random.Random) -> str:
    slots = draws.choice(["", 'slots="1"', 'slots="4"'])
    speed = draws.choice([1, 1, 2])
    spare = f'cores="4" {slots} speed="{speed}" price="0.3/h" boot="{draws.choice([0, 20])}s"'
    fixed = f'<hosts name="base" count="1" cores="{draws.choice([1, 4])}" {slots} price="0.1/h"/>'
    rented = f'<hosts name="spare" count="40" {spare}/>'
    return draws.choice(["", "", rented, fixed + rented])


def draw_operators(draws: random.Random) -> Iterator[str]:
    keys = draws.choice(["uniform(1000)", "zipf(1000,0.6)"])
    yield f"""name="s0" kind="Source" trace="load" partitions="24" keys="{keys}"
              arrivals="{draws.choice(["even", "poisson"])}" cost="{draws.choice([5, 40])}ms" """
    count = draws.randrange(3)
    for i in range(1, count + 1):
        traits = [
            f'cost="{draws.choice(["30ms", "exponential(60ms)", "lognormal(30ms,90ms)"])}"',
            draws.choice(["", "", 'wait="40ms"']),
            draws.choice(["", "", 'selectivity="0.5"', 'selectivity="2"']),
            draws.choice(["", "", 'route="key" key-groups="24"', 'contention="0.01"']),
            draws.choice(["", "", 'request="1"', 'min-parallelism="2" parallelism="2"']),
        ]
        yield f'name="s{i}" kind="Work" input="s{i - 1}" max-parallelism="24" {" ".join(traits)}'
    yield f'name="out" kind="Sink" input="s{count}"'


def write_case(draws: random.Random, folder: Path) -> None:
    step_s = draws.choice([30, 120, 600])
    level = draws.uniform(10, 60)
    rates = [level * draws.choice([0.1, 1, 1, draws.uniform(0.5, 1.5)]) for _ in range(80)]
    rows = [f"{i * step_s},{rate:.1f}\n" for i, rate in enumerate(rates[: LENGTH_S // step_s])]
    (folder / "load.csv").write_text("".join(rows))
    pause = draws.choice(['"job" restart="job"', '"operator"', '"group"', '"moved"'])
    policy = draws.choice(["ds2", "hpa", "flink-autoscaler", "forecast"])
    operators = "".join(f"<operator {traits}/>" for traits in draw_operators(draws))
    (folder / "case.xml").write_text(
        f"""<scenario name="case" objective="{draws.choice([10, 60, 240])}s"
                      seed="{draws.randrange(1000)}">
          {draw_hosts(draws)}
          <platform pause={pause} rescale="{draws.choice([0, 0, 5, 20])}s"/>
          <trace name="load" file="load.csv" values="{draws.choice(["rate", "count"])}"
                 peak="{level * 1.5:.0f}/s"/>
          <application name="A">{operators}</application>
          <orchestrator policy="{policy}"/>
        </scenario>"""
    )


def give_up_early(plan: str, at_s: float) -> str:
    """Each operator's plan, cut at that time and ending with one replica."""
    units = {"s": 1, "m": 60, "h": 3600}
    parts = []
    for part in plan.split(";"):
        name, steps = part.split(":")
        times = [(step, step.split("=")[0]) for step in steps.split(",")]
        kept = [step for step, time in times if float(time[:-1]) * units[time[-1]] < int(at_s)]
        parts.append(f"{name}:{','.join(kept)},{int(at_s)}s=1")
    return ";".join(parts)


def find_ratios(spyhop: str, seed: int, folder: Path) -> Iterator[float]:
    """The cost over the bound, of each contender that keeps the objective."""
    draws = random.Random(seed)
    write_case(draws, folder)
    allowed = draws.choice([0, 0.005, 0.05, 0.3])
    command = [spyhop, "tune", "case.xml", "--keep", f"{100 - 100 * allowed:g}%", "--budget", "0s"]
    command += ["--policy", "ds2", "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode > 1:
        sys.exit(f"{seed}: {done.stderr}")
    answer = json.loads(done.stdout)
    contenders = [entry for entry in map(answer.get, ("today", "best", "hindsight")) if entry]
    if answer["hindsight"]:
        last_s = LENGTH_S * (1 - allowed / 2) - answer["objective_s"] / 2
        plan = give_up_early(answer["hindsight"]["params"]["plan"], last_s)
        command = [spyhop, "sim", "case.xml", "--set", f"scenario.warmup={LENGTH_S // 2}s"]
        command += ["--policy", "schedule", "--param", f"plan={plan}", "--param", "cycle=0"]
        command += ["--resolution", "1h", "--json"]
        summary = json.loads(subprocess.check_output(command, cwd=folder))["summary"]
        outside = summary["slo_violation_s"] / (LENGTH_S / 2)
        contenders.append({"cost": summary[answer["cost_figure"]], "outside": outside})
    for entry in contenders:
        if entry["outside"] <= allowed and answer["lower_bound"]:
            yield entry["cost"] / answer["lower_bound"]


def main() -> int:
    spyhop = str(Path(sys.argv[1]).resolve())
    count = int(sys.argv[2]) if sys.argv[2:] else 1000
    first = int(sys.argv[3]) if sys.argv[3:] else 100000
    nearest = []
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as scratch:
            ratios = list(find_ratios(spyhop, seed, Path(scratch)))
        if ratios:
            nearest.append(min(ratios))
        if ratios and min(ratios) < 1 - 1e-9:
            print(f"{seed}: a cost of {min(ratios):.4f} times the bound", flush=True)
    nearest.sort()
    beaten = sum(ratio < 1 - 1e-9 for ratio in nearest)
    print(f"{count} cases, {len(nearest)} with a bound and a contender that keeps the objective")
    print(f"{beaten} beat it; the cheapest costs {nearest[len(nearest) // 2]:.2f} times the bound")
    print(f"in the median case, and under 1.05 times in {sum(r < 1.05 for r in nearest)}")
    return beaten > 0


if __name__ == "__main__":
    sys.exit(main())
