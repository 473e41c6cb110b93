# SPDX-License-Identifier: MIT
"""The orchestrator API. orca/policy.h says what each call does."""

import math
from datetime import datetime, timedelta
from typing import Any, Dict, List, Mapping, Optional, Sequence, Union

from . import _records as records
from ._records import Event, Info, Survey, position
from ._wire import Wire, from_json, nanoseconds, to_json

Filter = Union[None, str, Sequence[str]]
_ALL_REPLICAS = 0xFFFFFFFF


def _joined(names: Filter) -> Optional[str]:
    return names if names is None or isinstance(names, str) else ",".join(names)


def _pairs(values: Optional[Mapping[str, object]]) -> List[str]:
    return [f"{name}={value}" for name, value in (values or {}).items()]


class Orca:
    """A policy's view of its site. Ids and actions are numbers, and 0 is none."""

    def __init__(self, wire: Wire) -> None:
        self.now_s = 0.0
        self.params: Dict[str, Any] = {}
        self._wire = wire
        self._names: Dict[int, str] = {}
        self._jobs: Optional[List[int]] = None
        self._surveys: Dict[int, List[Any]] = {}

    def _enter(self, message: List[Any]) -> Event:
        event = records.read_event(message[1])
        self.now_s = event.time_s
        self._surveys = {survey[0]: survey for survey in message[2]}
        self._jobs = message[3]
        return event

    def _name(self, op: int) -> str:
        if op not in self._names:
            self._names[op] = self.info(op).name
        return self._names[op]

    def _act(self, *message: Any) -> int:
        # An action can change what came with the event.
        self._surveys = {}
        self._jobs = None
        return int(self._wire.ask(*message))

    def random(self) -> float:
        """In [0, 1), from the run's seed. The `random` module is seeded from it as well."""
        return float(self._wire.ask("random"))

    def date(self, zone: Optional[str] = None) -> Optional[datetime]:
        """Now, on the clocks of `zone` or of UTC. None in a simulation whose load has no dates."""
        date_s = from_json(self._wire.ask("date", zone))
        return None if math.isnan(date_s) else datetime(1970, 1, 1) + timedelta(seconds=date_s)

    def transaction(self) -> int:
        """The id of the event in hand. Its actions carry it, and a restart does not change it."""
        return int(self._wire.ask("transaction"))

    def problem(self) -> str:
        return str(self._wire.ask("problem"))

    def give_up(self, why: str) -> None:
        self._wire.send("give_up", why)

    # Choosing events

    def subscribe(self, *events: str, key: Optional[str] = None, application: Filter = None,
                  job: Filter = None, composite_type: Filter = None, composite: Filter = None,
                  operator_type: Filter = None, operator_name: Filter = None, pe: Filter = None,
                  host: Filter = None, metric: Filter = None, name: Filter = None) -> None:
        bits = sum(1 << position("event", event, records.EVENTS) for event in set(events))
        filters = (application, job, composite_type, composite, operator_type, operator_name, pe,
                   host, metric, name)
        self._wire.send("subscribe", bits, key, *map(_joined, filters))

    def unsubscribe(self, key: str) -> bool:
        return bool(self._wire.ask("unsubscribe", key))

    def timer(self, name: str, after_s: float, every_s: float = 0) -> None:
        self._wire.send("timer", name, nanoseconds(after_s), nanoseconds(every_s))

    def poll(self, period_s: float = 0) -> float:
        return int(self._wire.ask("poll", nanoseconds(period_s))) / 1e9

    # Inspection

    def applications(self) -> List[str]:
        return list(self._wire.ask("applications"))

    def jobs(self) -> List[int]:
        return self.list("job") if self._jobs is None else list(self._jobs)

    def list(self, kind: str, of: int = 0) -> List[int]:
        return list(self._wire.ask("list", position("kind", kind, records.KINDS), of))

    def upstream(self, of: int) -> List[int]:
        return list(self._wire.ask("neighbours", of, 0))

    def downstream(self, of: int) -> List[int]:
        return list(self._wire.ask("neighbours", of, 1))

    def find(self, kind: str, name: str, job: int = 0) -> int:
        return int(self._wire.ask("find", position("kind", kind, records.KINDS), job, name))

    def info(self, of: int) -> Info:
        return records.read_info(self._wire.ask("info", of))

    # Reading metrics

    def measure(self, of: int, metric: str, statistic: str = "latest", window_s: float = 0,
                replica: Optional[int] = None) -> float:
        return from_json(self._wire.ask(
            "measure", of, _ALL_REPLICAS if replica is None else replica, metric,
            position("statistic", statistic, records.STATISTICS), nanoseconds(window_s)))

    def value(self, of: int, metric: str) -> float:
        return self.measure(of, metric)

    def rate(self, of: int, metric: str) -> float:
        return self.measure(of, metric, "rate")

    def survey(self, job: int) -> Survey:
        """From its second use on, a job's survey comes with each epoch and needs no exchange."""
        return Survey(self._surveys.get(job) or self._wire.ask("survey", job), self._name)

    # Explaining

    def because(self, why: str, **numbers: float) -> None:
        self._wire.send("because", why)
        for name, number in numbers.items():
            self._wire.send("note", name, to_json(number))

    def hold(self, of: int) -> None:
        self._wire.send("hold", of)

    def hold_for_metrics(self, of: int, metric: Optional[str] = None) -> None:
        self._wire.send("hold_for_metrics", of, metric)

    def warn(self, kind: str, text: str) -> None:
        self._wire.send("warn", kind, text)

    def publish(self, name: str, number: float) -> None:
        self._wire.send("publish", name, to_json(number))

    # Acting

    def outcome(self, action: int) -> str:
        return records.OUTCOMES[int(self._wire.ask("outcome", action))]

    def configure(self, name: str, application: Optional[str] = None, *,
                  params: Optional[Mapping[str, object]] = None,
                  fusion: Optional[Mapping[str, str]] = None, collectable: bool = False,
                  gc_timeout_s: float = 0, exclusive: bool = False,
                  exclusive_size: int = 0) -> bool:
        return bool(self._wire.ask("configure", name, application, _pairs(params), _pairs(fusion),
                                   int(collectable), nanoseconds(gc_timeout_s), int(exclusive),
                                   exclusive_size))

    def depend(self, consumer: str, producer: str, uptime_s: float = 0) -> bool:
        return bool(self._wire.ask("depend", consumer, producer, nanoseconds(uptime_s)))

    def submit(self, name: str) -> int:
        return self._act("submit", name)

    def submit_all(self) -> List[int]:
        return [self.submit(name) for name in self.applications()]

    def cancel(self, job: int) -> int:
        return self._act("cancel", job)

    def stop(self, pe: int) -> int:
        return self._act("stop", pe)

    def restart(self, pe: int) -> int:
        return self._act("restart", pe)

    def restart_failures(self, on: bool = True) -> None:
        self._wire.send("restart_failures", int(on))

    def site(self) -> str:
        return str(self._wire.ask("site"))

    def inquire(self, name: str, **attributes: object) -> int:
        """Takes the attributes of an <inquiry>, with _ for -."""
        pairs = [f"{key.replace('_', '-')}={value}" for key, value in attributes.items()]
        return self._act("inquire", name, pairs)

    def withdraw(self, name: str) -> int:
        return self._act("withdraw", name)

    def honour(self, term: str, on: bool) -> int:
        return self._act("honour", term, int(on))

    def offload(self, job: int, site: Optional[str] = None) -> int:
        return self._act("offload", job, site)

    def checkpoint(self, job: int) -> int:
        return self._act("checkpoint", job)

    def checkpoint_every(self, job: int, interval_s: float) -> int:
        return self._act("checkpoint_every", job, nanoseconds(interval_s))

    def move(self, pe: int, host: int = 0) -> int:
        return self._act("move", pe, host)

    def drain(self, host: int) -> int:
        return self._act("drain", host)

    def rescale(self, op: int, parallelism: float) -> int:
        return self._act("rescale", op, to_json(parallelism))

    def control(self, op: int, command: str, argument: object = "",
                replica: Optional[int] = None) -> int:
        return self._act("control", op, _ALL_REPLICAS if replica is None else replica, command,
                         str(argument))

    def external(self, command: str, *arguments: str) -> int:
        return self._act("external", command, arguments)

    def add_application(self, path: str) -> int:
        return self._act("add_application", str(path))

    def status(self, file: str, text: str) -> int:
        return self._act("status", file, text)
