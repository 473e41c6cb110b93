"""The package installs from a wheel and from a git URL, with its types."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(os.environ["G_TEST_SRCDIR"])
USE = "import spyhop; print(spyhop.__file__, spyhop.simulate({!r}, engine='flow').run_id)"


def run(*command, **more):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **more).stdout


def wheel_of(copy):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", copy / "python")
    return next(copy.glob("python/dist/*-py3-none-any.whl"))


def git_url_of(copy):
    if not shutil.which("git"):
        pytest.skip("git is not on the PATH")
    for words in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]:
        run("git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words, cwd=copy)
    return f"git+{copy.as_uri()}#subdirectory=python"


@pytest.mark.parametrize("make", [wheel_of, git_url_of])
def test_it_installs(make, tmp_path, monkeypatch):
    target = tmp_path / "site"
    monkeypatch.delenv("PYTHONPATH")
    shutil.copytree(SOURCE / "python", tmp_path / "copy/python")
    run(sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation",
        "--no-cache-dir", "--target", target, make(tmp_path / "copy"))

    version = re.search(r" version: '(.*)'", (SOURCE / "meson.build").read_text())[1]
    assert (target / f"spyhop-{version}.dist-info").is_dir(), "pyproject.toml has another version"
    assert (target / "spyhop/py.typed").is_file()
    monkeypatch.setenv("PYTHONPATH", str(target))
    said = run(sys.executable, "-c", USE.format(str(SOURCE / "scenarios/autoscale.xml")))
    assert said == f"{target}/spyhop/__init__.py 1\n"
