# SPDX-License-Identifier: MIT
"""Finds the files of a policy's own modules, so that a run can record their hashes."""

import ast
import os
import sys
from typing import Iterator, List


def _is_own(path: str) -> bool:
    libraries = (os.path.dirname(os.__file__), os.path.dirname(__file__))
    return (os.path.isfile(path) and not {"site-packages", "dist-packages"} & set(path.split("/"))
            and not any(path.startswith(folder + "/") for folder in libraries))


def _imported_by(path: str) -> Iterator[str]:
    """What its import statements could load, including those in functions that have not yet run."""
    with open(path, "rb") as file:
        source = file.read()
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            package, aliases, folders = "", node.names, sys.path
        elif isinstance(node, ast.ImportFrom):
            package, aliases = node.module or "", node.names
            folders = [os.path.join(path, *[".."] * node.level)] if node.level else sys.path
        else:
            continue
        for alias in aliases:
            for stem in folders:
                for part in f"{package}.{alias.name}".strip(".").split("."):
                    stem = os.path.abspath(os.path.join(stem, part))
                    yield from (stem + ".py", stem + "/__init__.py")


def own_modules(policy: str) -> List[str]:
    """Those that are neither Python's, nor installed, nor Spyhop's."""
    loaded = (vars(module).get("__file__") for module in list(sys.modules.values())
              if isinstance(module, type(sys)))
    waiting = [*_imported_by(policy), *filter(None, loaded)]
    found = {policy}
    while waiting:
        path = os.path.abspath(waiting.pop())
        if path not in found and _is_own(path):
            found.add(path)
            waiting += _imported_by(path)
    return sorted(found - {policy})
