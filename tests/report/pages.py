"""Reports in a headless browser: what a reader sees and saves equals the database."""

import json
import struct
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

from browser import Browser
from reading import chart_of, saved_line, saved_table, show, time_ranges
from workspace import Workspace, near, steady

MARKUP = "</script><img src=x onerror=alert(1)><script>"


def test_answer_and_timeline(work: Workspace, browser: Browser) -> None:
    work.sim("autoscale", "--policy", "static")
    work.sim("autoscale")
    show(work, browser)
    assert browser.text("h1").startswith("ds2 target=0.7 comes first")
    cost = work.value("SELECT value FROM summary WHERE run_id = 2 AND name = 'replica_seconds'")
    assert f"{cost:,.0f}" in browser.texts(".tile b")

    summary = {row["figure"]: row["#1 static"] for row in saved_table(browser, "summary")}
    for name, value in work.rows("SELECT name, value FROM summary WHERE run_id = 1"):
        assert float(summary[name]) == value, name
    for chart, name in enumerate(["offered_per_s", "parallelism", "backlog", "latency_p99_s"]):
        line = saved_line(browser, f"chart-{chart}", "#2 ds2 target=0.7")
        stored = work.rows("SELECT 3 * CAST(time_s / 3 + 0.999999 AS INT), avg(value) "
                           "FROM metrics WHERE run_id = 2 AND name = ? AND replica = 0 "
                           "AND (operator = 'price') = ? GROUP BY 1", name, chart == 1)
        assert len(stored) > 300 and all(near(line[at], value) for at, value in stored), name

    # A click on a mark tells why, and takes the graph to that moment.
    time_s, detail = work.rows("SELECT time_s, detail FROM actions WHERE kind = 'rescale'")[2]
    box = browser.box("#chart-marks .plot")
    x, y = browser.value(f"charts[0].graph.toDomCoords({time_s}, 0.5)")
    browser.drag(box["x"] + x, box["x"] + x, box["y"] + y)
    why = browser.text("#why")
    assert json.loads(detail)["reason"] in why and f"epoch {time_s / 15:.0f}" in why
    assert f"demand_per_s = {json.loads(detail)['numbers']['demand_per_s']:.4g}" in why
    assert float(browser.value("document.getElementById('time').value")) == time_s

    # All charts zoom together, by keyboard and by mouse.
    browser.value("stack.focus()")
    for key, expected in ("+", "300,900"), ("ArrowRight", "450,1050"), ("0", "0,1200"):
        browser.press(key)
        assert browser.value("String(view.window ?? [0, 1200])") == expected
        assert len(time_ranges(browser)) == 1
    box = browser.box("#chart-0 .plot")
    browser.drag(box["x"] + 300, box["x"] + 500, box["y"] + 50)
    browser.wait_for("view.window !== null")
    assert len(time_ranges(browser)) == 1
    browser.value("document.getElementById('mark-later').focus()")
    browser.press("Enter")
    assert browser.text("#why") != why
    assert browser.value("document.activeElement.id") == "mark-later"

    picture = browser.download("#timeline-png")
    assert picture[1:4] == b"PNG" and min(struct.unpack(">II", picture[16:24])) > 1000
    assert len(picture) > 50_000


def test_graph_at_any_moment(work: Workspace, browser: Browser) -> None:
    work.sim(steady(more='<faults><crash at="30s" operator="price"/></faults>', duration="2m"))
    show(work, browser, dark=True)
    assert browser.value("getComputedStyle(document.body).backgroundColor") == "rgb(18, 23, 28)"
    browser.set("#time", 15)
    assert "50% busy" in browser.text(".operator.load-2")
    assert "price 50%" in browser.texts(".host li")
    browser.set("#time", 60)
    assert "price" in browser.text(".operator.load-none")
    assert "fault: crash price" in browser.text("#marks")
    assert "price" in ElementTree.fromstring(browser.download("#graph-svg")).itertext()


def test_figure_8(work: Workspace, browser: Browser) -> None:
    work.sim("sentiment")
    show(work, browser, width=360)
    ratio = saved_line(browser, chart_of(browser, "unknown_to_known"), "orchestrator")
    submitted_s = work.value("SELECT time_s FROM actions WHERE subject = 'Recompute'")
    assert min(time_s for time_s, value in ratio.items() if value > 1) == submitted_s
    assert all(value < 1 for time_s, value in ratio.items() if time_s > submitted_s + 60)


