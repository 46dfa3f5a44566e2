"""A release in charge of the user's own environment or robot."""

from collections.abc import Callable
from typing import Any

import numpy as np

from morph_dist.control.agent import Agent
from morph_dist.control.observations import read
from morph_dist.control.threads import threads
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Errand
from morph_dist.core.spec import TaskSpec


class Policy:
    """Takes the environment's own observations and gives its own actions, without exploring.

    It remembers each episode's past, so call `reset` whenever the environment starts another.
    """

    def __init__(self, spec: TaskSpec, release: int, agent_for: Callable[[int], Agent]) -> None:
        self.release = release
        self.decision_s = spec.decision_s
        """The time between two calls of `act` that it was trained for."""
        self._spec = spec
        self._agent_for = agent_for
        self._agent = agent_for(1)
        self._fresh = np.ones(1, bool)

    def reset(self, worlds: Any = None) -> None:
        """The next observation starts an episode: in all worlds, or by mask or index in some."""
        if worlds is None:
            self._fresh[:] = True
        elif not self._fresh.all() and np.size(worlds):
            try:
                self._fresh[np.atleast_1d(worlds)] = True
            except IndexError as error:
                raise MorphError(
                    f"reset takes a mask or the indices of the {len(self._fresh)} worlds: {error}."
                ) from None

    @threads(1)
    def act(self, observation: Any, errand: Errand | None = None) -> np.ndarray:
        """One observation gives one action, and a vector environment's batch gives a batch.

        `fetch` also needs its environment's `errand`.
        """
        reading, is_batch = read(self._spec, observation, errand)
        if (count := len(reading.vector)) != len(self._fresh):
            if not self._fresh.all():
                raise MorphError(
                    f"act got {count} observations, in the middle of {len(self._fresh)} episodes. "
                    "Call reset() before changing the number of worlds."
                )
            self._agent, self._fresh = self._agent_for(count), np.ones(count, bool)
        self._agent.observe(reading, self._fresh.copy())
        self._fresh[:] = False
        command, interface = self._agent.decide(None).command, self._spec.interface
        actions = interface.actions(command) if interface else command
        return actions if is_batch else actions[0, ...]

    def controls(self, action: np.ndarray) -> np.ndarray:
        """A robot's action, which lies in [-1, 1], as its actuators' controls, in their units."""
        if not self._spec.actuators:
            raise MorphError(
                "This task has no actuators of its own: its actions are as they are sent."
            )
        low, high = np.array([(each.low, each.high) for each in self._spec.actuators]).T
        return (high + low) / 2 + (high - low) / 2 * action
