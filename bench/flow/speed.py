#!/usr/bin/env python3
"""Scenario time per CPU second: flow against tuple, and flow at a thousand times the rate."""

import math
import sys
import tempfile
from pathlib import Path

from runs import simulate, verdict

# Per tuple at 100,000 tuples a second. With the source and the sink they make ten operators.
COSTS_NS = [4000, 12000, 6000, 20000, 3000, 9000, 15000, 5000]

TUPLE_DURATION_S = 120
FLOW_DURATION_S = 60 * 86400


def daily_load(folder: Path, days: int) -> None:
    """Generated: a count per five minutes, 30% either side of 100,000 a second."""
    rows = (f"{time_s},{round(3e7 * (1 + 0.3 * math.sin(2 * math.pi * time_s / 86400)))}\n"
            for time_s in range(0, days * 86400, 300))
    (folder / "load.csv").write_text("time,count\n" + "".join(rows))


def scenario(speed_up: int) -> str:
    """Costs and queues follow the rate, so that the policy faces the same problem."""
    operators = "".join(
        f'<operator name="op{index + 1}" kind="Work" input="op{index}" queue="{1000 * speed_up}"'
        f' cost="exponential({cost_ns // speed_up}ns)" max-parallelism="16"'
        f' parallelism="{math.ceil(cost_ns / 7000)}"/>\n'
        for index, cost_ns in enumerate(COSTS_NS))
    return f"""<scenario name="ten" seed="1">
<hosts name="h" count="4" cores="8"/>
<platform pe-start="2s" rescale="10s"/>
<trace name="load" file="load.csv" values="count" scale="{speed_up}"/>
<application name="Ten">
<operator name="op0" kind="Source" trace="load"/>
{operators}<operator name="op9" kind="Sink" input="op8" queue="{1000 * speed_up}"/>
</application>
<orchestrator policy="ds2"><param name="target" value="0.7"/></orchestrator>
</scenario>
"""


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        daily_load(folder, 1)
        tuples = simulate(folder, scenario(1), "tuple", "--duration", f"{TUPLE_DURATION_S}s")
        daily_load(folder, FLOW_DURATION_S // 86400)
        # In turns, so that a slow spell of the machine falls on both.
        runs = [simulate(folder, scenario(speed_up), "flow") for speed_up in [1, 1000] * 3]
        flow = min(runs[0::2], key=lambda run: run.cpu_s)
        faster = min(runs[1::2], key=lambda run: run.cpu_s)

    tuple_speed = TUPLE_DURATION_S / tuples.cpu_s
    flow_speed = FLOW_DURATION_S / flow.cpu_s
    change = faster.cpu_s / flow.cpu_s - 1
    print(f"tuple: {tuple_speed:,.1f} scenario seconds per CPU second")
    print(f"flow:  {flow_speed:,.0f}, with {flow.summary['rescales']:.0f} rescales;"
          f" {15e6 / flow_speed:.1f} us per poll")
    met = verdict("flow against tuple", f"{flow_speed / tuple_speed:,.0f} x", "50,000 x",
                  flow_speed >= 50000 * tuple_speed)
    met &= verdict("time at 1,000 times the rate", f"{change:+.0%}", "under 20%", abs(change) < 0.2)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
