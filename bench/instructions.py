#!/usr/bin/env python3
"""Counts the instructions of typical work with Valgrind, and fails if one has risen by a tenth.

Usage: instructions.py SPYHOP [--record | --targets]
--record replaces the counts in instructions.json. --targets fails on a missed target instead.
"""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

RECORDED = Path(__file__).with_suffix(".json")
MAX_RISE = 0.1

STAGES = "".join(
    f'<operator name="s{i + 1}" kind="Work" input="s{i}" cost="exponential(1ms)"/>'
    for i in range(4)
)
TANDEM = f"""<application name="Tandem"><operator name="s0" kind="Source" rate="800/s"/>{STAGES}
<operator name="out" kind="Sink" input="s4"/></application>"""

AUTOSCALED = """<platform pe-start="10s" rescale="30s" pause="job"/>
<trace name="load" shape="daily" base="8000/s" peak="16000/s" length="3d"/>
<application name="Job"><operator name="in" kind="Source" trace="load"/>
<operator name="work" kind="Work" input="in" cost="exponential(1ms)" parallelism="16"/>
<operator name="out" kind="Sink" input="work"/></application>
<orchestrator policy="flink-autoscaler"/>"""


class Case(NamedTuple):
    """The difference of two runs leaves out what comes before one."""

    body: str
    durations: tuple[str, ...]
    units: float  # that the longer has more
    target: float
    options: str = ""


CASES = {
    "before a run begins": Case(TANDEM, ("1ms",), 1, 100e6),
    "a tuple, ideal platform": Case(TANDEM, ("10s", "60s"), 40000, 2200),
    "a tuple, latency and bandwidth": Case(
        '<hosts name="h" count="6" cores="1" slots="1"/>'
        '<platform latency="200us" bandwidth="10Gbit/s"/>'
        + TANDEM.replace("<operator ", '<operator isolate="true" '),
        ("10s", "60s"), 40000, 4000),
    "a tuple, shared cores and transport costs": Case(
        '<hosts name="h" count="1" cores="4"/><platform send-cost="10us" receive-cost="10us"/>'
        + TANDEM, ("10s", "60s"), 40000, 6000),
    "a poll of 20 replicas in flow, stored": Case(
        AUTOSCALED, ("12h", "36h"), 5760, 20000, "--engine flow --resolution 2h"),
}


def count(spyhop: Path, case: Case) -> int:
    totals = [0]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.xml").write_text(f'<scenario name="case">{case.body}</scenario>')
        simulate = [str(spyhop), "sim", "case.xml", *case.options.split(), "--duration"]

        # A first run has the program hashed, which the user's cache then remembers.
        subprocess.run([*simulate, "1ms"], cwd=folder, capture_output=True, check=True)
        for duration in case.durations:
            command = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null"]
            command += [*simulate, duration, "-o", f"{duration}.db"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
            totals.append(int(re.findall(r"Collected : (\d+)", done.stderr)[0]))
    return round((totals[-1] - totals[-2]) / case.units)


def main() -> int:
    spyhop = Path(sys.argv[1]).resolve()
    with ThreadPoolExecutor(2) as pool:
        counts = dict(zip(CASES, pool.map(lambda case: count(spyhop, case), CASES.values())))
    if "--record" in sys.argv:
        RECORDED.write_text(json.dumps(counts, indent=2) + "\n")
    recorded = json.loads(RECORDED.read_text())

    failed = False
    for name, found in counts.items():
        rise = found / recorded[name] - 1
        is_missed = found > CASES[name].target
        failed |= is_missed if "--targets" in sys.argv else rise > MAX_RISE
        print(f"{name:44}{found:>13,}  {rise:+6.1%} on the record;"
              f" the target is {CASES[name].target:,.0f}{': MISSED' if is_missed else ''}")
    return failed


if __name__ == "__main__":
    sys.exit(main())
