#!/usr/bin/env python3
"""Gives the real HPA controller and `hpa` the same generated specs and series.

Usage: real_hpa.py REPLAY_PROGRAM DECISIONS [SEED]

The controller scales workloads of an API that this script serves. Each of its decisions begins by
asking for the workload's scale, whose answer waits for the next tick, and has ended when it asks
again. A series is cut short where those two times leave it open on which side of a window an
earlier decision fell. So a slow machine makes the test longer, but does not change its verdict.

The pods are real and never change: the scale's selector picks those that a decision is to see.
"""

import json
import random
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field

import hpa_series as series
from control_plane import ControlPlane, isolate, timestamp, wait_for
from hpa_series import Json

TICK_S = 2
STEPS = 14
BEGAN_S = time.time()
KINDS = ["pending", "unready", "crashed", "missing", "fresh"]

RESOURCES = {
    "spyhop.test/v1": ["workloads", "workloads/scale"],
    "metrics.k8s.io/v1beta1": ["pods"],
    "custom.metrics.k8s.io/v1beta2": ["pods/queue_size"],
    "external.metrics.k8s.io/v1beta1": ["lag"],
}
TOLERANCE_GATE = "--feature-gates=HPAConfigurableTolerance=true"


def stamp(offset_s: int) -> str:
    return timestamp(BEGAN_S + offset_s)


def pods_of(step: Json) -> list[tuple[str, str]]:
    """Each pod's name and kind, in the order in which a step lists their values."""
    kinds = [kind for kind in KINDS for _ in range(step.get(kind, 0))]
    kinds += ["ready"] * (step["replicas_before"] - len(kinds))
    pools = [{"pending": "pending", "unready": "unready", "crashed": "unready"}.get(kind, "ready")
             for kind in kinds]
    return [(f"{pool}-{pools[:i].count(pool)}", kinds[i]) for i, pool in enumerate(pools)]


@dataclass
class Series:
    name: str
    draw: random.Random
    spec: Json
    request_m: int
    replicas: int
    is_rising: bool
    steps: list[Json] = field(default_factory=list)
    step: Json | None = None  # being decided
    is_over: threading.Event = field(default_factory=threading.Event)

    def close_step(self, step: Json, now_s: float) -> bool:
        """Whether the step saw all that it should, at a time that leaves no doubt."""
        step.update(ended=now_s, replicas_after=self.replicas)
        spans_s = [*series.SPANS_S, series.DEFAULT_PERIOD_S]
        in_bounds = self.spec["minReplicas"] <= step["replicas_before"] <= self.spec["maxReplicas"]
        return (step.pop("reads") == len(self.spec["metrics"]) * in_bounds
                and not any(step["t"] - earlier["ended"] <= span_s <= now_s - earlier["t"]
                            for earlier in self.steps for span_s in spans_s))

    def begin_step(self) -> Json | None:
        if self.step is not None and not self.is_over.is_set():
            is_sound = self.close_step(self.step, time.monotonic())
            self.steps += [self.step] * is_sound
            if not is_sound or len(self.steps) == STEPS:
                self.is_over.set()
        if self.is_over.is_set():
            return None
        if self.steps:
            time.sleep((self.steps[0]["t"] - time.monotonic()) % TICK_S)
        self.is_rising = series.draw_direction(self.draw, self.spec, self.replicas, self.is_rising)
        self.step = series.draw_step(self.draw, self.spec, self.request_m, self.replicas,
                                     self.is_rising)
        self.step.update(t=time.monotonic(), reads=0)
        return self.step

    def scale(self, step: Json) -> Json:
        names = ",".join(name for name, _ in pods_of(step))
        return {"kind": "Scale", "apiVersion": "autoscaling/v1", "metadata": {"name": self.name},
                "spec": {"replicas": self.replicas},
                "status": {"replicas": self.replicas, "selector": f"name in ({names})"}}


def metrics(api: str, step: Json) -> Json | None:
    """Pods became ready a minute before the start, so a fresh one's sample reaches back to then."""
    step["reads"] += 1
    values = step.get("cpu_m" if api.startswith("metrics") else "queue_size_m", [])
    reporting = [(name, kind, value) for (name, kind), value in zip(pods_of(step), values)
                 if kind not in ("pending", "crashed", "missing")]
    if api.startswith("external"):
        if step["lag"] is None:
            return None
        kind = "ExternalMetricValueList"
        items = [{"metricName": "lag", "timestamp": stamp(0),
                  "value": f"{round(step['lag'] * 1000)}m"}]
    elif api.startswith("custom"):
        kind = "MetricValueList"
        items = [{"describedObject": {"kind": "Pod", "name": name}, "timestamp": stamp(0),
                  "metric": {"name": "queue_size"}, "value": f"{value}m"}
                 for name, _, value in reporting]
    else:
        kind = "PodMetricsList"
        items = [{"metadata": {"name": name, "labels": {"name": name}}, "window": "15s",
                  "timestamp": stamp(-55 if state == "fresh" else 0),
                  "containers": [{"name": "main", "usage": {"cpu": f"{value}m"}}]}
                 for name, state, value in reporting]
    return {"kind": kind, "apiVersion": api, "metadata": {}, "items": items}


