"""What a steerer finds around a control plane: pods that run, their metrics, and Prometheus."""

import http.client
import http.server
import itertools
import json
import os
import signal
import sqlite3
import subprocess
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from control_plane import ApiError, deployment, timestamp, wait_for

ROOT = Path(__file__).resolve().parents[2]
EXPORTER_PORT = 9308
PROMETHEUS = "http://127.0.0.1:9090"
METRICS_APIS = {
    "metrics.k8s.io/v1beta1": ["pods"],
    "external.metrics.k8s.io/v1beta1": ["queue_depth"],
    "custom.metrics.k8s.io/v1beta2": ["pods/in_flight"],
}


def get(url):
    """The status and the text; 0 if nothing answers."""
    try:
        with urllib.request.urlopen(url, timeout=30) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


class Group:
    """A consumer group with a steady rate and a lag that the test sets, of all partitions."""

    def __init__(self, partitions=8, rate=80, lag=0, clusters=1):
        self.clusters = clusters
        self.partitions, self.rate, self.lag = partitions, rate, lag
        self.began = time.time()

    def lines(self, name):
        committed = round(1e6 + (time.time() - self.began) * self.rate / self.partitions)
        for partition, cluster in itertools.product(range(self.partitions), range(self.clusters)):
            labels = f'{{consumergroup="{name}",topic="t",partition="{partition}",k="{cluster}"}}'
            yield f"kafka_consumergroup_current_offset{labels} {committed * (cluster + 1)}"
            yield f"kafka_consumergroup_lag{labels} {self.lag * (cluster + 1) / self.partitions}"


class Cluster:
    """Stands in for the kubelets, metrics-server and kafka_exporter. Prometheus is real.

    Tests set `cores` (used by all pods of a workload together) and `groups`, by name. A workload in
    `room` gets no more than so many pods placed.
    """

    def __init__(self, plane, scrape="1s", tend_s=0.5):
        self.plane = plane
        self.cores, self.groups, self.room = {}, {}, {}
        self.pods = []
        self.scrape, self.tend_s = scrape, tend_s
        threading.Thread(target=self.run_kubelet, daemon=True).start()
        plane.serve_metrics(METRICS_APIS, self.answer)
        self.serve_exporter()
        self.start_prometheus()

    def run_kubelet(self):
        while True:
            try:
                self.pods = self.plane.request("GET", "/api/v1/pods")["items"]
                for pod in self.pods:
                    self.tend(pod)
            except (ApiError, OSError, http.client.HTTPException):
                pass
            time.sleep(self.tend_s)

    def placed(self, app):
        return [
            pod
            for pod in self.pods
            if pod["metadata"]["labels"]["app"] == app
            and "nodeName" in pod["spec"]
            and "deletionTimestamp" not in pod["metadata"]
        ]

    def tend(self, pod):
        metadata = pod["metadata"]
        app = metadata["labels"]["app"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if "deletionTimestamp" in metadata:
            self.plane.request("DELETE", path, {"gracePeriodSeconds": 0})
        elif "nodeName" not in pod["spec"] and len(self.placed(app)) < self.room.get(app, 1000):
            binding = {"metadata": {"name": metadata["name"]}, "target": {"name": "node"}}
            self.plane.request("POST", f"{path}/binding", binding)
            pod["spec"]["nodeName"] = "node"
        if "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
            ready = {"type": "Ready", "status": "True", "lastTransitionTime": timestamp()}
            status = {"phase": "Running", "conditions": [ready]}
            self.plane.request("PATCH", f"{path}/status", {"status": status})

    def answer(self, path, query):
        selector = query.get("labelSelector", "")
        app = selector.removeprefix("app=")
        names = [pod["metadata"]["name"] for pod in self.placed(app)]
        now = timestamp()
        if path.endswith("/queue_depth"):
            items = [{"value": "1500m", "timestamp": now}] * (2 if selector == "queue=a" else 5)
        elif path.endswith("/in_flight"):
            items = [
                {"describedObject": {"name": n}, "value": "2k", "timestamp": now} for n in names
            ]
        elif app in self.cores:
            half = {"usage": {"cpu": f"{round(self.cores[app] * 5e8 / max(len(names), 1))}n"}}
            items = [
                {"metadata": {"name": name}, "timestamp": now, "containers": [half, half]}
                for name in names
            ]
        else:
            items = []
        return {"items": items}

    def serve_exporter(self):
        groups = self.groups

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                lines = [line for name, group in list(groups.items()) for line in group.lines(name)]
                self.send_response(200)
                self.send_header("Content-Type", "text/plain; version=0.0.4")
                self.end_headers()
                self.wfile.write("".join(f"{line}\n" for line in lines).encode())

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", EXPORTER_PORT), Handler)
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def start_prometheus(self, *flags):
        targets = [{"targets": [f"127.0.0.1:{EXPORTER_PORT}"]}]
        config = self.plane.folder / "prometheus.yml"
        scrape = {"job_name": "kafka", "scrape_interval": self.scrape, "static_configs": targets}
        config.write_text(json.dumps({"scrape_configs": [scrape]}))
        self.plane.spawn(
            "prometheus",
            ["prometheus", f"--config.file={config}", "--web.listen-address=127.0.0.1:9090"]
            + [f"--storage.tsdb.path={self.plane.folder / 'tsdb'}", *flags],
        )
        wait_for("Prometheus", lambda: get(f"{PROMETHEUS}/-/ready")[0] == 200)

    def add_group(self, name, **settings):
        self.groups[name] = Group(**settings)
        query = urllib.parse.quote(
            f'count_over_time(kafka_consumergroup_lag{{consumergroup="{name}"}}[1m]) > 1'
        )
        wait_for(name, lambda: name in get(f"{PROMETHEUS}/api/v1/query?query={query}")[1])
        return self.groups[name]


class Namespace:
    """One with the shipped roles, whose steerers have the service account's token."""

    def __init__(self, cluster, name, spyhop):
        self.cluster, self.plane, self.name, self.spyhop = cluster, cluster.plane, name, spyhop
        self.folder = self.plane.folder / name
        self.folder.mkdir()
        self.steerers = []
        self.plane.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        self.plane.kubectl("apply", "-n", name, "-f", ROOT / "packaging/kubernetes/roles.yaml")
        self.kubeconfig = self.plane.write_kubeconfig(name, {"token": self.new_token()})

    def new_token(self):
        path = f"/api/v1/namespaces/{self.name}/serviceaccounts/spyhop/token"
        return self.plane.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"][
            "token"
        ]

    def path(self, plural, name="", api="apis/apps/v1"):
        return f"/{api}/namespaces/{self.name}/{plural}/{name}".rstrip("/")

    def deploy(self, name, replicas, kind="Deployment"):
        self.plane.request(
            "POST", self.path(f"{kind.lower()}s"), deployment(name, replicas, kind=kind)
        )
        wanted = min(replicas, self.cluster.room.get(name, replicas))
        self.await_status(name, "readyReplicas", wanted, f"{kind.lower()}s")

    def await_status(self, name, field, value, plural="deployments"):
        def status():
            return self.plane.request("GET", self.path(plural, name))["status"]

        wait_for(f"{name}: {value} {field}", lambda: status().get(field, 0) == value)

    def replicas(self, name, plural="deployments"):
        return self.plane.request("GET", self.path(plural, name))["spec"]["replicas"]

    def await_replicas(self, name, count, plural="deployments"):
        self.wait_for(f"{name} at {count}", lambda: self.replicas(name, plural) == count)

    def wait_for(self, what, condition):
        def holds():
            assert any(steerer.process.poll() is None for steerer in self.steerers), "none is left"
            return condition()

        wait_for(what, holds)

    def start(self, *arguments, **options):
        self.steerers.append(Steerer(self, f"s{len(self.steerers)}", arguments, **options))
        return self.steerers[-1]

    def refused(self, words, *arguments, **options):
        steerer = self.start(*arguments, **options)
        assert steerer.process.wait(120) == 2 and words in steerer.log(), steerer.log()


