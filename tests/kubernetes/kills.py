"""Kills and freezes steerers, their policies, the API server and Prometheus, at random.

Usage: kills.py SPYHOP [FAULTS [SEED]]

The judge is the API server's audit log. Each steerer has a token of its own. One job's lag changes
so often that its budget runs out, and the other's so seldom that it is rescaled to the end.
"""

import json
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from cluster import PROMETHEUS, Cluster, Namespace
from control_plane import ControlPlane, isolate

LEAST, MOST = 2, 6
JOBS = {"often": 1, "seldom": 30}
RULES = [
    {
        "level": "Request",
        "verbs": ["create", "update", "patch"],
        "namespaces": ["shop"],
        "resources": [
            {"group": "apps", "resources": ["deployments/scale"]},
            {"group": "coordination.k8s.io", "resources": ["leases"]},
        ],
    }
]

# It asks for whatever the lag says, within the bounds or not.
POLICY = """
import spyhop

class Follow(spyhop.Policy):
    def start(self, orca):
        orca.submit_all()
        orca.subscribe("epoch")

    def event(self, orca, event):
        for survey in map(orca.survey, orca.jobs()):
            if survey.lag >= 80:
                orca.rescale(survey.stages[0].id, round(survey.lag / 80))
"""


def change_lag(group, period_s, rng):
    while True:
        group.lag = 80 * rng.choice([n for n in range(1, 9) if 80 * n != group.lag])
        time.sleep(period_s)


def descendants(pid):
    children = [
        int(child)
        for task in Path(f"/proc/{pid}/task").glob("*/children")
        for child in task.read_text().split()
    ]
    return children + [further for child in children for further in descendants(child)]


class Chaos:
    def __init__(self, space, budget, rng):
        self.space, self.plane, self.budget, self.rng = space, space.plane, budget, rng
        (space.folder / "follow.py").write_text(POLICY)
        self.steerers = [self.start(), self.start()]

    def start(self):
        arguments = [word for job in JOBS for word in ("--job", f"deployment/{job}")]
        arguments += [
            "--prometheus",
            PROMETHEUS,
            "--policy",
            "follow.py",
            "--apply",
            "--wait",
            "60s",
        ]
        arguments += [f"--min-parallelism={LEAST}", f"--max-parallelism={MOST}"]
        user = {"token": self.space.new_token()}
        kubeconfig = self.plane.write_kubeconfig(f"k{len(self.space.steerers)}", user)
        steerer = self.space.start(
            *arguments, f"--rescales-per-hour={self.budget}", kubeconfig=kubeconfig
        )
        steerer.await_log("action 2 done")
        return steerer

    def strike(self):
        victim = self.rng.choices(["steerer", "policy", "server", "prometheus"], [5, 2, 1, 1])[0]
        kills, which = self.rng.random() < 0.5, self.rng.randrange(2)
        own = self.steerers[which].process
        process = own if victim == "steerer" else self.plane.processes.get(victim)
        pids = [process.pid] if process else descendants(own.pid)
        for pid in pids:
            os.kill(pid, signal.SIGKILL if kills else signal.SIGSTOP)
        if not kills:
            time.sleep(self.rng.uniform(1, 12))
            for pid in filter(lambda pid: Path(f"/proc/{pid}").exists(), pids):
                os.kill(pid, signal.SIGCONT)
        elif process:
            process.wait()
        if kills and victim == "server":
            self.plane.start_server()
        elif kills and victim == "prometheus":
            self.space.cluster.start_prometheus()
        time.sleep(self.rng.uniform(1, 4))
        for steerer in self.steerers:
            assert steerer.process.poll() in (None, -signal.SIGKILL, 3), steerer.log()[-6000:]
        self.steerers = [s if s.process.poll() is None else self.start() for s in self.steerers]
        return f"{'kill' if kills else 'freeze'} {victim}"


def judge(log, budget):
    """A write that has no answer in the log, because the server was killed, is not judged."""
    holders, rescales, takeovers = {}, Counter(), 0
    events = [json.loads(line) for line in log.read_text().splitlines() if line.endswith("}")]
    for event in sorted(events, key=lambda event: event["stageTimestamp"]):
        if event["stage"] != "ResponseComplete" or event["responseStatus"]["code"] >= 300:
            continue
        who = event["user"]["extra"]["authentication.kubernetes.io/credential-id"]
        job = event["requestObject"]["metadata"]["name"].split(".")[-1]
        if event["objectRef"]["resource"] == "leases":
            takeovers += holders.get(job, who) != who
            holders[job] = who
            continue
        rescales[job] += 1
        assert holders[job] == who, f"a steerer without the Lease has acted: {event}"
        assert LEAST <= event["requestObject"]["spec"]["replicas"] <= MOST, event
    print(f"rescales: {dict(rescales)} of {budget} each; takeovers: {takeovers}")
    assert max(rescales.values()) <= budget
    assert rescales["often"] > budget / 2 and takeovers > 0, "the faults have tested too little"


def main():
    isolate("prometheus")
    faults = int(sys.argv[2]) if len(sys.argv) > 2 else 100
    seed = int(sys.argv[3]) if len(sys.argv) > 3 else 1
    with tempfile.TemporaryDirectory() as scratch:
        policy, log = Path(scratch, "audit.json"), Path(scratch, "audit.log")
        policy.write_text(
            json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": RULES})
        )
        flags = [f"--audit-policy-file={policy}", f"--audit-log-path={log}"]
        with ControlPlane(server_flags=flags) as plane:
            space = Namespace(Cluster(plane), "shop", os.path.abspath(sys.argv[1]))
            for job, period_s in JOBS.items():
                space.deploy(job, LEAST)
                lag = (space.cluster.add_group(job), period_s, random.Random(f"{seed}{job}"))
                threading.Thread(target=change_lag, args=lag, daemon=True).start()
            chaos = Chaos(space, faults, random.Random(seed))
            began = time.monotonic()
            print(dict(Counter(chaos.strike() for _ in range(faults))))
            assert time.monotonic() - began < 3600, "the budget is of one hour"
            ends = Counter(steerer.process.poll() for steerer in space.steerers)
            print(f"steerers by exit status: {dict(ends)}")
            judge(log, faults)


if __name__ == "__main__":
    main()
