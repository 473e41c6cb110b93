"""What a real API server rarely does, and the reading of kubeconfig files, against a stand-in.

Usage: fake_server.py SPYHOP
"""

import http.server
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import unittest
import urllib.parse
from pathlib import Path

SPYHOP = os.path.abspath(sys.argv.pop(1))
SCALE = "/apis/apps/v1/namespaces/shop/deployments/orders/scale"
PODS = "/api/v1/namespaces/shop/pods"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/shop/leases"
KUBECONFIG = """
current-context: here
contexts: [{name: here, context: {cluster: one, user: me, namespace: shop}}]
clusters: [{name: one, cluster: {server: "%s"}}]
users: [{name: me, user: {token: sesame}}]
"""


def pod(number):
    return {
        "metadata": {"name": f"p{number}", "creationTimestamp": "2020-01-01T00:00:00Z"},
        "spec": {"nodeName": "n", "containers": [{"resources": {"requests": {"cpu": "4"}}}]},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def serve(self):
        url = urllib.parse.urlsplit(self.path)
        text = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(urllib.parse.parse_qsl(url.query))
        self.server.requests.append((time.monotonic(), self.command, url.path))
        if self.headers.get("Authorization") != "Bearer sesame":
            status, body = 401, {}
        else:
            status, body = self.server.answer(
                self.command, url.path, query, json.loads(text or "0")
            )
        reply = json.dumps(body).encode()
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "2")
        if status == 302:
            self.send_header("Location", "/sign-in?secret=1")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = serve

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    """`faults` has statuses for the next requests of a method and path; None lets one through."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.replicas, self.page, self.lease = 3, 1000, None
        self.requests, self.faults, self.budgets = [], {}, []
        self.after_fault = lambda: None

    def handle_error(self, *_):
        pass

    def answer(self, method, path, query, body):
        if self.faults.get((method, path)) and (status := self.faults[method, path].pop(0)):
            self.after_fault()
            return status, {"kind": "Status", "message": "planted"}
        if path == "/apis":
            return 200, {"groups": [{"name": "apps", "preferredVersion": {"version": "v1"}}]}
        if path == "/apis/apps/v1":
            names = ["deployments", "deployments/scale"]
            return 200, {"resources": [{"name": name, "kind": "Deployment"} for name in names]}
        if path == SCALE:
            if method == "PUT":
                self.replicas = body["spec"]["replicas"]
                self.budgets.append(self.lease["metadata"]["annotations"]["spyhop-rescales"])
            return 200, {"spec": {"replicas": self.replicas}, "status": {"selector": "app=orders"}}
        if path == PODS:
            first = int(query.get("continue", 0))
            last = min(first + self.page, self.replicas)
            metadata = {"continue": str(last)} if last < self.replicas else {}
            return 200, {"metadata": metadata, "items": [pod(i) for i in range(first, last)]}
        if path.startswith(LEASES) and method != "GET":
            self.lease = body
            body["metadata"]["resourceVersion"] = str(len(self.requests))
        if path.startswith(LEASES) and self.lease:
            return 200, self.lease
        return (200, {"items": []}) if "/autoscaling/" in path else (404, {})


class Case(unittest.TestCase):
    def setUp(self):
        self.server = Server()
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.config = KUBECONFIG % f"http://127.0.0.1:{self.server.server_port}"
        (self.folder / "config").write_text(self.config)
        self.environment = {**os.environ, "KUBECONFIG": "config", "no_proxy": "127.0.0.1"}
        self.environment.pop("KUBERNETES_SERVICE_HOST", None)

    def start(self, *arguments):
        return subprocess.Popen(
            [SPYHOP, "run", "--on", "kubernetes", "--job", "deployment/orders", *arguments],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run_briefly(self, status, *arguments):
        with self.start("--duration", "10ms", *arguments) as process:
            said = process.stderr.read()
        self.assertEqual(process.returncode, status, said)
        return said

    def rescale(self, to):
        """The line with the outcome."""
        with self.start("--policy", "schedule", "--param", f"plan=0s={to}", "--apply") as process:
            lines = []
            for line in process.stderr:
                lines.append(line)
                if " action 2 " in line:
                    process.terminate()
            outcome = [line for line in lines if " action 2 " in line]
        self.assertEqual((process.returncode, len(outcome)), (0, 1), lines)
        return outcome[0]

    def times_of(self, method, path):
        return [request[0] for request in self.server.requests if request[1:] == (method, path)]

    def test_conflicts_are_retried_and_count_once(self):
        self.server.faults["PUT", SCALE] = [409] * 7
        self.assertIn("done", self.rescale(5))
        self.assertEqual(self.server.replicas, 5)
        self.assertRegex(self.server.budgets[0], r"^\d{13}$")

    def test_a_conflict_with_another_rescale_is_not_retried(self):
        self.server.faults["PUT", SCALE] = [409]
        self.server.after_fault = lambda: setattr(self.server, "replicas", 9)
        self.assertIn("someone else", self.rescale(5))
        self.assertEqual(self.server.replicas, 9)

    def test_throttling_is_waited_out(self):
        self.server.faults["PUT", SCALE] = [429]
        self.assertIn("done", self.rescale(5))
        throttled = self.times_of("PUT", SCALE)[0]
        later = [request[0] for request in self.server.requests if request[0] > throttled]
        self.assertGreaterEqual(later[0] - throttled, 2)

    def test_a_denied_rescale_fails(self):
        self.server.faults["PUT", SCALE] = [403]
        self.assertRegex(self.rescale(5), "failed.*403 planted")

    def test_a_lease_that_cannot_be_renewed_stops_the_write(self):
        self.server.faults["PUT", f"{LEASES}/spyhop.deployments.orders"] = [409] * 100
        self.assertIn("another steerer has taken", self.rescale(5))
        self.assertEqual(self.times_of("PUT", SCALE), [])

    def test_an_expired_listing_begins_again(self):
        self.server.replicas, self.server.page = 300, 70
        self.server.faults["GET", PODS] = [None, None, 410] + [None] * 6 + [410]
        self.assertIn("done", self.rescale(301))
        with sqlite3.connect(self.folder / "results.db") as database:
            running = "SELECT count(DISTINCT replica) FROM pes WHERE state = 'running'"
            self.assertEqual(database.execute(running).fetchall(), [(301,)])

    def test_a_redirect_is_explained(self):
        self.server.faults["GET", "/apis"] = [302]
        said = self.run_briefly(2)
        self.assertRegex(said, "a redirect to http://.*/sign-in; redirects are not followed")

    def test_the_first_file_wins(self):
        (self.folder / "a").mkdir()
        (self.folder / "a/token").write_text("sesame\n")
        (self.folder / "a/first").write_text("users: [{name: me, user: {tokenFile: token}}]")
        (self.folder / "config").write_text(self.config.replace("sesame", "wrong"))
        self.assertIn("HTTP 401", self.run_briefly(2))
        self.environment["KUBECONFIG"] = "missing:a/first:config"
        self.run_briefly(0)

    def test_bad_kubeconfigs(self):
        plugin = "exec: {apiVersion: v, command: sh, args: [-c, '%s']}"
        for old, new, words in [
            ("user: me,", "user: you,", "config:3: there is no user 'you'; use one of 'me'"),
            ("current-context: here", "", "no current-context; choose one with --context"),
            ("token: sesame", "auth-provider: {name: gcp}", "config:5: Spyhop does not support"),
            ("token: sesame", "token: sesame, as: admin", "does not support `as`"),
            ("token: sesame", plugin % "exit 3", "the exec plugin sh failed"),
            ("token: sesame", plugin % "echo sesame", "printed no ExecCredential"),
            ("clusters: [", "clusters: [[", "config:5: "),
        ]:
            (self.folder / "config").write_text(self.config.replace(old, new))
            self.assertIn(words, self.run_briefly(2))
        self.environment["KUBECONFIG"] = "missing"
        self.assertIn("this is no pod", self.run_briefly(2))

    def test_secrets_reach_no_child(self):
        credential = '{"status": {"token": "sesame"}}'
        script = f"echo $SPYHOP_FLINK_TOKEN$SPYHOP_PROMETHEUS_PASSWORD >seen; echo '{credential}'"
        plugin = {"apiVersion": "v", "command": "sh", "args": ["-c", script]}
        config = self.config.replace("token: sesame", f"exec: {json.dumps(plugin)}")
        (self.folder / "config").write_text(config)
        self.environment.update(SPYHOP_FLINK_TOKEN="a", SPYHOP_PROMETHEUS_PASSWORD="b")
        self.run_briefly(0)
        self.assertEqual((self.folder / "seen").read_text(), "\n")


if __name__ == "__main__":
    unittest.main()
