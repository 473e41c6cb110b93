"""spyhop.simulate() and spyhop.load(), used as a policy's author would."""

import inspect
import os
import random
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pandas
import pytest

import spyhop

SOURCE = Path(os.environ["G_TEST_SRCDIR"])

# 30 tuples a second, of which one replica takes 10: the backlog grows by 20 a second.
JOB = """<scenario name="job" duration="2m"><application name="Shop">
<operator name="orders" kind="Source" rate="30/s" arrivals="even"/>
<operator name="price" kind="Work" input="orders" wait="100ms" queue="1"/>
<operator name="out" kind="Sink" input="price"/></application>
<orchestrator policy="static" poll="15s"/></scenario>"""


class Grow(spyhop.Policy):
    params = [spyhop.Param("limit", 1000), spyhop.Param("metric", "backlog")]

    def start(self, orca):
        orca.submit_all()
        orca.subscribe("epoch")
        self.backlogs = []

    def event(self, orca, event):
        job = orca.jobs()[0]
        self.backlogs.append(orca.value(job, orca.params["metric"]))
        if self.backlogs[-1] > orca.params["limit"]:
            orca.because("too much waits")
            orca.rescale(orca.survey(job)["price"].id, 8)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_object_is_the_policy():
    policy = Grow()
    state = random.getstate()
    run = spyhop.simulate(JOB, policy, params={"limit": 500})

    first = run.load("actions", kind="rescale")[0]
    assert (first["time_s"], first["detail"]["to"]) == (30, 8)
    assert first["detail"]["reason"] == "too much waits"
    assert policy.backlogs[1] - policy.backlogs[0] == pytest.approx(20 * 15, abs=2)
    assert run.summary["tuples_offered"] == pytest.approx(3600, abs=1)
    assert random.getstate() == state and not os.listdir()


def test_an_object_and_its_file_run_alike():
    Path("grow.py").write_text("import spyhop\n" + inspect.getsource(Grow))
    runs = [spyhop.simulate(JOB, policy, database="results.db") for policy in (Grow(), "grow.py")]
    assert [run.run_id for run in runs] == [1, 2]
    assert runs[0].summary == runs[1].summary and runs[0].summary["rescales"] == 1


def test_its_exception_comes_through():
    class Broken(Grow):
        def event(self, orca, event):
            orca.survey(orca.jobs()[0])["prise"]

    with pytest.raises(KeyError, match="no operator 'prise'; did you mean 'price'"):
        spyhop.simulate(JOB, Broken(), database="results.db")
    assert spyhop.load("results.db", "runs")[0]["status"] in ("failed", "interrupted")


@pytest.mark.parametrize("arguments, said", [
    (dict(policy=Grow(), params={"limt": 1}), "did you mean 'limit'"),
    (dict(policy="ds3"), "did you mean 'ds2'"),
    (dict(policy=Grow(), options=["--duraton=1m"]), "duraton"),
])
def test_what_the_program_refuses(arguments, said):
    with pytest.raises(spyhop.SpyhopError, match=said):
        spyhop.simulate(JOB, **arguments)


def test_a_missing_program(monkeypatch):
    monkeypatch.setenv("SPYHOP", "/no/such/spyhop")
    with pytest.raises(spyhop.SpyhopError, match="put it on the PATH"):
        spyhop.simulate(JOB)


def test_a_failed_expectation_warns():
    with pytest.warns(UserWarning, match="'keeps up' fails"):
        spyhop.simulate(JOB.replace(
            "</scenario>", '<expect name="keeps up" summary="backlog_peak" max="9"/></scenario>'))


def test_a_misspelt_metric_gets_a_suggestion():
    with pytest.warns(UserWarning, match="metric 'backlg', which no .* did you mean 'backlog'"):
        run = spyhop.simulate(JOB, Grow(), params={"metric": "backlg"})
    with pytest.raises(spyhop.SpyhopError, match="no metric 'bussy_s'; did you mean 'busy_s'"):
        run.load("metrics", name="bussy_s")
    with pytest.raises(KeyError, match="did you mean 'backlog_peak'"):
        run.summary["backlog_peek"]

    # An operator may yet create this one.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        spyhop.simulate(JOB, Grow(), params={"metric": "fraud_cases"})
    assert not any("fraud_cases" in str(warning.message) for warning in caught)


def test_pandas():
    for replicas in 1, 2:
        spyhop.simulate(JOB, engine="flow", options=["--set", f"price.parallelism={replicas}"],
                        database="odd ?#%.db")
    frame = pandas.DataFrame(spyhop.load("odd ?#%.db", "metrics", name="backlog"))
    backlogs = frame.pivot_table(index="time_s", columns="run_id", values="value")
    assert list(backlogs.loc[60]) == pytest.approx([20 * 60, 10 * 60], rel=0.01)


def test_loading_makes_no_file():
    Path("notes.txt").write_text("no database")
    for path, said in ("results.db", "no such file"), ("notes.txt", "not a Spyhop results"):
        with pytest.raises(spyhop.SpyhopError, match=said):
            spyhop.load(path, "runs")
    assert os.listdir() == ["notes.txt"]

    run = spyhop.simulate(JOB)
    with pytest.raises(spyhop.SpyhopError, match="did you mean 'actions'"):
        run.load("action")
    with pytest.raises(spyhop.SpyhopError, match="did you mean 'kind'"):
        run.load("actions", kinds="rescale")


def test_the_examples_of_the_manual():
    blocks = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/python.md").read_text(), re.S)
    Path("mine.py").write_text(next(block for block in blocks if "class Mine" in block))
    Path("test_mine.py").write_text(next(block for block in blocks if "def test_" in block))
    Path("look.py").write_text(next(block for block in blocks if "import pandas" in block))
    Path("scenarios").symlink_to(SOURCE / "scenarios")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "test_mine.py"], check=True)
    subprocess.run([sys.executable, "look.py"], check=True)
