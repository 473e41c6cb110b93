#!/usr/bin/env python3
"""Epochs a second under the same policy in Python and in C, on a job of ten operators.

Usage: bench/python/epochs.py [SPYHOP]
"""

import pathlib
import subprocess
import sys
import tempfile
import time

POLL_S = 15
EPOCHS = 40_000


def scenario() -> str:
    stages = "".join(
        f'<operator name="s{i}" kind="Work" input="s{i - 1}" cost="exponential(1ms)" '
        f'parallelism="4"/>' for i in range(1, 9))
    return f"""<scenario name="epochs" duration="{EPOCHS * POLL_S}s">
      <hosts name="h" count="16" cores="8"/>
      <trace name="load" shape="daily" base="1000/s" peak="4000/s" length="30d"/>
      <application name="A"><operator name="s0" kind="Source" trace="load"/>{stages}
        <operator name="out" kind="Sink" input="s8"/></application>
      <orchestrator policy="static" poll="{POLL_S}s"/></scenario>"""


def main(program: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        def run(*arguments: str) -> float:
            begun = time.perf_counter()
            subprocess.run([program, *arguments], cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - begun

        pathlib.Path(folder, "s.xml").write_text(scenario())
        speeds = {}
        for policy in ("mine.c", "mine.py"):
            run("new", "policy", policy)
            speeds[policy] = EPOCHS / min(
                run("sim", "s.xml", "--engine", "flow", "--policy", policy) for _ in range(3))
            print(f"{policy:8} {speeds[policy]:9,.0f} epochs a second")
        print(f"Python runs at {speeds['mine.py'] / speeds['mine.c']:.2f} of C's speed")


if __name__ == "__main__":
    main(str(pathlib.Path(sys.argv[1] if len(sys.argv) > 1 else "build/spyhop").resolve()))
