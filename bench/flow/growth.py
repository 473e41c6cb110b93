#!/usr/bin/env python3
"""How the simulator's work grows with the jobs, their priorities and the width of a shuffle.

Usage: growth.py [jobs] [priorities] [shuffle]
"""

import sys
import tempfile
from pathlib import Path

from runs import MIB, Run, simulate, verdict


def job(number: int, traits: str = "") -> str:
    """One core's work, in two replicas."""
    return f"""<application name="Job{number}" {traits}>
<operator name="in" kind="Source" rate="1000/s"/>
<operator name="work" kind="Work" input="in" cost="exponential(1ms)" parallelism="2"/>
<operator name="out" kind="Sink" input="work"/></application>\n"""


def cluster(folder: Path, hosts: str, jobs: str, duration: str, faults: str = "") -> Run:
    run = simulate(folder, f"""<scenario name="cluster" duration="{duration}" seed="1">
<hosts name="h" {hosts}/><platform pe-start="2s"/>
{jobs}<faults>{faults}</faults></scenario>""", "flow")
    print(f"{hosts}: {run.cpu_s:.1f} CPU seconds, {run.memory_bytes / MIB:.0f} MiB,"
          f" {run.summary.get('suspensions', 0):.0f} suspensions", flush=True)
    return run


def jobs(folder: Path) -> bool:
    few, many = (
        cluster(folder, f'count="{count // 2}" cores="4"', "".join(map(job, range(count))), "10m")
        for count in (1000, 10000))
    ratio = many.cpu_s / few.cpu_s
    return verdict("10,000 jobs against 1,000", f"{ratio:.1f} x", "12 x", ratio <= 12)


def priorities(folder: Path) -> bool:
    """2,000 cores' work on hosts that fail: with room to spare, and with just enough."""
    met = True
    faults = '<host-down every="exponential(6h)" for="5m"/>'
    for cores in (4, 2):
        plain, ranked = (
            cluster(folder, f'count="1000" cores="{cores}"',
                    "".join(job(i, traits.format(i % 10)) for i in range(2000)), "20m", faults)
            for traits in ("", 'priority="{}"'))
        ratio = ranked.cpu_s / plain.cpu_s
        met &= verdict(f"with priorities, on {cores} cores a host", f"{ratio:.1f} x", "2 x",
                       ratio <= 2)
    return met


def shuffle(folder: Path) -> bool:
    run = simulate(folder, """<scenario name="shuffle" duration="60s" seed="1">
<hosts name="h" count="100" cores="32"/><platform rescale="1s"/>
<application name="Shuffle">
<operator name="in" kind="Source" rate="20000/s" keys="uniform(1000000)" parallelism="1000"/>
<operator name="count" kind="Work" input="in" route="key" key-groups="4096" cost="1ms"
          parallelism="1000" max-parallelism="2000"/>
<operator name="out" kind="Sink" input="count" pe="count"/></application>
<orchestrator policy="schedule"><param name="plan" value="count:20s=1100,40s=1000"/></orchestrator>
</scenario>""", "tuple")
    return (verdict("a shuffle of 1,000 by 1,000", f"{run.cpu_s:.1f} s", "10 s", run.cpu_s <= 10)
            & verdict("its memory", f"{run.memory_bytes / MIB:.0f} MiB", "300 MiB",
                      run.memory_bytes <= 300 * MIB))


def main() -> int:
    parts = {part.__name__: part for part in (jobs, priorities, shuffle)}
    with tempfile.TemporaryDirectory() as name:
        return not all([parts[part](Path(name)) for part in sys.argv[1:] or parts])


if __name__ == "__main__":
    sys.exit(main())
