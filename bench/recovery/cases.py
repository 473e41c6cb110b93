#!/usr/bin/env python3
"""Simulates each case of half-broken sites, runs it for real, and compares what the sites decided.
The real run also has to meet the case's own expectations."""

import argparse
import sqlite3
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

CASES = Path(__file__).resolve().parents[2] / "tests" / "federation" / "cases"

# A job that is cancelled as its site comes back may or may not return first: that is one instant in
# simulation, and for real a race between the starts of an agent and of a policy.
LASTS = """NOT (kind IN ('returned', 'job_resumed') AND EXISTS (SELECT 1 FROM events AS e WHERE
    e.kind = 'job_cancelled' AND e.subject = d.subject AND e.time_s - d.time_s BETWEEN 0 AND 1))"""

# Each gives a site, a subject and a decision. Those about one subject have to come in the same
# order. Times and checkpoints' numbers may differ, and so may how often an action was tried.
DECISIONS = [
    f"""SELECT site, subject, kind || ' ' || coalesce(peer, '') || iif(kind = 'planned',
        substr(detail, 1, instr(detail, ':')), '') FROM federation AS d WHERE {LASTS}""",
    f"SELECT site, subject, kind FROM events AS d WHERE kind LIKE 'job%' AND {LASTS}",
    """SELECT site, requester || ' asks to ' || request || ' ' || subject, outcome || ' by ' || term
        FROM cip_decisions""",
    """SELECT site, kind || ' ' || subject, outcome FROM actions AS a WHERE outcome <> 'failed' OR
        seq = (SELECT max(seq) FROM actions WHERE kind = a.kind AND subject = a.subject)""",
    """SELECT DISTINCT site, job || '/' || pe || '/' || replica, 'runs on ' || host FROM pes
        WHERE state = 'running'""",
]

Decisions = dict[str, list[str]]


def decide(build: Path, database: Path, *arguments: str) -> tuple[Decisions, list[str]]:
    """What was decided, and what went wrong."""
    done = subprocess.run([str(build / "spyhop"), *arguments, "-o", str(database)],
                          capture_output=True, text=True, timeout=900)
    decisions: Decisions = defaultdict(list)
    if done.returncode > 1:
        return decisions, [f"`{arguments[0]}` exited with {done.returncode}: {done.stderr}"]
    with closing(sqlite3.connect(database)) as results:
        for query in DECISIONS:
            for site, subject, decision in results.execute(query + " ORDER BY time_s"):
                decisions[f"{site}: {subject}"].append(decision.strip())
        missed = results.execute("SELECT name, value FROM expectations WHERE NOT passed")
        return decisions, [f"in `{arguments[0]}`, '{name}' is {value}" for name, value in missed]


def compare(build: Path, folder: Path, speed: str, case: Path) -> bool:
    wanted, wrong = decide(build, folder / f"{case.stem}-sim.db", "sim", str(case))
    found, more = decide(build, folder / f"{case.stem}-run.db", "run", str(case), "--speed", speed)
    wrong += more + [f"{subject}: {wanted[subject]} in simulation, {found[subject]} for real"
                     for subject in sorted(wanted | found) if wanted[subject] != found[subject]]
    verdict = "DIFFERS" if wrong else f"the same {sum(map(len, wanted.values()))} decisions"
    print("\n  ".join([f"{case.stem}: {verdict}", *wrong]), flush=True)
    return not wrong and bool(wanted)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("names", nargs="*", help="of cases; all by default")
    parser.add_argument("--speed", default="1")
    parser.add_argument("--jobs", type=int, default=4, help="runs at a time")
    parser.add_argument("--keep", type=Path, help="leave the runs' files in this folder")
    options = parser.parse_args()
    cases = [CASES / f"{name}.xml" for name in options.names] or sorted(CASES.glob("*.xml"))

    # A site that is short of real cores rightly finds its hosts slow, so these run alone.
    costly = [case for case in cases if ' cost="' in case.read_text()]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(options.jobs) as pool:
        check = partial(compare, options.build.resolve(), options.keep or Path(name), options.speed)
        same = list(pool.map(check, [case for case in cases if case not in costly]))
        same += map(check, costly)
    print(f"{sum(same)} of {len(same)} cases are decided for real as in simulation")
    return 0 if same and all(same) else 1


if __name__ == "__main__":
    sys.exit(main())
