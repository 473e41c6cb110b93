# SPDX-License-Identifier: MIT
"""Finds the spyhop program, which this package does not contain."""

import os

from ._wire import SpyhopError


def find_program() -> str:
    import shutil

    name = os.environ.get("SPYHOP", "spyhop")
    path = shutil.which(name)
    if path is None:
        raise SpyhopError(f"there is no program '{name}'; install Spyhop, and put it on the PATH "
                          "or name it in $SPYHOP")
    return path
