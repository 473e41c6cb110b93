# SPDX-License-Identifier: MIT
"""Write a Spyhop policy in Python, simulate it, and load the results. It needs only the
standard library, and the spyhop program.

    class Mine(spyhop.Policy):
        def start(self, orca):
            orca.submit_all()
            orca.subscribe("pe_failure")

        def event(self, orca, event):
            orca.restart(event.pe)

    print(spyhop.simulate("shop.xml", Mine()).summary)

Times are seconds, and a missing metric is NaN. docs/python.md is the manual.
"""

import importlib
from typing import TYPE_CHECKING

from ._learning import Agent, Env
from ._orca import Orca
from ._policy import Param, Policy
from ._records import Event, Info, Stage, Survey
from ._wire import SpyhopError

if TYPE_CHECKING:
    from ._results import Run, load
    from ._simulate import simulate
else:
    def __getattr__(name):
        """These are imported at their first use: a policy starts sooner, and needs no sqlite3."""
        module = {"Run": "._results", "load": "._results", "simulate": "._simulate"}.get(name)
        if module is None:
            raise AttributeError(f"module 'spyhop' has no attribute '{name}'")
        return getattr(importlib.import_module(module, __name__), name)

__all__ = ["Agent", "Env", "Event", "Info", "Orca", "Param", "Policy", "Run", "SpyhopError",
           "Stage", "Survey", "load", "simulate"]
