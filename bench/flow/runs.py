"""Runs the built program for the flow benchmarks, and measures what it took."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SPYHOP = Path(os.environ.get("SPYHOP", ROOT / "build" / "spyhop"))
DATA = Path(os.environ.get("SPYHOP_DATA", ROOT.parent / "shared" / "data"))
MIB = 1 << 20


@dataclass
class Run:
    summary: dict[str, float]
    cpu_s: float
    memory_bytes: int
    database: Path


def simulate(folder: Path, scenario: str, engine: str, *options: str) -> Run:
    """Simulates into a fresh database in `folder`."""
    path = folder / "scenario.xml"
    database = folder / f"{engine}.db"
    path.write_text(scenario)
    database.unlink(missing_ok=True)

    command = [str(SPYHOP), "sim", str(path), "--engine", engine, "-o", str(database), "--json"]
    with open(folder / "stderr", "w+") as errors:
        child = subprocess.Popen([*command, *options], stdout=subprocess.PIPE, stderr=errors)
        assert child.stdout is not None
        with child.stdout:
            output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            errors.seek(0)
            sys.exit(f"{engine} exited with {child.returncode}:\n{errors.read()}\n{scenario}")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Run(json.loads(output)["summary"], cpu_s, usage.ru_maxrss * 1024, database)


def shared_file(name: str) -> Path:
    path = DATA / name
    if not path.exists():
        sys.exit(f"{path}: not found; set SPYHOP_DATA to the folder that holds {name}")
    return path


def verdict(what: str, figure: str, target: str, met: bool) -> bool:
    print(f"{what:<44}{figure:>14}   target {target:<16}{'met' if met else 'MISSED'}")
    return met
