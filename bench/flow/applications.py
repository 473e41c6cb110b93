"""Generates applications: graphs of every operator kind, with their routing and fusion."""

from collections.abc import Callable
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from drawing import DURATION_S, Attributes, Draw, Options, add

APPLICATION: Options = {
    "fusion": (0.08, ["auto"]),
    "fusion-load": (0.04, [0.5, 0.9]),
}
RESUMING: Options = {
    "checkpoint": (0.8, ["5s", "15s", "30s"]),
    "checkpoint-timeout": (0.15, ["8s", "20s"]),
    "rescale-from": (0.4, ["handover", "next-checkpoint", "last-checkpoint"]),
    "commit": (0.15, ["at-once"]),
    "pairs": (0.15, ["true"]),
}
SOURCE: Options = {
    "arrivals": (0.35, ["even"]),
    "keys": (0.75, ["uniform(100)", "uniform(10000)", "zipf(1000,0.7)", "zipf(1000,1)",
                    "hot(500,0.3)"]),
    "size": (0.15, ["1kB", "4kB"]),
    "overflow": (0.1, ["drop"]),
    "retention": (0.1, ["10s", "30s"]),
}
# Of any operator that has input.
OPERATOR: Options = {
    "queue": (0.7, [100, 200, 300, 500] * 10 + [20]),
    "state": (0.1, ["2MB", "20MB"]),
    "contention": (0.08, [0.02, 0.1]),
}
KEYED: Options = {"route": (1, ["key"]), "key-groups": (0.4, [16, 32])}
BOUNDS: Options = {"min-parallelism": (0.1, [1]), "max-parallelism": (1, [6, 8])}
PLACEMENT: Options = {"colocate": (0.02, ["near"])}

READERS = ("FileSource", "DirectorySource", "TcpSource", "StoreSource")


@dataclass
class Stream:
    name: str
    rate_per_s: float
    has_fields: bool = False  # it has the field `count`


@dataclass
class Job:
    """An application in the making, and what faults and policies need to know of it."""
    draw: Draw
    scenario: Element
    element: Element
    files: dict[str, str]
    hosts: list[str]
    operators: list[Element] = field(default_factory=list)
    commands: list[tuple[str, str, str]] = field(default_factory=list)  # operator, verb, argument
    exported: Stream | None = None

    @property
    def name(self) -> str:
        return self.element.attrib["name"]

    def operator(self, kind: str, stated: Attributes) -> str:
        name = f"{self.name.lower()}{len(self.operators)}"
        self.operators.append(add(self.element, "operator", stated, name=name, kind=kind))
        return name

    def names(self, *kinds: str) -> list[str]:
        return [each.attrib["name"] for each in self.operators
                if not kinds or each.attrib["kind"] in kinds]


def load(job: Job, rate_per_s: int) -> Attributes:
    draw, name = job.draw, f"load{len(job.scenario.findall('trace'))}"
    shape = draw.weighted({"": 12, "file": 2, "step": 2, "ramp": 1, "daily": 1, "bursts": 1})
    if not shape:
        return {"rate": f"{rate_per_s}/s"}
    if shape == "file":
        rows = (f"{at_s},{round(20 * rate_per_s * draw.uniform(0.4, 2))}\n"
                for at_s in range(0, DURATION_S, 20))
        job.files[f"{name}.csv"] = "time,count\n" + "".join(rows)
        add(job.scenario, "trace", name=name, file=f"{name}.csv", values="count")
    else:
        timing: dict[str, Attributes] = {
            "step": {"at": draw.moment(), "for": "30s"}, "ramp": {"step": "10s"},
            "daily": {"period": "2m", "step": "10s"}, "bursts": {"period": "40s", "for": "8s"}}
        add(job.scenario, "trace", timing[shape], name=name, shape=shape, base=f"{rate_per_s}/s",
            peak=f"{round(rate_per_s * draw.uniform(1.3, 3))}/s", length=f"{DURATION_S}s")
    return {"trace": name}


def source(job: Job) -> Stream:
    draw = job.draw
    rate_per_s = draw.choice([50, 100, 200])
    stated = load(job, rate_per_s) | draw.options(SOURCE)
    if draw.chance(0.1):
        stated["count"] = 70 * rate_per_s
    if draw.chance(0.25):
        stated |= {"parallelism": 2, "partitions": draw.choice([2, 3, 6])}
    if draw.chance(0.15):
        stated["cost"] = draw.duration(utilization(draw) / rate_per_s)
    return Stream(job.operator("Source", stated), rate_per_s)


