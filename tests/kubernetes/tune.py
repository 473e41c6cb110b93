"""`spyhop tune` from a real Prometheus, with generated history, to a patch in a real API server.

Usage: tune.py SPYHOP [KEDA_CRD]. Without KEDA's own definition of a ScaledObject, one is used that
has only the fields that a tuning can set.
"""

import json
import subprocess
import sys
import unittest
from pathlib import Path

import consumer
from cluster import PROMETHEUS, get
from control_plane import ControlPlane, isolate, wait_for

BEGIN_S = 1767225600  # 2026-01-01

HPA = """
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: by-cpu, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: busy}
  minReplicas: 2
  maxReplicas: 12
  metrics:
  - type: Resource
    resource: {name: cpu, target: {type: Utilization, averageUtilization: 10}}
"""


def record(**members):
    return {"type": "object", "properties": members}


def define_scaled_objects():
    whole, text = {"type": "integer"}, {"type": "string"}
    policies = {"type": "array", "items": record(type=text, value=whole, periodSeconds=whole)}
    rules = record(stabilizationWindowSeconds=whole, policies=policies)
    trigger = record(type=text, metadata={"type": "object", "additionalProperties": text})
    config = record(behavior=record(scaleUp=rules, scaleDown=rules))
    spec = record(
        scaleTargetRef=record(name=text),
        minReplicaCount=whole,
        maxReplicaCount=whole,
        triggers={"type": "array", "items": trigger},
        advanced=record(horizontalPodAutoscalerConfig=config),
    )
    version = {"name": "v1alpha1", "served": True, "storage": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "scaledobjects.keda.sh"},
        "spec": {
            "group": "keda.sh",
            "scope": "Namespaced",
            "names": {"plural": "scaledobjects", "kind": "ScaledObject"},
            "versions": [{**version, "schema": {"openAPIV3Schema": record(spec=spec)}}],
        },
    }


def spyhop(*arguments):
    done = subprocess.run(
        [SPYHOP, *arguments, "--json"], cwd=PLANE.folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


class Case(unittest.TestCase):
    def check(self, manifest, *options):
        """The manifest comes from the server, and the patch is read back from it."""
        mine, patch, patched = (PLANE.folder / f"{self.id()}{end}.yaml" for end in "abc")
        PLANE.kubectl("apply", "-f", "-", text=manifest)
        mine.write_text(PLANE.kubectl("get", "-f", "-", "-o", "yaml", text=manifest))
        history = ["--prometheus", PROMETHEUS, "--to", "2026-01-01T06:00:00Z", "--days", "1"]
        facts = ["--price", "0.04/h", "--restart", "2s", "--objective", "3m"]
        answer = spyhop("tune", mine, *history, *facts, "--patch", patch, *options)
        self.assertEqual(answer["verdict"], "saves", answer)

        as_merge = ["--type=merge", "--patch-file", patch, "--dry-run=server"]
        PLANE.kubectl("patch", "-f", patch, *as_merge)
        PLANE.kubectl("apply", "--validate=strict", "-f", patch)
        patched.write_text(PLANE.kubectl("get", "-f", patch, "-o", "yaml"))
        from_s, to_s = answer["judged"]["from_s"], answer["judged"]["to_s"]
        judged = ["--set", f"scenario.warmup={from_s}s", "--set", "scenario.objective=3m"]
        for policy, entry in ((mine, "today"), (patch, "best"), (patched, "best")):
            run = spyhop("sim", answer["scenario"], "--engine", "flow", *judged, "--policy", policy)
            figures = run["summary"]
            self.assertEqual(figures["cost"], answer[entry]["cost"])
            self.assertAlmostEqual(
                figures["slo_violation_s"] / (to_s - from_s), answer[entry]["outside"]
            )

    def test_scaled_object(self):
        manifest = consumer.manifest("busy").replace("maxReplicaCount: 6", "maxReplicaCount: 12")
        self.check(manifest.replace("minReplicaCount: 2", "minReplicaCount: 9"), *FEW_TRIALS)

    def test_hpa(self):
        self.check(HPA, "--group", "of-busy", *FEW_TRIALS)


# So that the search settles soon, whatever the machine's speed.
FEW_TRIALS = [
    "--budget=1h",
    "--param=scaleUp.stabilizationWindowSeconds=0",
    "--param=scaleUp.policies=Pods:8/15s",
    "--param=scaleDown.stabilizationWindowSeconds=120",
    "--param=scaleDown.policies=Percent:50/60s",
]

if __name__ == "__main__":
    isolate("prometheus", "promtool")
    SPYHOP = Path(sys.argv.pop(1)).resolve()
    CRD = Path(sys.argv.pop(1)).read_text() if sys.argv[1:] else json.dumps(define_scaled_objects())
    with ControlPlane() as PLANE:
        with open(PLANE.folder / "samples", "w") as samples:
            consumer.write_history(samples, BEGIN_S)
            samples.write("# EOF\n")
        backfill = "promtool tsdb create-blocks-from openmetrics samples data".split()
        subprocess.run(backfill, cwd=PLANE.folder, check=True, stdout=subprocess.DEVNULL)
        (PLANE.folder / "empty.yml").touch()
        flags = ["--web.listen-address=127.0.0.1:9090", "--config.file=empty.yml"]
        flags += ["--storage.tsdb.retention.time=100y", "--storage.tsdb.path=data"]
        PLANE.spawn("prometheus", ["prometheus", *flags], cwd=PLANE.folder)
        PLANE.kubectl("create", "namespace", "shop")
        PLANE.kubectl("create", "-f", "-", text=CRD)
        wait_for("the definition", lambda: PLANE.find("/apis/keda.sh/v1alpha1/scaledobjects"))
        wait_for("Prometheus", lambda: get(f"{PROMETHEUS}/-/ready")[0] == 200)
        result = unittest.main(exit=False).result
    sys.exit(not result.wasSuccessful())
