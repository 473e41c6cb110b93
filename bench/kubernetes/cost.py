#!/usr/bin/env python3
"""What steering forty Deployments of five pods and 12 partitions costs, at the default pace.

Usage: cost.py SPYHOP [SECONDS]
"""

import importlib
import os
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/kubernetes"))
control_plane = importlib.import_module("control_plane")
stand_ins = importlib.import_module("cluster")

JOBS = [f"job-{number}" for number in range(40)]
MAX_CORES = 0.05
MAX_MIB = 100


def family(pid: int) -> list[int]:
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid] + [int(child) for task in tasks for child in task.read_text().split()]


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def main() -> int:
    control_plane.isolate("prometheus")
    seconds = float(sys.argv[2]) if len(sys.argv) > 2 else 180
    with control_plane.ControlPlane() as plane:
        cluster = stand_ins.Cluster(plane, scrape="15s", tend_s=5)
        space = stand_ins.Namespace(cluster, "shop", os.path.abspath(sys.argv[1]))
        for job in JOBS:
            plane.request("POST", space.path("deployments"), control_plane.deployment(job, 5))
            cluster.groups[job] = stand_ins.Group(partitions=12, lag=480)
            cluster.cores[job] = 1
        space.await_status(JOBS[-1], "readyReplicas", 5)
        cluster.add_group(JOBS[0], partitions=12, lag=480)

        arguments = [word for job in JOBS for word in ("--job", f"deployment/{job}")]
        arguments += ["--prometheus", stand_ins.PROMETHEUS, "--apply", "--watch"]
        steerer = space.start(*arguments, "--policy=keda", "--param=lagThreshold=100", pace=None)
        steerer.await_log("within the tolerance", len(JOBS))
        pids = family(steerer.process.pid)
        before = sum(map(cpu_s, pids))
        time.sleep(seconds)
        cores = (sum(map(cpu_s, pids)) - before) / seconds
        mib = sum(map(peak_mib, pids))
        assert steerer.get("metrics")[1].count("spyhop_job_backlog{") == len(JOBS)
        steerer.stop()
    print(f"{len(JOBS)} jobs: {cores:.1%} of a core (target {MAX_CORES:.0%})")
    print(f"{mib:.0f} MiB resident at the peak, in {len(pids)} processes (target {MAX_MIB})")
    return 0 if cores < MAX_CORES and mib < MAX_MIB else 1


if __name__ == "__main__":
    sys.exit(main())
