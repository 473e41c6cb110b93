# SPDX-License-Identifier: MIT
"""Lines of JSON to and from the spyhop program."""

import json
import math
import socket
from typing import Any, List, Optional


class SpyhopError(Exception):
    """The program refused a scenario, or went away."""


class ProgramEnded(SpyhopError):
    pass


def nanoseconds(seconds: float) -> int:
    return round(float(seconds) * 1e9)


def to_json(number: float) -> Optional[float]:
    """JSON has neither NaN nor infinity."""
    return None if math.isnan(number) else max(-1e300, min(1e300, float(number)))


def from_json(number: Optional[float]) -> float:
    return math.nan if number is None else float(number)


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._input = connection.makefile("rb")
        self._encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
        self._unsent: List[str] = []

    def send(self, *message: Any) -> None:
        """Queues a call that has no answer."""
        self._unsent.append(self._encode(message) + "\n")

    def ask(self, *message: Any) -> Any:
        self.send(*message)
        return self.receive()

    def done(self) -> None:
        self._unsent.append('["done"]\n')

    def flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        self._connection.sendall("".join(unsent).encode(errors="replace"))

    def receive(self) -> Any:
        try:
            self.flush()
            line = self._input.readline()
        except OSError:
            line = b""
        if not line:
            raise ProgramEnded("the spyhop program has ended")
        return json.loads(line.decode())

    def close(self) -> None:
        self._input.close()
        self._connection.close()
