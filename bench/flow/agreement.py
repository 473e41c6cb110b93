#!/usr/bin/env python3
"""Holds the flow engine against the tuple engine on seeded random scenarios."""

import argparse
import sys
import tempfile
from pathlib import Path

import generate
from runs import simulate, verdict

Summary = dict[str, float]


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
    return {name: error for name, error in errors(reference, other, queue).items() if abs(error) > 1}


def describe(missed: dict[str, float]) -> str:
    return ", ".join(f"{name} {error:+.1f}" for name, error in missed.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--reseeds", type=int, default=3,
                        help="for each miss, how many other seeds tuple is held against itself on")
    arguments = parser.parse_args()
    agreed = stressed = unstable = 0
    within: dict[str, int] = {}

    print("Misses, in multiples of the tolerance:")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed in range(arguments.first, arguments.first + arguments.count):
            scenario = generate.scenario(seed)
            (folder / "load.csv").write_text(scenario.trace)
            reference = simulate(folder, scenario.xml, "tuple").summary
            flow = simulate(folder, scenario.xml, "flow").summary
            missed = misses(reference, flow, scenario.queue)

            stressed += reference["rescales"] > 0 and reference["backlog_peak"] > scenario.queue
            agreed += not missed
            for figure in errors(reference, flow, scenario.queue):
                within[figure] = within.get(figure, 0) + (figure not in missed)
            if not missed:
                continue

            others = (simulate(folder, scenario.xml, "tuple", "--seed", str(1000 * n + seed))
                      for n in range(1, arguments.reseeds + 1))
            own = sum(bool(misses(reference, other.summary, scenario.queue)) for other in others)
            unstable += own > 0
            print(f"  seed {seed} ({', '.join(scenario.traits)}): {describe(missed)};"
                  f" tuple misses itself on {own} of {arguments.reseeds} other seeds", flush=True)

    count = arguments.count
    for figure, number in within.items():
        print(f"{figure:<44}{number:>8} of {count}")
    print(f"{'misses where tuple misses itself too':<44}{unstable:>8} of {count - agreed}")
    met = verdict("overloaded and rescaled", f"{stressed} of {count}", "half", 2 * stressed >= count)
    met &= verdict("within all four tolerances", f"{agreed} of {count}", "95%",
                   agreed >= 0.95 * count)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
