"""breakpoint() in a policy's file."""

import os
import subprocess

POLICY = """import spyhop
class Mine(spyhop.Policy):
    def start(self, orca):
        orca.submit_all()
        breakpoint()
"""
JOB = """<scenario name="job" duration="1s"><application name="Shop">
<operator name="orders" kind="Source" rate="10/s"/>
<operator name="out" kind="Sink" input="orders"/></application></scenario>"""


def spyhop(command, folder, typed, timeout):
    (folder / "mine.py").write_text(POLICY)
    (folder / "job.xml").write_text(JOB)
    return subprocess.run([os.environ["SPYHOP"], command, "job.xml", "--policy", "mine.py"],
                          cwd=folder, input=typed, capture_output=True, text=True, check=False,
                          env={**os.environ, "SPYHOP_POLICY_TIMEOUT": timeout})


def test_it_stops_a_simulation_for_longer_than_a_callback_may_take(tmp_path):
    typed = "import time; time.sleep(3)\np orca.applications()\ncontinue\n"
    done = spyhop("sim", tmp_path, typed, "2s")
    assert done.returncode == 0 and "(Pdb) ['Shop']" in done.stdout, done


def test_quitting_ends_the_run(tmp_path):
    done = spyhop("sim", tmp_path, "quit\n", "1m")
    assert done.returncode == 3 and "Traceback" not in done.stderr, done


def test_a_real_run_passes_it(tmp_path):
    done = spyhop("run", tmp_path, "quit\n", "1m")
    assert done.returncode == 0 and "(Pdb)" not in done.stdout + done.stderr, done