def add_pods(plane: ControlPlane, namespace: str, request_m: int) -> None:
    plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
    path = f"/api/v1/namespaces/{namespace}/pods"
    for pool, count in [("ready", series.MAX_REPLICAS), ("unready", series.MAX_OF_A_KIND),
                        ("pending", series.MAX_OF_A_KIND)]:
        for name in [f"{pool}-{i}" for i in range(count)]:
            plane.request("POST", path, {
                "metadata": {"name": name, "labels": {"name": name}},
                "spec": {"containers": [{"name": "main", "image": "none",
                                         "resources": {"requests": {"cpu": f"{request_m}m"}}}]}})
            if pool != "pending":
                plane.request("PATCH", f"{path}/{name}/status", {"status": {
                    "phase": "Running", "startTime": stamp(-70),
                    "conditions": [{"type": "Ready", "status": str(pool == "ready"),
                                    "lastTransitionTime": stamp(-60)}]}})


def count_changes(recorded: list[Series]) -> int:
    return sum(step["replicas_after"] != step["replicas_before"]
               for each in recorded for step in each.steps)


class Recorder:
    """Runs one series after another in each of several namespaces."""

    def __init__(self, plane: ControlPlane, decisions: int, seed: int) -> None:
        self.plane = plane
        self.decisions = decisions
        self.seed = seed
        self.running: dict[str, Series] = {}
        self.finished: list[Series] = []

    def answer(self, path: str, _: Json) -> Json | None:
        match path.split("/")[2:]:
            case ["spyhop.test", _, "namespaces", namespace, _, name, "scale"]:
                current = self.running[namespace]
                step = current.begin_step() if name == current.name else None
                return step and current.scale(step)
            case [group, version, "namespaces", namespace, *_]:
                step = self.running[namespace].step
                return step and metrics(f"{group}/{version}", step)
        return None

    def update(self, path: str, scale: Json) -> Json:
        current = self.running[path.split("/")[5]]
        if scale["metadata"]["name"] == current.name:
            current.replicas = scale["spec"]["replicas"]
        return scale

    def is_done(self) -> bool:
        """A controller that hardly acts would prove little, so a tenth must be changes."""
        return (sum(len(each.steps) for each in self.finished) >= self.decisions
                and count_changes(self.finished) >= self.decisions / 10)

    def work(self, namespace: str, request_m: int) -> None:
        path = f"/apis/autoscaling/v2/namespaces/{namespace}/horizontalpodautoscalers"
        count = 0
        while not self.is_done():
            count += 1
            name = f"{namespace}-{count}"
            draw = random.Random(f"{self.seed} {name}")
            time.sleep(draw.uniform(0, TICK_S))
            current = Series(name, draw, series.draw_spec(draw, request_m), request_m,
                             draw.choice([1, 1, *range(2, 15)]), draw.random() < 0.5)
            self.running[namespace] = current
            target = {"apiVersion": "spyhop.test/v1", "kind": "Workload", "name": name}
            spec = {**current.spec, "scaleTargetRef": target}
            self.plane.request("POST", path, {"metadata": {"name": name}, "spec": spec})
            current.is_over.wait()
            self.plane.request("DELETE", f"{path}/{name}")
            self.finished.append(current)


def record(decisions: int, seed: int) -> list[Series]:
    count = min(24, decisions // STEPS + 2)
    requests_m = {f"n{i}": [1000, 250, 700, 1500][i % 4] for i in range(count)}
    manager_flags = [
        TOLERANCE_GATE, f"--concurrent-horizontal-pod-autoscaler-syncs={2 * count}",
        "--horizontal-pod-autoscaler-sync-period=50ms",
        "--horizontal-pod-autoscaler-cpu-initialization-period=24h",
        f"--horizontal-pod-autoscaler-downscale-stabilization={series.DOWNSCALE_STABILIZATION_S}s"]
    server_flags = [TOLERANCE_GATE, "--disable-admission-plugins=ServiceAccount"]
    with ControlPlane("horizontalpodautoscaling,serviceaccount", manager_flags,
                      server_flags) as plane:
        recorder = Recorder(plane, decisions, seed)
        plane.serve_metrics(RESOURCES, recorder.answer, recorder.update)
        for namespace, request_m in requests_m.items():
            add_pods(plane, namespace, request_m)
        for item in requests_m.items():
            threading.Thread(target=recorder.work, args=item, daemon=True).start()
        wait_for("the decisions", recorder.is_done, 300 + decisions)
        threading.excepthook = lambda _: None  # the workers are about to lose their server
        return list(recorder.finished)


def main() -> int:
    isolate()
    seed = int(sys.argv[3]) if len(sys.argv) > 3 else random.randrange(10**9)
    recorded = record(int(sys.argv[2]), seed)
    print(f"seed {seed}: {len(recorded)} series, of which "
          f"{sum(len(each.steps) < STEPS for each in recorded)} were cut short; "
          f"{count_changes(recorded)} decisions changed the replicas", flush=True)
    recordings = {"series": [
        {"name": each.name, "spec": each.spec, "request_m": each.request_m, "steps": each.steps,
         "param": f"downscale-stabilization={series.DOWNSCALE_STABILIZATION_S}s"}
        for each in recorded]}
    return subprocess.run([sys.argv[1], "/dev/stdin", sys.argv[2]], text=True,
                          input=json.dumps(recordings)).returncode


if __name__ == "__main__":
    sys.exit(main())
