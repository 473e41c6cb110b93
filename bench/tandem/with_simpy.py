"""The tandem model as SimPy processes. Prints tuples and their mean latency."""
import random
import sys

import simpy

STAGES = 4


def offer(world, store, count):
    for _ in range(count):
        yield world.timeout(random.expovariate(0.8))
        store.put(world.now)


def serve(world, store, pass_on):
    while True:
        due = yield store.get()
        yield world.timeout(random.expovariate(1))
        pass_on(due)


def main(count):
    random.seed(1)
    world = simpy.Environment()
    stores = [simpy.Store(world) for _ in range(STAGES)]
    latencies = []
    outputs = [store.put for store in stores[1:]]
    outputs.append(lambda due: latencies.append(world.now - due))

    world.process(offer(world, stores[0], count))
    for store, output in zip(stores, outputs):
        world.process(serve(world, store, output))
    world.run()
    print(len(latencies), sum(latencies) / len(latencies))


main(int(sys.argv[1]))
