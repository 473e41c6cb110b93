#!/usr/bin/env python3
"""Runs the tandem model through Spyhop and its peers. Exits with 1 if a target is missed.

Usage: run.py SPYHOP [speed] [scale] [memory]
"""
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

# Gives tuples per CPU second, and the mean latency in service times.
Runner = Callable[[], tuple[float, float]]

HERE = Path(__file__).resolve().parent
ROUNDS = 3
RATE_PER_S = 800
SERVICE_S = 0.001
THEORY = 20  # service times: four stages of 1 / (1 - 0.8)
SYSTEM_PYTHON = "/usr/bin/python3"  # the one that has the distribution's SimPy

PIPELINE = """
<operator name="in{n}" kind="Source" rate="{rate}/s"/>
<operator name="a{n}" kind="Work" input="in{n}" cost="exponential(1ms)"/>
<operator name="b{n}" kind="Work" input="a{n}" cost="exponential(1ms)"/>
<operator name="c{n}" kind="Work" input="b{n}" cost="exponential(1ms)"/>
<operator name="d{n}" kind="Work" input="c{n}" cost="exponential(1ms)"/>
<operator name="out{n}" kind="Sink" input="d{n}"/>"""


def measure(command: list[str | Path], folder: Path) -> tuple[str, float, float]:
    """Gives a command's output, its CPU seconds and its peak memory in MiB."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def simulate(spyhop: Path, folder: Path, tuples: int, pipelines: int = 1, idle_hosts: int = 0,
             rate: int = RATE_PER_S) -> tuple[dict[str, float], float, float]:
    """Gives the summary, the CPU seconds and the MiB of a whole run into a new database."""
    operators = "".join(PIPELINE.format(n=n, rate=rate) for n in range(pipelines))
    idle = f'<hosts name="idle" count="{idle_hosts}" cores="8"/>' if idle_hosts else ""
    (folder / "tandem.xml").write_text(
        f'<scenario name="tandem" duration="{tuples / pipelines / rate}s">'
        f'<hosts name="h" count="{pipelines}" cores="64"/>{idle}'
        f'<application name="Tandem">{operators}</application></scenario>')
    for old in folder.glob("results.db*"):
        old.unlink()
    output, cpu_s, mib = measure([spyhop, "sim", "tandem.xml", "--json"], folder)
    return json.loads(output)["summary"], cpu_s, mib


def ours(spyhop: Path, folder: Path, tuples: int, **shape: int) -> Runner:
    def run() -> tuple[float, float]:
        summary, cpu_s, _ = simulate(spyhop, folder, tuples, **shape)
        return summary["tuples_delivered"] / cpu_s, summary["latency_mean_s"] / SERVICE_S
    return run


def peer(command: list[str | Path], folder: Path) -> Runner:
    def run() -> tuple[float, float]:
        output, cpu_s, _ = measure(command, folder)
        tuples, latency = output.split()
        return int(tuples) / cpu_s, float(latency)
    return run


def build(folder: Path, compiler: str, source: str, flags: str) -> Path:
    program = folder / Path(source).stem
    subprocess.run([compiler, "-O2", HERE / source, "-o", program, *flags.split()], check=True)
    return program


def race(runners: dict[str, Runner]) -> dict[str, float]:
    """Prints and gives each runner's median speed. They take turns, to meet the same noise."""
    rounds = [{name: run() for name, run in runners.items()} for _ in range(ROUNDS)]
    speeds = {}
    for name in runners:
        all_speeds = [results[name][0] for results in rounds]
        latency = rounds[0][name][1]
        speeds[name] = statistics.median(all_speeds)
        print(f"{name:28}{speeds[name]:12,.0f} tuples per CPU second "
              f"({min(all_speeds):,.0f} to {max(all_speeds):,.0f}), mean latency {latency:.1f}")
        if abs(latency - THEORY) > 0.1 * THEORY:
            sys.exit(f"{name} is not simulating the model: theory says {THEORY}")
    return speeds


def verdict(claim: str, value: float, least: float = 0, below: float = float("inf")) -> bool:
    met = least <= value < below
    target = f"at least {least:.3g}" if least else f"under {below:.3g}"
    print(f"{claim}: {value:.2f}; the target is {target}: {'met' if met else 'MISSED'}", flush=True)
    return met


def speed(spyhop: Path, folder: Path) -> list[bool]:
    bare = build(folder, "cc", "bare.c", "-lgsl -lm")
    ns3 = build(folder, "c++", "ns3.cc", "-std=c++17 -lns3-core")
    simgrid = build(folder, "c++", "simgrid.cc", "-std=c++17 -lsimgrid")
    speeds = race({
        "Spyhop": ours(spyhop, folder, 5_000_000),
        "bare C loop": peer([bare, "5000000"], folder),
        "ns-3": peer([ns3, "2000000"], folder),
        "SimGrid, sleeps": peer([simgrid, "150000", "sleeps"], folder),
        "SimGrid, execs": peer([simgrid, "100000", "execs"], folder),
        "SimPy": peer([SYSTEM_PYTHON, HERE / "with_simpy.py", "60000"], folder),
    })
    simgrid_best = max(speeds["SimGrid, sleeps"], speeds["SimGrid, execs"])
    return [verdict("times ns-3", speeds["Spyhop"] / speeds["ns-3"], least=2.5),
            verdict("times SimGrid", speeds["Spyhop"] / simgrid_best, least=20)]


def scale(spyhop: Path, folder: Path) -> list[bool]:
    speeds = race({
        "one pipeline": ours(spyhop, folder, 5_000_000),
        "with 10,000 idle hosts": ours(spyhop, folder, 5_000_000, idle_hosts=10_000),
        "10,000 pipelines": ours(spyhop, folder, 24_000_000, pipelines=10_000),
    })
    one = speeds["one pipeline"]
    return [verdict("time with idle hosts", one / speeds["with 10,000 idle hosts"], below=2),
            verdict("speed at 10,000 pipelines", speeds["10,000 pipelines"] / one, least=1 / 3)]


def memory(spyhop: Path, folder: Path) -> list[bool]:
    _, _, steady_mib = simulate(spyhop, folder, 100_000_000)
    summary, _, flooded_mib = simulate(spyhop, folder, 100_000_000, rate=100_000)
    return [verdict("MiB for 100 million tuples", steady_mib, below=64),
            verdict(f"MiB with a backlog of {summary['backlog_peak']:,.0f}", flooded_mib, below=64)]


def main() -> None:
    parts = {part.__name__: part for part in (speed, scale, memory)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    spyhop = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        met = [each for name in sys.argv[2:] or parts
               for each in parts[name](spyhop, Path(folder))]
    sys.exit(0 if all(met) else 1)


main()
