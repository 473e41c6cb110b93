#!/usr/bin/env python3
"""Measures the CPU time and the requests that watching a Flink job of 100 vertices takes."""

import argparse
import http.client
import http.server
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from cluster import await_job, background, private_flink

VERTICES = 100
POLL_S = 15


def chain() -> str:
    middle = "".join(f'<operator name="v{i}" kind="Work" input="v{i - 1}"/>'
                     for i in range(1, VERTICES - 1))
    return f"""<scenario duration="1h"><platform metric-push="1h"/>
      <application name="Chain" recovery="resume" checkpoint="1h">
      <operator name="v0" kind="Source" rate="2/s"/>{middle}
      <operator name="out" kind="Sink" input="v{VERTICES - 2}"/></application></scenario>"""


def counting_proxy(url: str, times: list[float]) -> http.server.HTTPServer:
    """It hides the private Flink's short fetch interval, so Spyhop paces itself as by default."""
    flink = http.client.HTTPConnection(url.removeprefix("http://"))

    class Proxy(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            times.append(time.monotonic())
            flink.request("GET", self.path)
            reply = flink.getresponse()
            status, body = reply.status, reply.read()
            if self.path == "/jobmanager/config":
                body = b"[]"
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Proxy)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spyhop")
    parser.add_argument("--polls", type=int, default=6)
    options = parser.parse_args()
    seconds = options.polls * POLL_S
    times: list[float] = []

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "chain.xml").write_text(chain())
        with private_flink(options.spyhop, folder) as url, background(
                options.spyhop, "run", folder / "chain.xml", "--on", "flink", "--url", url,
                "-o", folder / "owner.db") as owner:
            job = await_job(url, "Chain", owner)
            proxy = f"http://127.0.0.1:{counting_proxy(url, times).server_port}"
            watcher = subprocess.Popen(
                [options.spyhop, "run", "--on", "flink", "--url", proxy, "--job", job, "--policy",
                 "ds2", "--duration", f"{seconds}s", "-o", folder / "watched.db"],
                stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(watcher.pid, 0)
        seen = sqlite3.connect(folder / "watched.db").execute(
            "SELECT count(*) FROM metrics WHERE name = 'busy_s'").fetchone()[0]

    share = (usage.ru_utime + usage.ru_stime) / seconds
    steady = sum(at > times[-1] - (options.polls - 2) * POLL_S for at in times)
    print(f"{share:.2%} of a core, start-up included (target 2%)")
    print(f"{steady / (options.polls - 2):.0f} requests a poll; {seen} samples stored")
    bounded = steady / (options.polls - 2) <= VERTICES + 3 * POLL_S
    return 0 if status == 0 and share < 0.02 and bounded and seen >= 2 * VERTICES else 1


if __name__ == "__main__":
    sys.exit(main())
