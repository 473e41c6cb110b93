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
from ._orca import Orca
from ._policy import Policy, begin, send_hello, seed_random
from ._wire import SpyhopError, Wire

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


def _serve(wire: Wire, path: str) -> None:
    module = "spyhop_policy"
    sys.path[0] = os.path.dirname(path)
    policy = _instantiate(runpy.run_path(path, run_name=module), module)
    send_hello(wire, policy, os.path.splitext(os.path.basename(path))[0], own_modules(path))

    orca = Orca(wire)
    while True:
        message = wire.receive()
        if message[0] == "event":
            policy.event(orca, orca._enter(message))
        else:
            if message[0] == "start":
                seed_random(wire)
            orca = begin(wire, policy, message)
        wire.done()


def main(path: str) -> None:
    # Ctrl-C is the program's to handle: it ends the run, and then this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.set_inheritable(_SOCKET, False)
    wire = Wire(socket.socket(fileno=_SOCKET))
    try:
        _serve(wire, path)
    except SpyhopError:
        pass
    except (Exception, SystemExit) as error:
        wire.send("crash", _users_traceback(error, path))
        wire.done()
        wire.flush()


main(sys.argv[1])
