"""Generates what sites have and agree on: backups, offloading, inquiries, CIPs and mappings."""

from xml.etree.ElementTree import Element

from applications import Job
from drawing import Attributes, Draw, Options, add

SITES = ["home", "near", "far"]
KINDS = ("Source Work Filter Split Merge Aggregate Shed Translate Sink FileSink TcpSink StoreSink")

SITE: Options = {
    "lease": (0.6, ["6s", "15s"]),
    "refresh": (0.4, ["10s", "20s"]),
    "reliability": (0.5, [0.9, 0.99]),
    "store": (0.3, ["100MB", "1GB"]),
    "operators": (0.7, [KINDS]),
}
LINK: Options = {
    "name": (0.1, ["wan"]),
    "latency": (0.9, ["5ms", "40ms", "100ms"]),
    "bandwidth": (0.6, ["2Mbit/s", "20Mbit/s", "1Gbit/s"]),
    "loss": (0.1, [0.02]),
}
APPLICATION: Options = {"priority": (0.6, [1, 2]), "offload": (0.4, ["true"])}
BACKUP: Options = {"backup": (0.8, ["lease", "available", "pair"])}
LABEL: Options = {"secrecy": (0.2, ["inside"]), "categories": (0.1, ["nda"]),
                  "integrity": (0.2, ["checked"])}
OFFER: Options = {
    "class": (1, ["global", "local"]),
    "quality": (0.3, [0.9]),
    "tags": (1, ["live"]),
    "from": (0.15, ["20s"]),
    "until": (0.15, ["90s"]),
    "size": (0.6, ["500B", "4kB"]),
    "arrivals": (0.4, ["even"]),
}
DATA: Options = {"value": (0.5, [5]), "half-life": (0.5, ["1m"]), "backup": (0.5, ["true"])}
PROCESSOR: Options = {
    "kind": (0.3, ["Work"]),
    "tags": (0.2, ["summed"]),
    "quality": (0.2, [0.95]),
    "selectivity": (0.7, [0.1, 0.5]),
    "cost": (0.9, ["1ms", "exponential(3ms)", "exponential(12ms)"]),
}
INQUIRY: Options = {
    "tags": (0.2, ["live"]),
    "quality": (0.2, [0.5]),
    "integrity": (0.05, ["checked"]),
    "budget": (0.2, ["5/h"]),
    "priority": (0.4, [1, 3]),
    "user": (0.7, ["ana"]),
    "model": (0.7, ["ship", "remote", "lend", "plan"]),
    "min-rate": (0.1, ["1/s"]),
    "max-rate": (0.1, ["1000/s"]),
    "stream": (0.1, ["answer"]),
    "at": (0.4, ["10s", "30s"]),
    "until": (0.2, ["80s"]),
}
CIP: Options = {"from": (0.05, ["15s"]), "until": (0.1, ["85s"])}
TERM: Options = {"name": (0.3, ["term"]), "from": (0.05, ["10s"]), "until": (0.1, ["70s"])}
READING: Options = {"class": (0.3, ["global local"]), "type": (0.2, ["Raw*"]),
                    "source": (0.1, ["*"]), "stored": (0.1, ["false"]), "users": (0.1, ["ana"])}
RUNNING: Options = {"models": (0.3, ["remote plan", "lend"]), "operators": (0.2, ["*"])}
PAYING: Options = {"credit": (0.1, [100]), "currency": (0.1, ["barter"])}
ALLOWS: dict[str, Options] = {
    "read": {**READING, "bandwidth": (0.2, ["10Mbit/s"]), "priority": (0.2, [1]),
             "sanitized": (0.05, ["anonymous"]), "price-per-gb": (1, [0.5])},
    "run": {**RUNNING, "cores": (0.3, [2]), "hosts": (0.2, [1]),
            "price-per-core-hour": (1, [0.4]), "price-per-host-hour": (0.5, [0.8])},
    "offload": {"price-per-core-hour": (1, [0.3])},
    "backup": {"price-per-core-hour": (1, [0.2])},
    "store": {"space": (0.5, ["500MB"]), "price-per-gb": (1, [0.01])},
}
DENIES: dict[str, Options] = {"read": {**READING, "unless-sanitized": (0.5, ["anonymous"])},
                              "run": RUNNING}


