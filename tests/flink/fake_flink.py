"""A fake JobManager, to give the bad replies that a real one will not give on demand.

Its job reads 100 records a second and falls behind by 20 more, and its sink is busy half of the
time. Each request is answered as the file `mode` says, and noted in the file `requests`. With the
argument `tls` it uses `server.pem`. It ends when its standard input does.
"""

import http.server
import json
import ssl
import sys
import threading
import time
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

JOB, SOURCE, SINK = "a" * 32, "b" * 32, "c" * 32
SUCCESSOR = "d" * 32
NAMES = {SOURCE: "Source: in", SINK: "Sink: out"}
BEGAN = time.time() - 3600
ERRORS = {
    "401": (401, "Bad credentials: {authorization}"),
    "404": (404, f"org.apache.flink.runtime.rest.NotFoundException: Job {JOB} not found"),
    "503": (503, "Service temporarily unavailable due to an ongoing leader election."),
}
NOT_ADAPTIVE = (
    "<Exception on server side:\njava.lang.UnsupportedOperationException: The DefaultScheduler "
    "does not support changing the parallelism without a job restart.\n\tat org.apache.flink\n")


def subtask(vertex: str, age_ms: int, mode: str) -> dict[str, Any]:
    """In the mode `idle` the sink's idle time is counted as by Flink 1.19."""
    busy, idle = (0, 1.2 * age_ms) if (mode, vertex) == ("idle", SINK) else (age_ms / 2, age_ms / 2)
    return {"subtask": 0, "status": "RUNNING", "start-time": int(BEGAN * 1000),
            "taskmanager-id": "tm", "status-duration": {"RUNNING": (time.time() - BEGAN) * 1000},
            "metrics": {"read-records": 0 if vertex == SOURCE else age_ms / 10, "read-bytes": 0,
                        "write-records": age_ms / 10 if vertex == SOURCE else 0, "write-bytes": 0,
                        "write-records-complete": True, "accumulated-backpressured-time": 0,
                        "accumulated-busy-time": busy, "accumulated-idle-time": idle}}


def replies(mode: str, query: str) -> dict[str, Any]:
    age_ms = 3_600_000 if mode == "stale" else int((time.time() - BEGAN) * 1000)
    gauges = {"0.Source__in.pendingRecords": age_ms / 50, "0.Source__in.numRecordsOut": age_ms / 10,
              "0.numRecordsOut": age_ms / 10,
              "0.accumulateBusyTimeMs": age_ms / 2, "0.accumulateIdleTimeMs": age_ms / 2}
    if mode == "long":
        gauges.update({f"0.{'注' * 78}{i}.pendingRecords": age_ms / 50 for i in range(9)})
    asked = parse_qs(query).get("get", [""])[0].split(",")
    state = {"failed": "FAILED", "cancelled": "CANCELED"}.get(mode, "RUNNING")
    job = {"jid": SUCCESSOR if mode.startswith("upgraded") else JOB,
           "name": "Orders", "state": state, "end-time": -1,
           "last-modification": BEGAN * 1000 + 2000}
    bounds = {"parallelism": {"lowerBound": 1, "upperBound": 7 if mode == "foreign" else 1}}
    # In this mode the sink has a second replica, and loses it as soon as a rescale is asked for.
    sinks = 2 if mode == "shrinking" and "PUT" not in Path("requests").read_text() else 1
    managers = ["tm", "spare"] if mode == "spare" else ["tm"]
    widths = {SOURCE: 1, SINK: sinks}
    return {
        "/config": {"flink-version": "1.17.2" if mode == "old" else "2.1.0"},
        "/jobmanager/config": [
            {"key": "metrics.fetcher.update-interval", "value": "10 ms"},
            {"key": mode if mode.endswith("enabled") else "other", "value": "true"}],
        "/jobmanager/metrics": [],
        "/overview": {"taskmanagers": len(managers)},
        "/taskmanagers": {"taskmanagers": [{"id": name} for name in managers]},
        "/jobs/overview": {"jobs": [{**job, "tasks": {"running": 2, "finished": 0, "total": 2}}]},
        f"/jobs/{JOB}": {
            **job, "now": time.time() * 1000, "timestamps": {"RUNNING": BEGAN * 1000},
            "vertices": [{"id": key, "name": name, "parallelism": widths[key],
                          "maxParallelism": 128, "tasks": {"RUNNING": widths[key], "FINISHED": 0}}
                         for key, name in NAMES.items()],
            "plan": {"name": "Orders", "nodes": [
                {"id": SINK, "parallelism": sinks, "inputs": [{"id": SOURCE}]},
                {"id": SOURCE, "parallelism": 1}]}},
        f"/jobs/{JOB}/checkpoints/config": {"interval": 60000, "unaligned_checkpoints": False},
        f"/jobs/{JOB}/exceptions": {"exceptionHistory": {"entries": []}},
        f"/jobs/{JOB}/resource-requirements": {SOURCE: bounds, SINK: bounds},
        f"/jobs/{JOB}/vertices/{SOURCE}": {"subtasks": [subtask(SOURCE, age_ms, mode)]},
        f"/jobs/{JOB}/vertices/{SINK}": {"subtasks": [subtask(SINK, age_ms, mode)] * sinks},
        f"/jobs/{JOB}/vertices/{SOURCE}/subtasks/metrics": [{"id": name[2:]} for name in gauges],
        f"/jobs/{JOB}/vertices/{SOURCE}/metrics": [
            {"id": name, "value": str(gauges[name])} for name in asked if name in gauges],
    }


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def choose(self, mode: str, authorization: str) -> tuple[int, str]:
        url = urlsplit(self.path)
        if mode in ERRORS and (mode != "404" or JOB in url.path):
            status, text = ERRORS[mode]
            return status, json.dumps({"errors": [text.format(authorization=authorization)]})
        if mode == "static" and url.path.endswith("requirements"):
            return 500, json.dumps({"errors": ["Internal server error.", NOT_ADAPTIVE]})
        if mode == "html":
            return 200, "<html>Sign in</html>"
        if len(self.requestline) > 4096:
            return 400, json.dumps({"errors": ["An HTTP line is larger than 4096 bytes."]})
        if mode.startswith("upgraded") and JOB in url.path:
            return 404, "{}"
        other_sink = "e" * 32 if mode == "upgraded-graph" else SINK
        path = url.path.replace(SUCCESSOR, JOB).replace(other_sink, SINK)
        return 200, json.dumps(replies(mode, url.query)[path]).replace(SINK, other_sink)

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        authorization = self.headers.get("Authorization", "")
        with open("requests", "a") as requests:
            print(self.command, self.path, authorization, body, file=requests)
        while (mode := Path("mode").read_text()) == "hang":
            time.sleep(0.02)
        if mode == "drop":
            self.close_connection = True
            return

        status, text = self.choose(mode, authorization)
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    do_PUT = do_PATCH = do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if sys.argv[1:] == ["tls"]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("server.pem", "server.key")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
