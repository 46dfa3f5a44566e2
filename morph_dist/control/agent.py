"""Perception, short memory and policy for a batch of worlds. Training and playing share it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from morph_dist.control.networks import Networks
from morph_dist.core.arrays import ArrayState
from morph_dist.core.protocols import Reading
from morph_dist.core.records import NO_GOAL
from morph_dist.perception.perceiver import Perceiver, Recall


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


class Agent(ArrayState):
    def __init__(self, networks: Networks, worlds: int, recall: Recall | None = None) -> None:
        spec = networks.spec
        self.networks = networks
        self.perceiver = Perceiver(worlds, spec.decision_s, recall)
        shape = (worlds, networks.settings.window, spec.observation_size)
        self._window = np.zeros(shape, np.float32)
        self._filter_state = np.zeros((worlds, spec.action_size), np.float32)
        self._carried_goal = np.full(worlds, NO_GOAL)

    @property
    def observation(self) -> np.ndarray:
        """The newest one, `[world, channel]`."""
        return self._window[:, -1].copy()

    def observe(self, reading: Reading, fresh: np.ndarray) -> None:
        """Take in a moment at which the `fresh` worlds start episodes."""
        observation = reading.vector
        if reading.sight is not None:
            observation = np.hstack([observation, self.perceiver.see(reading.sight, fresh)])
        self._window[:, :-1] = self._window[:, 1:]
        self._window[:, -1] = observation
        self._window[fresh] = observation[fresh, None]
        self._filter_state[fresh] = 0
        self._carried_goal[fresh] = NO_GOAL

    @torch.inference_mode()
    def decide(
        self, random: np.random.Generator | None, asked: Mapping[int, np.ndarray] | None = None
    ) -> Decision:
        """Explore with `random`, or without it make the likeliest choice.

        In the worlds that are `asked`, another controller's request takes the policy's place.
        """
        networks = self.networks
        filter_state = torch.tensor(self._filter_state)
        carried_goal = torch.tensor(self._carried_goal)
        window = networks.normaliser(torch.from_numpy(self._window))
        features = networks.features(window, filter_state)
        noise = networks.noise(len(features), random)
        choice = networks.choose(features, filter_state, carried_goal, noise)
        request, command = choice.request.value, choice.command
        log_probability = choice.goal_log_probability + choice.request.log_probability
        for world, wish in (asked or {}).items():
            request[world] = torch.from_numpy(wish)
            command[world] = networks.dispatcher.command(request[world], filter_state[world])
            log_probability[world] = 0
        self._filter_state[:] = command.numpy()
        self._carried_goal[:] = choice.goal.numpy()
        return Decision(
            features=features,
            drive=networks.dispatcher.drive(command, filter_state),
            filter_state=filter_state.numpy(),
            carried_goal=carried_goal.numpy(),
            goal=choice.goal.numpy(),
            request=request.numpy(),
            command=command.numpy(),
            log_probability=log_probability.numpy(),
        )

    @torch.inference_mode()
    def value(self, decision: Decision) -> np.ndarray:
        """The discounted utility that the critics expect of a decision."""
        networks = self.networks
        goal = networks.goals(torch.from_numpy(decision.goal))
        values = networks.critics(decision.features, goal, decision.drive)
        return (values.mean(0) * networks.normaliser.value_unit).numpy()

    def _arrays(self) -> dict[str, np.ndarray]:
        own = {"window": self._window, "filter": self._filter_state, "goal": self._carried_goal}
        return own | self.perceiver.arrays()
