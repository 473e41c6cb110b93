#!/usr/bin/env python3
"""Runs both engines on generated scenarios, and holds flow against the spread of tuple's seeds."""

import argparse
import dataclasses
import hashlib
import json
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import generate
from checks import BAD_INPUT, Result, Summary, simulate
from runs import verdict
from shrink import shrink

TOLERANCE = 0.1
TUPLE_SEEDS = 20
SEED_STEP = 1_000_000

# What a figure may be off by besides, which matters near zero. docs/flow.md gives the reasons.
MARGINS = {
    "tuples_*": 30,
    "backlog_peak": 30,
    "latency_*_s": 0.1,
    "checkpoint_mean_s": 0.1,
    "slo_violation_s": 2,
    "recovery_s": 2,
    "alerts": 2,
    "*_s": 0.1,
    "federation_cost": 1e-6,
}
CHECKPOINT_MARGIN = 512  # bytes in each

# The figures that a warning speaks of, if not of all.
TIMING = ["latency_*", "slo_violation_s", "alerts", "recovery_s", "checkpoint*", "tuples_pending"]
SCOPES = {"flow_late_results": TIMING}


@dataclass
class Outcome:
    broken: str = ""
    refused: bool = False
    warnings: list[str] = field(default_factory=list)
    misses: dict[str, str] = field(default_factory=dict)  # by figure

    @property
    def silent(self) -> dict[str, str]:
        scopes = [scope for kind in self.warnings for scope in SCOPES.get(kind, ["*"])]
        return {name: text for name, text in self.misses.items()
                if not any(fnmatch(name, scope) for scope in scopes)}


def misses(spread: list[Summary], summary: Summary) -> dict[str, str]:
    found = {}
    for name in sorted(set(summary).union(*spread) - {"latency_is_estimate"}):
        margin = next((value for scope, value in MARGINS.items() if fnmatch(name, scope)), 0)
        if name in ("checkpoint_bytes", "wan_bytes"):
            margin = CHECKPOINT_MARGIN * summary.get("checkpoints", 0)
        values = [each.get(name, 0) for each in spread]
        low, high, value = min(values), max(values), summary.get(name, 0)
        if not low * (1 - TOLERANCE) - margin <= value <= high * (1 + TOLERANCE) + margin:
            found[name] = f"{name} {value:.5g}, not {low:.5g} to {high:.5g}"
    return found


def tuple_run(path: Path, seed: int, thorough: bool, cache: Path | None) -> Result:
    if cache is None:
        return simulate(path, "tuple", seed, thorough)
    kept = cache / f"{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}-{seed}.json"
    if not kept.exists():
        kept.write_text(json.dumps(dataclasses.asdict(simulate(path, "tuple", seed, thorough))))
    return Result(**json.loads(kept.read_text()))


def compare(scenario: generate.Scenario, options: argparse.Namespace) -> Outcome:
    """More seeds only widen the spread, so it stops as soon as flow is within it."""
    seed = int(scenario.root.attrib["seed"])
    with tempfile.TemporaryDirectory() as folder:
        path = scenario.write(Path(folder))
        held = (simulate(path, "tuple", seed + TUPLE_SEEDS * SEED_STEP, False) if options.control
                else simulate(path, "flow", seed, not options.no_rerun))
        outcome = Outcome(refused=held.status == BAD_INPUT and "--engine tuple" in held.problem,
                          warnings=[kind for kind in held.warnings if kind.startswith("flow_")])
        if held.problem and not outcome.refused:
            return Outcome(f"flow: {held.problem}")

        spread = []
        for number in range(TUPLE_SEEDS):
            other = seed + number * SEED_STEP
            result = tuple_run(path, other, number == 0 and not options.no_rerun, options.cache)
            if result.problem:
                return Outcome(f"tuple, seed {other}: {result.problem}")
            spread.append(result.summary)
            outcome.misses = {} if outcome.refused else misses(spread, held.summary)
            if not outcome.silent:
                break
    return outcome


def judge(seed: int, options: argparse.Namespace) -> Outcome:
    scenario = generate.scenario(seed)
    outcome = compare(scenario, options)
    if not outcome.broken and not outcome.silent:
        return outcome

    def still_fails(candidate: generate.Scenario) -> bool:
        again = compare(candidate, options)
        return (again.broken[:20] == outcome.broken[:20] if outcome.broken
                else bool(again.silent.keys() & outcome.silent.keys()))

    print(f"seed {seed}: {outcome.broken or '; '.join(outcome.silent.values())}", flush=True)
    if options.shrink:
        print(shrink(scenario, still_fails).xml, flush=True)
    return outcome


def report(outcomes: list[Outcome], max_silent: float, max_warned: float) -> bool:
    def share(what: str, count: int, limit: float) -> bool:
        return verdict(what, f"{count} of {len(outcomes)}", f"under {limit:.0%}" if limit else "0",
                       count == 0 or count < limit * len(outcomes))

    kinds = Counter(kind for each in outcomes for kind in each.warnings)
    kinds["refused"] = sum(each.refused for each in outcomes)
    print(", ".join(f"{kind} {count}" for kind, count in kinds.most_common()))
    return all([
        share("broken", sum(bool(each.broken) for each in outcomes), 0),
        share("outside tuple's spread, with no warning",
              sum(bool(each.silent) for each in outcomes), max_silent),
        share("refused or warned of",
              sum(each.refused or bool(each.warnings) for each in outcomes), max_warned)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", help="instead of --first and --count")
    parser.add_argument("--first", type=int, default=100_000)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--max-silent", type=float, default=0.01, help="a share of the scenarios")
    parser.add_argument("--max-warned", type=float, default=0.1, help="likewise")
    parser.add_argument("--shrink", action="store_true", help="print each failure, made small")
    parser.add_argument("--control", action="store_true",
                        help="hold one more seed of tuple against the spread, in place of flow")
    parser.add_argument("--no-rerun", action="store_true", help="check only the summaries")
    parser.add_argument("--cache", type=Path,
                        help="a folder that keeps tuple results; empty it when that engine changes")
    options = parser.parse_args()
    seeds = options.seeds or range(options.first, options.first + options.count)

    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = list(pool.map(lambda seed: judge(seed, options), seeds))
    return 0 if report(outcomes, options.max_silent, options.max_warned) else 1


if __name__ == "__main__":
    sys.exit(main())
