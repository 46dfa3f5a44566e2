"""Perception, short memory and policy for a batch of worlds. Training and playing share it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from morph_dist.control.dispatcher import Authority
from morph_dist.control.networks import Networks
from morph_dist.control.planning.imagination import Situation
from morph_dist.control.planning.pilot import Pilot
from morph_dist.control.planning.planner import Planner
from morph_dist.control.reception import Receiver
from morph_dist.core.arrays import ArrayState
from morph_dist.core.protocols import Reading
from morph_dist.core.records import NO_GOAL, Controller
from morph_dist.perception.perceiver import (
    NO_TARGET,
    TARGET_SENSE,
    Perceiver,
    Recall,
    picture_encoders,
)
from morph_dist.perception.reckoning import Lag


class Decision(NamedTuple):
    """One choice in each world, and what it was made from."""

    features: Tensor
    drive: Tensor
    filter_state: np.ndarray
    carried_goal: np.ndarray
    goal: np.ndarray
    request: np.ndarray
    command: np.ndarray
    log_probability: np.ndarray
    controller: np.ndarray


class Agent(ArrayState):
    def __init__(
        self,
        networks: Networks,
        worlds: int,
        recall: Recall | None = None,
        planner: Planner | None = None,
    ) -> None:
        spec = networks.spec
        self.networks = networks
        self._touch = np.flatnonzero(spec.touch_mask)
        encoders = picture_encoders(spec)
        self.perceiver = Perceiver(worlds, spec.decision_s, recall, encoders, len(self._touch))
        self.receiver = Receiver(networks, worlds)
        self.is_held = np.zeros(worlds, bool)
        """The bodies that have been told to keep still."""
        self._is_waiting = np.zeros(worlds, bool)
        shape = (worlds, networks.settings.window, spec.observation_size)
        self._window = np.zeros(shape, np.float32)
        self._filter_state = np.zeros((worlds, spec.action_size), np.float32)
        self._carried_goal = np.full(worlds, NO_GOAL)
        self.authority = Authority(networks.dispatcher, worlds)
        self.pilot = Pilot(planner, worlds) if planner else None
        self._perception_s = 0.0

    @property
    def situation(self) -> Situation:
        """A copy, which a planner may still be reading at the next decision."""
        return Situation(self._window.copy(), self._filter_state.copy(), self._carried_goal.copy())

    @property
    def observation(self) -> np.ndarray:
        """The newest one, `[world, channel]`."""
        return self._window[:, -1].copy()

    @property
    def doubt_m(self) -> np.ndarray:
        """How far the target may be from where it was last seen, `[world]`."""
        return self.perceiver.doubt_m(self.receiver.blind_s)

    def observe(self, reading: Reading, fresh: np.ndarray) -> Reading:
        """Take in a moment at which the `fresh` worlds start episodes. Gives what was looked at."""
        start_s = self.authority.clock()
        reading = self.receiver.admit(reading, fresh)
        last, was_blind = self._window[:, -1], self.perceiver.targets == NO_TARGET
        lag = Lag(self.receiver.late, last[:, self._touch] > 0) if reading.sight else None
        observation = self.receiver.complete(self.perceiver.observe(reading, fresh, lag), last)
        self._window[:, :-1] = self._window[:, 1:]
        self._window[:, -1] = observation
        self._window[fresh] = observation[fresh, None]
        if reading.sight and reading.packets is not None:
            # A target that is seen late has not leapt there.
            target = slice(-TARGET_SENSE.size, None)
            self._window[was_blind, :, target] = observation[was_blind, None, target]
        self._filter_state[fresh] = self._is_waiting[fresh] = 0
        self._carried_goal[fresh] = NO_GOAL
        self.authority.restart(fresh)
        if self.pilot:
            self.pilot.observe(observation, fresh)
        self._perception_s = self.authority.clock() - start_s
        return reading

    @torch.inference_mode()
    def decide(
        self,
        random: np.random.Generator | None,
        asked: Mapping[int, np.ndarray] | None = None,
        active: np.ndarray | None = None,
    ) -> Decision:
        """Explore with `random`, or without it make the likeliest choice.

        In the worlds that are `asked`, another controller's request takes the policy's place. A
        pilot plans only for those that are `active`.
        """
        # A caller's pause between observing and deciding does not count against the deadline.
        sensed_s = self.authority.clock() - self._perception_s
        networks, situation = self.networks, self.situation
        window, filter_state, carried_goal = map(networks.tensor, situation)
        features = networks.features(networks.normaliser(window), filter_state)
        noise = networks.noise(len(features), random)
        choice = networks.choose(features, filter_state, carried_goal, noise)
        asked = self._pauses(situation.filter_state) | dict(asked or {})
        if self.pilot:
            is_free = np.ones(len(features), bool) if active is None else active.copy()
            is_free[list(asked)] = False
            self.pilot.propose(self.authority, situation, is_free, sensed_s)
        feedback = choice.request.value.numpy(force=True)
        request, command = self.authority.dispatch(feedback, situation.filter_state, asked)
        if self.pilot:
            self.pilot.commit(situation, command)
        controller = self.authority.owner.copy()
        log_probability = choice.goal_log_probability + choice.request.log_probability
        goal = choice.goal.numpy(force=True)
        self._filter_state[:] = command
        self._carried_goal[:] = goal
        return Decision(
            features=features,
            drive=networks.dispatcher.drive(networks.tensor(command), filter_state),
            filter_state=situation.filter_state,
            carried_goal=situation.carried_goal,
            goal=goal,
            request=request,
            command=command,
            log_probability=np.where(controller == Controller.POLICY, log_probability.cpu(), 0),
            controller=controller,
        )

    @torch.inference_mode()
    def value(self, decision: Decision) -> np.ndarray:
        """The discounted utility that the critics expect of a decision."""
        networks = self.networks
        goal = networks.goals(networks.tensor(decision.goal))
        values = networks.critics(decision.features, goal, decision.drive)
        return (values.mean(0) * networks.normaliser.value_unit).numpy(force=True)

    def _pauses(self, filter_state: np.ndarray) -> dict[int, np.ndarray]:
        """A body that waits returns to its starting pose, or keeps its own if it holds the target.

        One that froze in the middle of a reach would fall. With no frame yet, it always waits.
        """
        waits, reckoner = self.is_held, self.perceiver.reckoner
        if self.networks.spec.has_eyes and not self.networks.spec.has_free_eye:
            patience_s = self.networks.settings.patience_s
            is_blind = self.receiver.outage_s > (np.inf if patience_s is None else patience_s)
            self._is_waiting[:] = is_blind & (self._is_waiting | ~reckoner.is_at_hand)
            waits = waits | ~self.receiver.has_seen | self._is_waiting
        return {w: filter_state[w] * reckoner.is_in_hand[w] for w in np.flatnonzero(waits).tolist()}

    def _arrays(self) -> dict[str, np.ndarray]:
        own = {"window": self._window, "filter": self._filter_state, "goal": self._carried_goal}
        own["is_waiting"] = self._is_waiting
        return own | self.perceiver.arrays() | self.receiver.arrays()
