"""A vector environment, under any autoreset mode.

It cannot leave a world out of a step. One that is not asked for gets the middle of the action
range, and what comes of that is dropped.
"""

from collections.abc import Mapping, Sequence
from types import FrameType
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from morph_dist.core.blame import Blame
from morph_dist.core.interface import Column, Interface, Misfit
from morph_dist.worlds.gym import film, singles
from morph_dist.worlds.gym.singles import Steps, checked

PARTIAL_RESET = "reset_mask"
"""In an environment's metadata, says that it honours the reset option of this name."""
CLOSE_S = 1.0


class Vector:
    def __init__(self, env: VectorEnv, worlds: range, interface: Interface, blame: Blame) -> None:
        """There may be fewer `worlds` than the environment has."""
        self.worlds = worlds
        self._env = env
        self._interface = interface
        self._blame = blame
        core = env.unwrapped
        mode = getattr(core, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        self._is_stock = isinstance(core, SyncVectorEnv | AsyncVectorEnv)
        # Other environments ignore a mask and reset every world, and some wrappers refuse one.
        self._takes_mask = (
            self._mode == AutoresetMode.DISABLED
            or (self._is_stock and (env is core or self._mode == AutoresetMode.SAME_STEP))
            or env.metadata.get(PARTIAL_RESET, False)
        )
        self._rest = interface.actions(np.zeros((env.num_envs, interface.action.size)))
        self._awaits_reset = np.zeros(env.num_envs, bool)
        self._latest: Any = None

    def reset(self, ids: np.ndarray, seeds: list[int]) -> Sequence[Column]:
        """Without a mask, some worlds alone can only go on from where autoreset has left them."""
        places = ids - self.worlds.start
        each: list[int | None] = [None] * self._env.num_envs
        for place, seed in zip(places.tolist(), seeds, strict=True):
            each[place] = seed
        if len(ids) == len(self.worlds) or self._latest is None:
            self._reset(each if self._is_stock else seeds[0], None)
        elif self._takes_mask:
            mask = np.isin(np.arange(self._env.num_envs), places)
            self._reset(each if self._is_stock else None, mask)
        return self._columns(self._latest, places)

    def step(self, ids: np.ndarray, actions: np.ndarray) -> Steps:
        places = ids - self.worlds.start
        if self._mode == AutoresetMode.DISABLED and self._awaits_reset.any():
            self._reset(None, self._awaits_reset.copy())
        void = self._awaits_reset[places]
        everyone = self._rest.copy()
        everyone[places] = actions
        self._point()
        with self._blame.during("step"):
            self._latest, *results, info = checked(self._env.step(everyone), 5, self._blame)
        titles = "rewards", "terminations", "truncations"
        rewards, terminal, cut_off = map(self._of_all, results, titles)
        ended = np.logical_or(terminal, cut_off).reshape(-1)
        columns = self._columns(self._latest, places)
        if self._mode != AutoresetMode.SAME_STEP:
            self._awaits_reset = ended
        elif ended[places].any():
            self._put_finals(columns, info, places, np.flatnonzero(ended[places]))
        return Steps(columns, rewards[places], terminal[places], cut_off[places], void)

    def picture(self, world: int, size: int) -> np.ndarray:
        return film.picture_within(self._blame.task, self._env, world - self.worlds.start, size)

    def _reset(self, seed: Any, mask: np.ndarray | None) -> None:
        options = None if mask is None else {PARTIAL_RESET: mask.copy()}
        self._point()
        with self._blame.during("reset"):
            self._latest = checked(self._env.reset(seed=seed, options=options), 2, self._blame)[0]
        self._awaits_reset = self._awaits_reset & (False if mask is None else ~mask)

    def _columns(self, observations: Any, places: np.ndarray) -> list[Any]:
        fields = self._interface.fields
        return [self._of_all(field.within(observations), field.name)[places] for field in fields]

    def _of_all(self, given: Any, title: str) -> np.ndarray:
        count = self._env.num_envs
        try:
            values = np.asarray(given)
        except ValueError:
            values = np.fromiter(given, object)
        if values.shape[:1] != (count,):
            self._point()
            raise self._blame.error(f"gave its {title} with shape {values.shape}, for {count}")
        return values

    def _put_finals(
        self, columns: list[Any], info: Mapping[str, Any], places: np.ndarray, ended: np.ndarray
    ) -> None:
        """The step gave the next episodes' first observations, where the last ones belong."""
        finals = info.get("final_obs")
        if finals is None:
            raise Misfit(int(ended[0]), 'no info["final_obs"], which same-step autoreset needs')
        is_batch = isinstance(finals, Mapping | tuple)
        for number, field in enumerate(self._interface.fields):
            column = columns[number] = list(columns[number])
            for at in ended.tolist():
                if is_batch:
                    column[at] = field.within(finals, at)[places[at]]
                else:
                    column[at] = field.within(finals[places[at]], at)

    def _point(self) -> None:
        self._blame.world = range(self.worlds.start, self.worlds.start + self._env.num_envs)
        self._blame.single_out = self._culprit

    def _culprit(self, frames: list[FrameType]) -> int | None:
        """Gymnasium's own vectors show in the stack whom they are calling or waiting for."""
        core = self._env.unwrapped
        members = getattr(core, "envs", None) or getattr(core, "parent_pipes", [])
        # The pipe to a worker that has raised is given up.
        suspects = [None, *(frame.f_locals.get("self", frame) for frame in frames)]
        found = (at for who in suspects for at, member in enumerate(members) if member is who)
        return next(found, None)


def close(env: VectorEnv) -> None:
    """A worker that has hung or raised would otherwise be waited for."""
    core = env.unwrapped
    if isinstance(core, AsyncVectorEnv):
        core.close(timeout=CLOSE_S, terminate=None in core.parent_pipes)
    env.close()


def timing(env: VectorEnv) -> tuple[object, int | None]:
    """A decision's duration and an episode's most decisions, where they are declared."""
    core = env.unwrapped
    if isinstance(core, SyncVectorEnv):
        return getattr(core.envs[0].unwrapped, "dt", None), singles.time_limit(core.envs[0])
    if isinstance(core, AsyncVectorEnv):
        # Asking a worker for what it lacks would end it.
        dt, *limits = (
            core.get_attr(name)[0] if core.call("has_wrapper_attr", name)[0] else None
            for name in ("dt", *singles.OWN_LIMITS)
        )
        return dt, singles.shortest(limits)
    limit = getattr(core, "max_episode_steps", None) or getattr(env.spec, "max_episode_steps", None)
    return getattr(core, "dt", None), limit
