#!/usr/bin/env python3
"""Counts the letters of discovery in generated federations, by full mesh and by hierarchy.

Every site has three sources, and each type is found at about three sites. Each of 100 inquiries, at
a random site, wants one type of some quality. A tenth of the sites gain a source during the run.

Usage: bench/discovery/messages.py [SPYHOP]
"""

import pathlib
import random
import sqlite3
import subprocess
import sys
import tempfile
from typing import List, Set, Tuple

INQUIRIES = 100
CHILDREN = 10


def scenario(count: int, discovery: str) -> str:
    draw = random.Random(count)
    bodies: List[List[str]] = [[] for _ in range(count)]
    for body in bodies:
        for number in range(4 if draw.random() < 0.1 else 3):
            appears = 10 * draw.randrange(INQUIRIES // 10) + 5.5 if number == 3 else 0
            body.append(f'<source name="s{number}" type="T{draw.randrange(count)}" rate="0" '
                        f'quality="{draw.random():.2f}" from="{appears}s"/>')
    for number in range(INQUIRIES):
        draw.choice(bodies).append(
            f'<inquiry name="q{number}" type="T{draw.randrange(count)}" '
            f'quality="{draw.random() / 2:.3f}" at="{number + 2}s" until="{number + 2.4}s"/>')
    sites = []
    for number, body in enumerate(bodies):
        parent = f' parent="n{(number - 1) // CHILDREN}"' if number and discovery != "pull" else ""
        sites.append(f'<site name="n{number}" discovery="{discovery}"{parent}>'
                     f'{"".join(body)}</site>')
    return (f'<scenario duration="{INQUIRIES + 5}s" resolution="1h"><link latency="10ms"/>'
            f'{"".join(sites)}<cip name="open" grantor="*" grantee="*" default="allow"/>'
            '</scenario>')


def measure(program: str, count: int, discovery: str) -> Tuple[int, int, Set[Tuple[str, ...]]]:
    """Gives the letters of searches, those of upkeep, and who was shown which source."""
    with tempfile.TemporaryDirectory() as folder:
        pathlib.Path(folder, "sites.xml").write_text(scenario(count, discovery))
        subprocess.run([program, "sim", "sites.xml"], cwd=folder, check=True, capture_output=True)
        results = sqlite3.connect(pathlib.Path(folder, "results.db"))
        searches, upkeep = results.execute(
            "SELECT total(tuples * (subject IN ('query', 'answer'))), "
            "total(tuples * (subject IN ('summary', 'stray', 'receipt'))) FROM wan_traffic"
        ).fetchone()
        found = set(results.execute(
            "SELECT requester, site, subject FROM cip_decisions WHERE request = 'discover'"))
        results.close()
    return int(searches), int(upkeep), found


def main(program: str) -> int:
    print("sites  mesh  hierarchy (searches + upkeep)  ratio  sources found")
    status = 0
    for count in 10, 100, 1000:
        mesh, _, by_mesh = measure(program, count, "pull")
        searches, upkeep, by_tree = measure(program, count, "hierarchy")
        ratio = (searches + upkeep) / mesh
        same = "the same" if by_mesh == by_tree else f"NOT the same: {len(by_tree)}"
        print(f"{count}  {mesh}  {searches} + {upkeep}  {ratio:.3f}  {len(by_mesh)}, {same}")
        status |= by_mesh != by_tree or (count == 1000 and ratio > 0.1)
    return status


if __name__ == "__main__":
    given = sys.argv[1] if len(sys.argv) > 1 else "build/spyhop"
    sys.exit(main(str(pathlib.Path(given).resolve())))
