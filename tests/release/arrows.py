#!/usr/bin/env python3
"""Holds every #include to the table of folders in docs/architecture.md, whose paths must exist."""

import graphlib
import os
import re
import sys
from pathlib import Path

SOURCE = Path(os.environ["G_TEST_SRCDIR"])
PAGE = (SOURCE / "docs/architecture.md").read_text()

ROW = re.compile(r"^\| (`[a-z/`, ]+/`) \|[^|]*\|([^|]*)\|$", re.M)
FOLDER = re.compile(r"`([a-z/]+/)`")
INCLUDE = re.compile(r'^#include "([^"]+)"', re.M)


def read_table() -> dict[str, set[str]]:
    """What each folder may include. A row may name only those above it."""
    reach: dict[str, set[str]] = {}
    for folders, uses in ROW.findall(PAGE):
        for folder in FOLDER.findall(folders):
            reach[folder] = {folder}.union(*(reach[used] for used in FOLDER.findall(uses)))
    return reach


def read_includes() -> list[tuple[str, str]]:
    """Pairs of a file of the product and a header of the product that it includes."""
    tops = set(re.findall(r"^subdir\('(\w+)'\)", (SOURCE / "meson.build").read_text(), re.M))
    return [(str(file.relative_to(SOURCE)), header)
            for top in sorted(tops - {"tests", "bench"})
            for file in sorted((SOURCE / top).rglob("*.[ch]"))
            for header in INCLUDE.findall(file.read_text()) if (SOURCE / header).exists()]


def against_table(includes: list[tuple[str, str]]) -> list[str]:
    reach = read_table()

    def row(path: str) -> str:
        return max((folder for folder in reach if path.startswith(folder)), key=len, default="")

    return [f"{file}: the table does not let it include {header}" for file, header in includes
            if row(header) not in reach.get(row(file), ())]


def circles(includes: list[tuple[str, str]]) -> list[str]:
    """Between any two directories, whether or not they have rows of their own."""
    order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for file, header in includes:
        if os.path.dirname(file) != os.path.dirname(header):
            order.add(os.path.dirname(file), os.path.dirname(header))
    try:
        order.prepare()
    except graphlib.CycleError as error:
        return ["a circle of includes: " + " <- ".join(error.args[1])]
    return []


def missing_paths() -> list[str]:
    return [f"docs/architecture.md: there is no {path}"
            for path in re.findall(r"`(\w+/[\w/.]*)`", PAGE)
            if "NAME" not in path
            and not any((SOURCE / top / path).exists() for top in ("", "orca/include"))]


def main() -> int:
    includes = read_includes()
    assert includes
    assert circles([("a/x.c", "a/b/y.h"), ("a/b/y.h", "a/z.h")])
    assert against_table([("base/x.c", "cli/y.h")])

    results = {"table": against_table(includes), "circles": circles(includes),
               "paths": missing_paths()}
    print(f"1..{len(results)}")
    for number, (name, mistakes) in enumerate(results.items(), 1):
        print(*(f"# {mistake}\n" for mistake in mistakes), sep="", end="")
        print(f"{'not ok' if mistakes else 'ok'} {number} {name}")
    return 1 if any(results.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
