# SPDX-License-Identifier: MIT
"""Reinforcement learning: an agent acts once an epoch, in training and in every world alike."""

import importlib
import math
import os
import socket
import subprocess
from typing import Any, Callable, Dict, List, Mapping, Optional, Sequence, Tuple

from ._orca import Orca
from ._policy import Policy, begin, send_hello
from ._program import find_program
from ._records import Event, Stage
from ._wire import SpyhopError, Wire

Observation = List[float]
Step = Dict[str, float]


class Agent(Policy):
    """A policy made of observe(), act() and apply(). In an Env the learner takes act()'s place."""

    def start(self, orca: Orca) -> None:
        orca.submit_all()
        orca.restart_failures()
        orca.subscribe("epoch")

    def stages(self, orca: Orca) -> List[Stage]:
        """Those that the agent steers: every operator that is scalable at the first epoch."""
        stages = [stage for job in orca.jobs() for stage in orca.survey(job).stages]
        if getattr(self, "_orca", None) is not orca:
            self._orca = orca
            self._steered = {stage.id for stage in stages if stage.scalable}
        return [stage for stage in stages if stage.id in self._steered]

    def observe(self, orca: Orca) -> Observation:
        """The backlog; then per stage its parallelism, demand, busy share and a flag that is 1
        if those were measured. Missing values are 0."""
        numbers = [sum(orca.survey(job).backlog for job in orca.jobs())]
        for stage in self.stages(orca):
            numbers += [stage.parallelism, stage.demand_per_s, stage.busy, stage.complete]
        return [float(number) if math.isfinite(number) else 0.0 for number in numbers]

    def act(self, observation: Observation) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a method act(self, observation)")

    def apply(self, orca: Orca, action: Any) -> None:
        """`action` is a parallelism per stage, in order or by name; None changes nothing."""
        if action is None:
            return
        stages = self.stages(orca)
        if isinstance(action, Mapping):
            by_name = {stage.name: stage for stage in stages}
            stages, action = [by_name[name] for name in action], list(action.values())
        if len(action) != len(stages):
            raise ValueError(f"the action has {len(action)} numbers; give one for each of "
                             f"{[stage.name for stage in stages]}")
        orca.because("the agent chose it")
        for stage, wanted in zip(stages, action):
            if stage.bounded(float(wanted)) != stage.parallelism:
                orca.rescale(stage.id, float(wanted))

    def event(self, orca: Orca, event: Event) -> None:
        if event.kind == "epoch":
            self.apply(orca, self.act(self.observe(orca)))


def _default_reward(step: Step) -> float:
    return -(step["cost"] + step["slo_violation_s"])


class Env:
    """Gymnasium's reset() and step() over a simulated scenario. A step is one metric epoch.

    `options` are those of `spyhop sim`. Each step's info has the true `cost`, `replica_seconds`
    and `slo_violation_s` of that step, from which `reward` is worked out, and `time_s`."""

    def __init__(self, scenario: "os.PathLike[str] | str", *, agent: Optional[Agent] = None,
                 engine: str = "tuple", options: Sequence[str] = (),
                 reward: Callable[[Step], float] = _default_reward) -> None:
        self.agent = agent or Agent()
        self.summary: Dict[str, float] = {}
        self._reward = reward
        self._orca: Optional[Orca] = None
        self._totals: Step = {}
        self._observation: Observation = []
        self._seed: Optional[int] = None

        program = find_program()
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [program, "env", f"--socket={theirs.fileno()}",
                 f"--engine={engine}", *options, "--", os.fspath(scenario)],
                pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL, start_new_session=True)
        self._wire = Wire(ours)
        send_hello(self._wire, self.agent, "agent")

    def _advance(self) -> Tuple[Step, bool]:
        """Runs to the next epoch, or to the end. Returns the totals by then."""
        while True:
            message = self._wire.receive()
            if message[0] == "failed":
                self._orca = None
                raise SpyhopError(message[1])
            if message[0] == "ended":
                self._orca, self.summary = None, message[2]
                return message[1], True
            if message[0] != "event":
                self._orca = begin(self._wire, self.agent, message)
            elif self._orca is not None:
                event = self._orca._enter(message)
                if event.kind == "epoch":
                    self._observation = self.agent.observe(self._orca)
                    return message[4], False
                self.agent.event(self._orca, event)
            self._wire.done()

    def reset(self, *, seed: Optional[int] = None,
              options: Optional[Dict[str, Any]] = None) -> Tuple[Observation, Step]:
        """Starts the scenario again: with `seed`, or else with the one after the last."""
        if self._orca is not None:
            self._wire.send("give_up", "reset")
            self._wire.done()
            self._wire.receive()
        self._seed = seed if seed is not None or self._seed is None else self._seed + 1
        self._seed = int(self._start(self._seed))
        self._totals = {}
        totals, ended = self._advance()
        if ended:
            raise SpyhopError("the scenario ended before its first epoch; make it longer")
        return self._observation, {"time_s": totals["time_s"]}

    def _start(self, seed: Optional[int]) -> str:
        answer = self._wire.ask("reset", None if seed is None else str(int(seed)))
        if answer[0] == "failed":
            raise SpyhopError(answer[1])
        return str(answer[1])

    def step(self, action: Any) -> Tuple[Observation, float, bool, bool, Step]:
        """The scenario's end is a time limit, so it truncates the episode."""
        if self._orca is None:
            raise SpyhopError("no episode is under way; call reset()")
        self.agent.apply(self._orca, action)
        self._wire.done()
        totals, ended = self._advance()
        step = {name: total - self._totals.get(name, 0) for name, total in totals.items()}
        step["time_s"], self._totals = totals["time_s"], totals
        return self._observation, self._reward(step), False, ended, step

    def gymnasium(self) -> Any:
        """This environment as a gymnasium.Env with spaces, for the default observe() and apply().
        Needs Gymnasium."""
        gym, numpy = importlib.import_module("gymnasium"), importlib.import_module("numpy")
        size = len(self.reset()[0])
        assert self._orca is not None
        stages = self.agent.stages(self._orca)

        def reset(wrapper: Any, *, seed: Optional[int] = None, options: Any = None) -> Any:
            gym.Env.reset(wrapper, seed=seed)
            observation, info = self.reset(seed=seed)
            return numpy.array(observation), info

        def step(_: Any, action: Any) -> Any:
            observation, *rest = self.step(action)
            return (numpy.array(observation), *rest)

        return type("SpyhopEnv", (gym.Env,), {
            "observation_space": gym.spaces.Box(-math.inf, math.inf, (size,), numpy.float64),
            "action_space": gym.spaces.Box(
                numpy.array([float(stage.min_parallelism) for stage in stages]),
                numpy.array([float(stage.max_parallelism) for stage in stages]),
                dtype=numpy.float64),
            "reset": reset, "step": step, "close": lambda _: self.close()})()

    def close(self) -> None:
        self._wire.close()
        self._process.wait()

    def __enter__(self) -> "Env":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
