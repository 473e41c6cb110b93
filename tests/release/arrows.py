#!/usr/bin/env python3
"""Holds every #include to the table of folders in docs/architecture.md, whose paths must exist."""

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
    """What each folder may include. A row may name only those above it, so there is no circle."""
    reach: dict[str, set[str]] = {}
    for folders, uses in ROW.findall(PAGE):
        for folder in FOLDER.findall(folders):
            reach[folder] = {folder}.union(*(reach[used] for used in FOLDER.findall(uses)))
    return reach


def owner(path: str, reach: dict[str, set[str]]) -> str:
    return max((folder for folder in reach if path.startswith(folder)), key=len, default="")


def main() -> int:
    reach = read_table()
    files = sorted({file for folder in reach for file in (SOURCE / folder).rglob("*.[ch]")})
    mistakes = [f"docs/architecture.md: there is no {path}"
                for path in re.findall(r"`(\w+/[\w/]+\.[a-z]+)`", PAGE)
                if "NAME" not in path and not any((SOURCE / top / path).exists()
                                                  for top in ("", "orca/include"))]
    for file in files:
        name = str(file.relative_to(SOURCE))
        folder = owner(name, reach)
        mistakes += [f"{name}: {folder} may not include {header}"
                     for header in INCLUDE.findall(file.read_text())
                     if (SOURCE / header).exists() and owner(header, reach) not in reach[folder]]

    print("1..1", *(f"# {mistake}" for mistake in mistakes), sep="\n")
    passed = bool(files) and not mistakes
    print(f"{'ok' if passed else 'not ok'} 1 {len(files)} files in {len(reach)} folders")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
