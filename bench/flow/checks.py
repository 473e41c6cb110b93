"""Simulates one scenario, and checks what must hold of any run in either engine."""

import json
import math
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from drawing import DURATION_S
from runs import SPYHOP

Summary = dict[str, float]

BAD_INPUT = 2
MAX_RUN_S = 60

# A job that was removed and submitted again counts anew.
FALLING_COUNTER = """
SELECT job, operator, name, time_s FROM (
  SELECT *, lag(value) OVER series AS was, lag(time_s) OVER series AS was_s
  FROM metrics WHERE counter
  WINDOW series AS (PARTITION BY site, job, operator, replica, name ORDER BY time_s)) AS sample
WHERE value < was - 1e-6 AND NOT EXISTS (
  SELECT 1 FROM pes AS gone
  WHERE gone.site = sample.site AND gone.job = sample.job AND gone.state = 'gone'
    AND gone.time_s BETWEEN sample.was_s AND sample.time_s AND NOT EXISTS (
      SELECT 1 FROM pes WHERE site = gone.site AND job = gone.job AND state != 'gone'
        AND time_s < gone.time_s AND until_s > gone.time_s))
LIMIT 1"""
IMPOSSIBLE_METRIC = """SELECT job, operator, name, time_s FROM metrics
                       WHERE value IS NULL OR value < 0 OR value > 1e12 LIMIT 1"""


@dataclass
class Result:
    status: int
    problem: str = ""
    summary: Summary = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # kinds


def impossible_figures(summary: Summary, sites: int) -> list[str]:
    def tuples(*names: str) -> float:
        return sum(summary.get(f"tuples_{name}", 0) for name in names)

    came = tuples("offered", "created")
    rules = {f"{name} is finite and not negative": value is not None and 0 <= value < math.inf
             for name, value in summary.items()}
    if all(rules.values()):
        rules = {f"{name} is within the run": value <= DURATION_S * sites * 1.01
                 for name, value in summary.items() if name.endswith("_s")}
        rules |= {
            "the books balance": came == tuples("delivered", "filtered", "shed", "lost", "pending"),
            "no more is committed than delivered": tuples("committed") <= tuples("delivered") + 2,
            "replayed tuples are created": tuples("replayed") <= tuples("created") + 1,
            "the backlog is of tuples that came": summary.get("backlog_peak", 0) <= came + 1,
            "p50 is at most p99":
                summary.get("latency_p50_s", 0) <= summary.get("latency_p99_s", 0),
        }
    return [f"it is not so that {rule}" for rule, holds in rules.items() if not holds]


def spyhop(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [str(each) for each in (SPYHOP, *arguments)]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=MAX_RUN_S)
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, -1, "", f"no end in {MAX_RUN_S} s")


def simulate(path: Path, engine: str, seed: int, thorough: bool) -> Result:
    """With `thorough`, it also checks the stored metrics, and that `rerun` repeats the run."""
    database = path.with_name(f"{engine}-{seed}.db")
    done = spyhop("sim", path, "--engine", engine, "--seed", seed, "-o", database, "--json")
    if done.returncode != 0:
        return Result(done.returncode, f"exit status {done.returncode}: {done.stderr[-300:]}")

    summary = json.loads(done.stdout)["summary"]
    problems = impossible_figures(summary, max(1, path.read_text().count("<site ")))
    with closing(sqlite3.connect(database)) as results:
        warnings = [kind for kind, in results.execute("SELECT DISTINCT kind FROM warnings")]
        if thorough:
            problems += [f"a counter falls: {row}" for row in results.execute(FALLING_COUNTER)]
            problems += [f"an impossible metric: {row}"
                         for row in results.execute(IMPOSSIBLE_METRIC)]
    if thorough and spyhop("rerun", database, "last").returncode != 0:
        problems.append("rerun differs")
    return Result(0, "; ".join(problems), summary, warnings)
