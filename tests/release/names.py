#!/usr/bin/env python3
"""Each constant of orca/policy.h has the same name in Python, rules, the results and the docs."""

import os
import re
from pathlib import Path

SOURCE = Path(os.environ["G_TEST_SRCDIR"])


def find(path: str, block: str, word: str = r'"(\w+)"') -> list[str]:
    found = re.search(block, (SOURCE / path).read_text(), re.S)
    assert found, f"{path} has no {block}"
    return [name.lower() for name in re.findall(word, found[0])]


def in_c(enum: str, prefix: str) -> list[str]:
    return find("orca/include/orca/policy.h", rf"typedef enum {{[^}}]*}} {enum};",
                rf"\n +{prefix}(\w+)")


def in_python(name: str) -> list[str]:
    return find("python/spyhop/_records.py", rf"\n{name} = \(.*?\)")


def main() -> None:
    events = in_c("OrcaEventKind", "ORCA_EVENT_")
    statistics = in_c("OrcaStatistic", "ORCA_")

    assert events == in_python("EVENTS")
    assert statistics == in_python("STATISTICS")
    assert in_c("OrcaKind", "ORCA_") == in_python("KINDS")
    assert in_c("OrcaPhase", "ORCA_PHASE_") == in_python("PHASES")
    assert in_c("OrcaOutcome", "ORCA_OUTCOME_") == in_python("OUTCOMES")

    assert events == find("orca/service/event.c", r"kind_names\[\] = {.*?}")
    assert set(events) <= set(find("docs/policies.md", r"\| Event \|.*?\n\n", r"`(\w+)`"))

    # Rules have one trigger, `metric`, for all the events of a poll.
    polled = {"operator_metric", "pe_metric", "port_metric", "epoch"}
    triggers = find("plugins/rules/ruleset.c", r"rule_triggers\[\] = {.*?};", r'{"(\w+)"')
    assert set(triggers) == set(events) - polled | {"metric"}
    in_rules = find("plugins/rules/rules.xsd.in", r'Type name="statistic".*?</', r'value="(\w+)"')
    assert set(in_rules) <= set(statistics)
    print("1..1\nok 1 names")


if __name__ == "__main__":
    main()
