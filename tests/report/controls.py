"""A report's charts and graph, as a reader handles them."""

import json

from browser import Browser
from reading import keep_screenshot, saved_table, show, time_ranges
from workspace import Workspace, near, steady

RESCALED = """<scenario name="rescaled" duration="10m"><platform rescale="20s" pe-start="5s"/>
<application name="A">
<operator name="in" kind="Source" rate="300/s" arrivals="even" partitions="12" cost="1ms"/>
<operator name="out" kind="Sink" input="in"/></application><orchestrator policy="schedule">
<param name="plan" value="0s=1,100s=4,200s=2,310s=6,400s=1"/></orchestrator></scenario>"""
IS_WHY_IN_VIEW = ("{ const { top, bottom } = why.getBoundingClientRect();"
                  "top >= 0 && bottom <= innerHeight + 1 }")


def test_load_is_the_same_whatever_the_replicas(work: Workspace, browser: Browser) -> None:
    work.sim(RESCALED, "--engine", "flow")
    work.sim(RESCALED, "--engine", "flow", "--resolution", "1m")
    show(work, browser)
    rows = saved_table(browser, "chart-0")
    loads = [float(cell) for row in rows for name, cell in row.items() if name != "time_s" and cell]
    assert len(loads) > 200 and all(near(load, 300, 0.01) for load in loads), loads


def test_zooming(work: Workspace, browser: Browser) -> None:
    work.sim("autoscale", "--engine", "flow")
    show(work, browser)
    browser.click("#move-0")
    browser.click("#mark-later")
    assert time_ranges(browser) == ["300,900"]
    assert 300 <= float(browser.value("document.getElementById('time').value")) <= 900

    browser.click("#chart-0 .plot", times=2)
    assert browser.value("new Promise((done) => setTimeout(() => done(view.window), 50))") is None
    assert time_ranges(browser) == ["0,1200"]

    browser.click("#chart-0-remove")
    assert "Load" not in browser.text("#stack h3")
    browser.set("#metric", "Load")
    assert "Load" in browser.text("#stack h3")


def test_reasons_are_in_view(work: Workspace, browser: Browser) -> None:
    work.sim("autoscale", "--engine", "flow", "--policy", "hpa")
    holds = [(time_s, json.loads(detail)["reason"])
             for time_s, detail in work.rows("SELECT time_s, detail FROM holds ORDER BY time_s")]
    for width in 1280, 500:
        show(work, browser, width=width)
        browser.click("#mark-1-h0")
        assert holds[0][1] in browser.text("#why") and browser.value(IS_WHY_IN_VIEW)
        browser.box("#chart-marks")
        assert browser.value(IS_WHY_IN_VIEW)

    assert holds == [(float(row["time_s"]), row["reason"]) for row in saved_table(browser, "marks")
                     if row["what"].startswith("no action")]
    browser.click("#holds")
    assert "no action" not in browser.text("#marks")


def test_faults_show_before_they_are_detected(work: Workspace, browser: Browser) -> None:
    work.sim(steady(duration="5m", more="""<faults><crash at="30s" operator="price"/>
        <hang at="2m" operator="out" for="10s"/><host-down at="3m" host="h1"/></faults>"""))
    show(work, browser)
    for time_s, struck in (29, []), (31, ["price crashed"]), (110, []), (125, ["out hung"]), (
            135, []), (181, ["orders down", "out down", "price down"]):
        browser.set("#time", time_s)
        assert sorted(browser.texts(".host li.abnormal")) == struck, time_s
        assert len(browser.texts(".operator.abnormal")) == len(struck)

    work.sim("site-failover")
    show(work, browser)
    time_s, site = work.rows("SELECT time_s, subject FROM faults WHERE kind = 'site_down'")[0]
    browser.set("#time", time_s - 1)
    assert "lost" not in browser.text("#graph")
    browser.set("#time", time_s + 1)
    assert browser.texts(".box.abnormal text") == [f"site {site} (lost)"]
    assert "lost" in browser.text(".operator.abnormal") and "lost" in browser.text(".host.abnormal")
    keep_screenshot(work, browser)


def test_an_interval_that_reaches_below_zero(work: Workspace, browser: Browser) -> None:
    """On a logarithmic axis, its bar goes down to the edge."""
    work.run("sweep", work.scenario(steady()), "--engine", "flow", "--seeds", 2, "--set",
             "price.parallelism=1,2")
    show(work, browser)
    browser.value("redraw(() => everything.groups[0].rankings[0].standings.forEach((one, i) =>"
                  "Object.assign(one, { objective: i ? 1 : 100, objective_margin: i ? 0 : 150 })))")
    assert "logarithmic" in browser.text("#front h3")
    assert browser.value("""{
        const { graph, plot } = charts.find((chart) => chart.plan.id === 'front');
        const [x, y] = graph.toDomCoords(results.groups[0].rankings[0].standings[0].cost, 5);
        const canvas = plot.querySelector('canvas');
        const scale = canvas.width / canvas.clientWidth;
        const context = canvas.getContext('2d');
        context.getImageData(scale * x - 2, scale * y, 4, 1).data.some(Boolean) }""")
    keep_screenshot(work, browser)
