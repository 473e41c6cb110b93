"""Gives a generated scenario what Kubernetes and Kafka have: rebalances, requests and notices."""

from xml.etree.ElementTree import Element

from drawing import Draw, Options, add

SOURCE: Options = {"commit": (0.1, ["5s", "20s"])}
PARTITIONED: Options = {"partition-by": (0.3, ["key"])}
UNFUSED: Options = {"request": (0.05, ["100m"]), "slot-sharing-group": (0.05, ["heavy"])}
OUTAGE: Options = {"notice": (0.4, ["4s", "15s"])}


def state(draw: Draw, element: Element, options: Options) -> None:
    element.attrib |= {name: str(value) for name, value in draw.options(options).items()}


def rebalance(draw: Draw, root: Element) -> None:
    """It drops what such a platform refuses, and gives the rules more to rescale."""
    for platform in root.iter("platform"):
        platform.set("pause", draw.choice(["moved", "moved", "group"]))
        platform.attrib.pop("restart", None)
    for application in root.iter("application"):
        application.attrib.pop("pairs", None)
        application.attrib.pop("rescale-from", None)

    operators = {each.get("name"): each for each in root.iter("operator")}
    sources = [name for name, each in operators.items() if name and "partitions" in each.attrib]
    for rescale in root.iter("rescale"):
        if sources and draw.chance(0.5):
            rescale.set("operator", draw.choice(sources))
        operator = operators[rescale.get("operator")]
        if "pe" not in operator.attrib and draw.chance(0.15):
            operator.set("min-parallelism", "0")
            rescale.set("to", "0")


def vary(draw: Draw, root: Element) -> None:
    if draw.chance(0.2):
        rebalance(draw, root)

    has_room = not any("slots" in each.attrib for each in root.iter())
    for operator in root.iter("operator"):
        if operator.get("kind") == "Source":
            state(draw, operator, SOURCE)
        if "partitions" in operator.attrib:
            state(draw, operator, PARTITIONED)
        if has_room and "parallelism" in operator.attrib and "pe" not in operator.attrib:
            state(draw, operator, UNFUSED)

    outages = [*root.iter("host-down"), *root.iter("failures")]
    for outage in outages:
        state(draw, outage, OUTAGE)
    for rules in root.iter("rules"):
        if any("notice" in each.attrib for each in outages):
            add(add(rules, "rule", name="evict", on="host_notice"), "drain")
