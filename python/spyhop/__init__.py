# SPDX-License-Identifier: MIT
"""Write a Spyhop policy in Python. It needs only the standard library.

    class Mine(spyhop.Policy):
        def start(self, orca):
            orca.submit_all()
            orca.subscribe("pe_failure")

        def event(self, orca, event):
            orca.restart(event.pe)

Times are seconds, and a missing metric is NaN. docs/python.md is the manual.
"""

from ._learning import Agent, Env
from ._orca import Orca
from ._policy import Param, Policy
from ._records import Event, Info, Stage, Survey
from ._wire import SpyhopError

__all__ = ["Agent", "Env", "Event", "Info", "Orca", "Param", "Policy", "SpyhopError", "Stage",
           "Survey"]
