"""Steers workloads on a real API server, under the shipped roles.

Usage: steering.py SPYHOP [CASE...]

Cases run side by side, each in a namespace of its own. Expected sizes follow from the rules of the
HPA and KEDA: replicas = ceil(total / target).
"""

import base64
import json
import signal
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

from cluster import PROMETHEUS, ROOT, Cluster, Namespace
from control_plane import API_PORT, ControlPlane, deployment, isolate, timestamp, wait_for

LEASES = "apis/coordination.k8s.io/v1"
QUICK = ["--param", "scaleDown.stabilizationWindowSeconds=0", "--param", "scaleUp.pods=100"]
KEDA = ["--policy", "keda", "--param", "lagThreshold=100", "--prometheus", PROMETHEUS, *QUICK]
HPA = ["--policy", "hpa", "--param", "target=0.5", *QUICK]
CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def watches(space):
    """Without --apply it advises, stores what it saw, and changes nothing."""
    space.deploy("seen", 2)
    space.cluster.add_group("seen", lag=480, rate=80)
    space.cluster.cores["seen"] = 0.6
    steerer = space.start("--job", "deploy/seen", "--watch", *KEDA)
    steerer.await_log("the job is only watched", 6)
    advice = 'spyhop_operator_advised_replicas{job_name="seen",operator="seen"} 5\n'
    space.wait_for("its advice", lambda: advice in steerer.get("metrics")[1])
    space.wait_for("its health", lambda: steerer.get("healthz") == (200, "ok\n"))
    steerer.stop()
    assert space.replicas("seen") == 2
    assert not space.plane.request("GET", space.path("leases", api=LEASES))["items"]
    assert steerer.rows("SELECT world, status FROM runs") == [("kubernetes", "complete")]
    assert steerer.rows("SELECT value FROM summary WHERE name = 'backlog_peak'") == [(480,)]
    rates = """SELECT sum(rate) FROM (SELECT (max(value) - min(value)) / (max(time_s) - min(time_s))
               AS rate FROM metrics WHERE name = '%s' GROUP BY replica)"""
    assert abs(steerer.rows(rates % "cpu_s")[0][0] - 0.6) < 0.01
    assert 60 < steerer.rows(rates % "tuples_in")[0][0] < 100


@case
def several_jobs(space):
    """1.2 cores at half of a 500m request take 5 pods; 9 cores are held to the bound."""
    space.deploy("first", 2)
    space.deploy("second", 1, "StatefulSet")
    space.cluster.cores.update(first=1.2, second=9)
    jobs = ["--job", "deployment/first", "--job", "statefulsets.apps/second"]
    steerer = space.start(*jobs, *HPA, "--apply", "--max-parallelism=6", "--rescales-per-hour=20")
    space.await_replicas("first", 5)
    space.await_replicas("second", 6, "statefulsets")
    space.cluster.cores["first"] = 0.2
    space.await_replicas("first", 1)
    steerer.stop()
    assert space.replicas("second", "statefulsets") == 6


@case
def to_zero_and_back(space):
    space.deploy("idle", 1)
    group = space.cluster.add_group("of-idle")
    arguments = ["--job", "deployment/idle:of-idle", "--apply", "--min-parallelism", "0", *KEDA]
    arguments += ["--param", "cooldownPeriod=2", "--param", "pollingInterval=1"]
    steerer = space.start(*arguments)
    space.await_replicas("idle", 0)
    steerer.stop()
    group.lag = 5000
    steerer = space.start(*arguments)
    space.await_replicas("idle", 8)
    steerer.stop()


@case
def one_policy_file(space):
    """The file that tests/flink/test_real.c runs in the three other worlds."""
    space.deploy("work", 1)
    space.cluster.add_group("work", lag=800)
    policy = ROOT / "tests/kubernetes/by_backlog.py"
    steerer = space.start(
        "--job", "deployment/work", "--prometheus", PROMETHEUS, "--policy", policy, "--apply"
    )
    space.await_replicas("work", 3)
    steerer.stop()


