#!/usr/bin/env python3
"""Holds the flow engine against the tuple engine on seeded random scenarios."""

import argparse
import hashlib
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import generate
from runs import simulate, verdict

Summary = dict[str, float]

FIGURES = ("delivered", "replica-seconds", "violation", "backlog")


@dataclass
class Outcome:
    flow: dict[str, float]  # the figures that miss
    chance: dict[str, float]  # and those that do when tuple runs with another seed
    stressed: bool
    near_either: bool


def errors(reference: Summary, other: Summary, queue: int) -> dict[str, float]:
    """Each difference as a multiple of its tolerance."""
    def difference(name: str) -> float:
        return other[name] - reference[name]

    return {
        "delivered": difference("tuples_delivered") / (0.01 * reference["tuples_delivered"]),
        "replica-seconds": difference("replica_seconds") / (0.03 * reference["replica_seconds"]),
        "violation": difference("slo_violation_s") / (0.02 * generate.DURATION_S),
        "backlog": difference("backlog_peak") / max(0.05 * reference["backlog_peak"], queue),
    }


def misses(reference: Summary, other: Summary, queue: int) -> dict[str, float]:
    found = errors(reference, other, queue)
    return {name: error for name, error in found.items() if abs(error) > 1}


def describe(missed: dict[str, float]) -> str:
    return ", ".join(f"{name} {error:+.1f}" for name, error in missed.items())


def tuple_summaries(folder: Path, scenario: generate.Scenario, seed: int,
                    cache: Path | None) -> list[Summary]:
    """With the scenario's seed, and with another: how far chance alone moves the figures."""
    digest = hashlib.sha256((scenario.xml + scenario.trace).encode()).hexdigest()
    kept = cache / f"{seed}-{digest[:16]}.json" if cache else None
    if kept and kept.exists():
        return list(json.loads(kept.read_text()))

    summaries = [simulate(folder, scenario.xml, "tuple", "--seed", str(number)).summary
                 for number in (seed, seed + 1_000_000)]
    if kept:
        kept.write_text(json.dumps(summaries))
    return summaries


def compare(folder: Path, seed: int, cache: Path | None) -> Outcome:
    scenario = generate.scenario(seed)
    (folder / "load.csv").write_text(scenario.trace)
    reference, reseeded = tuple_summaries(folder, scenario, seed, cache)
    flow = simulate(folder, scenario.xml, "flow").summary
    outcome = Outcome(
        flow=misses(reference, flow, scenario.queue),
        chance=misses(reference, reseeded, scenario.queue),
        stressed=reference["rescales"] > 0 and reference["backlog_peak"] > scenario.queue,
        near_either=not misses(reseeded, flow, scenario.queue))
    outcome.near_either |= not outcome.flow
    if outcome.flow:
        print(f"  seed {seed} ({', '.join(scenario.traits)}): {describe(outcome.flow)};"
              f" tuple reseeded: {describe(outcome.chance) or 'agrees'}", flush=True)
    return outcome


def report(outcomes: list[Outcome]) -> bool:
    count = len(outcomes)
    agreed = sum(not outcome.flow for outcome in outcomes)
    stressed = sum(outcome.stressed for outcome in outcomes)
    steady = [outcome for outcome in outcomes if not outcome.chance]

    print(f"{f'Within tolerance of tuple, of {count}':<36}{'flow':>8}{'tuple reseeded':>18}")
    for figure in FIGURES:
        print(f"{figure:<36}{sum(figure not in outcome.flow for outcome in outcomes):>8}"
              f"{sum(figure not in outcome.chance for outcome in outcomes):>18}")
    print(f"{'all four':<36}{agreed:>8}{len(steady):>18}")
    print(f"Flow agrees in {sum(not outcome.flow for outcome in steady)} of the {len(steady)} where"
          f" tuple agrees with itself, and with one of the two tuple runs in"
          f" {sum(outcome.near_either for outcome in outcomes)} of all.")
    met = verdict("overloaded and rescaled", f"{stressed} of {count}", "half",
                  2 * stressed >= count)
    return met & verdict("within all four tolerances", f"{agreed} of {count}", "95%",
                         agreed >= 0.95 * count)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--cache", type=Path,
                        help="a folder that keeps tuple results; empty it when that engine changes")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)

    print("Misses, in multiples of the tolerance:")
    with tempfile.TemporaryDirectory() as folder:
        outcomes = [compare(Path(folder), seed, arguments.cache) for seed in seeds]
    return 0 if report(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
