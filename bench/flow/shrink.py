"""Makes a generated scenario smaller for as long as it still shows a fault."""

import copy
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from generate import Scenario

NEEDED = ("name", "kind", "input", "duration", "seed", "at", "rate", "trace", "type")


def remove(root: Element, index: int) -> None:
    """What an operator fed gets its input instead."""
    gone = list(root.iter())[index]
    parent = next(each for each in root.iter() if gone in list(each))
    parent.remove(gone)
    for sibling in parent:
        if "input" in sibling.attrib:
            inputs = (gone.get("input", "") if name.split(":")[0] == gone.get("name") else name
                      for name in sibling.attrib["input"].split())
            sibling.set("input", " ".join(dict.fromkeys(" ".join(inputs).split())))


def smaller(root: Element) -> Iterator[Element]:
    """Without one element, the outermost first, and then without one attribute."""
    elements = list(root.iter())
    for index in range(1, len(elements)):
        candidate = copy.deepcopy(root)
        remove(candidate, index)
        yield candidate
    for index, element in enumerate(elements):
        for name in element.attrib:
            if name not in NEEDED:
                candidate = copy.deepcopy(root)
                del list(candidate.iter())[index].attrib[name]
                yield candidate


def shrink(scenario: Scenario, still_fails: Callable[[Scenario], bool]) -> Scenario:
    """One pass: a candidate that failed to show the fault is not tried again."""
    tried = 0
    while True:
        for number, root in enumerate(smaller(scenario.root)):
            if number >= tried and still_fails(Scenario(root, scenario.files)):
                scenario, tried = Scenario(root, scenario.files), number
                break
        else:
            return scenario
