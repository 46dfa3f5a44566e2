"""How near sensitivity control alone brings a hand to a place beside the ball."""

from typing import Any

import numpy as np

from morph_dist.bench.control.trials import Contender
from morph_dist.control.agent import Agent
from morph_dist.control.planning.factors import HANDS
from morph_dist.control.planning.imagination import Imagination
from morph_dist.control.planning.reach import Reach
from morph_dist.worlds.disturbances import Disturbance, DisturbedLift

DECISIONS = 60
OFFSET_LOW_M = np.array([-0.2, -0.05, 0.05])
OFFSET_HIGH_M = np.array([-0.1, 0.1, 0.15])
"""Short of the ball, outwards on the hand's own side, and above it."""


def reaching(
    policy: Contender, seeds: np.ndarray, frame: np.ndarray | None = None
) -> dict[str, Any]:
    """Each scene is played with each hand. Errors are from the simulator's own positions."""
    count, errors_m, ended = len(seeds), [], 0
    worlds = DisturbedLift(count, "train", Disturbance())
    imagination = Imagination(policy.networks)
    offsets_m = np.random.default_rng(seeds).uniform(OFFSET_LOW_M, OFFSET_HIGH_M, (count, 3))
    for side, hand in enumerate(HANDS):
        offset_m = offsets_m * [1, 2 * side - 1, 1]
        agent, reach = Agent(policy.networks, count), Reach(imagination, count, frame)
        worlds.reset(np.arange(count), seeds)
        active = np.ones(count, bool)
        for number in range(DECISIONS):
            fresh = np.full(count, number == 0)
            agent.observe(worlds.sense(), fresh)
            reach.factors.observe(agent.observation, fresh)
            if number == 0:
                reach.aim(hand, offset_m)
            decision = agent.decide(None, dict(enumerate(reach.steer(agent.situation))))
            outcome = worlds.step(active, decision.command)
            active &= ~(outcome.terminal | outcome.broken)
        error_m = np.linalg.norm(worlds.hands_from_ball_m()[:, side] - offset_m, axis=1)
        errors_m += error_m.tolist()
        ended += int((~active).sum())
    return {
        "reaches": len(errors_m),
        "falls_or_drops": ended,
        "median_error_mm": 1000 * float(np.median(errors_m)),
        "p90_error_mm": 1000 * float(np.quantile(errors_m, 0.9)),
    }
