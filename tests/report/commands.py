#!/usr/bin/env python3
"""`runs`, `export`, and the data of `report`, read back with Python's own parsers."""

import csv
import io
import json
import math
import shutil
import sys
from typing import Any
from xml.etree import ElementTree

from workspace import SCENARIOS, Workspace, near, run_tests, steady

EXPECTS = """<expect name="all &lt;arrive&gt;" summary="tuples_delivered" min="590"/>
<expect summary="latency_p99_s" max="0.01"/>"""


def line_of(timeline: Any, operator: str, name: str, part: str = "mean") -> list[float]:
    line = next(one for one in timeline["lines"]
                if (one["operator"], one["name"]) == (operator, name))
    return [float(cell or "nan") for cell in line[part].split(",")]


def test_export_equals_the_views(work: Workspace) -> None:
    work.sim(steady(), "--label", '=1+1,"x"\ny', "--seed", 2**63 - 1)
    work.sim(steady(), "--policy", "ds2")
    runs = list(csv.DictReader(io.StringIO(work.run("export", "results.db", "runs"))))
    assert [run["label"] for run in runs] == ['\'=1+1,"x"\ny', ""]
    assert runs[0]["seed"] == str(2**63 - 1)

    work.run("export", "results.db", "metrics", "last", "-o", "metrics.json")
    exported = json.loads((work.folder / "metrics.json").read_text())
    stored = work.rows("SELECT * FROM metrics WHERE run_id = 2")
    assert stored and [tuple(row.values()) for row in exported] == stored
    actions = json.loads(work.run("export", "results.db", "actions", 1, "--format", "json"))
    assert actions[0]["detail"] == {"application": "Shop"}

    for (view,) in work.rows("SELECT name FROM sqlite_master WHERE type = 'view'"):
        table = list(csv.reader(io.StringIO(work.run("export", "results.db", view, 1))))
        assert len(table) == 1 + work.value(f"SELECT count(*) FROM {view} WHERE run_id = 1"), view


def test_junit(work: Workspace) -> None:
    work.sim(steady(more=EXPECTS), status=1)
    work.run("export", "results.db", "expectations", "-o", "junit.xml")
    suite = ElementTree.parse(work.folder / "junit.xml").getroot()[0]
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "0"]
    assert [case.get("name") for case in suite][1:] == ["all <arrive>", "latency_p99_s"]
    assert [len(case) for case in suite] == [0, 0, 1]
    assert "expected at most 0.01" in suite[2][0].attrib["message"]


def test_refusals_lose_nothing(work: Workspace) -> None:
    work.sim(steady())
    kept = work.report().read_bytes()
    for words, said in [
        ("export results.db metrcs", "did you mean 'metrics'?"),
        ("export results.db stored_runs", "no view"),
        ("export results.db summary --format junit", "only the view 'expectations'"),
        ("export results.db summary -o ./results.db", "the database itself"),
        ("report results.db -o results.db", "the database itself"),
        ("report results.db 7", "no run '7'"),
        ("report results.db -o missing/report.html", "where you may write"),
        ("report scenario.xml", "not a Spyhop results database"),
        ("runs results.db --remove", "no run is named"),
        ("runs results.db 1 7 --remove", "no run '7'"),
        ("run scenario.xml --watch-at 9464", "write it like"),
    ]:
        assert said in work.run(*words.split(), status=2), words
    assert work.rows("SELECT run_id FROM runs") == [(1,)]
    assert [path.read_bytes() for path in work.folder.glob("report.html*")] == [kept]


def test_label_and_remove(work: Workspace) -> None:
    writes = steady().replace('kind="Sink"', 'kind="FileSink" file="out.csv"')
    work.sim(writes)
    work.sim(writes)
    work.run("runs", "results.db", "last", "--label", "it's kept")
    listed = json.loads(work.run("runs", "results.db", "--json"))["runs"]
    assert [(run["run_id"], run["label"]) for run in listed] == [(1, None), (2, "it's kept")]

    shutil.copy(work.folder / "results.db", work.folder / "copy.db")
    work.run("runs", "copy.db", 1, 2, "--remove")
    assert json.loads(work.run("runs", "copy.db", "--json")) == {"runs": []}
    assert len(list(work.folder.glob("results.db.runs/*"))) == 2

    work.run("runs", "results.db", 1, "--remove")
    assert [path.name for path in work.folder.glob("results.db.runs/*")] == ["2"]
    for (table,) in work.rows("SELECT t.name FROM sqlite_master AS t, "
                              "pragma_table_info(t.name) AS c WHERE c.name = 'run_id'"):
        assert not work.rows(f"SELECT 1 FROM {table} WHERE run_id = 1"), table
    work.run("rerun", "results.db", 2)


