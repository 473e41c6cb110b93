"""`spyhop trace URL` and `twin` against a real Prometheus that has been given generated history.

Usage: history.py SPYHOP
"""

import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import consumer
from cluster import PROMETHEUS, ROOT, get
from control_plane import isolate, wait_for

BEGIN_S = 1767225600  # 2026-01-01
DAY_S = 86400
RANGE = ["--from", "2026-01-01T01:00:00Z", "--to", "2026-01-03T13:00:00Z"]


def write_flink_history(file):
    """A source that reads 50 records a second for an hour, and a sink that is busy 40% of it."""
    for name, task, per_s in [
        ("numRecordsOut", "a", 50),
        ("numRecordsIn", "b", 50),
        ("accumulateBusyTimeMs", "b", 400),
    ]:
        labels = f'job_name="top_sellers",task_id="{task}",subtask_index="0"'
        for second in range(0, 3600, 15):
            series = f"flink_taskmanager_job_task_{name}{{{labels}}}"
            file.write(f"{series} {per_s * second} {BEGIN_S + second}\n")


def write_samples(path):
    """Two counters, of 10 and 30 a second, scraped every 15 s."""
    with open(path, "w") as file:
        file.write("# TYPE orders counter\n")
        for pod, rate in (('a,\\"1', 10), ("b", 30)):
            for second in range(0, 3 * DAY_S, 15):
                file.write(f'orders_total{{pod="{pod}"}} {rate * second} {BEGIN_S + second}\n')
        consumer.write_history(file, BEGIN_S)
        write_flink_history(file)
        file.write("# EOF\n")


