#!/usr/bin/env python3
"""Memory, database and report sizes for all 87 days of the 1998 World Cup, at scale 100."""

import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from runs import MIB, SPYHOP, shared_file, simulate, verdict

TRACE_TOTAL = 1_352_804_107

SCENARIO = """<scenario name="world-cup" seed="1" objective="5s">
<hosts name="h" count="64" cores="8"/>
<platform latency="200us" pe-start="2s" rescale="10s"/>
<trace name="load" file="{trace}" values="count" scale="100"/>
<application name="Site">
<operator name="requests" kind="Source" trace="load"/>
<operator name="parse" kind="Work" input="requests" cost="exponential(50us)" max-parallelism="64"/>
<operator name="enrich" kind="Work" input="parse" cost="exponential(200us)" max-parallelism="200"/>
<operator name="out" kind="Sink" input="enrich"/>
</application>
<orchestrator policy="ds2"><param name="target" value="0.7"/></orchestrator>
</scenario>
"""


def main() -> int:
    trace = shared_file("load/worldcup98_per_minute.csv").resolve()
    with tempfile.TemporaryDirectory() as name:
        run = simulate(Path(name), SCENARIO.format(trace=trace), "flow")
        size = run.database.stat().st_size
        with closing(sqlite3.connect(run.database)) as database:
            actions = database.execute("SELECT count(*) FROM actions").fetchone()[0]
        page = Path(name) / "report.html"
        subprocess.run([SPYHOP, "report", run.database, "-o", page], check=True,
                       stdout=subprocess.DEVNULL)
        page_size = page.stat().st_size

    offered = run.summary["tuples_offered"]
    allowed = 50 * MIB + 500 * actions
    print(f"{run.cpu_s:.1f} CPU seconds, {actions:,} actions")
    met = verdict("tuples offered", f"{offered:.0f}", f"{100 * TRACE_TOTAL}",
                  offered == 100 * TRACE_TOTAL)
    met &= verdict("memory", f"{run.memory_bytes / MIB:.0f} MiB", "200 MiB",
                   run.memory_bytes < 200 * MIB)
    met &= verdict("database", f"{size / MIB:.1f} MiB", f"{allowed / MIB:.1f} MiB", size < allowed)
    met &= verdict("report", f"{page_size / MIB:.1f} MiB", "5 MiB", page_size < 5 * MIB)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
