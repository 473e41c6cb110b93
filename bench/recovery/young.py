#!/usr/bin/env python3
"""Sweeps the checkpoint interval of a saturated job that crashes at random, and compares the best
one with Young's sqrt(2 * cost of a checkpoint * mean time between failures)."""

import argparse
import math
import statistics
import sys
import tempfile
from pathlib import Path

from jobs import launch

# A snapshot stops the one PE for `cost` seconds. Its source always has a backlog.
SCENARIO = """<scenario name="young" duration="{duration}s" seed="{seed}" resolution="1d">
<platform snapshot="1MB/s" failure-detection="1ms" metric-push="1h"/>
<application name="A" recovery="resume" checkpoint="{interval:.3f}s" checkpoint-timeout="never">
<operator name="in" kind="Source" rate="1.5/s" arrivals="even" pe="p"/>
<operator name="work" kind="Work" input="in" cost="1s" state="{cost}MB" pe="p"/>
<operator name="out" kind="Sink" input="work" pe="p"/>
</application><faults><crash every="exponential({mtbf}s)"/></faults></scenario>"""

FACTORS = [2 ** (step / 2) for step in range(-3, 4)]
TOLERANCE = 0.15


def best_interval(intervals: list[float], shares: list[float]) -> float:
    """The top of a parabola through the best point and its neighbours, over log(interval)."""
    at = max(range(1, len(shares) - 1), key=shares.__getitem__)
    before, best, after = shares[at - 1:at + 2]
    shift = (before - after) / (2 * (before - 2 * best + after))
    return intervals[at] * math.pow(intervals[at + 1] / intervals[at], shift)


def sweep(build: Path, engine: str, cost_s: int, mtbf_s: int, failures: int, seeds: int) -> bool:
    young_s = math.sqrt(2 * cost_s * mtbf_s)
    intervals = [young_s * factor for factor in FACTORS]
    duration_s = failures * mtbf_s

    def useful_share(interval_s: float, seed: int) -> float:
        with tempfile.TemporaryDirectory() as name:
            scenario = SCENARIO.format(duration=duration_s, seed=seed, interval=interval_s,
                                       cost=cost_s, mtbf=mtbf_s)
            summary = launch(build, Path(name) / "run", "sim", scenario, "--engine", engine)
        return summary["tuples_committed"] / duration_s

    shares = [statistics.mean(useful_share(interval, seed) for seed in range(seeds))
              for interval in intervals]
    best_s = best_interval(intervals, shares)
    met = abs(best_s / young_s - 1) <= TOLERANCE
    print(f"{engine}: a checkpoint takes {cost_s} s, and a crash comes every {mtbf_s} s")
    for interval, share in zip(intervals, shares):
        print(f"  every {interval:6.0f} s: {share:.2%} of the time is useful")
    print(f"  {'met' if met else 'MISSED'}: best {best_s:.0f} s, Young's {young_s:.0f} s")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--quick", action="store_true", help="one case, with fewer crashes")
    options = parser.parse_args()
    cases = [(10, 2000)] if options.quick else [(10, 2000), (5, 9000)]
    failures, seeds = (200, 1) if options.quick else (300, 3)
    verdicts = [sweep(options.build.resolve(), engine, cost_s, mtbf_s, failures, seeds)
                for engine in ("tuple", "flow") for cost_s, mtbf_s in cases]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
