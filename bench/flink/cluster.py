"""What the Flink benchmarks share: a private Flink that stays up, and runs on it."""

import contextlib
import json
import os
import re
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Any, Iterator

HERE = Path(__file__).resolve().parent
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# A run keeps its private Flink for as long as it lasts.
CLUSTER_SCENARIO = """<scenario name="cluster" duration="1d">
  <application name="Idle" recovery="resume" checkpoint="1d">
    <operator name="none" kind="Source" rate="0"/>
    <operator name="out" kind="Sink" input="none"/>
  </application>
  <platform metric-push="1m"/>
</scenario>"""


def ask(url: str) -> Any:
    with OPENER.open(url, timeout=60) as reply:
        return json.load(reply)


def await_job(url: str, name: str, owner: "subprocess.Popen[bytes]") -> str:
    """The id of the job, once all of its tasks run."""
    while owner.poll() is None:
        for job in ask(f"{url}/jobs/overview")["jobs"]:
            if job["name"] == name and job["tasks"]["running"] == job["tasks"]["total"] > 0:
                return str(job["jid"])
        time.sleep(0.2)
    raise SystemExit(f"{name} never ran")


def operator_name(url: str, job_name: str, start: str) -> str:
    """Spyhop's name for the vertex whose own begins so."""
    [job] = [job for job in ask(f"{url}/jobs/overview")["jobs"] if job["name"] == job_name]
    [label] = [vertex["name"] for vertex in ask(f"{url}/jobs/{job['jid']}")["vertices"]
               if vertex["name"].startswith(start)]
    return "_".join(re.findall("[A-Za-z0-9]+", label))


def cancel_jobs(url: str, names: list[str]) -> None:
    for job in ask(f"{url}/jobs/overview")["jobs"]:
        if job["name"] in names:
            OPENER.open(urllib.request.Request(f"{url}/jobs/{job['jid']}", method="PATCH")).close()


@contextlib.contextmanager
def background(*command: object) -> Iterator["subprocess.Popen[bytes]"]:
    """A run that is interrupted, if it has not ended, when the block does."""
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def private_flink(spyhop: str, folder: Path) -> Iterator[str]:
    """Gives its URL."""
    installer = HERE.parent.parent / "scripts/install-flink"
    os.environ["FLINK_HOME"] = subprocess.check_output([installer], text=True).strip()
    (folder / "cluster.xml").write_text(CLUSTER_SCENARIO)
    with background(spyhop, "run", folder / "cluster.xml", "--on", "flink",
                    "-o", folder / "cluster.db") as cluster:
        address = folder / "cluster.db.runs/1/flink/url"
        while not address.exists() and cluster.poll() is None:
            time.sleep(0.2)
        await_job(address.read_text(), "Idle", cluster)
        yield address.read_text()
