#!/usr/bin/env python3
"""Simulates a job that resumes under seeded schedules of faults and changes, and compares what its
sinks commit with a run that has none."""

import argparse
import functools
import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jobs import Rows, difference, launch, rows_in

TUPLES = 1500
SPAN_S = 30
HOSTS = 4
OPERATORS = ["in", "left", "right", "join", "count", "rows", "totals"]

# Two paths meet again, so barriers have to be aligned. Windows close only at the end, which keeps
# their contents apart from the order of arrival.
APPLICATION = """<application name="A" {recovery}>
<operator name="in" kind="Source" rate="50/s" count="{tuples}" keys="zipf(40,0.8)" partitions="4"
          {in}/>
<operator name="left" kind="Work" input="in" cost="exponential(8ms)" {left}/>
<operator name="right" kind="Filter" input="in" condition="serial % 3 == 0" cost="1ms" {right}/>
<operator name="join" kind="Work" input="left right" cost="exponential(2ms)" {join}/>
<operator name="count" kind="Aggregate" input="join" window="5s" lateness="1h" idle="0s" {count}/>
<operator name="rows" kind="FileSink" input="join" file="rows.csv" {rows}/>
<operator name="totals" kind="FileSink" input="count" file="totals.csv" {totals}/>
</application>"""

# The third has a PE that feeds itself through another.
FUSIONS: list[list[list[str]]] = [
    [], [["join", "rows"], ["count", "totals"]], [["in", "right", "join"]],
    [["in", "left", "right", "join", "rows"]]]


def application(recovery: str, layout: dict[str, str]) -> str:
    return APPLICATION.format_map(
        {"recovery": recovery, "tuples": TUPLES} | dict.fromkeys(OPERATORS, "") | layout)


def draw_layout(draw: random.Random) -> dict[str, str]:
    layout = {name: f'parallelism="{draw.randint(1, 3)}"' for name in OPERATORS}
    for number, group in enumerate(draw.choice(FUSIONS)):
        layout |= dict.fromkeys(group, f'pe="p{number}" parallelism="{draw.randint(1, 3)}"')
    for name in OPERATORS[1:]:
        layout[name] += f' queue="{draw.choice([2, 10, 1000])}"'
        if "pe=" in layout[name] and draw.random() < 0.2:
            layout[name] += ' threaded="true"'
    layout["count"] += f' state="{draw.choice([1, 300])}kB"'
    return layout


def draw_recovery(draw: random.Random) -> str:
    origin = draw.choice(["handover", "handover", "next-checkpoint", "last-checkpoint"])
    return (f'recovery="resume" checkpoint="{draw.choice(["700ms", "2s", "7s"])}" '
            f'checkpoint-timeout="{draw.choice(["1s", "1m"])}" rescale-from="{origin}" '
            f'pairs="{draw.choice(["false", "false", "true"])}"')


def draw_platform(draw: random.Random) -> str:
    choices = {"pe-start": ["0s", "500ms"], "rescale": ["0s", "1s"], "latency": ["0s", "20ms"],
               "failure-detection": ["100ms", "2s"], "pause": ["operator", "job"],
               "bandwidth": ["1Gbit/s", "16Mbit/s"], "snapshot": ["1GB/s", "2MB/s"],
               "checkpoint-store": ["1GB/s", "2MB/s"], "restore": ["1GB/s", "1MB/s"]}
    return " ".join(f'{name}="{draw.choice(values)}"' for name, values in choices.items())


