"""What planning would gain if the world model were perfect: python benchmarks/oracle.py RUN

The simulator stands in for the model in the decisions that follow a disturbance. It knows the
ball's mass and how long a push lasts, which no robot would.
"""

import sys

import numpy as np
import torch

from morph_dist.cluster.assembly import spec_of
from morph_dist.control.agent import Agent
from morph_dist.control.networks import Networks
from morph_dist.control.planning.planner import NOISE_KEPT
from morph_dist.core.run import Run
from morph_dist.core.seeds import Purpose, episode_seeds
from morph_dist.worlds.disturbances import Disturbance, DisturbedLift

EPISODES, CANDIDATES, HORIZON, PLANNED_DECISIONS = 100, 12, 8, 20
DISTURBANCES = Disturbance(push_n=45), Disturbance(shift_m=0.05)
SPREAD = 0.5


class Steady:
    """Stands in for a generator, so that each candidate's noise is what it is told."""

    def __init__(self, noise):
        self.noise = noise

    def gumbel(self, size):
        return np.zeros(size)

    def standard_normal(self, *_):
        return self.noise.astype(np.float32)


def best_noise(worlds, agent, ids, disturbance, random):
    count = len(ids) * CANDIDATES
    copies, twin = DisturbedLift(count, "train", disturbance), Agent(agent.networks, count)
    for original, copy in ((worlds, copies), (agent, twin)):
        copy.restore({name: a[ids].repeat(CANDIDATES, 0) for name, a in original.state().items()})
    noise = random.normal(0, SPREAD, (count, worlds.spec.action_size))
    noise[::CANDIDATES] = 0
    worth, lasts, discount = np.zeros(count), np.ones(count, bool), 1.0
    for time in range(HORIZON):
        outcome = copies.step(lasts, twin.decide(Steady(noise * NOISE_KEPT**time)).command)
        worth += discount * lasts * outcome.utility.sum(1)
        discount *= worlds.spec.discount(worlds.spec.decision_s)
        lasts &= ~outcome.terminal
        twin.observe(copies.sense(), np.zeros(count, bool))
    worth += discount * lasts * twin.value(twin.decide(None))
    return noise[CANDIDATES * np.arange(len(ids)) + worth.reshape(-1, CANDIDATES).argmax(1)]


def successes(networks, disturbance, planned_decisions):
    worlds, agent = DisturbedLift(EPISODES, "train", disturbance), Agent(networks, EPISODES)
    worlds.reset(np.arange(EPISODES), episode_seeds(Purpose.EVAL, 1000, EPISODES))
    active, total, random = np.ones(EPISODES, bool), 0, np.random.default_rng(0)
    for time in range(worlds.spec.max_decisions):
        agent.observe(worlds.sense(), np.full(EPISODES, time == 0))
        since = time - worlds.onset
        ids = np.flatnonzero(active & (since > 0) & (since <= planned_decisions))
        noise = np.zeros((EPISODES, worlds.spec.action_size))
        if len(ids):
            noise[ids] = best_noise(worlds, agent, ids, disturbance, random)
        outcome = worlds.step(active, agent.decide(Steady(noise)).command)
        total += int((active & outcome.success).sum())
        active &= ~outcome.terminal
    return total


torch.set_num_threads(1)
run = Run(sys.argv[1])
networks = Networks(spec_of("lift"), run.manifest().settings.network)
networks.adopt(run.releases.load(None).weights)
for disturbance in DISTURBANCES:
    alone, planned = (successes(networks, disturbance, each) for each in (0, PLANNED_DECISIONS))
    print(f"{disturbance}: {alone} of {EPISODES} alone, {planned} with the oracle", flush=True)
