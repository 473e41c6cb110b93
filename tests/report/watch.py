#!/usr/bin/env python3
"""The server of `run --watch`, asked over loopback."""

import json
import re
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

from workspace import Workspace, run_tests, steady, wait_for

# From Prometheus's description of its text format.
LABEL = r'[a-z_]+="([^"\\\n]|\\[\\"n])*"'
SAMPLE = re.compile(rf"(?P<name>[a-z_0-9]+)(\{{{LABEL}(,{LABEL})*\}})? (?P<value>\S+)")


def ask(url: str, path: str, method: str = "GET", **headers: str) -> tuple[int, str]:
    connection = HTTPConnection(urlsplit(url).netloc, timeout=120)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def samples_of(text: str) -> dict[str, float]:
    families = re.findall(r"^# TYPE (\w+) (?:counter|gauge)$", text, re.MULTILINE)
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    samples = {}
    for line in lines:
        match = SAMPLE.fullmatch(line)
        assert match and match["name"] in families, line
        samples[line.rpartition(" ")[0]] = float(match["value"])
    assert len(set(families)) == len(families) and len(samples) == len(lines)
    return samples


def test_watch(work: Workspace) -> None:
    taken = 'spyhop_tuples_in_total{site="main",job_name="Shop",operator="out",replica="0"}'
    scenario = steady("10m", "200ms").replace('"steady"', '"a &quot;b\\"')

    with work.watched(scenario) as (url, _):
        assert url.startswith("http://127.0.0.1:")
        assert json.loads(ask(url, "/data")[1])["runs"][0]["status"] == "running"
        samples = wait_for(lambda: (got := samples_of(ask(url, "/metrics")[1])).get(taken) and got)
        assert work.rows("SELECT 1 FROM metrics WHERE operator = 'out' AND name = 'tuples_in' "
                         "AND value = ?", samples[taken])
        assert samples['spyhop_pes{site="main",job_name="Shop",state="running"}'] == 3
        assert samples['spyhop_actions_total{site="main",kind="submit",outcome="done"}'] == 1
        assert any(r'scenario="a \"b\\"' in name for name in samples)
        wait_for(lambda: samples_of(ask(url, "/metrics")[1]).get(taken, 0) > samples[taken])

        assert ask(url, "/metrics", "POST")[0] == 405
        assert ask(url, "/results.db")[0] == 404
        assert ask(url, "/metrics", Host="elsewhere.example")[0] == 403
        assert ask(url, "/metrics", Host="localhost:1")[0] == 200
        assert "choose another address" in work.run(
            "run", "scenario.xml", "--watch-at", urlsplit(url).netloc, status=2)
        assert "still going on" in work.run("runs", "results.db", 1, "--remove", status=2)

    assert work.rows("SELECT status FROM runs") == [("interrupted",)]
    assert "<error" in work.run("export", "results.db", "expectations", "--format", "junit")


if __name__ == "__main__":
    sys.exit(run_tests(globals()))