def draw_mishaps(draw: random.Random) -> str:
    """Half of them come soon after the one before, in the middle of what that one set off."""
    faults, events, at_s = [], [], draw.uniform(0, SPAN_S)
    for number in range(draw.randint(1, 8)):
        at_s = at_s + draw.expovariate(1) if draw.random() < 0.5 else draw.uniform(0, SPAN_S + 3)
        at, length = f'at="{at_s:.3f}s"', f'for="{draw.uniform(0.05, 5):.3f}s"'
        name, host = draw.choice(OPERATORS), f'host="h{draw.randint(1, HOSTS)}"'
        kind = draw.choice(["crash", "crash", "host-down", "hang", "torn", "rescale", "rescale",
                            "move", "stop", "restart", "slow-host"] if number > 0 else ["crash"])
        if kind in ("crash", "hang"):
            faults.append(f'<{kind} {at} operator="{name}" {length if kind == "hang" else ""}/>')
        elif kind in ("host-down", "slow-host"):
            factor = 'factor="20"' if kind == "slow-host" else ""
            faults.append(f"<{kind} {at} {host} {length} {factor}/>")
        elif kind == "torn":
            faults.append(f'<torn-checkpoint {at}/><crash {at} operator="{name}"/>')
        else:
            value = draw.randint(1, 4) if kind == "rescale" else 0
            events.append(f'<event {at} name="{kind}" value="A {name} {value}"/>')
        if kind == "stop":
            events.append(f'<event at="{at_s + 2:.3f}s" name="restart" value="A {name} 0"/>')
    return "\n".join(["<faults>", *faults, "</faults>", *events])


def scenario(build: Path, seed: int, body: str) -> str:
    return (f'<scenario name="schedule" seed="{seed}"><hosts name="h" count="{HOSTS}" cores="2"/>\n'
            f'<orchestrator policy="{build}/tests/sim/tuple_script.so"/>\n{body}</scenario>\n')


def draw_scenario(build: Path, number: int) -> str:
    draw = random.Random(number)
    return scenario(build, number % 10, f"<platform {draw_platform(draw)}/>\n"
                    f"{application(draw_recovery(draw), draw_layout(draw))}\n{draw_mishaps(draw)}")


def undisturbed(build: Path, folder: Path, seed: int) -> Rows:
    """Without checkpoints too, so that the sinks write as they go."""
    launch(build, folder, "sim", scenario(build, seed, application("", {})))
    rows = rows_in(folder)
    assert rows["rows.csv"].total() == 1 + TUPLES + TUPLES // 3
    return rows


def try_schedule(build: Path, top: Path, wanted: list[Rows], number: int) -> Counter[str]:
    folder, rows = top / str(number), wanted[number % 10]
    summary: dict[str, float] = {}
    try:
        summary = launch(build, folder, "sim", draw_scenario(build, number))
        wrong = difference(rows, rows_in(folder))
        if summary["tuples_committed"] != sum(file.total() - 1 for file in rows.values()):
            wrong += f" tuples_committed is {summary['tuples_committed']}"
    except RuntimeError as error:
        wrong = str(error)
    shutil.rmtree(folder)
    if wrong:
        print(f"schedule {number} (see it with --show {number}): {wrong}", flush=True)
    counted = ["pe_failures", "rescales", "rollbacks", "checkpoints", "checkpoints_failed",
               "checkpoints_torn"]
    return Counter({name: int(summary.get(name, 0)) for name in counted} | {"wrong": bool(wrong)})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--show", type=int, help="print one schedule as a scenario")
    options = parser.parse_args()
    build = options.build.resolve()
    if options.show is not None:
        print(draw_scenario(build, options.show))
        return 0

    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(options.jobs) as pool:
        wanted = [undisturbed(build, Path(name) / f"plain{seed}", seed) for seed in range(10)]
        attempt = functools.partial(try_schedule, build, Path(name), wanted)
        numbers = range(options.first, options.first + options.count)
        totals: Counter[str] = sum(pool.map(attempt, numbers), Counter())
    wrong = totals.pop("wrong", 0)
    print(f"{options.count - wrong} of {options.count} schedules gave exactly the undisturbed rows")
    print(", ".join(f"{name} {count}" for name, count in sorted(totals.items())))
    return 1 if wrong > 0 or totals["rollbacks"] == 0 else 0


if __name__ == "__main__":
    sys.exit(main())
