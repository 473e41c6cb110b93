#!/usr/bin/env python3
"""Kills, freezes and cuts off whole sites of real runs, each in a network namespace of its own, and
brings them back. Their jobs have leases, so the shared files must end up with each row once."""

import argparse
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from jobs import Rows, difference, launch, rows_in

SITES = ["a", "b", "c"]
KINDS = ["kill", "freeze", "partition"]
LEASE_S = 2
RATE = 100
PATIENCE_S = 120
SKIPPED = 77

# All that a run starts vanishes with it, and its network touches no other.
ISOLATE = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]

JOB = """<application name="{name}" {recovery}>
<operator name="in" kind="Source" rate="{rate}/s" count="{tuples}" keys="uniform(20)" pe="p"/>
<operator name="rows" kind="FileSink" input="in" file="{out}/{name}-rows.csv" pe="p"/>
<operator name="sum" kind="Aggregate" input="in" window="2s" lateness="1h" idle="0s" pe="p"/>
<operator name="totals" kind="FileSink" input="sum" file="{out}/{name}-totals.csv" pe="p"/>
</application>"""

SITE = """<site name="{name}" lease="{lease}s" refresh="2s" operators="Source Aggregate FileSink">
<host name="{name}1" cores="1"/>{job}</site>"""


def describe(seed: int, length_s: float, out: Path, recovery: str) -> str:
    """The last site has no job of its own. In half of the runs, the second has a process pair."""
    backups = ["lease", "pair" if seed % 4 > 1 else "lease"]
    jobs = {name: JOB.format(name=name.upper(), recovery=recovery.format(backup=backup), rate=RATE,
                             tuples=int(RATE * length_s), out=out)
            for name, backup in zip(SITES, backups)}
    sites = [SITE.format(name=name, lease=LEASE_S, job=jobs.get(name, "")) for name in SITES]
    return (f'<scenario name="rejoin" seed="{seed}" duration="1h">'
            f'<platform failure-detection="1s"/>{"".join(sites)}'
            '<cip name="open" grantor="*" grantee="*" default="allow"/></scenario>')


def ip(*arguments: str) -> str:
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


class Site:
    def __init__(self, spyhop: str, folder: Path, name: str, number: int) -> None:
        self.spyhop, self.folder, self.name = spyhop, folder / name, name
        self.folder.mkdir()
        self.environment = {**os.environ, "TMPDIR": f"/run/{name}"}
        os.mkdir(f"/run/{name}")
        ip("netns", "add", name)
        ip("link", "add", f"to-{name}", "type", "veth", "peer", "name", "wire", "netns", name)
        ip("link", "set", f"to-{name}", "master", "switch", "up")
        ip("-n", name, "address", "add", f"10.78.0.{number}/24", "dev", "wire")
        ip("-n", name, "link", "set", "wire", "up")
        self.ctl("keygen", "site.key")
        public = (self.folder / "site.key").read_text().split("public=")[1].split("\n")[0]
        with open(folder / "peers.txt", "a") as peers:
            peers.write(f"{name} 10.78.0.{number}:7500 {public}\n")

    def ctl(self, *arguments: str) -> str:
        return subprocess.run([self.spyhop, "ctl", *arguments], cwd=self.folder, text=True,
                              env=self.environment, capture_output=True).stdout

    def start(self, *arguments: str) -> None:
        with open(self.folder / "log", "a") as log:
            self.controller = subprocess.Popen(
                ["ip", "netns", "exec", self.name, self.spyhop, "run", *arguments],
                cwd=self.folder, env=self.environment, stdout=log, stderr=log)

    def signal_all(self, number: int) -> None:
        """Until it finds no process that is new, as one may be starting another."""
        done: set[str] = set()
        while fresh := set(ip("netns", "pids", self.name).split()) - done:
            for pid in fresh:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), number)
            done |= fresh

    def strike(self, kind: str) -> None:
        if kind == "partition":
            ip("link", "set", f"to-{self.name}", "nomaster")
        else:
            self.signal_all(signal.SIGKILL if kind == "kill" else signal.SIGSTOP)

    def mend(self, kind: str, draw: random.Random) -> None:
        if kind == "partition":
            ip("link", "set", f"to-{self.name}", "master", "switch")
        elif kind == "freeze":
            self.signal_all(signal.SIGCONT)
        else:
            self.controller.wait()
            if draw.random() < 0.5:  # as after a reboot
                shutil.rmtree(f"/run/{self.name}")
                os.mkdir(f"/run/{self.name}")
            self.start("--resume")


def draw_schedule(draw: random.Random, count: int) -> list[tuple[float, bool, str, str]]:
    """When, whether it strikes or ends, its kind and its site. Faults of different sites overlap,
    and last from far less than a lease to twice as long."""
    free_s = dict.fromkeys(SITES, 0.0)
    events, at_s = [], 0.0
    for number in range(count):
        site, kind = draw.choice(SITES + SITES[:2]), KINDS[number % len(KINDS)]
        at_s = max(at_s + draw.uniform(0, 2.5 * LEASE_S), free_s[site])
        until_s = at_s + draw.uniform(0.1, 2.5) * LEASE_S
        events += [(at_s, True, kind, site), (until_s, False, kind, site)]
        free_s[site] = until_s + 0.01
    return sorted(events)


