# SPDX-License-Identifier: MIT
"""What a policy is told. Each record mirrors the struct of the same name in orca/policy.h."""

import binascii
import math
import struct
from typing import Any, Callable, List, NamedTuple, Sequence, Tuple

from ._names import unknown
from ._wire import from_json

KINDS = ("nothing", "job", "operator", "pe", "composite", "host")
PHASES = ("waiting", "starting", "running", "retiring", "stopped", "failed")
PAUSES = ("operator", "job", "moved", "group")
OUTCOMES = ("pending", "done", "refused", "failed", "unsupported", "unknown")
STATISTICS = ("latest", "rate", "increase", "mean", "min", "max", "span")
EVENTS = ("start", "job_submitted", "job_cancelled", "timer", "operator_metric", "pe_metric",
          "port_metric", "epoch", "pe_failure", "user", "host_up", "host_down", "action_outcome",
          "stream_connected", "stream_disconnected", "checkpoint", "checkpoint_failed", "restored",
          "job_suspended", "job_resumed", "federation", "host_notice")


def position(what: str, name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise ValueError(unknown(what, name, names))
    return names.index(name)


class Event(NamedTuple):
    kind: str
    time_s: float
    epoch: int
    job: int
    op: int
    pe: int
    host: int
    port: int
    action: int
    outcome: str
    detected_s: float
    subject: str
    name: str
    text: str
    keys: List[str]
    value: float
    rate_per_s: float


def read_event(v: List[Any]) -> Event:
    return Event(EVENTS[v[0].bit_length() - 1], v[1] / 1e9, v[2], v[3], v[4], v[5], v[6], v[7],
                 v[8], OUTCOMES[v[9]], v[10] / 1e9, v[11], v[12], v[13], v[14], from_json(v[15]),
                 from_json(v[16]))


class Info(NamedTuple):
    id: int
    kind: str
    job: int
    composite: int
    host: int
    gone: bool
    phase: str
    submitted_s: float
    changed_s: float
    replica: int
    parallelism: int
    min_parallelism: int
    max_parallelism: int
    inputs: int
    outputs: int
    cores: int
    name: str
    type: str
    tags: List[str]
    slots: int
    pause: str
    started_s: float
    sampled_s: float
    cpu_request: float
    slot_sharing_group: str
    objective_s: float


def read_info(v: List[Any]) -> Info:
    return Info._make((v[0], KINDS[v[1]], v[2], v[3], v[4], bool(v[5]), PHASES[v[6]], v[7] / 1e9,
                       v[8] / 1e9, *v[9:20], PAUSES[v[20]], v[21] / 1e9, v[22] / 1e9, *v[23:25],
                       v[25] / 1e9))


class Stage(NamedTuple):
    """One operator in one epoch, over all of its replicas."""

    name: str
    id: int
    parallelism: int
    min_parallelism: int
    max_parallelism: int
    key_groups: int
    partitions: int
    scalable: bool
    complete: bool
    offered_per_s: float
    in_per_s: float
    out_per_s: float
    demand_per_s: float
    backlog: float
    backlog_growth_per_s: float
    queue_size: float
    busy: float
    busiest: float
    cpu: float
    blocked: float
    latency_mean_s: float
    latency_p99_s: float
    running: int
    pending: int
    cpu_request: float
    lag: float

    def bounded(self, wanted: float) -> int:
        """What rescale() makes of `wanted`."""
        if math.isnan(wanted):
            return self.parallelism
        return max(self.min_parallelism, math.ceil(min(self.max_parallelism, wanted - 1e-6)))


_STAGE = struct.Struct(f"<{len(Stage._fields) - 1}d")


class Survey:
    """One job in one epoch. `stages` has producers before consumers."""

    def __init__(self, v: List[Any], name_of: Callable[[int], str]) -> None:
        self.job: int = v[0]
        self.complete = bool(v[1])
        self.sampled_s: float = v[2] / 1e9
        self.changed_s: float = v[3] / 1e9
        self.backlog = from_json(v[5])
        self.latency_p99_s = from_json(v[6])
        self.lag = from_json(v[9])
        self._inflows: str = v[8]
        self.stages: List[Stage] = []

        packed = binascii.a2b_base64(v[7])
        for index in range(v[4]):
            s = _STAGE.unpack_from(packed, index * (len(packed) // v[4]))
            self.stages.append(Stage._make((
                name_of(int(s[0])), int(s[0]), int(s[1]), int(s[2]), int(s[3]), int(s[4]),
                int(s[5]), s[6] != 0, s[7] != 0) + s[8:21] + (int(s[21]), int(s[22])) + s[23:]))

    def __getitem__(self, name: str) -> Stage:
        for stage in self.stages:
            if stage.name == name:
                return stage
        raise KeyError(unknown("operator", name, (stage.name for stage in self.stages)))

    def inflows(self, stage: Stage) -> List[Tuple[Stage, float]]:
        """Each stage that feeds `stage`, with the tuples it sends there per tuple it takes."""
        streams = struct.iter_unpack("<3d", binascii.a2b_base64(self._inflows))
        return [(self.stages[int(source)], ratio) for target, source, ratio in streams
                if self.stages[int(target)].id == stage.id]
