"""Seeded choices, and the XML elements that the scenario generator makes of them."""

import random
from collections.abc import Mapping, Sequence
from typing import TypeVar
from xml.etree.ElementTree import Element, SubElement

T = TypeVar("T")
Attributes = dict[str, object]

# Attributes, each with the share of elements that state it, and the values to choose from.
Options = Mapping[str, tuple[float, Sequence[object]]]

DURATION_S = 120


class Draw(random.Random):
    def chance(self, share: float) -> bool:
        return self.random() < share

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def options(self, table: Options) -> Attributes:
        """Each row has its own stream, so that a new row changes no other choice."""
        base = self.getrandbits(64)
        drawn: Attributes = {}
        for name, (share, values) in table.items():
            row = random.Random(f"{base} {name}")
            if row.random() < share:
                drawn[name] = row.choice(values)
        return drawn

    def moment(self) -> str:
        return f"{self.uniform(5, DURATION_S - 20):.1f}s"

    def duration(self, mean_s: float) -> str:
        mean = max(2, round(mean_s * 1e6))
        return self.weighted({
            f"{mean}us": 8,
            f"exponential({mean}us)": 6,
            f"uniform({mean // 2}us,{mean * 3 // 2}us)": 2,
            f"lognormal({mean}us,{mean // 2}us)": 2,
            f"gamma({mean}us,{mean // 2}us)": 1,
            f"samples({mean // 2}us,{mean * 3 // 2}us)": 1,
        })


def add(parent: Element, tag: str, stated: Mapping[str, object] | None = None, /,
        **more: object) -> Element:
    """In keywords, `_` stands for `-`, and is dropped at the end, as in `for_`."""
    named = {name.rstrip("_").replace("_", "-"): value for name, value in more.items()}
    return SubElement(parent, tag, {name: str(value)
                                    for name, value in (named | dict(stated or {})).items()})
