#!/usr/bin/env python3
"""Takes one safeguard at a time out of the program, and measures how long a hunt needs to miss it.

Usage: bench/sites/without.py BUILD [--seeds N] [SAFEGUARD...]

Each patch beside this file removes one. The patched file is compiled and linked as the build does
it. The finding must break the expected invariant, and pass with the program as it is.
"""

import argparse
import json
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
MAX_CPU_S = 60

# The invariant that has to fail, the scenario to hunt in, and its options.
SAFEGUARDS = {
    "hosts-gone": ["jobs-run", "jobs.xml"],
    "broken-partner": ["jobs-run", "jobs.xml"],
    "dead-backup": ["jobs-run", "jobs.xml"],
    "frozen-controller": ["one-writer", "jobs.xml"],
    "second-copy": ["rows-once", "jobs.xml", "--set", "Payments.backup=pair"],
    "owners-cips": ["cips-hold", "data.xml"],
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def with_output(command: str, output: Path) -> list[str]:
    words = shlex.split(command)
    words[words.index("-o") + 1] = str(output)
    return words


def build_without(build: Path, patch: Path, folder: Path) -> Path:
    """The patched object comes first, so the linker leaves the original in its archive."""
    source = next(line.split()[1].removeprefix("b/") for line in patch.read_text().splitlines()
                  if line.startswith("+++"))
    patched, compiled, program = folder / "patched.c", folder / "patched.o", folder / "spyhop"
    subprocess.run(["patch", "--quiet", "--output", patched, ROOT / source, patch], check=True)

    entry = next(entry for entry in json.loads((build / "compile_commands.json").read_text())
                 if (build / entry["file"]).resolve() == ROOT / source)
    words = [str(patched) if word == entry["file"] else word
             for word in with_output(entry["command"], compiled)]
    words[words.index("-MF") + 1] = str(folder / "patched.d")
    subprocess.run([*words, "-w"], cwd=build, check=True)

    commands = subprocess.check_output(["ninja", "-t", "commands", "spyhop"], cwd=build, text=True)
    words = with_output(commands.splitlines()[-1], program)
    words.insert(words.index("-o"), str(compiled))
    subprocess.run(words, cwd=build, check=True)
    for entry in build.iterdir():
        if entry.name != program.name and entry.suffix not in (".xml", ".db", ".runs"):
            (folder / entry.name).symlink_to(entry)
    return program


def is_found(build: Path, program: Path, name: str, seed: int) -> bool:
    invariant, scenario, *options = SAFEGUARDS[name]
    before = cpu_seconds()
    done = subprocess.run([program, "hunt", HERE / scenario, *options, "--json", "--jobs", "1",
                           "--trials", "1000", "--search-seed", str(seed)],
                          cwd=program.parent, stdout=subprocess.PIPE, check=False)
    cpu_s = cpu_seconds() - before
    hunt = json.loads(done.stdout)
    finding = hunt["finding"] or {"failure": "NOT FOUND", "faults": []}
    passes = hunt["finding"] is not None and subprocess.run(
        [build / "spyhop", "sim", "finding.xml"], cwd=program.parent, capture_output=True,
        check=False).returncode == 0

    print(f"{name}: {hunt['trials']} runs, {cpu_s:.1f} CPU s:", finding["failure"],
          *finding["faults"], "" if passes else "(IT DOES NOT PASS AS SHIPPED)", flush=True)
    return passes and invariant in finding["failure"] and cpu_s <= MAX_CPU_S


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="*", default=list(SAFEGUARDS))
    parser.add_argument("--seeds", type=int, default=1, help="hunts for each safeguard")
    options = parser.parse_intermixed_args()
    build = options.build.resolve()
    found = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as folder:
            program = build_without(build, HERE / f"{name}.patch", Path(folder))
            found += [is_found(build, program, name, seed + 1) for seed in range(options.seeds)]
    return 0 if all(found) else 1


if __name__ == "__main__":
    sys.exit(main())
