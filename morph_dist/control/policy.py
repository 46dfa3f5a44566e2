"""A release in charge of the user's own environment or robot."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from morph_dist.control.language.interlocutor import Interlocutor
from morph_dist.control.observations import packets_of, read
from morph_dist.control.released import Player
from morph_dist.control.threads import threads
from morph_dist.core.dialogue import Dialogue
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import CloseUps, Errand


class Policy(Interlocutor):
    """Takes the environment's own observations and gives its own actions, without exploring.

    It remembers each episode's past, so call `reset` whenever the environment starts another.
    """

    def __init__(self, player: Player, release: int, dialogue: Dialogue) -> None:
        super().__init__(player, dialogue)
        self._spec = spec = player.networks.spec
        self.release = release
        self.decision_s = spec.decision_s
        """The time between two calls of `act` that it was trained for."""
        self._agent = self._new_agent(1)
        self._fresh = np.ones(1, bool)

    def meet(self, pictures: CloseUps) -> int | None:
        """The identity of a thing that is shown from all sides, or None if it cannot tell."""
        if not isinstance(pictures, CloseUps):
            raise MorphError("meet takes close-ups, such as env.unwrapped.errand.show(0) gives.")
        return self._meet(pictures)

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
    def act(
        self,
        observation: Any,
        errand: Errand | None = None,
        *,
        status: Mapping[str, Any] | None = None,
        age_s: Mapping[str, Any] | None = None,
    ) -> np.ndarray:
        """One observation gives one action, and a vector environment's batch gives a batch.

        `fetch` also needs its environment's `errand`. `status`, such as `{"eyes": "failed"}`, names
        the senses whose values are not to be read, and `age_s` those that come late.
        """
        reading, is_batch = read(self._spec, observation, errand)
        if (count := len(reading.vector)) != len(self._fresh):
            if not self._fresh.all():
                raise MorphError(
                    f"act got {count} observations, in the middle of {len(self._fresh)} episodes. "
                    "Call reset() before changing the number of worlds."
                )
            self._agent, self._fresh = self._new_agent(count), np.ones(count, bool)
        if status or age_s:
            packets = packets_of(self._agent.receiver, self._fresh, status or {}, age_s or {})
            reading = dataclasses.replace(reading, packets=packets)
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