def await_rows(out: Path, wanted: Rows, sites: list[Site]) -> str:
    """They have to be right for two leases, since a takeover can still take some back."""
    deadline, right_since = time.monotonic() + PATIENCE_S / 2, time.monotonic()
    while True:
        wrong = difference(wanted, rows_in(out))
        for site in sites:
            if site.controller.poll() is not None:
                return f"site {site.name} exited with {site.controller.returncode}"
        if wrong:
            right_since = time.monotonic()
        if time.monotonic() > (deadline if wrong else right_since + 2 * LEASE_S):
            return wrong
        time.sleep(0.5)


def play(build: Path, folder: Path, seed: int, count: int) -> dict[str, object]:
    draw = random.Random(seed)
    events = draw_schedule(draw, count)
    length_s = events[-1][0] + LEASE_S
    plain = launch(build, folder / "plain", "sim", describe(seed, length_s, folder / "wanted", ""),
                   "--duration", f"{length_s * 2 + 10:.0f}s")
    (folder / "scenario.xml").write_text(describe(
        seed, length_s, folder / "out", 'recovery="resume" checkpoint="400ms" backup="{backup}"'))
    subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
    ip("link", "add", "switch", "type", "bridge")
    ip("link", "set", "switch", "up")
    sites = {name: Site(str(build / "spyhop"), folder, name, number + 1)
             for number, name in enumerate(SITES)}
    for site in sites.values():
        site.start("../scenario.xml", "--site", site.name, "--key", "site.key", "--peers",
                   "../peers.txt", "--grace", "3s" if seed % 2 else "0s")

    deadline = time.monotonic() + PATIENCE_S
    while len(list(folder.glob("out/*-rows.csv"))) < len(SITES) - 1 and time.monotonic() < deadline:
        time.sleep(0.1)
    began = time.monotonic()
    for at_s, strikes, kind, name in events:
        time.sleep(max(began + at_s - time.monotonic(), 0))
        if strikes:
            sites[name].strike(kind)
        else:
            sites[name].mend(kind, draw)

    wanted = rows_in(folder / "wanted")
    wrong = await_rows(folder / "out", wanted, list(sites.values()))
    for site in sites.values():
        site.ctl("stop")
    statuses = [site.controller.wait(PATIENCE_S) for site in sites.values()]
    merged = subprocess.run([str(build / "spyhop"), "merge", "scenario.xml", "--json",
                             *map(str, folder.glob("*/results.db.runs/1/*.logbook"))],
                            cwd=folder, capture_output=True, text=True)
    summary = json.loads(merged.stdout or "{}").get("summary", {})
    rows = sum(lines.total() - 1 for lines in wanted.values())
    due = {"tuples_offered": plain["tuples_offered"], "tuples_committed": rows,
           "tuples_duplicated": 0}
    if not wrong and (any(statuses) or merged.returncode != 0):
        wrong = f"the sites exited with {statuses}, and `merge` said: {merged.stderr}"
    if not wrong:
        wrong = "; ".join(f"{name} is {summary[name]}, not {value}"
                          for name, value in due.items() if summary[name] != value)
    if wrong:
        wrong += "".join(f"\n{name}: {line}" for name in SITES
                         for line in (folder / name / "log").read_text().splitlines()
                         if line and not line.startswith(" "))
    return {"wrong": wrong, "takeovers": int(summary.get("takeovers", 0)), "rows": rows,
            **Counter(kind for _, strikes, kind, _ in events if strikes)}


def play_isolated(build: Path, top: Path, seed: int, count: int) -> Counter[str]:
    done = subprocess.run([*ISOLATE, sys.executable, __file__, str(build), "--seed", str(seed),
                           "--faults", str(count), "--inside", str(top / str(seed))],
                          capture_output=True, text=True)
    result = json.loads(done.stdout) if done.returncode == 0 else {"wrong": done.stderr}
    wrong = result.pop("wrong")
    if wrong:
        print(f"run {seed}: {wrong}", flush=True)
    return Counter({**result, "runs": 1, "right": 0 if wrong else 1})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--per-run", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=5, help="runs at a time")
    parser.add_argument("--seed", type=int, default=0, help="of the first run")
    parser.add_argument("--keep", type=Path, help="leave the runs' files in this new folder")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    build = options.build.resolve()
    if options.inside:
        print(json.dumps(play(build, options.inside, options.seed, options.faults)))
        return 0
    if not shutil.which("unshare") or subprocess.run(
            [*ISOLATE, "ip", "link", "add", "probe", "type", "bridge"],
            capture_output=True).returncode != 0:
        print("it takes root, unshare and ip to make network namespaces")
        return SKIPPED

    counts = [min(options.per_run, options.faults - first)
              for first in range(0, options.faults, options.per_run)]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(options.jobs) as pool:
        top = (options.keep or Path(name)).resolve()
        runs = [pool.submit(play_isolated, build, top, options.seed + number, count)
                for number, count in enumerate(counts)]
        total = sum((run.result() for run in runs), Counter[str]())
    print(f"{total['right']} of {total['runs']} runs wrote each of their {total['rows']} rows "
          f"once, through {total['kill']} kills, {total['freeze']} freezes, "
          f"{total['partition']} partitions and {total['takeovers']} takeovers")
    return 0 if total["right"] == total["runs"] and total["takeovers"] > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
