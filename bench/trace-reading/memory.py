#!/usr/bin/env python3
"""Simulates a generated event log of 1 GB, and reports the peak resident memory.

Usage: memory.py SPYHOP. Exits with 1 past 64 MiB.
"""
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

ROWS = 5_000_000
LIMIT_MIB = 64
SCENARIO = """<scenario name="log">
  <hosts name="h" count="1" cores="2"/>
  <trace name="log" file="log.csv" values="events" key="user"/>
  <application name="Log">
    <operator name="in" kind="Source" trace="log"/>
    <operator name="out" kind="Sink" input="in"/>
  </application>
</scenario>"""


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "log.xml").write_text(SCENARIO)
        with (folder / "log.csv").open("w") as file:
            file.write("time_ms,user,text\n")
            text = "x" * 181
            file.writelines(f"{1700000000000 + i},u{i % 997},{text}\n" for i in range(ROWS))
        command = [str(Path(sys.argv[1]).resolve()), "sim", "log.xml", "--json"]
        reply = json.loads(subprocess.check_output(command, cwd=folder))
    assert reply["summary"]["tuples_offered"] == ROWS
    peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"{ROWS} rows replayed in {peak_mib:.0f} MiB")
    return 0 if peak_mib < LIMIT_MIB else 1


if __name__ == "__main__":
    sys.exit(main())
