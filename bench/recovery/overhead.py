#!/usr/bin/env python3
"""Measures what a checkpoint every 10 s costs the real keyed count in throughput."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from jobs import launch

# The source is never short of tuples: their count only has to outlast the run.
SCENARIO = """<scenario name="count" duration="{seconds}s">
<plugin file="{build}/bench/throughput/count.so"/><hosts name="h" count="1" cores="2"/>
<application name="Count" recovery="{recovery}" checkpoint="{interval}">
<operator name="in" kind="Source" rate="{rate}/s" arrivals="even" keys="uniform(1000)"/>
<operator name="count" kind="RunningCount" input="in" pe="p" queue="25000"/>
<operator name="out" kind="Sink" input="count" pe="p"/>
</application></scenario>"""

TARGET = 0.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--seconds", type=int, default=31)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--interval", default="10s")
    parser.add_argument("--rate", type=int, default=30_000_000, help="more than it can take")
    options = parser.parse_args()
    build = options.build.resolve()

    rates: dict[str, list[float]] = {"restart": [], "resume": []}
    with tempfile.TemporaryDirectory() as name:
        for repeat in range(options.repeats):
            for recovery in sorted(rates, reverse=repeat % 2 == 1):
                scenario = SCENARIO.format_map(vars(options) | {"build": build,
                                                                "recovery": recovery})
                summary = launch(build, Path(name) / f"{recovery}{repeat}", "run", scenario)
                if summary["tuples_delivered"] > 0.95 * summary["tuples_offered"]:
                    sys.exit("the job kept up with its source; raise --rate")
                if recovery == "resume" and summary["checkpoints"] == 0:
                    sys.exit("no checkpoint was completed")
                rates[recovery].append(summary["tuples_delivered"] / options.seconds / 1e6)

    for recovery, found in rates.items():
        print(f"{recovery}: {statistics.median(found):.2f} million tuples a second "
              f"({min(found):.2f} to {max(found):.2f})")
    cost = 1 - statistics.median(rates["resume"]) / statistics.median(rates["restart"])
    print("met:   " if cost < TARGET else "MISSED:",
          f"checkpoints every {options.interval} cost {cost:.1%} (target under {TARGET:.0%})")
    return 0 if cost < TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