class Steerer:
    """`spyhop run --on kubernetes`, by default at a pace of one second."""

    def __init__(self, namespace, name, arguments, kubeconfig=None, pace="1s", wrapper=()):
        self.database = namespace.folder / f"{name}.db"
        self.log_path = namespace.folder / f"{name}.log"
        command = [*wrapper, namespace.spyhop, "run", "--on", "kubernetes", "-o", self.database]
        if not wrapper:
            command += ["--kubeconfig", kubeconfig or namespace.kubeconfig]
            command += ["--namespace", namespace.name]
        if pace:
            command += [
                "--set",
                f"platform.metric-push={pace}",
                "--set",
                f"orchestrator.poll={pace}",
            ]
        with open(self.log_path, "w") as log:
            self.process = subprocess.Popen(
                [*command, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=namespace.folder,
                env={**os.environ, "HOME": str(namespace.folder), "KUBECONFIG": ""},
            )

    def log(self):
        return self.log_path.read_text()

    def await_log(self, words, times=1):
        def says():
            ended = self.process.poll() is not None
            found = self.log().count(words) >= times
            assert found or not ended, f"it ended without '{words}'"
            return found

        wait_for(f"'{words}' in its log", says)

    def rows(self, sql):
        try:
            with sqlite3.connect(f"file:{self.database}?mode=ro", uri=True, timeout=60) as database:
                return database.execute(sql).fetchall()
        except sqlite3.OperationalError:
            return []

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(120) == 0 and "A signal has ended the run" in self.log()

    def get(self, path):
        self.await_log("Watch it at")
        return get(self.log().split("Watch it at ")[-1].split()[0] + path)