def test_a_sweep_remakes_a_removed_run(work: Workspace) -> None:
    sweep = ["sweep", work.scenario(steady()), "--policy", "static,ds2", "--seeds", 2, "--json"]
    first = json.loads(work.run(*sweep))
    work.run("runs", "results.db", 2, "--remove")
    again = json.loads(work.run(*sweep))
    assert again["runs_made"] == 1 and again["rankings"] == first["rankings"]
    assert work.data()["groups"][0]["rankings"] == first["rankings"]


def test_lines_follow_theory(work: Workspace) -> None:
    work.sim(steady(duration="61s"), "--set", "price.parallelism=2")
    detail = work.data()["details"][0]
    for operator, name, expected in [("orders", "offered_per_s", 10), ("price", "tuples_in", 10),
                                     ("price", "busy_s", 0.5), ("price", "parallelism", 2),
                                     ("out", "latency_p99_s", 0.05)]:
        values = line_of(detail["operators"], operator, name)[1:20]
        assert all(near(value, expected, 0.04) for value in values), (name, values)
    assert near(line_of(detail["replicas"], "price", "busy_s")[5], 0.25, 0.04)


def test_coarse_lines_keep_peaks_and_totals(work: Workspace) -> None:
    counts = [3000 if row == 4000 else 10 for row in range(8640)]
    (work.folder / "day.csv").write_text(
        "time,count\n" + "".join(f"{10 * i},{count}\n" for i, count in enumerate(counts)))
    scenario = steady("1d", "10s", '<trace name="load" file="day.csv" values="count"/>')
    work.sim(scenario.replace('rate="10/s"', 'trace="load"'), "--engine", "flow",
             "--resolution", "10s")
    timeline = work.data()["details"][0]["operators"]
    assert timeline["step_s"] > 10
    assert near(max(line_of(timeline, "orders", "offered_per_s", "peak")[1:]), 300, 0.01)
    assert near(max(line_of(timeline, "orders", "backlog", "peak")),
                work.value("SELECT max(max) FROM metrics WHERE name = 'backlog'"))
    taken = math.fsum(line_of(timeline, "out", "tuples_in")) * timeline["step_s"]
    assert near(taken, sum(counts), 1e-3)


def test_a_backlog_that_changes_hands_counts_once(work: Workspace) -> None:
    """It grows by 200 a second until 90 s, and then stays at 18,000 in the hands of three."""
    work.sim("""<scenario name="s" duration="3m"><application name="A">
        <operator name="in" kind="Source" rate="300/s" arrivals="even" partitions="12" cost="10ms"/>
        <operator name="out" kind="Sink" input="in"/></application><orchestrator policy="schedule">
        <param name="plan" value="0s=1,90s=3"/></orchestrator></scenario>""", "--resolution", "1m")
    timeline = work.data()["details"][0]["operators"]
    assert near(line_of(timeline, "in", "backlog")[1], (15000 + 18000) / 2, 0.04)
    assert all(near(peak, 18000, 0.04) for peak in line_of(timeline, "in", "backlog", "peak")[1:])


def test_only_like_runs_are_ranked(work: Workspace) -> None:
    def ranks() -> Any:
        return [[(one["candidate"], one["runs"]) for one in group["rankings"][0]["standings"]]
                for group in work.data()["groups"]]

    short = ["--duration", "15m"]
    flow = ["--engine", "flow", *short]
    work.sim("autoscale", *flow, "--policy", "static")
    work.sim("autoscale", *flow, "--set", "load.scale=2")
    work.sim("autoscale", *flow, "--duration", "10m")
    work.sim("autoscale", *short)
    assert ranks() == []

    # The second seed has no rival, and a policy that polls otherwise is another candidate.
    work.sim("autoscale", *flow)
    work.sim("autoscale", *flow, "--seed", 2)
    assert ranks() == [[("ds2 target=0.7", 1), ("static", 1)]]
    work.sim((SCENARIOS / "autoscale.xml").read_text().replace('poll="15s"', 'poll="2m"')
             .replace('"autoscale.csv"', f'"{SCENARIOS}/autoscale.csv"'), *flow)
    assert ("ds2 target=0.7 (as in run 7)", 1) in ranks()[0]


if __name__ == "__main__":
    sys.exit(run_tests(globals()))
