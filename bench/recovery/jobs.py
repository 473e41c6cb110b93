"""What the recovery benchmarks share: running the program, and reading what its sinks wrote."""

import json
import subprocess
from collections import Counter
from pathlib import Path

Rows = dict[str, Counter[str]]


def launch(build: Path, folder: Path, command: str, scenario: str,
           *options: str) -> dict[str, float]:
    """Runs a scenario in a fresh folder, and gives its summary."""
    folder.mkdir(parents=True)
    (folder / "scenario.xml").write_text(scenario)
    done = subprocess.run([str(build / "spyhop"), command, "scenario.xml", "--json", *options],
                          cwd=folder, capture_output=True, text=True, timeout=900)
    if done.returncode != 0:
        raise RuntimeError(f"`{command}` exited with {done.returncode}: {done.stderr}")
    summary: dict[str, float] = json.loads(done.stdout)["summary"]
    return summary


def rows_in(folder: Path) -> Rows:
    return {path.name: Counter(path.read_text().splitlines()) for path in folder.rglob("*.csv")}


def difference(wanted: Rows, found: Rows) -> str:
    """Empty if each file has the same rows, as often, in any order."""
    faults = []
    for name in sorted(wanted.keys() | found.keys()):
        theirs, ours = wanted.get(name, Counter()), found.get(name, Counter())
        if theirs != ours:
            faults.append(f"{name} lacks {(theirs - ours).total()} rows "
                          f"and has {(ours - theirs).total()} too many")
    return "; ".join(faults)
