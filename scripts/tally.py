"""Counts the test cases in Meson's logs.

Meson counts programs, and takes one that skipped some of its cases for a pass.
"""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Iterator

TAP_LINE = re.compile(r"^(not ok|ok)\b *\d* *(.*)$", re.MULTILINE)
PROGRAM_OUTCOMES = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}


def cases(name: str, result: str, output: str) -> Iterator[tuple[str, str]]:
    """Yields the outcome and the name of each case of one test program."""
    outcomes = set()
    for verdict, case in TAP_LINE.findall(output):
        outcome = "passed"
        if verdict == "not ok":
            outcome = "failed"
        elif "# SKIP" in case.upper():
            outcome = "skipped"
        outcomes.add(outcome)
        yield outcome, f"{name}: {case}"

    # A crash, a leak or a timeout leaves no line of its own.
    outcome = PROGRAM_OUTCOMES.get(result, "failed")
    if not outcomes or (outcome != "passed" and outcome not in outcomes):
        yield outcome, f"{name} ({result})"


def read(log: Path) -> Iterator[tuple[str, str]]:
    """Yields the cases of every program in a log. A log without any is a failure."""
    lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
    if not lines:
        yield "failed", f"{log}: no test ran"
    for line in lines:
        program = json.loads(line)
        yield from cases(program["name"], program["result"], program.get("stdout") or "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path, help="testlog.json files")
    parser.add_argument("--no-skips", action="store_true", help="count a skip as a failure")
    parser.add_argument("--passed", type=int, default=0, help="other checks that passed")
    parser.add_argument("--failed", type=int, default=0, help="other checks that failed")
    arguments = parser.parse_args()

    counts = Counter(passed=arguments.passed, failed=arguments.failed)
    for log in arguments.logs:
        for outcome, name in read(log):
            if outcome != "passed":
                print(f"{outcome}: {name}")
            counts["failed" if outcome == "skipped" and arguments.no_skips else outcome] += 1

    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
