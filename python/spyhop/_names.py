# SPDX-License-Identifier: MIT
"""Says what was meant by a name that does not exist."""

from typing import Dict, Iterable, TypeVar

Value = TypeVar("Value")


def unknown(what: str, name: object, names: Iterable[str]) -> str:
    import difflib

    known = list(names)
    near = difflib.get_close_matches(str(name), known, 1)
    fix = (f"did you mean '{near[0]}'?" if near
           else f"use one of: {', '.join(known)}" if known else "there is none")
    return f"no {what} '{name}'; {fix}"


class Named(Dict[str, Value]):
    """A dict whose KeyError has a suggestion."""

    what = "key"

    def __missing__(self, name: str) -> Value:
        raise KeyError(unknown(self.what, name, self))


class Figures(Named[float]):
    what = "figure"


class Params(Named[Value]):
    what = "param"