def sites(draw: Draw, scenario: Element) -> list[Element]:
    """The first is the home of the applications. None has hosts yet."""
    discovery = draw.choice(["pull", "push", "hierarchy"])
    made = [add(scenario, "site", draw.options(SITE), name=name, discovery=discovery)
            for name in SITES]
    if discovery == "hierarchy":
        for site in made[1:]:
            site.set("parent", "home")
    if draw.chance(0.2):
        made[0].set("backups", "near")
    for site in made:
        add(site, "security", secrecy="public inside", categories="nda", integrity="raw checked")
        add(site, "user", name="ana", secrecy="inside", categories="nda")
    add(scenario, "link", draw.options(LINK))
    if draw.chance(0.2):
        add(scenario, "link", between="home far", latency="150ms")
    return made


def protect(draw: Draw, job: Job) -> None:
    stated: Attributes = draw.options(APPLICATION)
    if job.element.get("recovery") != "terminate":
        stated |= draw.options(BACKUP)
    if stated.get("backup") == "pair" and job.names("TcpSink", "StoreSink"):
        stated["backup"] = "lease"
    if job.names("Import", "Export"):
        stated = {"priority": stated.get("priority", 0)}
    job.element.attrib |= {name: str(value) for name, value in stated.items()}


def make_lease_safe(scenario: Element, home: Element) -> None:
    """A lease has to be half as long again as the detection of failures."""
    stated = [platform.get("failure-detection") for platform in scenario.iter("platform")]
    if "10s" in stated or (home.get("lease") == "6s" and "2s" not in stated):
        home.set("lease", "15s")


def inquiries(draw: Draw, scenario: Element, made: list[Element], exporter: Job | None) -> None:
    owner = draw.choice(made[1:])
    offer = draw.options(OFFER) | draw.options(LABEL) | {"rate": draw.choice(["50/s", "150/s"])}
    if draw.chance(0.3):
        kept = draw.options(DATA)
        if "half-life" in kept and "backup" not in kept:
            kept["segment"] = "10s"
        add(owner, "data", offer | kept, name="feed", type="Raw@1", count=4000)
    else:
        add(owner, "source", offer, name="feed", type="Raw@1")
    if exporter is not None:
        add(made[0], "source", name="own", type="Own", class_="global",
            application=exporter.name, stream="shared")
        add(owner, "inquiry", name="theirs", type="Own")

    takes = "Raw@1"
    if draw.chance(0.25):
        takes = "Raw@2"
        mapping(draw, scenario)
    for site in draw.sample(made, draw.randint(1, 3)):
        add(site, "processor", draw.options(PROCESSOR), name="sum", takes=takes, gives="Sum")
    if draw.chance(0.15):
        add(owner, "processor", draw.options(LABEL) | {"secrecy": "public"}, name="blur",
            takes="Raw@1", gives="Raw@1", sanitizes="anonymous")
    for site in draw.sample(made, draw.choice([1, 1, 2])):
        add(site, "inquiry", draw.options(INQUIRY), name="ask", type=draw.choice(["Sum", takes]))


def mapping(draw: Draw, scenario: Element) -> None:
    rules = add(scenario, "mapping", name="versions", from_="*", to="*")
    add(add(rules, "type", from_="Raw@1", to="Raw@2"), "field", name="zone", value="7",
        type="text")
    for tag in ("operator-name", "data-name", "user-name"):
        add(rules, tag, from_="theirs", to="ours")
    add(rules, "label", draw.choice([{"secrecy": "inside", "to-secrecy": "inside"},
                                     {"category": "nda", "to-categories": "nda"},
                                     {"integrity": "checked", "to-integrity": "checked"}]))


def agreements(draw: Draw, scenario: Element) -> None:
    roles = draw.options({"representative": (0.3, ["near"]), "scheduler": (0.3, ["far"])})
    add(scenario, "organization", roles, name="all", members=" ".join(SITES), accounting="near")
    deal = add(scenario, "cip", draw.options(CIP), name="deal", grantor="all", grantee="all",
               default=draw.choice(["allow", "allow", "deny"]))
    paying = draw.options(PAYING)
    if not paying and draw.chance(0.2):
        add(scenario, "currency", name="EUR", rate=1.1)
        paying = {"currency": "EUR"}
    for ask, table in ALLOWS.items():
        stated = draw.options(TERM) | draw.options(table) | paying
        if ask == "read" and draw.chance(0.15):
            stated["quota"] = "100%"
        if "name" in stated:
            stated["name"] = ask
        add(deal, "allow", stated, ask=ask)
    if draw.chance(0.15):
        deal.set("under", "rules")
        ask = draw.choice(list(DENIES))
        add(add(scenario, "cip", name="rules", grantor="far", grantee="*"), "deny",
            draw.options(TERM) | draw.options(DENIES[ask]), ask=ask)
