"""The planner at work on a batch of bodies: it follows the factors, and proposes in time."""

import math
from concurrent.futures import Future, wait

import numpy as np
import torch

from morph_dist.control.dispatcher import Authority, Mandate, Proposal
from morph_dist.control.goals import ARCHIVE
from morph_dist.control.planning.factors import Factors
from morph_dist.control.planning.imagination import Situation
from morph_dist.control.planning.planner import Plan, Planner
from morph_dist.core.arrays import ArrayState
from morph_dist.core.background import background
from morph_dist.core.records import NO_GOAL

INTENTION_EVERY = 5
"""Decisions for which the targets that an intention sets stay as they are."""
MOST_STRIDE = 0.5
"""How far a target may lie from the present relation, in the channel's deviations."""


class Pilot(ArrayState):
    """It serves an agent's first `count` worlds, and keeps intentions of its own."""

    def __init__(self, planner: Planner, count: int) -> None:
        self.planner = planner
        self.count = count
        self.factors = Factors(planner.imagination.networks, count)
        self.plan: Plan | None = None
        """This decision's, if it was ready in time."""
        self._goal = np.full(count, NO_GOAL)
        self._step = np.zeros(count, np.int64)
        self._thinking: Future[Plan] | None = None
        if planner.settings.deadline_ms is not None:
            self._warm_up()

    def observe(self, observation: np.ndarray, fresh: np.ndarray) -> None:
        fresh = fresh[: self.count]
        self.factors.observe(observation[: self.count], fresh)
        self._step[:] = np.where(fresh, 0, self._step + 1)
        self._goal[fresh] = NO_GOAL
        self._intend(np.flatnonzero(self._step % INTENTION_EVERY == 1))

    def propose(
        self, authority: Authority, situation: Situation, active: np.ndarray, sensed_s: float
    ) -> None:
        """With a deadline the planner thinks on a thread of its own, and is not waited for longer.

        While it is still busy with an earlier decision, it starts no other.
        """
        self.plan = None
        worlds = np.flatnonzero(active[: self.count])
        if not len(worlds):
            return
        deadline_ms = self.planner.settings.deadline_ms
        deadline_s = math.inf if deadline_ms is None else sensed_s + deadline_ms / 1000
        mandate = authority.grant(worlds, deadline_s)
        own = situation.of(worlds)._replace(carried_goal=self._goal[worlds])
        question = own, self._step[worlds], self.factors.targets()[worlds]
        if deadline_ms is None:
            self.plan = self._think(authority, mandate, *question)
        elif not self._is_busy():
            self._thinking = background(lambda: self._think(authority, mandate, *question))
            if wait([self._thinking], max(0, deadline_s - authority.clock())).done:
                self.plan = self._thinking.result()
        if self.plan:
            self._goal[worlds] = self.plan.of_chosen(self.plan.futures.goal)

    def commit(self, situation: Situation, command: np.ndarray) -> None:
        self.factors.expect(situation.of(np.arange(self.count)), command[: self.count])

    def _warm_up(self) -> None:
        """The first plan loads or compiles its loop, which no deadline allows for."""
        networks = self.planner.imagination.networks
        window = np.zeros((1, networks.settings.window, networks.spec.observation_size), np.float32)
        at_rest = np.zeros((1, networks.spec.action_size), np.float32)
        situation = Situation(window, at_rest, self._goal[:1])
        self.planner.plan(situation, self._step[:1], self.factors.targets()[:1])

    def _think(
        self,
        authority: Authority,
        mandate: Mandate,
        situation: Situation,
        step: np.ndarray,
        targets: np.ndarray,
    ) -> Plan:
        plan = self.planner.plan(situation, step, targets)
        authority.submit(Proposal(mandate, plan.of_chosen(plan.futures.request), plan.is_qualified))
        return plan

    def _is_busy(self) -> bool:
        """An error that came too late to be waited for is raised here."""
        if self._thinking is None:
            return False
        if self._thinking.done():
            self._thinking.result()
        return not self._thinking.done()

    def _intend(self, worlds: np.ndarray) -> None:
        """Aim each relation one stride towards what it was in the intended outcome."""
        table, factors = self.planner.imagination.networks.goals, self.factors
        goals, relation = self._goal[worlds], factors.relation[worlds]
        outcome = table.outcomes.numpy()[goals % ARCHIVE][:, factors.layout.channels]
        targets = relation + (outcome - relation).clip(-MOST_STRIDE, MOST_STRIDE)
        is_known = table.is_known(torch.from_numpy(goals)).numpy()
        factors.desire(
            worlds, np.where(is_known[:, None] & factors.layout.steered, targets, np.nan)
        )

    def _arrays(self) -> dict[str, np.ndarray]:
        return {"goal": self._goal, "step": self._step} | self.factors.arrays()
