#!/usr/bin/env python3
"""A day of 10,000 hosts and 50,000 PEs under Google's machine failures, against a tenth of that."""

import argparse
import sys
import tempfile
from pathlib import Path

from runs import MIB, Run, shared_file, simulate, verdict

PES_PER_HOST = 5

# A source, three stages of 16 replicas and a sink.
PES_PER_JOB = 50


def job(number: int) -> str:
    stages = "".join(
        f'<operator name="op{index}" kind="Work" input="op{index - 1}" parallelism="16"'
        f' cost="exponential(1ms)"/>' for index in (1, 2, 3))
    return (f'<application name="Job{number}"><operator name="op0" kind="Source" rate="10000/s"/>'
            f'{stages}<operator name="out" kind="Sink" input="op3"/></application>\n')


def day(folder: Path, hosts: int, policy: str) -> Run:
    failures = shared_file("failures/google2011_machine_events.csv.gz").resolve()
    jobs = "".join(job(number) for number in range(hosts * PES_PER_HOST // PES_PER_JOB))
    run = simulate(folder, f"""<scenario name="cluster" duration="1d" seed="1" objective="5s">
<hosts name="h" count="{hosts}" cores="8"/>
<platform latency="200us" bandwidth="10Gbit/s" pe-start="2s" rescale="10s"/>
{jobs}<orchestrator policy="{policy}"/>
<faults><failures file="{failures}"/></faults>
</scenario>
""", "flow")
    print(f"{hosts:>6,} hosts: {run.cpu_s:.1f} CPU seconds, {run.memory_bytes / MIB:.0f} MiB,"
          f" {run.summary['pe_failures']:,.0f} PE failures,"
          f" {run.database.stat().st_size / MIB:.0f} MiB of database", flush=True)
    return run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="static")
    policy = parser.parse_args().policy

    with tempfile.TemporaryDirectory() as name:
        tenth = day(Path(name), 1000, policy)
        whole = day(Path(name), 10000, policy)
    ratio = whole.cpu_s / tenth.cpu_s
    met = verdict("memory", f"{whole.memory_bytes / MIB:.0f} MiB", "2048 MiB",
                  whole.memory_bytes < 2048 * MIB)
    met &= verdict("time against a tenth of the size", f"{ratio:.1f} x", "15 x", ratio <= 15)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
