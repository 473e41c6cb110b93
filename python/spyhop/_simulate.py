# SPDX-License-Identifier: MIT
"""Starts a simulation, whose policy may be an object of this process."""

import json
import os
import random
import socket
import sqlite3
import subprocess
import tempfile
import warnings
from contextlib import closing
from pathlib import Path
from typing import List, Mapping, Optional, Sequence, Union

from ._policy import Policy, param_text, send_hello, serve
from ._program import find_program
from ._results import AnyPath, Run, connect
from ._wire import SpyhopError, Wire

# The exit statuses of a run that is complete: an <expect> may have failed.
_COMPLETE = (0, 1)

# Kinds of warning that describe the model, and not this run.
_ABOUT_THE_MODEL = ("ideal", "latency_estimate")


def _run_program(command: List[str], policy: Optional[Policy], folder: Path) -> int:
    """Gives the run's id. What the program prints goes to files, as a full pipe would block it."""
    ours, theirs = socket.socketpair()
    environment = dict(os.environ)
    if policy is not None:
        command.insert(2, f"--policy-socket={theirs.fileno()}")
        environment["SPYHOP_POLICY_TIMEOUT"] = "0"

    with ours, theirs, open(folder / "out", "w") as out, open(folder / "err", "w") as err:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                   pass_fds=[theirs.fileno()], env=environment)
        theirs.close()
        try:
            if policy is not None:
                _be_the_policy(Wire(ours), policy)
            process.wait()
        finally:
            process.terminate()
            ours.close()
            process.wait()

    if process.returncode not in _COMPLETE:
        said = (folder / "err").read_text(errors="replace").strip()
        raise SpyhopError(said or f"the spyhop program ended with status {process.returncode}")
    return int(json.loads((folder / "out").read_bytes())["run_id"])


def _be_the_policy(wire: Wire, policy: Policy) -> None:
    """The run seeds `random`, which the caller gets back as it was."""
    state = random.getstate()
    try:
        send_hello(wire, policy, "python:" + type(policy).__name__)
        serve(wire, policy)
    finally:
        random.setstate(state)
        wire.close()


def simulate(scenario: AnyPath, policy: Union[None, AnyPath, Policy] = None, *,
             params: Optional[Mapping[str, object]] = None, engine: str = "tuple",
             options: Sequence[str] = (), database: Optional[AnyPath] = None) -> Run:
    """Runs `spyhop sim` with these `options`, on a scenario's file or on its XML.

    `policy` is a shipped one's name, a file, or an object. An object runs in this process, so its
    exceptions come through. The run is added to `database`, or else kept only in memory."""
    if isinstance(policy, type):
        raise TypeError(f"the policy is a class; pass an object, {policy.__name__}()")

    with tempfile.TemporaryDirectory(prefix="spyhop-") as name:
        folder = Path(name)
        output = folder / "results.db" if database is None else database
        if isinstance(scenario, str) and scenario.lstrip().startswith("<"):
            (folder / "scenario.xml").write_text(scenario.lstrip(), encoding="utf-8")
            scenario = folder / "scenario.xml"

        command = [find_program(), "sim", "--json", f"--engine={engine}",
                   f"--output={os.fspath(output)}", *options]
        command += [f"--param={key}={param_text(value)}" for key, value in (params or {}).items()]
        if policy is not None and not isinstance(policy, Policy):
            command.append(f"--policy={os.fspath(policy)}")
        run_id = _run_program([*command, "--", os.fspath(scenario)],
                              policy if isinstance(policy, Policy) else None, folder)

        connection = connect(output)
        if database is None:
            with closing(connection) as stored:
                connection = sqlite3.connect(":memory:")
                stored.backup(connection)

    run = Run(connection, run_id)
    for row in run.load("warnings"):
        if row["kind"] not in _ABOUT_THE_MODEL:
            warnings.warn(row["message"], stacklevel=2)
    for row in run.load("expectations", passed=0):
        warnings.warn(f"{row['place']}: the expectation '{row['name']}' fails", stacklevel=2)
    return run
