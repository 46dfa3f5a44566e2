"""Gymnasium environments, single or vector, as a batch of worlds."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv

from morph_dist.core.blame import Blame
from morph_dist.core.errors import MorphError, WorldError
from morph_dist.core.interface import Column, Misfit, numbers
from morph_dist.core.protocols import Outcome, Reading, State
from morph_dist.core.seeds import short_seed
from morph_dist.core.spec import TaskSpec
from morph_dist.worlds.gym import singles, vectors
from morph_dist.worlds.gym.singles import Singles
from morph_dist.worlds.gym.spaces import describe
from morph_dist.worlds.gym.vectors import Vector

Maker = Callable[[int], Any]
"""Makes an environment. It is told how many worlds are still wanted, and may give any number."""


class GymWorlds:
    """The reward is one event channel."""

    def __init__(self, made: Any, make: Maker, count: int, blame: Blame) -> None:
        """`made` is what `make` gave first."""
        self.count = count
        self._blame = blame
        self._made = [made]
        self._groups: list[Singles | Vector] = []
        try:
            with blame.during("making"):
                self.spec = _spec_of(blame.task, made)
                assert self.spec.interface
                self._interface = self.spec.interface
                self._gather(make)
        except BaseException:
            self.close()
            raise
        self._vector = np.zeros((count, self.spec.observation_size), np.float32)
        self._pictures = tuple(
            np.zeros((count, *field.shape), field.dtype) for field in self._interface.images
        )
        self._decisions = np.zeros(count, np.int64)
        self._seeds = np.zeros(count, np.int64)
        blame.describe = self._history

    def reset(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        self._seeds[ids] = [short_seed(int(seed)) for seed in seeds]
        self._decisions[ids] = 0
        for group, own in self._shares(np.sort(ids)):
            with self._checking(own, "reset"):
                self._keep(own, group.reset(own, self._seeds[own].tolist()))

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        actions = self._interface.actions(command)
        reward = np.zeros((self.count, 1))
        terminal, cut_off, void = np.zeros((3, self.count), bool)
        for group, own in self._shares(np.flatnonzero(active)):
            with self._checking(own, "step"):
                steps = group.step(own, actions[own])
                self._keep(own, steps.columns)
                reward[own, 0] = numbers(steps.rewards, (), "reward")
                terminal[own] = numbers(steps.terminal, (), "terminated flag")
                cut_off[own] = numbers(steps.cut_off, (), "truncated flag")
                void[own] = steps.void
        self._decisions += active
        return Outcome(
            utility=reward,
            duration_s=np.full(self.count, self.spec.decision_s),
            terminal=terminal,
            cut_off=cut_off | (self._decisions >= self.spec.max_decisions),
            success=np.zeros(self.count, bool),
            broken=void,
        )

    def sense(self) -> Reading:
        return Reading(self._vector, pictures=self._pictures)

    def picture(self, world: int, size: int) -> np.ndarray:
        group = next(group for group in self._groups if world in group.worlds)
        return group.picture(world, size)

    def wreckage(self, world: int) -> dict[str, np.ndarray]:
        return {"observation_after": self._vector[world].copy()}

    def state(self) -> None:
        """Gymnasium has no way to save an open episode."""

    def restore(self, state: State) -> None:
        raise TypeError("Gymnasium worlds have no saved state")

    def close(self) -> None:
        """An environment that fails here too must not hide why the worlds are being closed."""
        while self._made:
            with contextlib.suppress(WorldError), self._blame.during("close"):
                env = self._made.pop()
                vectors.close(env) if isinstance(env, VectorEnv) else env.close()

    def _gather(self, make: Maker) -> None:
        """Gymnasium's plain serial vector is taken apart, so that each world can wait its turn."""
        blame, made, envs, have = self._blame, self._made[0], [], 0
        while True:
            if isinstance(made, gymnasium.Env) or type(made) is SyncVectorEnv:
                envs += made.envs if isinstance(made, SyncVectorEnv) else [made]
                have = len(envs)
            else:
                worlds = range(have, min(have + made.num_envs, self.count))
                self._groups.append(Vector(made, worlds, self._interface, blame))
                have = worlds.stop
            if have >= self.count:
                break
            blame.world = have
            with _quietly():
                made = make(self.count - have)
            self._admit(made)
        if envs:
            self._groups = [Singles(envs[: self.count], self._interface, blame)]

    def _admit(self, made: Any) -> None:
        first, task = self._made[0], self._blame.task
        self._made.append(made)
        if type(made) is not type(first) or _spec_of(task, made).interface != self._interface:
            raise self._blame.error("has other spaces than world 0. Make them all alike.")
        if made.unwrapped is first.unwrapped:
            raise MorphError(f"{task} gave the same environment twice. Make a new one each time.")

    def _shares(self, ids: np.ndarray) -> Iterator[tuple[Singles | Vector, np.ndarray]]:
        for group in self._groups:
            own = ids[(ids >= group.worlds.start) & (ids < group.worlds.stop)]
            if len(own):
                yield group, own

    def _keep(self, ids: np.ndarray, columns: Sequence[Column]) -> None:
        reading = self._interface.read_columns(columns)
        self._vector[ids] = reading.vector
        for kept, pictures in zip(self._pictures, reading.pictures, strict=True):
            kept[ids] = pictures

    @contextlib.contextmanager
    def _checking(self, ids: np.ndarray, deed: str) -> Iterator[None]:
        try:
            yield
        except Misfit as misfit:
            self._blame.world = int(ids[misfit.index])
            raise self._blame.error(f"returned {misfit}, from its {deed}") from None

    def _history(self, world: int) -> str:
        if world >= self.count:
            return ""
        return f" (seed {self._seeds[world]}, after {self._decisions[world]} steps)"


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The first environment has given any warning that its making gives."""
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        mujoco.set_mju_user_warning(handler)


def _spec_of(name: str, env: Any) -> TaskSpec:
    if isinstance(env, VectorEnv):
        spaces = env.single_observation_space, env.single_action_space
        return describe(name, *spaces, *vectors.timing(env))
    if not isinstance(env, gymnasium.Env):
        raise MorphError(
            f"{name} made a {type(env).__name__}. It must make a gymnasium.Env, a "
            "gymnasium.vector.VectorEnv or a robot's task."
        )
    if any(base.__module__.startswith("isaaclab.") for base in type(env.unwrapped).__mro__):
        raise MorphError(f"{name} is a task of Isaac Lab. Name it as isaaclab:{name}.")
    timing = getattr(env.unwrapped, "dt", None), singles.time_limit(env)
    return describe(name, env.observation_space, env.action_space, *timing)
