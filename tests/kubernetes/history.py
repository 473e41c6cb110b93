"""`spyhop trace URL` against a real Prometheus that has been given three generated days.

Usage: history.py SPYHOP
"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from cluster import PROMETHEUS, get
from control_plane import isolate, wait_for

BEGIN_S = 1767225600  # 2026-01-01
DAY_S = 86400
RANGE = ["--from", "2026-01-01T01:00:00Z", "--to", "2026-01-03T13:00:00Z"]


def write_samples(path):
    """Two counters, of 10 and 30 a second, scraped every 15 s."""
    with open(path, "w") as file:
        file.write("# TYPE orders counter\n")
        for pod, rate in (('a,\\"1', 10), ("b", 30)):
            for second in range(0, 3 * DAY_S, 15):
                file.write(f'orders_total{{pod="{pod}"}} {rate * second} {BEGIN_S + second}\n')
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
