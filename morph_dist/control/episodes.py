"""Whole episodes with learning and exploration off."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from morph_dist.control.agent import Agent, Decision
from morph_dist.control.networks import Networks
from morph_dist.control.planning.planner import Planner
from morph_dist.control.threads import threads
from morph_dist.core.protocols import Outcome, Reading, Worlds
from morph_dist.core.records import Controller
from morph_dist.perception.perceiver import Recall

MOST_WORLDS = 50
"""Playing more worlds at once gains no speed."""

Watcher = Callable[[int, Agent, Reading], None]
"""Called before each decision, with its number."""
Listener = Callable[[int, Agent, Decision, Outcome, np.ndarray], None]
"""Called after each, with its number and the worlds in which it counts."""


@dataclass(frozen=True)
class Episodes:
    """Each `[episode]`."""

    returns: np.ndarray
    successes: np.ndarray
    decisions: np.ndarray
    planned: np.ndarray
    """How many of them the planner made."""
    predicted_values: np.ndarray
    """What the critics expected at the first decision."""
    real_values: np.ndarray
    """The discounted utility that followed it."""


@threads(1)
def play(
    worlds: Worlds,
    networks: Networks,
    seeds: np.ndarray,
    watch: Watcher | None = None,
    recall: Recall | None = None,
    listen: Listener | None = None,
    planner: Planner | None = None,
) -> Episodes:
    """One episode for each seed. One whose simulation breaks ends there, as a failure."""
    waves = []
    for at in range(0, len(seeds), worlds.count):
        agent = Agent(networks, worlds.count, recall, planner)
        waves.append(_wave(worlds, agent, seeds[at : at + worlds.count], watch, listen))
    return Episodes(*(np.concatenate(column) for column in zip(*waves, strict=True)))


def _wave(
    worlds: Worlds, agent: Agent, seeds: np.ndarray, watch: Watcher | None, listen: Listener | None
) -> list[np.ndarray]:
    ids = np.arange(worlds.count)
    padded = np.resize(seeds, worlds.count)
    worlds.reset(ids, padded)
    active = ids < len(seeds)
    successes = np.zeros(worlds.count, bool)
    decisions, planned = np.zeros((2, worlds.count), np.int64)
    returns, predicted, real, elapsed_s = np.zeros((4, worlds.count))
    fresh = np.ones(worlds.count, bool)
    while active.any():
        reading = worlds.sense()
        agent.observe(reading, fresh)
        number = int(decisions.max())
        if watch:
            watch(number, agent, reading)
        decision = agent.decide(None, active=active)
        if not decisions.any():
            predicted = agent.value(decision)
        outcome = worlds.step(active, decision.command)
        fresh = active & outcome.broken
        if fresh.any():
            worlds.reset(ids[fresh], padded[fresh])
        decisions += active
        planned += active & (decision.controller == Controller.PLANNER)
        active &= ~outcome.broken
        if listen:
            listen(number, agent, decision, outcome, active)
        utility = np.where(active, outcome.utility.sum(1), 0)
        returns += utility
        real += worlds.spec.discount(elapsed_s) * utility
        elapsed_s += outcome.duration_s
        successes |= active & outcome.success
        active &= ~(outcome.terminal | outcome.cut_off)
    columns = returns, successes, decisions, planned, predicted, real
    return [column[: len(seeds)] for column in columns]