@case
def rivals(space):
    space.deploy("shared", 2)
    space.cluster.cores["shared"] = 0.5
    steerer = space.start("--job", "deployment/shared", *HPA, "--apply")
    steerer.await_log("hold")
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shared"}
    hpa = {"metadata": {"name": "theirs"}, "spec": {"scaleTargetRef": target, "maxReplicas": 9}}
    hpas = space.path("horizontalpodautoscalers", api="apis/autoscaling/v2")
    space.plane.request("POST", hpas, hpa)
    space.cluster.cores["shared"] = 1
    steerer.await_log('refused {"message": "the HorizontalPodAutoscaler')
    space.refused("HorizontalPodAutoscaler 'theirs'", "--job", "deployment/shared", "--apply")
    assert space.replicas("shared") == 2
    space.plane.request("DELETE", f"{hpas}/theirs")
    space.await_replicas("shared", 4)
    steerer.stop()


def define(plane, group, version, kind, **more):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = f"{kind.lower()}s"
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema, **more}],
    }
    definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    plane.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    wait_for(kind, lambda: plane.find(f"/apis/{group}/{version}/{plural}"))
    wait_for(group, lambda: group in json.dumps(plane.find("/apis")))


@case
def scaled_object(space):
    """It is a rival, and it names the consumer group. It is on the second page of the listing."""
    define(space.plane, "keda.sh", "v1alpha1", "ScaledObject")
    space.deploy("zzz", 1)
    space.cluster.add_group("named-by-keda", lag=300)
    triggers = [{"type": "kafka", "metadata": {"consumerGroup": "named-by-keda"}}]
    for name in [f"other-{i}" for i in range(201)] + ["zzz"]:
        body = {
            "apiVersion": "keda.sh/v1alpha1",
            "kind": "ScaledObject",
            "metadata": {"name": name},
        }
        body["spec"] = {"scaleTargetRef": {"name": name}, "triggers": triggers}
        space.plane.request("POST", space.path("scaledobjects", api="apis/keda.sh/v1alpha1"), body)
    space.refused("the ScaledObject 'zzz' scales", "--job", "deployment/zzz", "--apply")
    steerer = space.start("--job", "deployment/zzz", *KEDA)
    steerer.await_log('"to": 3')
    steerer.stop()


@case
def custom_kind(space):
    scale = {
        "specReplicasPath": ".spec.size",
        "statusReplicasPath": ".status.size",
        "labelSelectorPath": ".status.selector",
    }
    define(space.plane, "example.com", "v1", "Fleet", subresources={"scale": scale})
    space.deploy("boats", 2)
    space.cluster.cores["boats"] = 1
    fleet = {"apiVersion": "example.com/v1", "kind": "Fleet", "metadata": {"name": "north"}}
    fleet.update(spec={"size": 2}, status={"selector": "app=boats"})
    fleets = space.path("fleets", api="apis/example.com/v1")
    space.plane.request("POST", fleets, fleet)
    space.refused("HTTP 403", "--job", "fleet/north")
    steerer = space.start(
        "--job", "fleet/north", *HPA, "--apply", kubeconfig=space.plane.kubeconfig
    )
    space.wait_for("4", lambda: space.plane.request("GET", f"{fleets}/north")["spec"]["size"] == 4)
    steerer.stop()


