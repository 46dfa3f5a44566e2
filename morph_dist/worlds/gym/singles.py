"""Environments that are stepped one after another."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from morph_dist.core.blame import Blame
from morph_dist.core.interface import Column, Interface
from morph_dist.worlds.gym import film

OWN_LIMITS = ("max_episode_steps", "_max_episode_steps", "_step_limit")
"""Where an environment that truncates itself may say when. The last is dm_control's."""


class Steps(NamedTuple):
    """As the environments gave them, for the worlds that were asked."""

    columns: Sequence[Column]
    rewards: Column
    terminal: Column
    cut_off: Column
    void: np.ndarray | bool = False
    """The environment spent this step on a reset."""


class Singles:
    def __init__(self, envs: Sequence[gymnasium.Env], interface: Interface, blame: Blame) -> None:
        self.worlds = range(len(envs))
        self._envs = envs
        self._interface = interface
        self._blame = blame

    def reset(self, ids: np.ndarray, seeds: list[int]) -> Sequence[Column]:
        results = []
        with self._blame.during("reset"):
            for world, seed in zip(ids.tolist(), seeds, strict=True):
                self._blame.world = world
                results.append(checked(self._envs[world].reset(seed=seed), 2, self._blame)[0])
        return self._interface.columns(results)

    def step(self, ids: np.ndarray, actions: np.ndarray) -> Steps:
        blame, envs, results = self._blame, self._envs, []
        with blame.during("step"):
            for at, world in enumerate(ids.tolist()):
                blame.world = world
                results.append(checked(envs[world].step(actions[at, ...]), 5, blame))
        observations, rewards, terminal, cut_off, _ = zip(*results, strict=True)
        return Steps(self._interface.columns(observations), rewards, terminal, cut_off)

    def picture(self, world: int, size: int) -> np.ndarray:
        return film.picture(self._blame.task, self._envs[world], size)


def checked(result: Any, length: int, blame: Blame) -> Any:
    """The old Gym's results are shorter, and would be misread."""
    if not (isinstance(result, tuple | list) and len(result) == length):
        deed = "reset" if length == 2 else "step"
        middle = "" if length == 2 else "reward, terminated, truncated, "
        raise blame.error(f"did not return (observation, {middle}info) from its {deed}")
    return result


def time_limit(env: gymnasium.Env) -> int | None:
    """The shortest of its wrappers'. One that was never registered has no spec to ask."""
    limits, layer = [], env
    while isinstance(layer, gymnasium.Wrapper):
        limits.append(vars(layer).get("_max_episode_steps"))
        layer = layer.env
    limits += [getattr(layer, name, None) for name in OWN_LIMITS]
    return shortest(limits)


def shortest(limits: list[Any]) -> int | None:
    return min((math.ceil(each) for each in limits if each and each < math.inf), default=None)
