"""A release in charge of the user's own environment or robot."""

from collections.abc import Callable
from typing import Any

import numpy as np

from morph_dist.control.agent import Agent
from morph_dist.control.threads import threads
from morph_dist.core.errors import MorphError
from morph_dist.core.interface import Interface, Misfit
from morph_dist.core.protocols import Reading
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
    def act(self, observation: Any) -> np.ndarray:
        """One observation gives one action, and a vector environment's batch gives a batch."""
        interface = self._spec.interface
        try:
            reading, is_batch = _read(interface, observation)
        except Misfit as misfit:
            raise MorphError(
                f"World {misfit.index} gave {misfit}. Pass act the observation as the environment "
                "gives it, or a batch of them along a first axis."
            ) from None
        if (count := len(reading.vector)) != len(self._fresh):
            if not self._fresh.all():
                raise MorphError(
                    f"act got {count} observations, in the middle of {len(self._fresh)} episodes. "
                    "Call reset() before changing the number of worlds."
                )
            self._agent, self._fresh = self._agent_for(count), np.ones(count, bool)
        self._agent.observe(reading, self._fresh.copy())
        self._fresh[:] = False
        command = self._agent.decide(None).command
        actions = interface.actions(command) if interface else command
        return actions if is_batch else actions[0, ...]


def _read(interface: Interface | None, observation: Any) -> tuple[Reading, bool]:
    if interface is None:
        return observation, True
    parts = [field.within(observation) for field in interface.fields]
    counts = {
        _count(part, field.shape) for part, field in zip(parts, interface.fields, strict=True)
    }
    if len(counts) > 1 or not any(counts):
        return interface.read_columns([[part] for part in parts]), False
    return interface.read_columns(parts), True


def _count(part: Any, shape: tuple[int, ...]) -> int:
    """How many worlds it is a batch of, or 0."""
    try:
        return len(part) if np.ndim(part) == len(shape) + 1 else 0
    except ValueError:  # It is ragged, which reading it will say.
        return 0
