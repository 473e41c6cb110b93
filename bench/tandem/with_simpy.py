"""The tandem model as SimPy processes. Prints tuples and their mean latency."""
import random
import sys
from collections.abc import Callable, Generator, Iterator
from importlib import import_module
from typing import Any

simpy = import_module("simpy")  # by name, because it comes without types

STAGES = 4


def offer(world: Any, store: Any, count: int) -> Iterator[Any]:
    for _ in range(count):
        yield world.timeout(random.expovariate(0.8))
        store.put(world.now)


def serve(world: Any, store: Any, pass_on: Callable[[float], Any]) -> Generator[Any, float, None]:
    while True:
        due = yield store.get()
        yield world.timeout(random.expovariate(1))
        pass_on(due)


def main(count: int) -> None:
    random.seed(1)
    world = simpy.Environment()
    stores = [simpy.Store(world) for _ in range(STAGES)]
    latencies: list[float] = []
    outputs = [store.put for store in stores[1:]]
    outputs.append(lambda due: latencies.append(world.now - due))

    world.process(offer(world, stores[0], count))
    for store, output in zip(stores, outputs):
        world.process(serve(world, store, output))
    world.run()
    print(len(latencies), sum(latencies) / len(latencies))


main(int(sys.argv[1]))
