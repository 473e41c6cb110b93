"""Draws HPA specs, and the pods and metrics that each decision is to see."""

import random
from typing import Any

Json = dict[str, Any]

MAX_REPLICAS = 16
MAX_OF_A_KIND = 2  # of pods that are pending, and of those that are not ready

# Decisions are an even number of seconds apart, so none falls near the end of these.
SPANS_S = [1, 3, 5, 7, 11]
DOWNSCALE_STABILIZATION_S = 5
DEFAULT_PERIOD_S = 15


def draw_rules(draw: random.Random) -> Json:
    choices = {
        "stabilizationWindowSeconds": draw.choice([0] * 5 + SPANS_S),
        "selectPolicy": draw.choice(["Max", "Min"] * 5 + ["Disabled"]),
        "tolerance": draw.choice(["0", "50m", "0.2", "0.35"]),
        "policies": [{**draw.choice([{"type": "Pods", "value": draw.randint(1, 5)},
                                     {"type": "Percent", "value": draw.randint(5, 120)}]),
                      "periodSeconds": draw.choice(SPANS_S)} for _ in range(draw.randint(1, 3))],
    }
    return {name: value for name, value in choices.items() if draw.random() < 0.65}


def draw_spec(draw: random.Random, request_m: int) -> Json:
    cpu = draw.choice([{"type": "Utilization", "averageUtilization": draw.randint(20, 130)}] * 3
                      + [{"type": "AverageValue", "averageValue": f"{request_m // 2}m"}])
    lag = draw.choice([{"type": "AverageValue", "averageValue": draw.choice(["10", "333", "1k"])},
                       {"type": "Value", "value": draw.choice(["100", "2500m"])}])
    metrics = [
        {"type": "Resource", "resource": {"name": "cpu", "target": cpu}},
        {"type": "External", "external": {"metric": {"name": "lag"}, "target": lag}},
        {"type": "Pods", "pods": {"metric": {"name": "queue_size"}, "target": {
            "type": "AverageValue", "averageValue": draw.choice(["30", "700m"])}}},
    ]
    spec = {"minReplicas": draw.choice([1, 1, 2, 3]), "maxReplicas": draw.choice([9, 16, 16]),
            "metrics": draw.choice([metrics[:1], draw.sample(metrics, draw.randint(1, 3))])}
    if draw.random() < 0.65:
        spec["behavior"] = {direction: draw_rules(draw) for direction in ["scaleUp", "scaleDown"]
                            if draw.random() < 0.85}
    return spec


def thousandths(quantity: str) -> int:
    scale = {"m": 1, "k": 1000000}.get(quantity[-1], 1000)
    return int(quantity.rstrip("mk")) * scale


def draw_direction(draw: random.Random, spec: Json, replicas: int, is_rising: bool) -> bool:
    """A load keeps its direction until it nears a bound, where decisions would show little."""
    if spec["minReplicas"] + 1 < replicas < spec["maxReplicas"] - 1:
        return is_rising != (draw.random() < 0.1)
    return replicas <= spec["minReplicas"] + 1


def draw_step(draw: random.Random, spec: Json, request_m: int, replicas: int,
              is_rising: bool) -> Json:
    """Values lie about their targets, and often on the edge of the tolerance."""
    def ratio() -> float:
        rising = [1, 1.1, 1.2, draw.uniform(0.85, 1.15), draw.uniform(0, 2), draw.uniform(1, 1.5),
                  draw.uniform(1, 3), draw.uniform(2, 8)]
        falling = [0.9, 0.8, draw.uniform(0.8, 1.1), draw.uniform(0, 0.9), draw.uniform(0, 0.9),
                   draw.uniform(0.3, 0.9), draw.uniform(0.5, 0.9), draw.uniform(0.5, 0.9)]
        return draw.choice(rising if is_rising else falling)

    def by_pod(target_m: float) -> list[int]:
        mean, spread = target_m * ratio(), draw.choice([0, 0, 0.3])
        return [round(mean * draw.uniform(1 - spread, 1 + spread)) for _ in range(replicas)]

    step: Json = {"replicas_before": replicas}
    for metric in spec["metrics"]:
        target = metric[metric["type"].lower()]["target"]
        if "averageUtilization" in target:
            target_m = request_m * target["averageUtilization"] / 100
        else:
            target_m = thousandths(target.get("averageValue") or target["value"])
        if metric["type"] == "External":
            total = target_m * ratio() * (replicas if "averageValue" in target else 1)
            step["lag"] = None if draw.random() < 0.15 else round(total) / 1000
        else:
            step["cpu_m" if metric["type"] == "Resource" else "queue_size_m"] = by_pod(target_m)

    # Spyhop has no replica that reports a metric of its own before it is ready.
    not_ready = "crashed" if "queue_size_m" in step else draw.choice(["crashed", "unready"])
    left = replicas
    for kind, most in [("pending", MAX_OF_A_KIND), (not_ready, MAX_OF_A_KIND), ("missing", 4),
                       ("fresh", 6)]:
        if left > 0 and draw.random() < 0.15:
            step[kind] = draw.randint(1, min(most, left))
            left -= step[kind]
    return step
