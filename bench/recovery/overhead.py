#!/usr/bin/env python3
"""Measures what a checkpoint every 10 s costs the real keyed count in throughput."""

import argparse
import sqlite3
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from jobs import launch

# All tuples are due at once, so the run lasts as long as the job takes for them.
SCENARIO = """<scenario name="count">
<plugin file="{build}/bench/throughput/count.so"/><hosts name="h" count="1" cores="2"/>
<application name="Count" recovery="{recovery}" checkpoint="{interval}">
<operator name="in" kind="Source" rate="1000000000/s" arrivals="even" count="{records}"
          keys="uniform(1000)"/>
<operator name="count" kind="RunningCount" input="in" pe="p" queue="25000"/>
<operator name="out" kind="Sink" input="count" pe="p"/>
</application></scenario>"""

TARGET = 0.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--records", type=int, default=400_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--interval", default="10s")
    options = parser.parse_args()
    build = options.build.resolve()

    rates: dict[str, list[float]] = {"restart": [], "resume": []}
    with tempfile.TemporaryDirectory() as name:
        for repeat in range(options.repeats):
            for recovery in sorted(rates, reverse=repeat % 2 == 1):
                scenario = SCENARIO.format_map(vars(options) | {"build": build,
                                                                "recovery": recovery})
                folder = Path(name) / f"{recovery}{repeat}"
                summary = launch(build, folder, "run", scenario)
                if summary["tuples_delivered"] != options.records:
                    sys.exit("not every record was delivered once")
                if recovery == "resume" and summary["checkpoints"] < 2:
                    sys.exit("the run was shorter than the interval; raise --records")
                with closing(sqlite3.connect(folder / "results.db")) as results:
                    duration_s = results.execute("SELECT duration_s FROM runs").fetchone()[0]
                rates[recovery].append(options.records / duration_s / 1e6)

    for recovery, found in rates.items():
        print(f"{recovery}: {statistics.median(found):.2f} million tuples a second "
              f"({min(found):.2f} to {max(found):.2f})")
    cost = 1 - statistics.median(rates["resume"]) / statistics.median(rates["restart"])
    print("met:   " if cost < TARGET else "MISSED:",
          f"checkpoints every {options.interval} cost {cost:.1%} (target under {TARGET:.0%})")
    return 0 if cost < TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
