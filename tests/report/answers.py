"""The first screen of a report says nothing false, and leaves out nothing that changes it."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing

from browser import Browser
from reading import saved_line, saved_table, show
from workspace import SPYHOP, Workspace, near, steady, wait_for

SIZES = ["--engine", "flow", "--seeds", 2, "--set", "price.parallelism=1,2,3"]

# 43 tuples a second, of 100 ms each, on hosts of one core at 0.50 an hour.
CONSUMER = """<scenario name="orders" objective="1m">
<hosts name="node" count="20" cores="1" price="0.5/h" boot="0s" idle="0s"/>
<platform pause="moved" rescale="1s" pe-start="1s"/>
<trace name="load" file="load.csv" values="rate"/><application name="A">
<operator name="in" kind="Source" trace="load" arrivals="even" cost="100ms" request="1"
          parallelism="12" partitions="120"/>
<operator name="out" kind="Sink" input="in" pe="in"/></application>
<orchestrator policy="hpa.yaml" poll="5m"/></scenario>"""
HPA = """apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: orders}
spec: {scaleTargetRef: {name: in}, maxReplicas: 20, targetCPUUtilizationPercentage: 36}
"""


def tiles(browser: Browser) -> dict[str, str]:
    return dict(zip(browser.texts(".tile > span"), browser.texts(".tile b")))


def test_an_unfinished_sweep_names_no_winner(work: Workspace, browser: Browser) -> None:
    work.run("sweep", work.scenario(steady()), *SIZES)
    work.run("runs", "results.db", *work.rows(
        "SELECT max(run_id) FROM sweep_runs WHERE candidate LIKE '%=3'")[0], "--remove")
    show(work, browser)
    assert browser.text("h1") == "There is no answer yet: the sweep lacks 1 of its 6 runs."
    assert "parallelism" not in browser.text("#answer") and "unfinished" in browser.text("#ranking")

    # A search that was stopped before its winners' runs began.
    with closing(sqlite3.connect(work.folder / "results.db")) as database, database:
        database.execute("DELETE FROM stored_points WHERE run_id IS NULL")
        database.execute("UPDATE stored_points SET stage = 'tuning'")
    show(work, browser)
    assert browser.text("h1") == "There is no answer yet: the search is unfinished."


def test_a_bound_is_stated(work: Workspace, browser: Browser) -> None:
    """At 150 ms a tuple, one replica is too few."""
    printed = work.run("sweep", work.scenario(steady().replace("50ms", "150ms")), *SIZES,
                       "--subject-to", "latency_p99_s<=2,tuples_lost<=0")
    assert "Of the 2 candidates that keep latency_p99_s<=2,tuples_lost<=0, " in printed
    show(work, browser)
    assert browser.text("h1") == (
        "Of the 2 candidates that keep 99th-percentile latency ≤ 2 seconds and tuples lost ≤ 0, "
        "static price.parallelism=2 has the lowest replica time, clearly.")
    assert not re.search(r"[a-z]_[a-z]", browser.text("#answer, #ranking, #runs th"))


def test_shed_and_replayed_tuples(work: Workspace, browser: Browser) -> None:
    work.sim("shed")
    show(work, browser)
    shed = f"""{work.value("SELECT value FROM summary WHERE name = 'tuples_shed'"):,.0f}"""
    assert tiles(browser)["Tuples shed"] == shed and f"shed {shed} tuples" in browser.text("h1")

    work.sim("resume")
    show(work, browser)
    figures = dict(work.rows("SELECT name, value FROM summary WHERE run_id = 2"))
    assert figures["tuples_lost"] > 0 and "Tuples lost" not in tiles(browser)
    assert tiles(browser)["Tuples replayed"] == f"{figures['tuples_replayed']:,.0f}"


def test_scenarios_are_kept_apart(work: Workspace, browser: Browser) -> None:
    work.sim(steady(), "--policy", "static")
    work.sim(steady(), "--policy", "ds2")
    work.sim(steady(more='<expect name="none come" summary="tuples_delivered" max="0"/>')
             .replace('"steady"', '"other"'), status=1)
    show(work, browser)
    assert browser.text("h1").startswith("other under static failed 1")
    assert not re.search("#[12]", browser.text("#timeline, #graph"))
    assert not browser.text("#ranking")

    browser.set("#scenario", "steady")
    assert "comes first" in browser.text("h1") and "#2 ds2" in browser.text("#timeline")
    assert not re.search("#3|none come", browser.text("#answer, #timeline, #graph, #expectations"))


def test_a_killed_run(work: Workspace, browser: Browser) -> None:
    work.sim(steady())
    with subprocess.Popen([SPYHOP, "sim", "scenario.xml", "--duration", "3000d"], cwd=work.folder,
                          stderr=subprocess.DEVNULL) as run:
        try:
            wait_for(lambda: work.rows("SELECT 1 FROM runs WHERE run_id = 2"))
            assert not work.data()["runs"][1]["killed"]
        finally:
            run.kill()
    show(work, browser)
    assert "was killed" in browser.text("h1") and "running" not in browser.text("#answer, #listing")


def test_a_tuning(work: Workspace, browser: Browser) -> None:
    """The work is 4.3 replicas. A target of 36% takes 12 of them, and one of 80% takes 6."""
    (work.folder / "hpa.yaml").write_text(HPA)
    (work.folder / "load.csv").write_text("".join(f"2025-03-0{day}T{hour:02}:00:00Z,43\n"
                                                  for day in (1, 2, 3, 4) for hour in (0, 12)))
    answer = json.loads(work.run("tune", work.scenario(CONSUMER), "--param", "target=0.8", "--jobs",
                                 1, "--budget", "1h", "--patch", "tuned.yaml", "--json"))
    show(work, browser)
    assert browser.text("h1") == "New settings would cost 50% less, saving 2,160 per 30 days."
    bars = dict(zip(browser.texts(".bars span"), browser.texts(".bars b")))
    assert (bars["Today’s settings"], bars["Best settings found"]) == ("4,320", "2,160")
    assert bars["With hindsight"] == f"{15 * answer['hindsight']['cost']:,.0f}"
    assert "3 Mar 2025, 00:00 to 5 Mar 2025, 00:00 UTC" in browser.text("#answer")
    assert "4 Mar" in browser.texts("#chart-0 .dygraph-axis-label")
    assert not browser.text("#ranking")

    assert browser.download("#patch-save") == (work.folder / "tuned.yaml").read_bytes()
    assert saved_table(browser, "changes") == [{"setting": "target", "from": "0.36", "to": "0.8"}]
    assert near(saved_line(browser, "spent", "Today’s settings")[4 * 86400], 12 * 48 * 0.5)
    assert saved_table(browser, "spent")[0]["date"].startswith("2025-03-03T00:00:00")

    # What speaks against the advice is on the first screen, and no other verdict offers the patch.
    browser.value("redraw(() => everything.tunings[0].detail.stresses['10% more load'] = 0.2)")
    assert "miss the objective with 10% more load" in browser.text("#answer .warning")
    for verdict, said in ("as_good", "Keep today’s settings"), ("unmet", "No settings"):
        browser.value(f"redraw(() => everything.tunings[0].detail.verdict = '{verdict}')")
        assert browser.text("h1").startswith(said) and not browser.text("#patch, #changes")

    # The table of answers is no part of the format, so a sweep must not look for it in its runs.
    work.run("sweep", work.scenario(steady()), "--seeds", 1, "--policy", "static,ds2")
    work.run("runs", "results.db", answer["best"]["run_id"], "--remove")
    assert work.data()["tunings"] == []