def reader(job: Job) -> Stream:
    job.files["lines/lines.txt"] = "a line\n" * 500
    kind = job.draw.choice(READERS)
    stated: dict[str, Attributes] = {
        "FileSource": {"file": "lines/lines.txt"},
        "DirectorySource": {"directory": "lines"},
        "TcpSource": {"listen": 7000, "sample": "lines/lines.txt"},
        "StoreSource": {"store": "in.db", "sql": "SELECT 1", "fields": "one:int"}}
    return Stream(job.operator(kind, stated[kind] | {"cost": "10ms"}), 100)


def importer(job: Job, exporter: Job) -> Stream:
    assert exporter.exported is not None
    stated: Attributes = job.draw.choice([{"stream": "shared", "application": exporter.name},
                                          {"subscription": "topic == 'news'"}])
    stated |= job.draw.options({"overflow": (0.4, ["drop"]), "queue": (0.5, [200])})
    return Stream(job.operator("Import", stated), exporter.exported.rate_per_s)


def utilization(draw: Draw) -> float:
    return draw.uniform(*draw.weighted({(0.1, 0.8): 78, (0.8, 1.2): 4, (1.2, 2): 18}))


def service_time(job: Job, mean_s: float) -> Attributes:
    draw = job.draw
    if draw.chance(0.7):
        return {"cost": draw.duration(mean_s)}
    stated: Attributes = {"cost": draw.duration(mean_s / 4), "wait": draw.duration(mean_s * 3 / 4)}
    if draw.chance(0.3):
        if job.scenario.find("service") is None:
            add(job.scenario, "service", name="store", capacity=draw.choice([2, 4, 8]))
        stated["calls"] = "store"
    return stated


def work(job: Job, stated: Attributes, fed: Stream) -> list[Stream]:
    selectivity = job.draw.choice([1, 1, 1, 0.25, 0.8, 2])
    if job.draw.chance(0.35):
        stated |= job.draw.options(KEYED)
    name = job.operator("Work", stated | {"selectivity": selectivity})
    return [Stream(name, fed.rate_per_s * selectivity, fed.has_fields)]


def filter_(job: Job, stated: Attributes, fed: Stream) -> list[Stream]:
    condition = job.draw.choice(["key % 2 == 0", "key % 10 < 7", "key > 0", "serial % 3 > 0"])
    name = job.operator("Filter", stated | {"condition": condition})
    job.commands.append((name, "condition", "key % 4 > 0"))
    return [Stream(name, fed.rate_per_s * 0.7, fed.has_fields)]


def split(job: Job, stated: Attributes, fed: Stream) -> list[Stream]:
    by = job.draw.choice(["turn", "key", "copy", "switch", "conditions"])
    if by == "conditions":
        stated["conditions"] = "key % 3 == 0"
    name = job.operator("Split", stated | {"by": by, "outputs": 2})
    if by == "switch":
        job.commands.append((name, "port", "1"))
    rate_per_s = fed.rate_per_s / (1 if by in ("copy", "switch") else 2)
    return [Stream(f"{name}:{port}", rate_per_s, fed.has_fields) for port in (0, 1)]


def aggregate(job: Job, stated: Attributes, fed: Stream) -> list[Stream]:
    windows: list[Attributes] = [{"window": "1s"}, {"window": "2s"}, {"window": "5s"},
                                 {"window": "4s", "slide": "2s"}]
    stated |= job.draw.choice(windows) | job.draw.options({"lateness": (0.3, ["200ms", "3s"])})
    if fed.has_fields and job.draw.chance(0.5):
        stated["key"] = "count"
    return [Stream(job.operator("Aggregate", stated), fed.rate_per_s * 0.7, True)]


def shed(job: Job, stated: Attributes, fed: Stream) -> list[Stream]:
    share = job.draw.choice([0, 0.3])
    name = job.operator("Shed", stated | {"share": share})
    job.commands.append((name, "share", "0.6"))
    return [Stream(name, fed.rate_per_s * (1 - share), fed.has_fields)]


def merge(job: Job, stated: Attributes, fed: Stream) -> list[Stream]:
    return [Stream(job.operator("Merge", stated), fed.rate_per_s, fed.has_fields)]


def translate(job: Job, stated: Attributes, fed: Stream) -> list[Stream]:
    name = job.operator("Translate", stated | {"fields": "zone:text", "rules": "zone value=EU"})
    return [Stream(name, fed.rate_per_s)]


