#!/usr/bin/env python3
"""Prints the digest of every shipped scenario and of generated ones, in both engines.

A change that should not alter results leaves the output as it was: run this on a build from before
the change and on one from after it, and compare the two with diff.
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BENCH = Path(__file__).resolve().parent
sys.path += [str(BENCH / "flow"), str(BENCH / "recovery")]
generate, schedules, sites = map(importlib.import_module, ("generate", "schedules", "sites"))

Files = dict[str, str]

# Its 18 days would take the tuple engine hours.
SHORTENED = {("shelf.xml", "tuple"): ["--duration", "3m", "--set", "shelf.warmup=0s"]}


def generated(build: Path, number: int) -> Files:
    """In turn: two that combine all features, one with checkpoints, and one with sites."""
    if number % 4 == 2:
        return {"scenario.xml": schedules.draw_scenario(build, number)}
    if number % 4 == 3:
        return {"scenario.xml": sites.draw_scenario(number // 4)}
    scenario = generate.scenario(number)
    return {"scenario.xml": scenario.xml, **scenario.files}


def digest(build: Path, path: Path, files: Files, engine: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            (Path(folder) / name).parent.mkdir(exist_ok=True)
            (Path(folder) / name).write_text(text)
        done = subprocess.run([build / "spyhop", "sim", path, "--engine", engine, "--json",
                               *SHORTENED.get((path.name, engine), [])],
                              cwd=folder, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        return f"exit status {done.returncode}"
    return str(json.loads(done.stdout)["digest"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--count", type=int, default=200, help="of generated scenarios")
    options = parser.parse_args()
    build = options.build.resolve()

    cases: list[tuple[str, Path, Files]] = [
        (path.name, path, {}) for path in sorted(BENCH.parent.glob("scenarios/*.xml"))]
    cases += [(f"generated-{number}", Path("scenario.xml"), generated(build, number))
              for number in range(options.count)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [(name, engine, pool.submit(digest, build, path, files, engine))
                for name, path, files in cases for engine in ("tuple", "flow")]
        for name, engine, run in runs:
            print(name, engine, run.result(), flush=True)


if __name__ == "__main__":
    main()
