#!/usr/bin/env python3
"""Seeded scenarios that combine all that the schema has, for both simulators.

This file draws hosts, faults and policies; applications.py draws jobs, federations.py sites, and
platforms.py rebalances. Most new attributes are one row in one of their tables.
tests/sim/generator.py fails until everything in the schema, every operator kind and every policy is
either drawn or excused there.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import applications
import federations
import platforms
from applications import Job
from drawing import DURATION_S, Attributes, Draw, Options, add

SCENARIO: Options = {
    "warmup": (0.1, ["10s", "30s"]),
    "resolution": (0.1, ["6s"]),
    "objective": (0.9, ["2s", "5s", "10s"]),
}
HOSTS: Options = {
    "cores": (1, [2, 4, 8, 8, 16, 16]),
    "speed": (0.1, [0.8, 2]),
    "tags": (1, ["ssd"]),
    "slots": (0.05, [8]),
    "price": (0.3, [0.12]),
}
ELASTIC: Options = {"boot": (1, ["3s", "10s"]), "idle": (0.5, ["15s"])}
PLATFORM: Options = {
    "latency": (0.5, ["200us", "2ms"]),
    "bandwidth": (0.2, ["10Mbit/s", "1Gbit/s"]),
    "send-cost": (0.1, ["100us"]),
    "receive-cost": (0.1, ["100us"]),
    "pe-start": (0.8, ["1s", "2s", "5s"]),
    "rescale": (0.8, ["1s", "3s", "8s"]),
    "pause": (0.5, ["operator", "job"]),
    "restart": (0.4, ["pe", "job"]),
    "restore": (0.2, ["10MB/s"]),
    "snapshot": (0.2, ["50MB/s"]),
    "checkpoint-store": (0.2, ["20MB/s"]),
    "cold": (0.1, ["5s", "15s"]),
    "cold-factor": (0.1, [1.5, 3]),
    "failure-detection": (0.3, ["2s", "10s"]),
    "metric-push": (0.2, ["1s", "5s"]),
}
ORCHESTRATOR: Options = {"poll": (0.6, ["5s", "10s"]), "attempts": (0.05, [2]),
                         "name": (0.05, ["control"])}

# Each policy's weight, and its params.
POLICIES: dict[str, tuple[float, Options]] = {
    "static": (5, {}),
    "rules": (10, {}),
    "ds2": (2, {"target": (0.9, [0.6, 0.7, 0.8]), "activation_time": (0.5, [2, 3])}),
    "hpa": (1, {"target": (0.5, [0.6]), "scaleDown.stabilizationWindowSeconds": (0.5, [30])}),
    "flink-autoscaler": (1, {"stabilization.interval": (1, ["10s"]), "metrics.window": (1, ["30s"]),
                             "scale-down.interval": (1, ["30s"]), "restart.time": (1, ["10s"]),
                             "catch-up.duration": (1, ["1m"])}),
    "keda": (0.7, {"lagThreshold": (1, [100, 500])}),
    "dhalion": (0.7, {"health.policy.interval.ms": (1, [30000])}),
    "schedule": (0.7, {"plan": (1, ["0s=2,40s=4,80s=1", "30s=3"])}),
    "forecast": (0.5, {"horizon": (1, ["30s"]), "catch-up": (1, ["1m"]), "target": (1, [0.7])}),
    "shed": (0.5, {"latency": (0.5, ["4s"])}),
    "switch": (0.3, {"latency": (0.5, ["4s"])}),
    "failover": (0.3, {"replicas": (1, [2]), "exclusive": (1, ["false"])}),
}

# Each fault's weight, what it strikes, and how long it may last; "" is for no `for`.
FAULTS: dict[str, tuple[float, str, list[str]]] = {
    "crash": (6, "pe", ["", "", "", "8s"]),
    "hang": (2, "pe", ["3s", "12s"]),
    "host-down": (3, "host", ["8s", "20s"]),
    "host-hang": (1, "host", ["3s", "15s"]),
    "slow-host": (2, "host", ["10s", "30s"]),
    "load-spike": (2, "source", ["5s", "15s"]),
    "metrics-lost": (1, "metrics", ["20s"]),
    "torn-checkpoint": (1, "job", [""]),
    "actions-late": (0.5, "", ["15s"]),
    "actions-fail": (0.5, "", ["15s"]),
    "policy-crash": (0.5, "orchestrator", ["", "10s"]),
    "controller-crash": (0.5, "", ["", "10s"]),
    "failures": (0.3, "", [""]),
    "stall": (0, "partition", ["6s", "20s"]),  # drawn with the rest of platforms.py
    "partition": (8, "site", ["4s", "25s"]),
    "site-down": (8, "site", ["20s", "40s"]),
    "service-down": (3, "site", ["20s"]),
}
ONLY_ONCE = ("load-spike", "site-down")


@dataclass
class Scenario:
    root: Element
    files: dict[str, str]  # that it reads

    @property
    def xml(self) -> str:
        ElementTree.indent(self.root)
        return ElementTree.tostring(self.root, encoding="unicode") + "\n"

    def write(self, folder: Path) -> Path:
        for name, text in (self.files | {"scenario.xml": self.xml}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return folder / "scenario.xml"


def hosts(draw: Draw, parent: Element, prefix: str) -> list[str]:
    count = draw.randint(2, 4)
    add(parent, "hosts", draw.options(HOSTS), name=prefix, count=count)
    if draw.chance(0.1):
        add(parent, "host", draw.options(HOSTS) | draw.options(ELASTIC), name=f"{prefix}-spare")
    elif draw.chance(0.05):
        parent[-1].attrib |= {name: str(value) for name, value in draw.options(ELASTIC).items()}
    return [f"{prefix}{number + 1}" for number in range(count)]


def target(draw: Draw, strikes: str, job: Job, orchestrator: str) -> Attributes:
    pe: Attributes = {"operator": draw.choice(job.names())}
    pe |= draw.options({"job": (0.1, [job.name]), "replica": (0.1, [0])})
    host: Attributes = {"host": draw.choice(job.hosts)}
    sources: list[Attributes] = [{"operator": name} for name in job.names("Source")]
    named: list[Attributes] = [each | {"job": job.name} for each in sources]
    targets: dict[str, list[Attributes]] = {
        "": [{}], "pe": [pe], "host": [host], "metrics": [{}, pe, host],
        "source": [{}, *sources, *named],
        "partition": [each | {"partition": 0} for each in sources + named],
        "job": [{}, {"job": job.name}],
        "orchestrator": [{}, {"orchestrator": orchestrator}],
        "site": [{"site": name} for name in ["home", *federations.SITES]]}
    return draw.choice(targets[strikes])


def fault(draw: Draw, faults: Element, job: Job, orchestrator: str, has_sites: bool,
          kind: str = "") -> None:
    kind = kind or draw.weighted({kind: weight for kind, (weight, strikes, _) in FAULTS.items()
                                  if (has_sites or strikes != "site")
                                  and not (has_sites and kind == "failures")})
    if kind == "failures":
        job.files["outages.csv"] = "host,start,end\na,30,45\nb,40,70\nc,90,100\n"
        add(faults, kind, name=f"outages{len(faults)}", file="outages.csv")
        return

    _, strikes, lengths = FAULTS[kind]
    stated = target(draw, strikes, job, orchestrator) | {"at": draw.moment()}
    stated |= draw.options({"name": (0.1, [f"fault{len(faults)}"])})
    if length := draw.choice(lengths):
        stated["for"] = length
    if kind not in ONLY_ONCE and draw.chance(0.12):
        stated |= {"every": draw.choice(["30s", "exponential(40s)"]), "until": "105s"}
    if has_sites:
        stated.setdefault("site", "home")
    if kind in ("slow-host", "load-spike"):
        stated["factor"] = draw.choice([1.5, 2, 3])
    if kind == "service-down":
        stated["service"] = draw.choice(["planner", "sources", "store"])
    if kind == "partition" and stated["site"] != "far" and draw.chance(0.3):
        stated["from"] = "far"
    add(faults, kind, stated)


def script(draw: Draw, scenario: Element, orchestrator: Element, jobs: list[Job]) -> None:
    """Rules that act on user events, so that actions come at set times."""
    rules = add(orchestrator, "rules")
    for number in range(draw.randint(1, 3)):
        job, at = draw.choice(jobs), draw.moment()
        operator = draw.choice(job.names())
        rule = add(rules, "rule", name=f"step{number}", on="user", event=f"go{number}")
        event = add(scenario, "event", name=f"go{number}", at=at, value="now")
        if "name" in orchestrator.attrib:
            event.set("orchestrator", orchestrator.attrib["name"])
        action = draw.weighted({"rescale": 10, "control": 8 if job.commands else 0, "move": 2,
                                "restart": 2, "stop": 1, "cancel": 0.5, "checkpoint": 1})
        if action == "rescale":
            add(rule, action, operator=draw.choice(job.names("Work") * 3 + [operator]),
                to=draw.choice([1, 2, 4, 5]))
        elif action == "control":
            operator, command, argument = draw.choice(job.commands)
            add(rule, action, operator=operator, command=command, argument=argument)
        elif action in ("cancel", "checkpoint"):
            add(rule, action, job=job.name)
        else:
            add(rule, action, operator=operator)


def policy(draw: Draw, scenario: Element, parent: Element, jobs: list[Job]) -> Element:
    switches = [(job, name) for job in jobs for name, verb, _ in job.commands if verb == "port"]
    weights = {name: weight for name, (weight, _) in POLICIES.items()}
    weights["shed"] *= 8 if any(job.names("Shed") for job in jobs) else 0
    weights["switch"] *= 30 if switches else 0
    name = draw.weighted(weights)
    orchestrator = add(parent, "orchestrator", draw.options(ORCHESTRATOR))
    if draw.chance(0.05):
        orchestrator.set("applications", " ".join(job.name for job in jobs))
    if name == "rules":
        script(draw, scenario, orchestrator, jobs)
        return orchestrator

    params = draw.options(POLICIES[name][1])
    if name == "failover":
        params["application"] = jobs[0].name
    if name == "switch":
        job, split = switches[0]
        params |= {"split": split, "accurate": next(
            each.attrib["name"] + (".first" if each.tag == "instance" else "")
            for each in job.element
            if f"{split}:0" in each.get("input", "").split())}
    orchestrator.set("policy", name)
    for key, value in params.items():
        add(orchestrator, "param", name=key, value=value)
    return orchestrator


def scenario(seed: int) -> Scenario:
    draw = Draw(seed)
    root = add(Element(""), "scenario", draw.options(SCENARIO), name=f"generated-{seed}",
               duration=f"{DURATION_S}s", seed=seed)
    files: dict[str, str] = {}
    add(root, "platform", draw.options(PLATFORM))
    sites = federations.sites(draw, root) if draw.chance(0.15) else []
    home = sites[0] if sites else root
    names = hosts(draw, home, "h")
    for site in sites[1:]:
        hosts(draw, site, site.attrib["name"])

    shape = draw.weighted({"one": 17, "apart": 1, "connected": 2})
    jobs = [Job(draw, root, add(home, "application", name=name), files, names)
            for name in ("A" if shape == "one" else "AB")]
    exporter = jobs[0] if shape == "connected" else None
    for job in jobs:
        applications.fill(job, exporter if job is not exporter else None, job is exporter)
        if sites:
            federations.protect(draw, job)
    if sites:
        federations.make_lease_safe(root, home)
        federations.agreements(draw, root)
        if draw.chance(0.6):
            federations.inquiries(draw, root, sites, exporter)

    orchestrator = policy(draw, root, home, jobs).get("name", "home" if sites else "orchestrator")
    faults = add(root, "faults")
    for _ in range(draw.choice([0, 1, 1, 2, 3])):
        fault(draw, faults, draw.choice(jobs), orchestrator, bool(sites))

    draw = Draw(f"{seed} platform")
    platforms.vary(draw, root)
    if jobs[0].names("Source") and draw.chance(0.06):
        fault(draw, faults, jobs[0], orchestrator, bool(sites), "stall")
    return Scenario(root, files)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Writes one generated scenario and its files.")
    parser.add_argument("seed", type=int)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    print(scenario(arguments.seed).write(arguments.folder))