def composite(job: Job, stated: Attributes, fed: Stream) -> list[Stream]:
    """Two operators in a row, which share the cost."""
    name = f"pair{job.name}{len(job.element)}"
    definition = add(job.draw.choice([job.scenario, job.element]), "composite", name=name.title(),
                     inputs="in", output="second")
    add(definition, "param", name="each", default="1us")
    add(definition, "operator", name="first", kind="Work", input="in", cost="${each}")
    add(definition, "operator", name="second", kind="Work", input="first", cost="${each}")
    handed = {key: stated[key] for key in stated if "parallelism" in key or key in ("input", "pe")}
    instance = add(job.element, "instance", handed, name=name, type=name.title())
    add(instance, "param", name="each", value=job.draw.duration(0.4 / fed.rate_per_s))
    return [Stream(name, fed.rate_per_s, fed.has_fields)]


STEPS: dict[Callable[[Job, Attributes, Stream], list[Stream]], float] = {
    work: 12, filter_: 3, split: 3, aggregate: 2, shed: 2, merge: 2, translate: 1, composite: 1}

SINKS: dict[str, Attributes] = {
    "Sink": {},
    "FileSink": {"file": "out.csv"},
    "TcpSink": {"connect": 7001},
    "StoreSink": {"store": "out.db", "sql": "SELECT 1 WHERE 0"},
}


def step(job: Job, inputs: list[Stream]) -> list[Stream]:
    draw = job.draw
    make = draw.weighted(STEPS)
    fed = Stream(" ".join(each.name for each in inputs), sum(each.rate_per_s for each in inputs),
                 all(each.has_fields for each in inputs))
    parallelism = draw.choice([1, 1, 2, 3])
    stated: Attributes = {"input": fed.name, "parallelism": parallelism}
    stated |= draw.options(OPERATOR)
    if parallelism == 1 and draw.chance(0.25):
        stated |= {"pe": "fused", "max-parallelism": 6}
        stated |= draw.options({"threaded": (0.2, ["true"])})
    else:
        stated |= draw.options(BOUNDS) | draw.options(PLACEMENT) | placement(job, parallelism)
    if make is work or draw.chance(0.3):
        stated |= service_time(job, utilization(draw) * parallelism / fed.rate_per_s)
    return make(job, stated, fed)


def placement(job: Job, parallelism: int) -> Attributes:
    draw = job.draw
    if not job.hosts or not draw.chance(0.08):
        return {}
    if job.element.find("pool") is None:
        add(job.element, "pool", draw.options({"size": (0.5, [2]), "tags": (0.5, ["ssd"])}),
            name="some", hosts=" ".join(job.hosts))
    choices: list[Attributes] = [{"pool": "some"}, {"host": draw.choice(job.hosts)}]
    if parallelism == 1 and not any("exlocate" in each.attrib or "isolate" in each.attrib
                                    for each in job.scenario.iter("operator")):
        choices += [{"exlocate": "apart"}, {"isolate": "true"}]
    return draw.choice(choices)


def fill(job: Job, exporter: Job | None = None, exports: bool = False) -> None:
    """Gives it sources, or an Import from `exporter`, then a few operators and a sink."""
    draw = job.draw
    recovery = draw.weighted({"restart": 11, "resume": 8, "terminate": 1})
    stated = {"recovery": recovery} | draw.options(APPLICATION)
    stated |= draw.options(RESUMING) if recovery == "resume" else {}
    job.element.attrib |= {name: str(value) for name, value in stated.items()}

    if exporter is not None:
        streams = [importer(job, exporter)]
    else:
        streams = [reader(job) if draw.chance(0.008) else source(job)]
    if draw.chance(0.2):
        streams.append(source(job))
    for _ in range(draw.randint(1, 2 if exporter or exports else 4)):
        draw.shuffle(streams)
        count = draw.choice([1, 1, 2])
        streams = streams[count:] + step(job, streams[:count])

    last: Attributes = {"input": " ".join(each.name for each in streams)}
    if exports:
        job.exported = Stream(job.operator("Export", last | {"stream": "shared"}),
                              sum(each.rate_per_s for each in streams))
        add(job.operators[-1], "property", name="topic", value="news")
    else:
        kind = draw.weighted({"Sink": 40, "FileSink": 4, "TcpSink": 1, "StoreSink": 0.5})
        job.operator(kind, last | SINKS[kind] | draw.options({"queue": (0.5, [200, 500])}))
    if draw.chance(0.03):
        add(job.element, "param", name="room", default=400)
        add(job.element, "set", draw.choice([{"operator": job.names()[-1]},
                                             {"kind": job.operators[-1].attrib["kind"]}]),
            queue="${room}")
