#!/usr/bin/env python3
"""Measures the real runtime: a keyed count beside Flink, an idle PE, and 200 PEs at once."""

import argparse
import atexit
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
KEYS = 1000
START_PATIENCE_S = 90

# Flink's default network buffers hold about this many of its records on one channel.
QUEUE = 25000

COUNT = """<scenario name="count"><plugin file="{plugin}"/><hosts name="h" count="1" cores="2"/>
<application name="Count">
<operator name="in" kind="Source" rate="1000000000/s" arrivals="even" count="{records}"
          keys="uniform({keys})"/>
<operator name="count" kind="RunningCount" input="in" pe="p" queue="{queue}"/>
<operator name="out" kind="Sink" input="count" pe="p"/>
</application></scenario>"""

WIDE = """<scenario name="wide" duration="10m"><hosts name="h" count="4" cores="8"/>
<application name="Wide">
<operator name="in" kind="Source" rate="{rate}/s"/>
<operator name="work" kind="Work" input="in" parallelism="{replicas}"/>
<operator name="out" kind="Sink" input="work"/>
</application></scenario>"""


def family(pid: int) -> list[int]:
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return []
    return [pid] + [member for child in children for member in family(int(child))]


def memory_mb(pid: int) -> float:
    """The proportional set size of a process and all that it started."""
    total_kb = 0
    for member in family(pid):
        try:
            lines = Path(f"/proc/{member}/smaps_rollup").read_text().splitlines()
        except OSError:
            continue
        total_kb += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return total_kb / 1024


def cpu_s(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def measure(command: list[str], folder: Path) -> tuple[str, float, float]:
    """Runs a command, and gives its output, its family's CPU seconds and their peak memory."""
    before = os.times()
    peak_mb = 0.0
    with open(folder / "out", "w") as out, open(folder / "err", "w") as err:
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=err)
        atexit.register(process.kill)
        while process.poll() is None:
            peak_mb = max(peak_mb, memory_mb(process.pid))
            time.sleep(0.25)
    if process.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{(folder / 'err').read_text()}")
    after = os.times()
    used_s = sum(after[2:4]) - sum(before[2:4])
    return (folder / "out").read_text(), used_s, peak_mb


def spyhop_count(build: Path, folder: Path, records: int, queue: int) -> tuple[float, float]:
    plugin = build / "bench/throughput/count.so"
    scenario = COUNT.format(plugin=plugin, records=records, keys=KEYS, queue=queue)
    (folder / "count.xml").write_text(scenario)
    out, used_s, peak_mb = measure([str(build / "spyhop"), "run", "count.xml", "--json"], folder)
    if json.loads(out)["summary"]["tuples_delivered"] != records:
        sys.exit("not every record was delivered")
    return records / used_s, peak_mb


def flink_count(flink: Path, folder: Path, records: int) -> tuple[float, float]:
    """In one JVM, with a TaskManager's default heap, and with its warm-up left out."""
    jar = str(next(flink.glob("lib/flink-dist-*.jar")))
    source = str(HERE / "KeyedCount.java")
    subprocess.run(["javac", "-proc:none", "-cp", jar, "-d", str(folder), source], check=True)
    java = ["java", "-Xmx512m", "--add-opens=java.base/java.util=ALL-UNNAMED",
            f"-Djava.io.tmpdir={folder}", "-cp", f"{flink}/lib/*:{folder}"]
    out, _, peak_mb = measure(java + ["KeyedCount", str(records), str(KEYS)], folder)
    return float(out.split("records_per_cpu_s")[1].split()[0]), peak_mb


def wide_run(build: Path, folder: Path, pes: int, rate: int, hold_s: float) -> dict[str, float]:
    (folder / "wide.xml").write_text(WIDE.format(rate=rate, replicas=pes - 2))
    spyhop = str(build / "spyhop")
    began = time.monotonic()
    run = subprocess.Popen([spyhop, "run", "wide.xml", "--json"], cwd=folder, text=True,
                           stdout=subprocess.PIPE)
    atexit.register(run.kill)
    ctl = [spyhop, "ctl", "--pid", str(run.pid), "--json"]
    pids: list[int] = []
    while len(pids) < pes:
        if run.poll() is not None:
            sys.exit(f"the run of {pes} PEs ended early")
        if time.monotonic() - began > START_PATIENCE_S:
            sys.exit(f"{pes} PEs were not running after {START_PATIENCE_S} s")
        time.sleep(0.2)
        listed = subprocess.run(ctl + ["pes"], capture_output=True, text=True).stdout
        pids = [pe["pid"] for pe in json.loads(listed or '{"pes": []}')["pes"]
                if pe["phase"] == "running"]
    figures = {"start_s": time.monotonic() - began}
    time.sleep(1)
    before_s = sum(map(cpu_s, pids))
    time.sleep(hold_s)
    figures["cpu_share"] = (sum(map(cpu_s, pids)) - before_s) / hold_s / pes
    figures["memory_mb"] = memory_mb(run.pid)
    subprocess.run(ctl + ["stop"], check=True, stdout=subprocess.DEVNULL)
    return {**json.loads(run.communicate()[0])["summary"], **figures}


def row(name: str, runs: list[tuple[float, float]]) -> tuple[float, float]:
    rates = [rate / 1e6 for rate, _ in runs]
    rate, peak_mb = statistics.median(rates), statistics.median(peak for _, peak in runs)
    print(f"| {name} | {rate:.1f} ({min(rates):.1f} to {max(rates):.1f}) | {peak_mb:.0f} |")
    return rate, peak_mb


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--records", type=int, default=60_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    build = options.build.resolve()
    installer = str(HERE.parent.parent / "scripts/install-flink")
    flink = Path(subprocess.check_output([installer], text=True).strip())

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rounds = [(spyhop_count(build, folder, options.records, QUEUE),
                   spyhop_count(build, folder, options.records, 1000),
                   flink_count(flink, folder, options.records)) for _ in range(options.repeats)]
        print("| Keyed count | Million records per CPU second | Peak memory, MB |\n|---|---|---|")
        ours = row(f"Spyhop, queue {QUEUE:,}", [each[0] for each in rounds])
        row("Spyhop, queue 1,000", [each[1] for each in rounds])
        theirs = row("Flink", [each[2] for each in rounds])
        sys.stdout.flush()
        idle = wide_run(build, folder, 3, 0, 10)
        wide = wide_run(build, folder, 200, 2000, 10)

    speed, memory = ours[0] / theirs[0], ours[1] / theirs[1]
    verdicts = [
        (speed >= 1.25, f"{speed:.2f} times Flink's records per CPU second (target 1.25)"),
        (memory <= 0.1, f"{memory:.3f} of Flink's memory (target 0.1)"),
        (idle["cpu_share"] < 0.001, f"an idle PE uses {idle['cpu_share']:.3%} of a core"),
        (wide["pe_failures"] == 0 and wide["tuples_lost"] == 0 and wide["tuples_delivered"] > 0,
         f"200 PEs run after {wide['start_s']:.1f} s, in {wide['memory_mb']:.0f} MB, and deliver "
         f"{wide['tuples_delivered']:.0f} of {wide['tuples_offered']:.0f} tuples"),
    ]
    print()
    for met, text in verdicts:
        print("met:   " if met else "MISSED:", text)
    return 0 if all(met for met, _ in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
