"""MuJoCo Warp beside C MuJoCo: how far they drift apart, and decisions a second.

python benchmarks/warp_drift.py [WORLDS ...]
"""

import resource
import sys
import time

import numpy as np

from morph_dist.perception.perceiver import Perceiver
from morph_dist.worlds.tasks import make_worlds

WORLDS = 32


def begin(task, count, simulator):
    worlds = make_worlds(task, count, simulator=simulator)
    worlds.reset(np.arange(count), np.arange(count))
    return worlds


def drift(task):
    """The same seeds and the same wandering commands, with nothing to pull the two together."""
    pair = [begin(task, WORLDS, simulator) for simulator in ("mujoco", "warp")]
    noise = np.random.default_rng(0).normal(size=(40, WORLDS, pair[0].spec.action_size))
    returns = np.zeros((2, WORLDS))
    for number, command in enumerate((0.06 * noise.cumsum(0)).clip(-1, 1), 1):
        returns += [worlds.step(np.ones(WORLDS, bool), command).utility.sum(1) for worlds in pair]
        if number in (1, 10, 40):
            host, device = (worlds.sense().sight.rgb[:].astype(int) for worlds in pair)
            apart = np.abs(pair[0].batch.qpos - pair[1].batch.qpos).max(1)
            print(
                f"{task} at {number}: qpos {np.median(apart):.0e} (worst {apart.max():.0e}), "
                f"pixels {(np.abs(host - device) > 1).any(-1).mean():.2%}, "
                f"mean returns {returns.mean(1).round(4)}"
            )


def rate(count, simulator):
    worlds, perceiver = begin("lift", count, simulator), Perceiver(count, 0.05)
    everyone, rest = np.ones(count, bool), np.zeros((count, worlds.spec.action_size))
    for number in range(4):
        if number == 1:
            start, start_cpu = time.perf_counter(), time.process_time()
        worlds.step(everyone, rest)
        perceiver.see(worlds.sense().sight, everyone & (number == 0))
    wall_s, cpu_s = time.perf_counter() - start, time.process_time() - start_cpu
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(
        f"{simulator}, {count} worlds: {3 * count / wall_s:,.0f} a second, "
        f"{3 * count / cpu_s:,.0f} a CPU-second, peak {peak_mb:,.0f} MB on the host"
    )


if __name__ == "__main__":
    for task in ("lift", "fetch", "examples/custom_robot.py:make"):
        drift(task)
    rate(64, "mujoco")
    for count in map(int, sys.argv[1:] or [64]):
        rate(count, "warp")
