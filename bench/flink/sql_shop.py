"""Runs SqlShop.java, a SQL job with two sinks and a bounded side input, and attaches to it."""

import csv
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import HERE, operator_name

BIN_S = 10
SCALED = ["GroupAggregate", "Join"]


def read_rates(load: Path) -> list[int]:
    with open(load) as file:
        return [int(row["rate"]) for row in csv.DictReader(file)]


def jars() -> str:
    return f"{os.environ['FLINK_HOME']}/lib/*"


def compile_job(folder: Path) -> Path:
    sources = [HERE / "SqlShop.java", *(HERE.parent.parent / "connect/flink/job").glob("*.java")]
    subprocess.run(["javac", "-proc:none", "-nowarn", "-cp", jars(), "-d", folder / "classes",
                    *sources], check=True)
    subprocess.run(["jar", "cf", folder / "shop.jar", "-C", folder / "classes", "."], check=True)
    return folder / "shop.jar"


def attach(spyhop: str, url: str, job: str, options: list[str], origin_s: float) -> float:
    """Attaches once the job's log begins, and gives the time in it at which the run began.

    In the options, "{Join}" stands for that operator's whole name.
    """
    time.sleep(max(0, origin_s - time.time()))
    names = {start: operator_name(url, job, start) for start in SCALED}
    command = [spyhop, "run", "--on", "flink", "--url", url, "--job", job, "--apply",
               "--rescales-per-hour", "100", "--set", "platform.metric-push=2s",
               *(option.format(**names) for option in options)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
                          text=True) as run:
        assert run.stderr is not None
        said = [(time.time(), line) for line in run.stderr]
    if run.returncode != 0:
        raise SystemExit("".join(line for _, line in said))
    return next(at_s for at_s, line in said if "action 1: submit" in line) - origin_s


def run_jobs(spyhop: str, url: str, jar: Path, load: Path, seed: int,
             options: dict[str, list[str]]) -> list[float]:
    """A job of each name, and a run with its options. Gives what attach() does, for each."""
    rates = read_rates(load)
    counts = " ".join(str(rate * BIN_S) for rate in [*rates, rates[-1]])
    submit = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{jars()}:{jar}", "spyhop.SqlShop",
              url.rsplit(":", 1)[1], str(jar), counts, str(seed), *options]
    with subprocess.Popen(submit, stdout=subprocess.PIPE, text=True) as client, \
            ThreadPoolExecutor() as pool:
        assert client.stdout is not None
        runs = [pool.submit(attach, spyhop, url, job, options[job], float(client.stdout.readline()))
                for job in options]
        return [run.result() for run in runs]


def shift_load(load: Path, late_s: float, path: Path) -> Path:
    """The load as a run saw it that began so late."""
    rates = read_rates(load)
    rows = [f"{max(0, i * BIN_S - late_s):.3f},{rate}\n"
            for i, rate in enumerate([*rates, rates[-1]])]
    path.write_text("time_s,rate\n" + "".join(rows))
    return path
