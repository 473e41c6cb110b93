#!/usr/bin/env python3
"""Attaches to a SQL job on each supported Flink, rescales it, and makes its twin.

Usage: versions.py SPYHOP [VERSION...]. The distributions come from conda-forge.
"""

import contextlib
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator

from cluster import HERE, ask, background, operator_name

VERSIONS = ["1.18.1", "1.19.0", "1.20.1", "2.1.0", "2.2.0"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "spyhop"
OPENS = [
    f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in ("java.lang", "java.util", "java.time")
]
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", *OPENS]
ROWS_PER_S = 100


def install(version: str) -> Path:
    prefix = CACHE / f"flink-libraries-{version}"
    if not prefix.exists():
        command = (
            "micromamba create --yes --quiet --override-channels --channel conda-forge --no-deps"
        )
        package = f"apache-flink-libraries={version}"
        subprocess.run([*command.split(), "--prefix", str(prefix), package], check=True)
    return next(prefix.rglob("flink-dist*.jar")).parent


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextlib.contextmanager
def flink(jars: Path, folder: Path) -> Iterator[int]:
    """Gives the port of its REST API."""
    port = free_port()
    settings = {
        "rest.port": port,
        "jobmanager.rpc.port": free_port(),
        "jobmanager.scheduler": "adaptive",
        "jobmanager.adaptive-scheduler.scaling-interval.min": "1s",
        "jobmanager.adaptive-scheduler.resource-stabilization-timeout": "1s",
        "metrics.fetcher.update-interval": 500,
        "io.tmp.dirs": folder,
        "taskmanager.numberOfTaskSlots": 2,
        "taskmanager.cpu.cores": 1,
    }
    for key in (
        "rest.address",
        "rest.bind-address",
        "jobmanager.rpc.address",
        "jobmanager.bind-host",
        "taskmanager.host",
        "taskmanager.bind-host",
    ):
        settings[key] = "127.0.0.1"
    for key in (
        "task.heap.size",
        "task.off-heap.size",
        "framework.heap.size",
        "framework.off-heap.size",
        "managed.size",
        "network.min",
        "network.max",
        "jvm-metaspace.size",
        "jvm-overhead.min",
        "jvm-overhead.max",
    ):
        settings[f"taskmanager.memory.{key}"] = "128m"
    for name in ("flink-conf.yaml", "config.yaml"):
        (folder / name).write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))

    start = [*JAVA, "-cp", f"{jars}/*"]
    manager = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"
    worker = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"
    with background(*start, manager, "-c", folder) as job_manager, \
            background(*start, worker, "-c", folder):
        await_true(lambda: job_manager.poll() is not None
                   or ask(f"http://127.0.0.1:{port}/overview")["slots-total"])
        if job_manager.returncode is not None:
            raise SystemExit(f"the JobManager in {jars} did not start")
        yield port


def await_true(condition: Callable[[], object]) -> None:
    for _ in range(600):
        with contextlib.suppress(OSError, sqlite3.OperationalError):
            if condition():
                return
        time.sleep(0.5)
    raise SystemExit("a step took over five minutes")


def first_cell(database: Path, sql: str) -> object:
    with contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        return connection.execute(sql).fetchone()[0]


def check(spyhop: str, version: str, folder: Path) -> bool:
    jars = install(version)
    database, twin = folder / "results.db", folder / "twin.xml"
    with flink(jars, folder) as port:
        url = f"http://127.0.0.1:{port}"
        job = HERE.parent.parent / "tests/flink/SqlJob.java"
        subprocess.run([*JAVA, "-cp", f"{jars}/*", str(job), str(port)], check=True)
        await_true(lambda: ask(f"{url}/jobs/overview")["jobs"][0]["tasks"]["finished"])
        join = operator_name(url, "Shops", "Join")
        options = (
            f"--job Shops --apply --policy schedule --param plan=20s=2 --param operator={join}"
        )
        with background(
            spyhop,
            "run",
            "--on",
            "flink",
            "--url",
            url,
            "-o",
            database,
            "--set",
            "platform.metric-push=2s",
            *options.split(),
        ):
            rescaled = "SELECT count(*) >= 20 FROM metrics WHERE replica = 1 AND name = 'tuples_in'"
            await_true(lambda: first_cell(database, rescaled))

    subprocess.run([spyhop, "twin", database, "-o", twin], check=True, stdout=subprocess.DEVNULL)
    subprocess.run([spyhop, "sim", twin, "-o", database], check=True, stdout=subprocess.DEVNULL)
    rate = first_cell(
        database,
        """SELECT value / (duration_s - warmup_s) FROM summary JOIN runs USING (run_id)
                                   WHERE run_id = 2 AND name = 'tuples_offered'""",
    )
    assert isinstance(rate, float)
    print(
        f"Flink {version}: rescaled; its twin is offered {rate:.0f} rows a second, of {ROWS_PER_S}",
        flush=True,
    )
    return abs(rate / ROWS_PER_S - 1) < 0.1


def main() -> int:
    passed = True
    for version in sys.argv[2:] or VERSIONS:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["XDG_STATE_HOME"] = folder
            os.environ["FLINK_PLUGINS_DIR"] = f"{folder}/plugins"  # else it is ./plugins
            passed &= check(os.path.abspath(sys.argv[1]), version, Path(folder))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
