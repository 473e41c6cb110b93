#!/usr/bin/env python3
"""Runs the shell blocks of the README and of docs/, each page from top to bottom in a new folder.

A block that needs a cluster, root or minutes has `<!-- covered by PATH -->` on the line above it,
and PATH does the same thing. Every `spyhop COMMAND --option` on a page, run or not, must exist.
Usage: docs.py [PAGE...]
"""

import functools
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(os.environ["G_TEST_SRCDIR"])
BUILD = Path(os.environ["G_TEST_BUILDDIR"])
LINKED = ["operators", "orca", "policies", "python", "scenarios", "traces"]

BLOCK = re.compile(r"(?:^<!-- covered by (\S+) -->\n)?^```(\w*)\n(.*?)^```$", re.M | re.S)
CALL = re.compile(r"(?:^|[`/ ])spyhop ([a-z][a-z-]*)((?:\\\n|[^`\n#|;])*)", re.M)
CODE = re.compile(r"^```sh\n.*?^```$|`[^`\n]+`", re.M | re.S)
LINK = re.compile(r"\]\(([^):#]+)[)#]")


@functools.cache
def help_for(command: str) -> str:
    return subprocess.run([BUILD / "spyhop", command, "--help"], text=True,
                          capture_output=True).stdout


def mistakes_in(page: Path) -> list[str]:
    text = page.read_text()
    mistakes = [f"the link to {target} leads nowhere" for target in LINK.findall(text)
                if not (page.parent / target).exists()]
    for cover, language, code in BLOCK.findall(text):
        if cover and not (SOURCE / cover).exists():
            mistakes.append(f"there is no {cover}")
        if language != "sh" and re.search(r"^(build/)?spyhop ", code, re.M):
            mistakes.append("a block of commands is not marked sh, so it is not run")
    for command, rest in CALL.findall("\n".join(CODE.findall(text))):
        if not help_for(command):
            mistakes.append(f"there is no command '{command}'")
            continue
        mistakes += [f"{command} has no option {option}"
                     for option in re.findall(r"\s(--[a-z-]+)", rest)
                     if not re.search(rf" {option}[ =]", help_for(command))]
    return mistakes


def run_blocks(page: Path) -> list[str]:
    script = "".join(code for cover, language, code in BLOCK.findall(page.read_text())
                     if language == "sh" and not cover)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for linked in LINKED:
            (folder / linked).symlink_to(SOURCE / linked)
        (folder / "build").symlink_to(BUILD)
        environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}",
                       "XDG_CACHE_HOME": str(folder / "cache")}
        done = subprocess.run(["bash", "-euxo", "pipefail", "-c", script], cwd=folder, text=True,
                              env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT)
    if done.returncode == 0:
        return []
    return [*done.stdout.splitlines()[-20:], f"exit status {done.returncode}"]


def main() -> int:
    pages = [SOURCE / name for name in sys.argv[1:]]
    pages = pages or [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
    failed = False
    print(f"1..{len(pages)}")
    for number, page in enumerate(pages, 1):
        began = time.monotonic()
        problems = mistakes_in(page) + run_blocks(page)
        failed |= bool(problems)
        print("not ok" if problems else "ok", number, page.name,
              f"({time.monotonic() - began:.1f} s)", flush=True)
        for problem in problems:
            print(f"{page.name}: {problem}", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
