"""A real Kubernetes control plane on loopback, in a network namespace of its own.

    isolate()
    with ControlPlane() as plane:
        plane.request("POST", "/apis/apps/v1/namespaces/default/deployments", deployment("a", 2))

The programs are in $KUBERNETES_BIN, which scripts/install-kubernetes prints. No kubelet runs.
"""

import http.client
import http.server
import json
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
from datetime import datetime, timezone
from pathlib import Path

SKIPPED = 77
API_PORT = 6443
METRICS_PORT = 6444
ADMIN_TOKEN = "admin-token"
WORKLOAD_CONTROLLERS = "deployment,replicaset,statefulset,serviceaccount,garbagecollector,namespace"


def skip(reason):
    print(f"skipped: {reason}", file=sys.stderr)
    sys.exit(SKIPPED)


def isolate(*commands):
    """Starts this program again in private namespaces, with which all its children end."""
    if os.getpid() == 1:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]
        return
    if not Path(os.environ.get("KUBERNETES_BIN", ""), "kube-apiserver").is_file():
        skip("KUBERNETES_BIN is not set to what scripts/install-kubernetes prints")
    for command in ("etcd", "openssl", "ip", "unshare", *commands):
        if shutil.which(command) is None:
            skip(f"{command} is not installed")
    unshare = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    if subprocess.run([*unshare, "true"], stderr=subprocess.DEVNULL).returncode != 0:
        skip("a network namespace needs root")
    os.execvp("unshare", [*unshare, sys.executable, *sys.argv])


def wait_for(what, condition, seconds=120):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what}: not within {seconds} s"
        time.sleep(0.1)
    return value


def timestamp(seconds=None):
    moment = datetime.fromtimestamp(time.time() if seconds is None else seconds, timezone.utc)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def deployment(name, replicas, cpu="500m", kind="Deployment"):
    labels = {"app": name}
    container = {"name": "main", "image": "consumer", "resources": {"requests": {"cpu": cpu}}}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


class ApiError(Exception):
    def __init__(self, status, text):
        super().__init__(f"HTTP {status}: {text}")
        self.status = status


