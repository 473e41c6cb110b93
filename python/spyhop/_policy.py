# SPDX-License-Identifier: MIT
"""The class that a policy derives from, and how the program is told about it."""

import platform
import random
from typing import Any, Dict, List, NamedTuple, Optional, Sequence, Union

from ._names import Params
from ._orca import Orca
from ._records import Event
from ._wire import ProgramEnded, Wire

PROTOCOL_VERSION = 1


class Param(NamedTuple):
    """A setting, for --param. Its type is that of `default` unless stated: "duration" (read as
    seconds), "file" (whose hash each run records), "integer", "number", "boolean" or "text".
    Without a default it is required. `range` is what `spyhop tune` tries, such as "0.5..0.95"."""

    name: str
    default: Union[None, bool, int, float, str] = None
    help: str = ""
    type: Optional[str] = None
    min: Optional[float] = None
    max: Optional[float] = None
    choices: Sequence[str] = ()
    range: str = ""


class Policy:
    """Override start(), and event() for what it subscribes to."""

    params: Sequence[Param] = ()

    def check(self, orca: Orca) -> None:
        """Before the run: may read orca.params, and refuse them with orca.give_up()."""

    def start(self, orca: Orca) -> None:
        raise NotImplementedError(f"{type(self).__name__} needs a method start(self, orca)")

    def event(self, orca: Orca, event: Event) -> None:
        pass


def _type_of(param: Param) -> str:
    by_default = {bool: "boolean", int: "integer", float: "number"}
    inferred = "choice" if param.choices else by_default.get(type(param.default), "text")
    return param.type or inferred


def param_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _describe(param: Param) -> Dict[str, Any]:
    default = param_text(param.default)
    members = {"name": param.name, "type": _type_of(param), "help": param.help,
               "default": None if param.default is None else default, "min": param.min,
               "max": param.max, "choices": ",".join(param.choices)}
    return {name: value for name, value in members.items() if value is not None}


def send_hello(wire: Wire, policy: Policy, name: str, modules: Sequence[str] = ()) -> None:
    wire.send("hello", {
        "protocol": PROTOCOL_VERSION,
        "name": name,
        "summary": (type(policy).__doc__ or "").strip().split("\n")[0],
        "interpreter": f"{platform.python_implementation()} {platform.python_version()}",
        "modules": modules,
        "params": [_describe(param) for param in policy.params],
        "ranges": " ".join(f"{param.name}={param.range.replace(' ', '')}"
                           for param in policy.params if param.range),
    })


def _read_param(wire: Wire, param: Param) -> Any:
    text, number = wire.ask("param", param.name)
    convert = {"integer": int, "number": float, "duration": float, "boolean": bool}
    kind = _type_of(param)
    return convert[kind](number) if kind in convert and text else text


def begin(wire: Wire, policy: Policy, message: List[Any]) -> Orca:
    """Answers "check" or "start", all but the closing "done"."""
    orca = Orca(wire)
    orca.params = Params((param.name, _read_param(wire, param)) for param in policy.params)
    if message[0] == "check":
        policy.check(orca)
    else:
        orca.now_s = message[1] / 1e9
        policy.start(orca)
    return orca


def serve(wire: Wire, policy: Policy) -> None:
    """Makes the policy's callbacks until the program has ended."""
    orca = Orca(wire)
    try:
        while True:
            message = wire.receive()
            if message[0] == "event":
                policy.event(orca, orca._enter(message))
            else:
                if message[0] == "start":
                    random.seed(wire.ask("random"))
                orca = begin(wire, policy, message)
            wire.done()
    except ProgramEnded:
        pass
