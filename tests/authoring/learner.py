"""Trains nothing, but steps spyhop.Env as a learner would; as a policy it plays the same agent."""

import math
import os
import sys

import spyhop


class Follower(spyhop.Agent):
    def act(self, observation):
        _, parallelism, demand, _, measured = observation
        return [demand / 70] if measured else None


def play(env, seed, act):
    observation, _ = env.reset(seed=seed)
    steps, truncated = [], False
    while not truncated:
        observation, reward, terminated, truncated, info = env.step(act(observation))
        assert not terminated and reward == -(info["cost"] + info["slo_violation_s"])
        steps.append(info)
    return steps


def main(engine):
    with spyhop.Env("shop.xml", engine=engine, options=["--duration", "30m"]) as env:
        idle = play(env, 5, lambda _: None)
        # Two replicas serve 200 tuples a second, and the load passes that for good.
        assert idle[-2]["slo_violation_s"] == 15 and idle[5]["slo_violation_s"] == 0, idle
        assert math.isclose(idle[-2]["cost"], 8 * 0.4 * 15 / 3600)
        assert math.isclose(idle[-2]["replica_seconds"], 4 * 15)

        env.reset(seed=6)
        env.step({"price": 9})
        steps = play(env, 5, Follower().act)
        assert steps == play(env, 5, Follower().act)
        for name in ("cost", "replica_seconds", "slo_violation_s"):
            assert math.isclose(sum(step[name] for step in steps), env.summary[name])
        print(repr(env.summary["latency_mean_s"]))

    assert not any(name.startswith("results") for name in os.listdir())
    try:
        with spyhop.Env("missing.xml") as env:
            env.reset()
    except spyhop.SpyhopError as error:
        assert "missing.xml" in str(error)
    else:
        raise AssertionError("a missing scenario was accepted")


if __name__ == "__main__":
    main(sys.argv[1])
