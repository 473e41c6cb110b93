#!/usr/bin/env python3
"""The scenario generator draws all that the schema, the operators and the policies offer."""

import fnmatch
import importlib
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench" / "flow"))
generate = importlib.import_module("generate")

XS = "{http://www.w3.org/2001/XMLSchema}"
MAX_SCENARIOS = 20_000

# `type/child` is an element and `type@name` an attribute, by the schema's names for types.
EXCUSED = {
    "only says where text comes from": [
        "*/include", "scenario/plugin", "application@file", "application@format",
        "orchestrator@file", "orchestrator@library", "orchestrator@manifest",
        "orchestrator/application",
        "application/note", "application/feedback", "application@alias"],
    "is another way to write what is drawn": [
        "scenario/failures", "scenario/calibration", "site/platform", "*/param", "set/property",
        "composite/instance", "instance/*", "instance@*", "operator@type",
        "host@site", "hosts@site", "platform@site", "application@site", "orchestrator@site"],
    "is for attached worlds": ["application@jar", "application@main-class",
                               "application@arguments"],
    "is done before or after an engine runs": [
        "scenario/expect", "scenario/command", "field@*", "pool@exclusive"],
    "is written for one shipped scenario": [
        "policy composites", "policy composition", "policy dependencies", "policy sentiment"],
}

schema = ElementTree.parse(ROOT / "scenarios" / "scenario.xsd").getroot()
types = {each.get("name"): each for each in schema.findall(f"{XS}complexType")}
children = {name: {child.get("name"): child.get("type") for child in each.iter(f"{XS}element")}
            for name, each in types.items()}
patterns = [pattern for listed in EXCUSED.values() for pattern in listed]
used_patterns = set()


def is_excused(feature):
    matching = {pattern for pattern in patterns if fnmatch.fnmatchcase(feature, pattern)}
    used_patterns.update(matching)
    return bool(matching)


def offered(name, found):
    """What a type has, and what its children have unless they are excused."""
    found.update(f"{name}@{each.get('name')}" for each in types[name].iter(f"{XS}attribute"))
    for tag, child in children[name].items():
        if f"{name}/{tag}" not in found and not is_excused(f"{name}/{tag}"):
            found.add(f"{name}/{tag}")
            offered(child, found)
    return found


def drawn(element, name):
    yield from (f"{name}@{attribute}" for attribute in element.attrib)
    if name == "operator":
        yield f"kind {element.get('kind')}"
    if name == "orchestrator":
        yield f"policy {element.get('policy')}"
    for child in element:
        if child.tag in children[name]:
            yield f"{name}/{child.tag}"
            yield from drawn(child, children[name][child.tag])


def shipped():
    listed = re.findall(r"&(\w+)_kind", (ROOT / "operators" / "standard.c").read_text())
    policies = [path.stem for path in (ROOT / "policies").glob("*.c")
                if "ORCA_POLICY(" in path.read_text()]
    assert listed and policies
    return ({f"kind {name.title().replace('_', '')}" for name in listed}
            | {f"policy {name}" for name in policies})


missing = {each for each in offered("scenario", set()) | shipped() if not is_excused(each)}
for seed in range(MAX_SCENARIOS):
    missing.difference_update(drawn(generate.scenario(seed).root, "scenario"))
    if not missing:
        break
problems = [f"{feature}: never drawn; add it to a table in bench/flow/generate.py, applications.py"
            " or federations.py" for feature in sorted(missing)]
problems += [f"{pattern}: excused, but there is no such thing"
             for pattern in patterns if pattern not in used_patterns]
sys.exit("\n".join(problems) or None)