class ControlPlane:
    """etcd, the API server and the controller manager. `processes` has them by name."""

    def __init__(self, controllers=WORKLOAD_CONTROLLERS, manager_flags=(), server_flags=()):
        self.scratch = tempfile.TemporaryDirectory(prefix="spyhop-kubernetes-")
        self.folder = Path(self.scratch.name)
        self.programs = Path(os.environ["KUBERNETES_BIN"])
        self.certificate = self.folder / "tls.crt"
        self.key = self.folder / "tls.key"
        self.controllers = controllers
        self.manager_flags = manager_flags
        self.server_flags = server_flags
        self.processes = {}
        self.connections = threading.local()

    def __enter__(self):
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
            + ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
            + ["-keyout", self.key, "-out", self.certificate],
            check=True,
            stderr=subprocess.DEVNULL,
        )
        self.tls = ssl.create_default_context(cafile=self.certificate)
        (self.folder / "tokens").write_text(f"{ADMIN_TOKEN},admin,1,system:masters\n")
        self.kubeconfig = self.write_kubeconfig("admin", {"token": ADMIN_TOKEN})
        self.spawn("etcd", ["etcd", "--data-dir", self.folder / "etcd", "--unsafe-no-fsync"])
        self.start_server()
        self.spawn(
            "manager",
            [self.programs / "kube-controller-manager", f"--kubeconfig={self.kubeconfig}"]
            + ["--bind-address=127.0.0.1", "--secure-port=0", "--leader-elect=false"]
            + ["--kube-api-qps=500", "--kube-api-burst=1000", f"--controllers={self.controllers}"]
            + list(self.manager_flags),
        )
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        wait_for("the controllers", lambda: self.find(account))
        return self

    def __exit__(self, kind, *_):
        for name, process in self.processes.items():
            process.kill()
            process.wait()
            if kind is not None:
                lines = (self.folder / f"{name}.log").read_text().splitlines()
                print(f"== {name}", *lines[-8:], sep="\n", file=sys.stderr)
        self.scratch.cleanup()

    def spawn(self, name, command, **options):
        """Starts a process that ends with the control plane, and whose output is in NAME.log."""
        with open(self.folder / f"{name}.log", "a") as log:
            self.processes[name] = subprocess.Popen(command, stdout=log, stderr=log, **options)
        return self.processes[name]

    def start_server(self):
        flags = {
            "etcd-servers": "http://127.0.0.1:2379",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": API_PORT,
            "feature-gates": "WatchList=false",
            "endpoint-reconciler-type": "none",
            "tls-cert-file": self.certificate,
            "tls-private-key-file": self.key,
            "client-ca-file": self.certificate,
            "cert-dir": self.folder,
            "token-auth-file": self.folder / "tokens",
            "authorization-mode": "RBAC",
            "service-cluster-ip-range": "127.1.0.0/24",
            "service-account-issuer": "https://localhost",
            "service-account-key-file": self.key,
            "service-account-signing-key-file": self.key,
        }
        options = [f"--{name}={value}" for name, value in flags.items()]
        self.spawn("server", [self.programs / "kube-apiserver", *options, *self.server_flags])
        wait_for("the API server", lambda: self.find("/api/v1/namespaces/default"))

    def write_kubeconfig(self, name, user):
        cluster = {
            "server": f"https://127.0.0.1:{API_PORT}",
            "certificate-authority": self.certificate.name,
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
            "current-context": "test",
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def request(self, method, path, body=None):
        """The reply's JSON. A PATCH is a merge patch."""
        if getattr(self.connections, "open", None) is None:
            self.connections.open = http.client.HTTPSConnection(
                "127.0.0.1", API_PORT, context=self.tls, timeout=60
            )
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {ADMIN_TOKEN}", "Content-Type": kind}
        connection, self.connections.open = self.connections.open, None
        connection.request(method, path, None if body is None else json.dumps(body), headers)
        reply = connection.getresponse()
        text = reply.read().decode()
        self.connections.open = connection
        if reply.status >= 300:
            raise ApiError(reply.status, text)
        return json.loads(text)

    def find(self, path):
        """The object, or None if it cannot be had now."""
        try:
            return self.request("GET", path)
        except (ApiError, OSError, http.client.HTTPException):
            return None

    def kubectl(self, *arguments, text=None):
        command = [self.programs / "kubectl", f"--kubeconfig={self.kubeconfig}"]
        command += [f"--cache-dir={self.folder / 'cache'}", *arguments]
        return subprocess.check_output(command, input=text, text=True)

    def serve_metrics(self, resources, answer, update=None):
        """Stands in for metrics-server and its like, behind the real aggregation layer.

        `resources` has names by API version: {"metrics.k8s.io/v1beta1": ["pods"]}.
        `answer(path, query)` gives the JSON of a reply, or None for 404, and so does
        `update(path, body)` for a PUT.
        """

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            wbufsize = -1

            def do_GET(self):
                url = urllib.parse.urlsplit(self.path)
                version = url.path.removeprefix("/apis/")
                if version in resources:
                    self.reply(resource_list(version, resources[version]))
                else:
                    self.reply(answer(url.path, dict(urllib.parse.parse_qsl(url.query))))

            def do_PUT(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.reply(update(urllib.parse.urlsplit(self.path).path, body))

            def reply(self, body):
                text = json.dumps(body).encode()
                self.send_response(404 if body is None else 200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

            def log_message(self, *_):
                pass

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.certificate, self.key)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", METRICS_PORT), Handler)
        server.socket.listen(256)
        server.socket = tls.wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, daemon=True).start()

        spec = {"type": "ExternalName", "externalName": "localhost"}
        service = {"metadata": {"name": "metrics"}, "spec": spec}
        self.request("POST", "/api/v1/namespaces/default/services", service)
        for api in resources:
            group, version = api.split("/")
            spec = {
                "group": group,
                "version": version,
                "service": {"namespace": "default", "name": "metrics", "port": METRICS_PORT},
                "insecureSkipTLSVerify": True,
                "groupPriorityMinimum": 100,
                "versionPriority": 100,
            }
            body = {"metadata": {"name": f"{version}.{group}"}, "spec": spec}
            self.request("POST", "/apis/apiregistration.k8s.io/v1/apiservices", body)
        for api in resources:
            wait_for(api, lambda: self.find(f"/apis/{api}"))


def resource_list(version, names):
    resources = [
        {"name": name, "singularName": "", "namespaced": True, "kind": "Metric", "verbs": ["list"]}
        for name in names
    ]
    for resource in resources:
        if resource["name"].endswith("/scale"):
            resource.update(kind="Scale", group="autoscaling", version="v1")
        elif resource["name"] + "/scale" in names:
            resource.update(kind="Workload", singularName="workload")
    return {
        "kind": "APIResourceList",
        "apiVersion": "v1",
        "groupVersion": version,
        "resources": resources,
    }