class Case(unittest.TestCase):
    def trace(self, *arguments, status=0):
        done = subprocess.run(
            [SPYHOP, "trace", *arguments], cwd=FOLDER, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def total(self, *arguments):
        return json.loads(self.trace(*arguments, "--json").stdout)["tuples"]

    def test_more_steps_than_one_query_may_have(self):
        """60 hours are 14,400 steps."""
        query = ["--query", "sum(rate(orders_total[1m]))"]
        self.assertAlmostEqual(self.total(PROMETHEUS, *query, *RANGE), 40 * 60 * 3600, delta=1)
        self.assertAlmostEqual(self.total("trace.csv", "--values", "rate"), 40 * 60 * 3600, delta=1)
        self.assertIn("it exists", self.trace(PROMETHEUS, *query, *RANGE, status=2).stderr)

    def test_counters_keep_their_labels(self):
        """The last sample is one step before the end."""
        counter = ["--values", "counter"]
        for name in ("both.json", "both.csv"):
            asked = [PROMETHEUS, "--query", "orders_total", *RANGE, "--step", "1m", "-o", name]
            self.assertEqual(self.total(*asked, *counter, "--sum"), 40 * (60 * 3600 - 60))
        one = self.total("both.json", *counter, "--series", "pod=b")
        self.assertEqual(one, 30 * (60 * 3600 - 60))

    def test_says_what_is_missing(self):
        early = ["--from", "2025-12-30", "--to", "2026-01-02", "-o", "early.csv"]
        done = self.trace(PROMETHEUS, "--query", "sum(rate(orders_total[1m]))", *early)
        self.assertIn("samples only from 2026-01-01T00:00", done.stderr)
        for query, words in (("no_such", "gives no series"), ("rate(", "parse error")):
            done = self.trace(PROMETHEUS, "--query", query, *RANGE, "-o", "none.csv", status=2)
            self.assertIn(words, done.stderr)
        self.assertFalse((FOLDER / "none.csv").exists())

    def twin(self, name, *arguments):
        """What it printed, and the scenario."""
        times = ["--from", "2026-01-01", "--to", "2026-01-01T06:00:00Z", "--step", "20s"]
        command = [SPYHOP, "twin", *arguments, "--prometheus", PROMETHEUS, *times, "-o", name]
        done = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout, ElementTree.parse(FOLDER / name).getroot()

    def seconds(self, node, attribute):
        number, unit = re.fullmatch(r"([\d.]+)(\w+)", node.get(attribute)).groups()
        return float(number) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]

    def test_twin_of_a_consumer(self):
        """Steps of 20 s do not fall on scrapes, one of which in twenty is missing."""
        (FOLDER / "busy.yaml").write_text(consumer.manifest("busy"))
        said, twin = self.twin("busy.xml", "busy.yaml", "--restart", "0s", "--price", "0.36/h")
        op = twin.find("application/operator")
        self.assertEqual((op.get("partitions"), op.get("request")), ("12", "500m"))
        self.assertIsNone(op.get("keys"))
        self.assertAlmostEqual(self.seconds(op, "cost") / consumer.CPU_S, 1, delta=0.03)
        message_s = self.seconds(op, "cost") + self.seconds(op, "wait")
        self.assertAlmostEqual(message_s * consumer.CAPACITY, 1, delta=0.03)
        self.assertAlmostEqual(self.seconds(op, "commit"), consumer.COMMIT_S, delta=1.5)
        start_s = self.seconds(twin.find("platform"), "pe-start")
        self.assertAlmostEqual(start_s, consumer.START_S, delta=10)
        self.assertNotIn("Warning", said)
        errors = [float(error) for error in re.findall(r"([-+][\d.]+)%", said)]
        self.assertLess(abs(errors[0]), 5, said)
        self.assertLess(abs(errors[1]), 15, said)

        command = [SPYHOP, "sim", "busy.xml", "--engine", "flow", "--json"]
        figures = json.loads(subprocess.check_output(command, cwd=FOLDER))["summary"]
        self.assertAlmostEqual(figures["cost"] / figures["replica_seconds"], 1e-4, delta=2e-6)

    def test_twin_says_what_history_cannot_show(self):
        (FOLDER / "calm.yaml").write_text(consumer.manifest("calm"))
        said, twin = self.twin("calm.xml", "calm.yaml")
        self.assertIn("its capacity is not known", said)
        self.assertIn("no pod was seen to start", said)
        self.assertEqual(twin.find("application/operator").get("partition-by"), "key")
        said, twin = self.twin("stated.xml", "calm.yaml", "--cost", "1s")
        self.assertNotIn("its capacity is not known", said)
        self.assertIn("does not repeat its own history", ElementTree.tostring(twin, "unicode"))

    def test_twin_of_a_flink_job(self):
        nodes = [
            {"id": "a", "parallelism": 1},
            {"id": "b", "parallelism": 1, "inputs": [{"id": "a"}]},
        ]
        vertices = [{"id": "a", "name": "Source: in"}, {"id": "b", "name": "out"}]
        plan = {"name": "top-sellers", "vertices": vertices, "plan": {"name": "x", "nodes": nodes}}
        (FOLDER / "job.json").write_text(json.dumps(plan))
        _, twin = self.twin("flink.xml", "--plan", "job.json", "--restart", "10s")
        sink = twin.find("application/operator[@name='out']")
        self.assertAlmostEqual(self.seconds(sink, "cost"), 0.4 / 50, delta=1e-4)

        manifest = ROOT / "tests/policies/manifests/flinkdeployment.yaml"
        said, twin = self.twin("managed.xml", manifest, "--plan", "job.json", "--price", "0.2/h")
        self.assertIn("under its autoscaler", said)
        self.assertEqual(twin.find("hosts").get("slots"), "4")
        self.assertEqual(twin.find("orchestrator").get("policy"), "flink-autoscaler")


if __name__ == "__main__":
    isolate("prometheus", "promtool")
    SPYHOP = Path(sys.argv.pop(1)).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        FOLDER = Path(scratch)
        write_samples(FOLDER / "samples")
        (FOLDER / "empty.yml").touch()
        backfill = (
            "promtool tsdb create-blocks-from openmetrics --max-block-duration=720h samples data"
        )
        subprocess.run(backfill.split(), cwd=FOLDER, check=True, stdout=subprocess.DEVNULL)

        # So few samples to a query that pages have to be halved.
        flags = ["--web.listen-address=127.0.0.1:9090", "--query.max-samples=9000"]
        flags += ["--config.file=empty.yml", "--storage.tsdb.retention.time=100y"]
        flags += ["--storage.tsdb.path=data"]
        subprocess.Popen(["prometheus", *flags], cwd=FOLDER, stderr=subprocess.DEVNULL)
        wait_for("Prometheus", lambda: get(f"{PROMETHEUS}/-/ready")[0] == 200)
        unittest.main()
