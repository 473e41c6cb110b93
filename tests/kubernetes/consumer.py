"""Generates the history of two consumers under KEDA, by a model that shares nothing with Spyhop's.

`busy` begins with a backlog and meets surges that outrun its pods. `calm` never lags, and half of
its load is in one partition.
"""

import math
import random
from collections import defaultdict

CAPACITY = 100  # messages a second, of one pod
CPU_S = 0.004
START_S = 60
COMMIT_S = 5
PARTITIONS = 12
THRESHOLD = 3000
LEAST, MOST = 2, 6
HOURS = 6


def manifest(name):
    return f"""
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{name: {name}, namespace: shop}}
spec:
  scaleTargetRef: {{name: {name}}}
  minReplicaCount: {LEAST}
  maxReplicaCount: {MOST}
  triggers: [{{type: kafka, metadata: {{consumerGroup: of-{name}, lagThreshold: "{THRESHOLD}"}}}}]
"""


def load_of(name, second):
    if name == "calm":
        return 40
    return 750 if 1800 <= second % 3600 < 2400 else 120


def run(name):
    """Yields each second's end and committed offsets, pods asked for and ready, and CPU seconds."""
    rng = random.Random(1)
    end = 50000.0 if name == "busy" else 0.0
    done, reads, pods, advice = 0.0, [0.0] * COMMIT_S, [0] * LEAST, []
    for second in range(HOURS * 3600):
        ready = sum(at <= second for at in pods)
        end += load_of(name, second)
        done = min(end, done + ready * CAPACITY)
        reads = [done, *reads[:-1]]

        # Each pod commits on a timer of its own.
        ages = [rng.uniform(0, COMMIT_S) for _ in range(ready)]
        committed = done - (reads[0] - reads[1]) * sum(ages) / ready
        if second % 15 == 14:
            ratio = (end - committed) / THRESHOLD / len(pods)
            wanted = len(pods) if abs(ratio - 1) <= 0.1 else math.ceil(ratio * len(pods))
            advice = [wanted, *advice[:19]]
            size = max(wanted, min(len(pods), max(advice)))
            size = max(LEAST, min(MOST, size))
            pods = (pods + [second + START_S] * size)[:size]
        yield second, end, committed, len(pods), ready, done * CPU_S


def write_history(file, begin_s):
    series = defaultdict(list)
    for name in ("busy", "calm"):
        hot = [0.5] + [0.5 / (PARTITIONS - 1)] * (PARTITIONS - 1)
        shares = (
            hot if name == "calm" else [(1.02, 0.98)[i % 2] / PARTITIONS for i in range(PARTITIONS)]
        )
        workload = f'{{namespace="shop",deployment="{name}"}}'
        pod = f'namespace="shop",pod="{name}-7d9f8b6c5d-x2k4p",container="main"'
        for second, end, committed, pods, ready, cpu_s in run(name):
            if second % 15 != 0 or second % 300 == 150:
                continue
            values = {
                f"kube_deployment_spec_replicas{workload}": pods,
                f"kube_deployment_status_replicas_available{workload}": ready,
                f"container_cpu_usage_seconds_total{{{pod}}}": cpu_s,
                f'kube_pod_container_resource_requests{{{pod},resource="cpu"}}': 0.5,
            }
            for number, share in enumerate(shares):
                labels = f'{{consumergroup="of-{name}",topic="t",partition="{number}"}}'
                values[f"kafka_consumergroup_current_offset{labels}"] = 10**6 + round(
                    committed * share
                )
                values[f"kafka_consumergroup_lag{labels}"] = round((end - committed) * share)
            for key, value in values.items():
                series[key].append(f"{key} {value} {begin_s + second}\n")
    for key in sorted(series):
        file.writelines(series[key])
