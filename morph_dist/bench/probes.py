"""How many probes each strategy needs to find a block's mass or friction."""

import time
from typing import Any, get_args

import numpy as np

from morph_dist.control.probing import Prober, Strategy
from morph_dist.worlds.block import FORCE_S, GRAVITY, Block

RANGES = {"mass": (0.1, 2.0), "friction": (0.2, 1.0)}
"""Both are drawn evenly in their logarithms."""
TOLERANCE = 0.1
"""Of the logarithm."""
SURE = 0.9
MOST_PROBES = 40
FORCES_N = np.kron([[1, 0, 0], [0, 0, 1]], np.geomspace(0.25, 32, 12)[:, None])
"""Pushes and then lifts, from one that moves next to no block to one that moves every block."""
NOISE_M = 0.005
VIEW_M = 0.3
"""A block that goes further has left the sensor's view."""
MODEL_ERROR = 0.04
READING_BYTES = 4


def probes(seed: int, count: int) -> list[dict[str, Any]]:
    """Every strategy meets the same blocks. A wrong answer is charged the most probes."""
    lows, highs = np.log([*RANGES.values()]).T
    grid = np.meshgrid(*map(np.linspace, lows, highs, (60, 32)))
    mass_kg, friction = (np.exp(axis).ravel() for axis in grid)
    resisted = GRAVITY * np.where(FORCES_N[:, 2:] > 0, 1, friction)
    travel_m = (FORCES_N.sum(1)[:, None] / mass_kg - resisted) * FORCE_S**2 / 2
    means = travel_m.clip(0, VIEW_M)
    spreads = np.hypot(NOISE_M, MODEL_ERROR * means * (travel_m < VIEW_M))
    hidden = np.random.default_rng(seed).uniform(lows, highs, (count, 2))
    blocks, table = [Block(*each) for each in np.exp(hidden)], []
    for at, quantity in enumerate(RANGES):
        prober = Prober(grid[at].ravel(), means, spreads)
        for strategy in get_args(Strategy):
            random, began_s = np.random.default_rng([seed, 1]), time.process_time()
            answers, used = np.array([_find(prober, b, strategy, random) for b in blocks]).T
            is_right = np.abs(answers - hidden[:, at]) <= TOLERANCE
            figures = {
                "actions": float(np.where(is_right, used, MOST_PROBES).mean()),
                "median": float(np.median(used)),
                "right": float(is_right.mean()),
                "bytes_sensed": READING_BYTES * float(used.mean()),
                "cpu_ms": 1000 * (time.process_time() - began_s) / count,
            }
            table.append({"quantity": quantity, "strategy": strategy} | figures)
    return table


def _find(
    prober: Prober, block: Block, strategy: Strategy, random: np.random.Generator
) -> tuple[float, int]:
    prober.restart()
    used = 0
    while used < MOST_PROBES and prober.estimate(TOLERANCE)[1] < SURE:
        probe = prober.choose(strategy, random)
        prober.commit(probe)
        prober.settle(min(block.probe(FORCES_N[probe]), VIEW_M) + random.normal(0, NOISE_M))
        used += 1
    return prober.estimate(TOLERANCE)[0], used