@case
def flink_deployment(space):
    """No operator runs, and the JobManager is a stand-in, so only the object changes."""
    define(space.plane, "flink.apache.org", "v1beta1", "FlinkDeployment")
    (space.folder / "mode").write_text("")
    fake = [sys.executable, ROOT / "tests/flink/fake_flink.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(fake, cwd=space.folder, **pipes) as flink:
        settings = {"job": {"autoscaler.enabled": True}, "taskmanager.numberOfTaskSlots": "2"}
        body = {"apiVersion": "flink.apache.org/v1beta1", "kind": "FlinkDeployment"}
        body.update(metadata={"name": "orders"}, spec={"flinkConfiguration": settings})
        path = space.path("flinkdeployments", api="apis/flink.apache.org/v1beta1")
        space.plane.request("POST", path, {**body, "status": {"jobStatus": {"jobId": "a" * 32}}})
        arguments = [
            "--on",
            "flink",
            "--url",
            f"http://127.0.0.1:{flink.stdout.readline().strip()}",
        ]
        arguments += ["--job", "flinkdeployment/orders", "--apply", "--policy", "schedule"]
        arguments += ["--param", "plan=0s=3", "--param", "operator=Sink_out"]
        space.refused("set job.autoscaler.enabled to false", *arguments)

        space.plane.request(
            "PATCH", f"{path}/orders", {"spec": {"flinkConfiguration": {"job": None}}}
        )
        steerer = space.start(*arguments)
        del settings["job"]
        settings["pipeline.jobvertex-parallelism-overrides"] = f"{'b' * 32}:1,{'c' * 32}:3"
        wanted = {"flinkConfiguration": settings}
        space.wait_for(
            "overrides", lambda: space.plane.request("GET", f"{path}/orders")["spec"] == wanted
        )
        assert space.plane.find(space.path("leases", "spyhop.flinkdeployments.orders", LEASES))
        steerer.stop()
        assert "PUT" not in (space.folder / "requests").read_text()


@case
def standby_and_budget(space):
    """The standby takes over from a frozen steerer, with what is left of its budget."""
    space.deploy("held", 1)
    group = space.cluster.add_group("held", lag=200)
    arguments = ["--job", "deployment/held", "--apply", "--rescales-per-hour", "2", *KEDA]
    first = space.start(*arguments)
    space.await_replicas("held", 2)
    second = space.start(*arguments)
    second.await_log("holds the Lease spyhop.deployments.held")
    first.process.send_signal(signal.SIGSTOP)
    group.lag = 400
    space.await_replicas("held", 4)
    group.lag = 600
    first.process.send_signal(signal.SIGCONT)
    first.await_log("holds the Lease")
    second.await_log("--rescales-per-hour has been reached")
    second.stop()
    first.await_log("--rescales-per-hour has been reached")
    first.stop()
    assert space.replicas("held") == 4
    lease = space.plane.request("GET", space.path("leases", "spyhop.deployments.held", LEASES))
    assert "holderIdentity" not in lease["spec"]


@case
def stands_back(space):
    space.deploy("manual", 2)
    space.cluster.cores["manual"] = 0.5
    steerer = space.start("--job", "deployment/manual", *HPA, "--apply")
    steerer.await_log("within the tolerance")
    space.plane.request("PATCH", space.path("deployments", "manual"), {"spec": {"replicas": 7}})
    steerer.await_log("someone else has rescaled the job lately")
    steerer.stop()
    assert space.replicas("manual") == 7


@case
def stale_metrics(space):
    """Prometheus keeps the last lag for minutes, which is no reason to act."""
    space.deploy("blind", 2)
    space.cluster.add_group("blind", lag=200)
    fallback = ["--param", "fallback.replicas=6", "--param", "fallback.failureThreshold=6"]
    steerer = space.start("--job", "deployment/blind", "--apply", "--watch", *KEDA, *fallback)
    steerer.await_log("within the tolerance")
    del space.cluster.groups["blind"]
    steerer.await_log("lag of deployments/blind cannot be read")
    steerer.await_log("the job has no fresh metrics")
    space.wait_for("ill health", lambda: steerer.get("healthz")[0] == 503)
    assert space.replicas("blind") == 2
    space.cluster.add_group("blind", lag=300)
    space.await_replicas("blind", 3)
    steerer.stop()


@case
def pods_come_and_go(space):
    """Pending pods, a crash, a rollout, a deletion, and a new request, which takes a new run."""
    space.cluster.room["busy"] = 2
    space.deploy("busy", 3)
    space.cluster.cores["busy"] = 0.5
    steerer = space.start("--job", "deployment/busy", "--policy", "hpa")
    states = "SELECT count(DISTINCT replica) FROM pes WHERE state = '%s'"
    space.wait_for("a pending pod", lambda: steerer.rows(states % "waiting") == [(1,)])
    del space.cluster.room["busy"]
    space.wait_for("three pods", lambda: steerer.rows(states % "running") == [(3,)])

    pod = space.cluster.placed("busy")[0]["metadata"]["name"]
    killed = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": timestamp()}}
    container = {"name": "main", "image": "consumer", "imageID": "", "ready": True}
    status = {"containerStatuses": [{**container, "restartCount": 1, "lastState": killed}]}
    space.plane.request("PATCH", space.path("pods", f"{pod}/status", "api/v1"), {"status": status})
    space.wait_for("a failure", lambda: steerer.rows(states % "failed") == [(1,)])

    path = space.path("deployments", "busy")
    space.plane.request("DELETE", path)
    steerer.await_log("deployments/busy cannot be read")
    wait_for("no pods", lambda: not space.cluster.placed("busy"))
    space.deploy("busy", 3)
    space.plane.request("PATCH", path, {"spec": deployment("busy", 3, cpu="2")["spec"]})
    steerer.await_log("the CPU request of deployments/busy has changed")
    space.wait_for(
        "a second run", lambda: steerer.rows("SELECT count(DISTINCT run_id) FROM pes") == [(2,)]
    )
    steerer.stop()
    assert steerer.rows("SELECT status FROM runs") == [("complete",)] * 2
    figures = "SELECT value FROM summary WHERE run_id = 1 AND name = '%s'"
    assert steerer.rows(figures % "pe_failures") == [(1,)]
    assert steerer.rows(figures % "rescales") == [(0,)]


@case
def outside_the_bounds(space):
    """It is brought in, and can later go up to the bound again."""
    space.deploy("wide", 7)
    space.cluster.cores["wide"] = 0.4
    limits = ["--max-parallelism", "5", "--rescales-per-hour", "20"]
    steerer = space.start("--job", "deployment/wide", *HPA, "--apply", *limits)
    space.wait_for("few", lambda: space.replicas("wide") <= 2)
    space.cluster.cores["wide"] = 9
    space.await_replicas("wide", 5)
    steerer.stop()


@case
def partitions_and_clusters(space):
    """Fewer partitions are a gap, and more take a new run, which a deleted job does not hold up."""
    space.deploy("twice", 2)
    space.deploy("gone", 1)
    group = space.cluster.add_group("twice", lag=100, clusters=2)
    space.refused("several Kafka clusters", "--job", "deployment/twice", *KEDA)
    steerer = space.start(
        "--job", 'deploy/twice:twice{k="1"}', "--job", "deploy/gone", "--apply", *KEDA
    )
    steerer.await_log("within the tolerance")
    group.partitions = 4
    steerer.await_log("only some of the partitions")
    space.plane.request("DELETE", space.path("deployments", "gone"))
    group.partitions = 10
    steerer.await_log("'deploy/gone' is left out until it is back")
    group.lag = 5000
    space.await_replicas("twice", 10)
    space.deploy("gone", 1)
    steerer.await_log("'deploy/gone' is back")
    steerer.stop()


@case
def queries(space):
    space.deploy("asked", 2)
    space.cluster.add_group("asked", lag=160)
    steerer = space.start(
        *["--job", "deployment/asked", "--prometheus", PROMETHEUS],
        *["--query", 'lag=2 * sum(kafka_consumergroup_lag{consumergroup="$group"})'],
        *["--query", "depth=external.metrics.k8s.io/queue_depth?queue=a"],
        *["--query", "flying=custom.metrics.k8s.io/in_flight"],
    )
    sums = """SELECT name, sum(value) FROM (SELECT name, max(value) AS value FROM metrics
              WHERE name IN ('backlog', 'depth', 'flying') GROUP BY name, replica) GROUP BY name"""
    space.wait_for(
        "them", lambda: steerer.rows(sums) == [("backlog", 320), ("depth", 3), ("flying", 4000)]
    )
    steerer.stop()


def reads_with(space, **options):
    steerer = space.start("--job", f"{space.name}/deployment/open", "--duration", "1s", **options)
    assert steerer.process.wait(120) == 0
    return steerer


@case
def credentials(space):
    plane, folder = space.plane, space.folder
    space.deploy("open", 1)
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=me/O=system:masters -keyout k -out c"
    signer = ["-CA", plane.certificate, "-CAkey", plane.key]
    subprocess.run([*make.split(), *signer], cwd=folder, check=True, stderr=subprocess.DEVNULL)
    user = {"client-certificate": f"{space.name}/c"}
    user["client-key-data"] = base64.b64encode((folder / "k").read_bytes()).decode()
    reads_with(space, kubeconfig=plane.write_kubeconfig("by-certificate", user))

    # Its first token is refused, as one that has been revoked is.
    credential = json.dumps({"kind": "ExecCredential", "status": {"token": "%s"}})
    script = f"""case $KUBERNETES_EXEC_INFO in *ExecCredential*) ;; *) exit 1;; esac
                 if [ -e used ]; then t=$GOOD; else t=revoked; fi
                 touch used; printf '{credential}' $t"""
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "sh",
        "args": ["-c", script],
    }
    token = space.new_token()
    plugin["env"] = [{"name": "GOOD", "value": token}]
    steerer = reads_with(space, kubeconfig=plane.write_kubeconfig("by-plugin", {"exec": plugin}))
    assert token not in steerer.log() and token.encode() not in steerer.database.read_bytes()

    # As in a pod, whose token is replaced while it runs.
    account = folder / "secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    (account / "ca.crt").write_bytes(plane.certificate.read_bytes())
    (account / "namespace").write_text(space.name)
    (account / "token").write_text(token)
    mount = f'mount --bind {folder} /var/run && exec "$@"'
    pod = ["unshare", "--mount", "sh", "-c", mount, "sh", "env"]
    pod += ["KUBERNETES_SERVICE_HOST=127.0.0.1", f"KUBERNETES_SERVICE_PORT={API_PORT}"]
    space.cluster.cores["open"] = 0.25
    steerer = space.start("--job", "deployment/open", *HPA, "--apply", wrapper=pod)
    steerer.await_log("within the tolerance")
    (account / "token").write_text("expired")
    steerer.await_log("HTTP 401")
    (account / "token").write_text(space.new_token())
    space.cluster.cores["open"] = 0.5
    space.await_replicas("open", 2)
    steerer.stop()


