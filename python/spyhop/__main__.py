# SPDX-License-Identifier: MIT
"""Runs a policy file for the spyhop program, which starts this with its socket as descriptor 3."""

import os
import runpy
import signal
import socket
import sys
import traceback
from typing import Any, Dict

from ._modules import own_modules
from ._policy import Policy, send_hello, serve
from ._wire import Wire

_SOCKET = 3


def _users_traceback(error: BaseException, path: str) -> str:
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename != path:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def _instantiate(names: Dict[str, Any], module: str) -> Policy:
    if isinstance(names.get("policy"), Policy):
        chosen: Policy = names["policy"]
        return chosen
    own = {value for value in names.values() if isinstance(value, type)
           and issubclass(value, Policy) and value.__module__ == module}
    leaves = [kind for kind in own if not own.intersection(kind.__subclasses__())]
    if len(leaves) != 1:
        raise TypeError(f"the file defines {len(leaves)} subclasses of spyhop.Policy; define one, "
                        "or choose with a line `policy = Mine()`")
    return leaves[0]()


class _DebuggerWatch:
    """Tells the program when a debugger starts, so that it does not take the pause for a hang."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._has_greeted = False
        self._has_started = False
        sys.addaudithook(self._on_audit)

    def _on_audit(self, event: str, _: object) -> None:
        if event in ("builtins.breakpoint", "pdb.Pdb"):
            self._has_started = True
            if self._has_greeted:
                self._wire.send("debug")
                self._wire.flush()

    def after_greeting(self) -> None:
        """One that started during the import may stop in any callback."""
        self._has_greeted = True
        if self._has_started:
            self._wire.send("debug")


def _serve(wire: Wire, path: str) -> None:
    module = "spyhop_policy"
    watch = _DebuggerWatch(wire)
    sys.path[0] = os.path.dirname(path)
    policy = _instantiate(runpy.run_path(path, run_name=module), module)
    send_hello(wire, policy, os.path.splitext(os.path.basename(path))[0], own_modules(path))
    watch.after_greeting()
    serve(wire, policy)


def main(path: str) -> None:
    # Ctrl-C is the program's to handle: it ends the run, and then this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.set_inheritable(_SOCKET, False)
    wire = Wire(socket.socket(fileno=_SOCKET))
    try:
        _serve(wire, path)
    except (Exception, SystemExit) as error:
        has_quit = type(error).__name__ == "BdbQuit"
        wire.send("crash", "its debugger was quit, or had no input to read" if has_quit
                  else _users_traceback(error, path))
        wire.done()
        wire.flush()


if len(sys.argv) != 2:
    sys.exit("The spyhop program starts this itself; run `spyhop sim SCENARIO --policy FILE.py`.")
main(sys.argv[1])