def test_figure_9(work: Workspace, browser: Browser) -> None:
    work.sim("failover")
    show(work, browser)
    wrong = chart_of(browser, "wrong")
    assert not any(saved_line(browser, wrong, "replica-1").values())
    period = [time_s for time_s, rate in saved_line(browser, wrong, "replica-0").items() if rate]
    assert abs(max(period) - min(period) - 600) <= 10


def test_figure_10(work: Workspace, browser: Browser) -> None:
    work.sim("composition")
    show(work, browser)
    present = ".box.job:not(.absent) text"
    assert len(browser.texts(present)) == 6 and len(browser.texts(".edge.between")) == 2 * 3
    assert browser.texts(".box.composite text") == ["keep"] * 3
    browser.set("#time", 60)
    assert len(browser.texts(present)) == 5
    browser.click("#change-later")
    assert any("AttributeAggregator" in name for name in browser.texts(present))
    browser.set("#graph-boxes", "PEs")
    assert browser.texts(".box.pe text").count("PE query") == 3


def test_sweep(work: Workspace, browser: Browser) -> None:
    printed = work.run("sweep", work.scenario("autoscale"), "--engine", "flow", "--seeds", 2,
                       "--policy", "static,ds2,hpa", "--json")
    ranking = json.loads(printed)["rankings"][-1]
    show(work, browser, width=360, dark=True)
    assert browser.text("h1") == ranking["verdict"].replace("latency_p99_s",
                                                            "99th-percentile latency")
    assert "Pareto front" in browser.text("#front")
    shown = [(row["candidate"], float(row["latency_p99_s"]), float(row["replica_seconds margin"]))
             for row in saved_table(browser, "standings")]
    assert shown == [(one["candidate"], one["mean"], one["cost_margin"])
                     for one in ranking["standings"]]


def test_simulated_over_real(work: Workspace, browser: Browser) -> None:
    """The simulation has a wrong cost, so it scales further than reality does."""
    scenario = steady("4s", "500ms", '<orchestrator policy="ds2" poll="1s"/>')
    work.sim(scenario, "--set", "price.wait=250ms")
    work.run("run", "scenario.xml")
    compared = json.loads(work.run("compare", "results.db", "--json"))["comparisons"][0]
    show(work, browser)
    assert browser.text("#comparison h2") == "Simulated and real"
    errors = {row["figure"]: row["error"] for row in saved_table(browser, "errors")}
    assert float(errors["replica_seconds"]) == compared["figures"]["replica_seconds"]["error"]
    first = compared["first_difference"]
    assert (first["run"] or first["reference"])["reason"] in browser.text("#first-difference")


def test_federation(work: Workspace, browser: Browser) -> None:
    work.sim("federation")
    show(work, browser)
    links = saved_table(browser, "links")
    assert near(sum(float(row["bytes"]) for row in links),
                work.value("SELECT total(bytes) FROM wan_traffic"))
    sent = saved_line(browser, "traffic", "depot → center")
    assert near(1e6 * sent[max(sent)], work.value(
        "SELECT total(bytes) FROM wan_traffic WHERE site = 'depot' AND to_site = 'center'"))
    assert near(sum(float(row["amount"]) for row in saved_table(browser, "ledger")),
                work.value("SELECT total(amount) FROM ledger"))
    assert work.value("SELECT term FROM cip_decisions WHERE outcome = 'refused'") in browser.text(
        "#answers tr.bad")

    # The graph joins two sites exactly where a stream ran between them.
    drawn = browser.value(
        "{ const { operators, composite } = results.details[0].graph;"
        "composite.edges.map((e) => [e.from, e.to].map((i) => operators[i].site))}")
    assert {(tail, head) for tail, head in drawn if tail != head} == set(
        work.rows("SELECT site, to_site FROM wan_traffic WHERE kind = 'stream'"))
    assert "site depot" in browser.texts(".box.site text")
    details = {row["detail"] for row in saved_table(browser, "events")}
    assert details == {text or "" for (text,) in work.rows("SELECT detail FROM federation")} != {""}
    assert "0=" not in browser.text("#events")


def test_names_stay_text(work: Workspace, browser: Browser) -> None:
    expect = f'<expect name={quoteattr(MARKUP)} summary="tuples_lost" min="1"/>'
    scenario = steady(more=expect).replace('"steady"', quoteattr(MARKUP))
    work.sim(scenario.replace('"orders"', '"&lt;script&gt;"'), "--label", "=1+1", status=1)
    show(work, browser)
    assert MARKUP in browser.text("h1") and MARKUP in browser.text(".problems.bad")
    assert "<script>" in browser.texts(".operator .name")
    assert "<script>" in browser.texts(".legend li")
    assert not browser.texts("main img, main script")
    assert saved_table(browser, "listing")[0]["label"] == "'=1+1"