@case
def refusals(space):
    space.deploy("real", 1)
    space.refused("has no Deployment 'unreal'", "--job", "deployment/unreal")
    space.refused("a DaemonSet has no scale subresource", "--job", "ds/real")
    space.refused("has no kind 'deploymnet'", "--job", "deploymnet/real")
    space.refused("are both called real", "--job", "deployment/real", "--job", "deploy/real")
    space.refused("group 'typo'", "--job", "deployment/real:typo", "--prometheus", PROMETHEUS)
    space.refused("only its lag could wake", "--job", "deployment/real", "--min-parallelism", "0")
    space.plane.kubectl("delete", "-n", space.name, "rolebinding", "spyhop-apply")
    space.refused("may not update deployments/scale", "--job", "deployment/real", "--apply")


@case
def shipped_deployment(space):
    """The server takes it under the strictest level of pod security."""
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    space.plane.request(
        "PATCH", f"/api/v1/namespaces/{space.name}", {"metadata": {"labels": labels}}
    )
    manifest = ROOT / "packaging/kubernetes/steerer.yaml"
    options = ["--dry-run=server", "--warnings-as-errors", "-o", "json"]
    applied = json.loads(space.plane.kubectl("apply", "-n", space.name, "-f", manifest, *options))
    arguments = applied["spec"]["template"]["spec"]["containers"][0]["args"][2:]
    arguments = [text.replace("$(POD_IP)", "127.0.0.1") for text in arguments]
    space.deploy("orders", 1)
    space.cluster.add_group("orders", lag=1000)
    steerer = space.start(*arguments, "--prometheus", PROMETHEUS)
    steerer.await_log('"to": 2')
    steerer.stop()


def run_case(cluster, function):
    began = time.monotonic()
    space = Namespace(cluster, function.__name__.replace("_", "-"), sys.argv[1])
    try:
        function(space)
        print(f"ok {space.name} ({time.monotonic() - began:.0f} s)", flush=True)
        return True
    except Exception:
        logs = "".join(f"-- {s.log_path.name}\n{s.log()[-2500:]}" for s in space.steerers[-2:])
        print(f"FAILED {space.name}\n{traceback.format_exc()}{logs}", flush=True)
        return False
    finally:
        for steerer in space.steerers:
            steerer.process.kill()


def main():
    isolate("prometheus")
    chosen = [function for function in CASES if function.__name__ in sys.argv[2:]] or CASES
    with ControlPlane() as plane, ThreadPoolExecutor(6) as pool:
        cluster = Cluster(plane)
        return 0 if all(list(pool.map(lambda function: run_case(cluster, function), chosen))) else 1


if __name__ == "__main__":
    sys.exit(main())
