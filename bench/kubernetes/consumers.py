"""Deployments of librdkafka consumers under the real HPA controller, with Prometheus watching.

Scripts stand in for the kubelet, which starts a process for each pod, for the external metrics API,
and for kafka_exporter, kube-state-metrics and cAdvisor.
"""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Iterator

import kafka
from cost import control_plane as control_plane
from cost import cpu_s
from cost import stand_ins as stand_ins

PARTITIONS = 12
MESSAGE_S = 0.02
START_S = 20  # from a pod's creation until its consumer runs
MIN_REPLICAS = 2
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"

Json = dict[str, Any]


def autoscaler(name: str) -> Json:
    metric = {"name": "kafka_consumergroup_lag", "selector": {"matchLabels": {"group": name}}}
    target = {"type": "AverageValue", "averageValue": "2000"}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "minReplicas": MIN_REPLICAS,
            "maxReplicas": PARTITIONS,
            "metrics": [{"type": "External", "external": {"metric": metric, "target": target}}],
            "behavior": {"scaleDown": {"stabilizationWindowSeconds": 60}},
        },
    }


class Workload:
    """A Deployment, a topic and a consumer group, all of one name."""

    def __init__(self, plane: Any, topic: kafka.Topic) -> None:
        self.plane, self.topic = plane, topic
        self.processes: dict[str, subprocess.Popen[bytes]] = {}  # by pod
        plane.request("POST", DEPLOYMENTS, control_plane.deployment(topic.name, MIN_REPLICAS))

    def lines(self, name: str) -> Iterator[str]:
        for number, (offset, lag) in enumerate(self.topic.offsets()):
            labels = f'{{consumergroup="{name}",topic="{name}",partition="{number}"}}'
            yield f"kafka_consumergroup_current_offset{labels} {offset}"
            yield f"kafka_consumergroup_lag{labels} {lag}"

        deployment = self.plane.request("GET", f"{DEPLOYMENTS}/{name}")
        labels = f'{{namespace="default",deployment="{name}"}}'
        available = deployment["status"].get("availableReplicas", 0)
        yield f"kube_deployment_spec_replicas{labels} {deployment['spec']['replicas']}"
        yield f"kube_deployment_status_replicas_available{labels} {available}"
        for pod, process in list(self.processes.items()):
            labels = f'{{namespace="default",pod="{pod}",container="main"}}'
            try:
                yield f"container_cpu_usage_seconds_total{labels} {cpu_s(process.pid)}"
            except OSError:
                pass


class Cluster(stand_ins.Cluster):  # type: ignore[name-defined, misc]
    def __init__(self, plane: Any, names: list[str]) -> None:
        self.created_s: dict[str, float] = {}
        broker, self.brokers = kafka.start_broker()
        super().__init__(plane, scrape="5s")
        self.workloads = self.groups
        for name in names:
            topic = kafka.Topic(broker, self.brokers, name, PARTITIONS)
            self.workloads[name] = Workload(plane, topic)

    def tend(self, pod: Json) -> None:
        name, app = pod["metadata"]["name"], pod["metadata"]["labels"]["app"]
        if app not in self.workloads:
            return
        processes = self.workloads[app].processes
        if "deletionTimestamp" in pod["metadata"]:
            if name in processes and processes[name].poll() is None:
                processes[name].terminate()
                return
            processes.pop(name, None)
        elif time.monotonic() - self.created_s.setdefault(name, time.monotonic()) < START_S:
            return
        elif name not in processes:
            processes[name] = subprocess.Popen([sys.executable, Path(kafka.__file__), self.brokers,
                                                app, str(MESSAGE_S)])
        super().tend(pod)

    def answer(self, path: str, query: dict[str, str]) -> Json:
        """The lag as the broker has it now, which is how KEDA answers."""
        topic = self.workloads[query["labelSelector"].removeprefix("group=")].topic
        lag = sum(max(0, lag) for _, lag in topic.offsets())
        item = {"metricName": path.rsplit("/", 1)[1], "timestamp": control_plane.timestamp(),
                "value": str(lag)}
        return {"kind": "ExternalMetricValueList", "apiVersion": "external.metrics.k8s.io/v1beta1",
                "metadata": {}, "items": [item]}
