#!/usr/bin/env python3
"""Simulates a job with a backup site under seeded partitions and losses of sites, services and
PEs, all of which end, and checks what its kind of backup promises."""

import argparse
import random
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from jobs import Rows, difference, launch, rows_in

SITES = ["home", "near", "far"]
KINDS = 'operators="Source Work Aggregate FileSink"'

SCENARIO = """<scenario name="sites" duration="240s" seed="1" resolution="1m">
<platform pe-start="{start}" failure-detection="1s"/>
<link latency="{latency}" bandwidth="{bandwidth}"/>
<site name="home" lease="6s"><hosts name="h" count="2" cores="1"/>
<application name="J" {recovery} priority="1">
<operator name="in" kind="Source" rate="10/s" count="700" keys="uniform(10)"/>
<operator name="work" kind="Work" input="in" cost="120ms" parallelism="2"/>
<operator name="rows" kind="FileSink" input="work" file="rows.csv"/>
<operator name="sum" kind="Aggregate" input="work" window="1h" idle="0s" state="1MB" pe="p"/>
<operator name="totals" kind="FileSink" input="sum" file="totals.csv" pe="p"/>
</application></site>
<site name="near" reliability="0.99" {kinds}><host name="n" cores="2"/></site>
<site name="far" reliability="0.9" {kinds}><host name="f" cores="2"/></site>
<cip name="open" grantor="*" grantee="*" default="allow"/>
<faults>{faults}</faults></scenario>
"""

RECOVERY = 'recovery="resume" checkpoint="2s" backup="{}" offload="{}"'

# The first schedules are moments that chance seldom finds: a backup that does not hear of its
# dismissal, one that is sent home before its first checkpoint, and a loss before the job's first.
AWKWARD = [
    ("lease", '<partition site="home" at="20s" for="25s"/>'
              '<host-down host="h2" at="21s" for="40s"/>'),
    ("available", '<partition site="home" at="21s" for="8s"/>'),
    ("lease", '<site-down site="home" at="2.5s" for="20s"/>'),
    ("lease", '<site-down site="home" at="2.5s" for="1s"/>'),
]

RUNNING = "SELECT site, time_s, ifnull(until_s, 240) AS until_s FROM pes WHERE state = 'running'"
OVERLAP_S = f"""WITH r AS ({RUNNING})
SELECT ifnull(max(min(a.until_s, b.until_s) - max(a.time_s, b.time_s)), 0)
FROM r a JOIN r b ON a.site < b.site"""
LAST_SITES = f"SELECT DISTINCT site FROM ({RUNNING}) WHERE until_s >= 240 ORDER BY 1"


def draw_faults(draw: random.Random) -> str:
    faults, at_s = [], draw.uniform(0, 60)
    for _ in range(draw.randint(1, 5)):
        at_s = at_s + draw.expovariate(1 / 6) if draw.random() < 0.6 else draw.uniform(0, 80)
        at, site = f'at="{at_s:.2f}s"', draw.choice(SITES + ["home"])
        when = f'{at} for="{draw.uniform(0.1, 25):.2f}s"'
        faults.append(draw.choice([
            f'<partition site="{site}" {when}/>', f'<partition site="{site}" {when}/>',
            f'<site-down site="{site}" {when}/>', f'<site-down site="{site}" {when}/>',
            f'<service-down site="{site}" service="store" {when}/>',
            f'<host-down host="{draw.choice(["h1", "h2", "n"])}" {when}/>',
            f'<crash operator="work" {at}/>']))
    return "\n".join(faults)


def draw_scenario(number: int) -> str:
    draw = random.Random(number)
    backup = draw.choice(["lease", "lease", "available", "pair"])
    offload = draw.choice(["false", "true"])
    if number < len(AWKWARD):
        backup, faults = AWKWARD[number]
        return SCENARIO.format(recovery=RECOVERY.format(backup, "true"), start="2s", latency="10ms",
                               kinds=KINDS, bandwidth="1Gbit/s", faults=faults)
    return SCENARIO.format(
        recovery=RECOVERY.format(backup, offload),
        start=draw.choice(["0s", "2s"]), latency=draw.choice(["10ms", "400ms"]), kinds=KINDS,
        bandwidth=draw.choice(["1Gbit/s", "4Mbit/s"]), faults=draw_faults(draw))


def broken_promise(scenario: str, folder: Path, wanted: Rows) -> str:
    with closing(sqlite3.connect(folder / "results.db")) as results:
        overlap_s = results.execute(OVERLAP_S).fetchone()[0]
        last = [site for site, in results.execute(LAST_SITES)]
    found = rows_in(folder)
    if 'backup="available"' in scenario:
        found = {name: rows & wanted[name] for name, rows in found.items()}
    elif 'backup="lease"' in scenario and overlap_s > 0:
        return f"it ran at two sites for {overlap_s:.3f} s"
    if "home" not in last or len(last) != (2 if 'backup="pair"' in scenario else 1):
        return f"in the end it ran at {last}"
    return difference(wanted, found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--show", type=int, help="print one schedule as a scenario")
    options = parser.parse_args()
    build = options.build.resolve()
    if options.show is not None:
        print(draw_scenario(options.show))
        return 0

    wrong = takeovers = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "run"
        launch(build, folder, "sim", SCENARIO.format(recovery="", start="0s", latency="0s",
                                                     kinds=KINDS, bandwidth="1Gbit/s", faults=""))
        wanted = rows_in(folder)
        for number in range(options.first, options.first + options.count):
            shutil.rmtree(folder)
            scenario = draw_scenario(number)
            try:
                takeovers += int(launch(build, folder, "sim", scenario).get("takeovers", 0))
                problem = broken_promise(scenario, folder, wanted)
            except RuntimeError as error:
                problem = str(error)
            if problem:
                wrong += 1
                print(f"schedule {number} (see it with --show {number}): {problem}", flush=True)
    print(f"{options.count - wrong} of {options.count} schedules kept their promises, through "
          f"{takeovers} takeovers")
    return 1 if wrong > 0 or takeovers == 0 else 0


if __name__ == "__main__":
    sys.exit(main())
