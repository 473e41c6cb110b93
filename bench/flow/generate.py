"""Seeded random scenarios with faults and closed-loop policies, for both simulators."""

import random
from dataclasses import dataclass

DURATION_S = 1200


@dataclass
class Scenario:
    xml: str
    trace: str
    queue: int
    traits: list[str]


def element(tag: str, **attributes: object) -> str:
    pairs = (f'{name.replace("_", "-").rstrip("-")}="{value}"'
             for name, value in attributes.items())
    return f"<{tag} {' '.join(pairs)}/>"


def load(draw: random.Random, base_per_s: float) -> str:
    """Counts per minute: a few levels, the highest up to four times the first."""
    rows = ["time,count"]
    level = base_per_s
    for minute in range(DURATION_S // 60):
        if minute > 1 and draw.random() < 0.15:
            level = base_per_s * draw.uniform(0.5, 4)
        rows.append(f"{minute * 60},{round(60 * level * draw.uniform(0.95, 1.05))}")
    return "\n".join(rows) + "\n"


def duration(draw: random.Random, mean_s: float) -> str:
    mean_us = round(mean_s * 1e6)
    return draw.choice([
        f"{mean_us}us",
        f"exponential({mean_us}us)",
        f"uniform({mean_us // 2}us,{mean_us * 3 // 2}us)",
        f"lognormal({mean_us}us,{mean_us // 2}us)",
    ])


def worker(draw: random.Random, rate_per_s: float, traits: list[str]) -> dict[str, object]:
    parallelism = draw.randint(1, 4)
    serve_s = draw.uniform(0.3, 1.1) * parallelism / rate_per_s
    attributes: dict[str, object] = {"parallelism": parallelism, "max_parallelism": 16}

    if draw.random() < 0.2:
        attributes |= {"cost": duration(draw, serve_s / 3), "wait": duration(draw, serve_s * 2 / 3)}
        if draw.random() < 0.5:
            attributes["calls"] = "store"
            traits.append("service")
    else:
        attributes["cost"] = duration(draw, serve_s)
    if draw.random() < 0.3:
        attributes |= {"route": "key", "key_groups": draw.choice([16, 32, 128])}
        traits.append("keyed")
    if draw.random() < 0.3:
        attributes["selectivity"] = draw.choice([0.25, 0.5, 0.8, 1.5, 2])
    if draw.random() < 0.15:
        attributes["contention"] = draw.choice([0.01, 0.03])
    return attributes


def application(draw: random.Random, base_per_s: float, queue: int,
                traits: list[str]) -> tuple[list[str], list[str]]:
    """The operators, and the names of those that work."""
    source: dict[str, object] = {
        "keys": draw.choice(["uniform(10000)", "zipf(1000,0.7)", "hot(1000,0.15)"]),
        "arrivals": draw.choice(["poisson", "poisson", "even"]),
    }
    if draw.random() < 0.3:
        source |= {"partitions": 6, "parallelism": draw.choice([2, 3, 4])}
    if draw.random() < 0.1:
        source |= draw.choice([{"overflow": "drop"}, {"retention": "60s"}])
        traits.append("lossy")

    lines = [element("operator", name="src", kind="Source", trace="load", **source)]
    names: list[str] = []
    last = "src"
    rate_per_s = base_per_s
    for step in range(draw.randint(1, 3)):
        inputs = [last]
        if draw.random() < 0.2:
            lines.append(element("operator", name=f"split{step}", kind="Split", input=last,
                                 queue=queue))
            inputs = [f"split{step}:0", f"split{step}:1"]
            traits.append("diamond")

        share_per_s = rate_per_s / len(inputs)
        rate_per_s = 0
        for upstream in inputs:
            attributes = worker(draw, share_per_s, traits)
            names.append(f"work{len(names)}")
            lines.append(element("operator", name=names[-1], kind="Work", input=upstream,
                                 queue=queue, **attributes))
            rate_per_s += share_per_s * float(str(attributes.get("selectivity", 1)))
        last = " ".join(names[-len(inputs):])
    lines.append(element("operator", name="out", kind="Sink", input=last, queue=queue))
    return lines, names


def fault(draw: random.Random, names: list[str], hosts: int) -> str:
    at = f"{draw.randint(120, DURATION_S - 300)}s"
    lasts = f"{draw.randint(20, 240)}s"
    host = f"h{draw.randint(1, hosts)}"
    return draw.choice([
        element("crash", at=at, operator=draw.choice(names)),
        element("crash", at=at, operator=draw.choice(["src", "out", *names])),
        element("host-down", at=at, host=host, for_=lasts),
        element("slow-host", at=at, host=host, for_=lasts, factor=draw.choice([1.5, 2, 3])),
        element("metrics-lost", at=at, for_=lasts),
    ])


def orchestrator(draw: random.Random, traits: list[str]) -> str:
    policy = draw.choice(["ds2", "hpa", "flink-autoscaler"])
    params = {
        "ds2": {"target": draw.choice([0.6, 0.7, 0.8]), "activation_time": draw.choice([1, 2, 4]),
                "min_change": draw.choice([1, 2])},
        "hpa": {},
        "flink-autoscaler": {"stabilization.interval": "1m", "metrics.window": "2m",
                             "scale-down.interval": "5m"},
    }[policy]
    assert isinstance(params, dict)
    traits.append(policy)
    lines = (element("param", name=name, value=value) for name, value in params.items())
    return f'<orchestrator policy="{policy}">{"".join(lines)}</orchestrator>'


def scenario(seed: int) -> Scenario:
    draw = random.Random(seed)
    traits: list[str] = []
    base_per_s = draw.uniform(150, 500)
    queue = draw.choice([200, 500, 1000])
    hosts = draw.randint(3, 5)
    cores = draw.choice([4, 8, 16, 16])
    operators, names = application(draw, base_per_s, queue, traits)
    platform = element(
        "platform", latency="200us", pe_start=f"{draw.choice([1, 2, 5])}s",
        rescale=f"{draw.choice([5, 10, 20])}s", pause=draw.choice(["operator", "job"]),
        restart=draw.choice(["pe", "pe", "job"]))
    lines = [
        f'<scenario name="random-{seed}" duration="{DURATION_S}s" seed="{seed}"'
        f' objective="{draw.choice([2, 5, 10])}s">',
        element("hosts", name="h", count=hosts, cores=cores),
        platform,
        element("service", name="store", capacity=draw.choice([4, 8])),
        element("trace", name="load", file="load.csv", values="count"),
        '<application name="App">', *operators, "</application>",
        orchestrator(draw, traits),
        "<faults>", *(fault(draw, names, hosts) for _ in range(draw.randint(1, 3))), "</faults>",
        "</scenario>",
    ]
    traits.append(f"{hosts}x{cores} cores")
    return Scenario("\n".join(lines) + "\n", load(draw, base_per_s), queue, sorted(set(traits)))
