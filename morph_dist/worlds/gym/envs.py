"""The built-in tasks as Gymnasium environments, for other libraries to train on."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Cue, Errand, Reading
from morph_dist.core.seeds import seed_like
from morph_dist.core.sights import arrays_of
from morph_dist.core.spec import SPLITS, Split
from morph_dist.worlds.gym.vectors import PARTIAL_RESET
from morph_dist.worlds.tasks import make_worlds

PICTURE_PIXELS = 256
BOUND = 1e6
"""No reading of a sound simulation is this large."""


class TaskVectorEnv(VectorEnv):
    """All worlds are one batch. An action is a command, which nothing filters here."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], PARTIAL_RESET: True}  # noqa: RUF012

    def __init__(
        self,
        task: str,
        num_envs: int = 1,
        split: Split = "train",
        simulator: str = "mujoco",
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        if split not in SPLITS:
            raise MorphError(f"Unknown split {split!r}. Give {' or '.join(SPLITS)}.")
        self.worlds = make_worlds(task, num_envs, split, simulator)
        spec = self.worlds.spec
        self.num_envs, self.render_mode = num_envs, render_mode
        self.dt, self.max_episode_steps = spec.decision_s, spec.max_decisions
        self._mode = AutoresetMode(autoreset_mode)
        own = {"autoreset_mode": self._mode, "render_fps": round(1 / self.dt)}
        self.metadata = self.metadata | own
        self.errand: Errand | None = None
        """In `fetch`, the names that are asked for, and the fovea."""
        self._showings: Cue | None = None
        self._randoms = [seeding.np_random()[0] for _ in range(num_envs)]
        self._seeds = np.zeros(num_envs, np.int64)
        self._has_ended = np.zeros(num_envs, bool)
        self._arrays: dict[str, np.ndarray] = {}
        self._start(np.arange(num_envs), [None] * num_envs)
        boxes = {name: _box(array[0]) for name, array in self._arrays.items()}
        self.single_observation_space = (
            Dict(sorted(boxes.items())) if spec.has_eyes else boxes["body"]
        )
        self.single_action_space = Box(-1, 1, (spec.action_size,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """A world's seed is its episode's, so one of `morph eval`'s gives that very episode."""
        count = self.num_envs
        if not isinstance(seed, list | tuple | np.ndarray):
            seed = [None if seed is None else seed + world for world in range(count)]
        ids = np.flatnonzero((options or {}).get(PARTIAL_RESET, np.ones(count, bool)))
        self._start(ids, [seed[world] for world in ids])
        return self.observe(), self._information()

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        command = np.asarray(actions, np.float32)
        if command.shape != self.action_space.shape or np.isnan(command).any():
            raise MorphError(f"An action must be {self.worlds.spec.action_size} numbers, none NaN.")
        is_due = self._has_ended & (self._mode == AutoresetMode.NEXT_STEP)
        outcome = self.worlds.step(~is_due, command.clip(-1, 1))
        # An episode whose simulation breaks is cut off at its last sound moment.
        broken = outcome.broken & ~is_due
        acted, last = ~is_due & ~broken, self._arrays
        reward = np.where(acted, outcome.utility.sum(1), 0)
        terminal, cut_off = acted & outcome.terminal, acted & outcome.cut_off | broken
        ending = {"is_success": acted & outcome.success, "_is_success": terminal | cut_off}
        information: dict[str, Any] = ending
        ids = np.flatnonzero(~acted)
        self._start(ids, [None] * len(ids))
        for name, array in self._arrays.items():
            array[broken] = last[name][broken]
        self._has_ended = terminal | cut_off
        if self._mode == AutoresetMode.SAME_STEP and self._has_ended.any():
            ids = np.flatnonzero(self._has_ended)
            finals = np.full(self.num_envs, None)
            for world in ids.tolist():
                finals[world] = self.observe(world)
            mask = self._has_ended.copy()
            information = {"final_obs": finals, "_final_obs": mask}
            information |= {"final_info": ending, "_final_info": mask}
            self._start(ids, [None] * len(ids))
        return self.observe(), reward, terminal, cut_off, information | self._information()

    def observe(self, worlds: int | slice = slice(None)) -> Any:
        arrays = {name: array[worlds].copy() for name, array in sorted(self._arrays.items())}
        return arrays if self.worlds.spec.has_eyes else arrays["body"]

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return tuple(self.worlds.picture(world, PICTURE_PIXELS) for world in range(self.num_envs))

    def close_extras(self, **options: Any) -> None:
        self.worlds.close()

    def _start(self, ids: np.ndarray, seeds: list[int | None]) -> None:
        """Begin episodes in these worlds, and read the senses of all."""
        for world, seed in zip(ids.tolist(), seeds, strict=True):
            if seed is None:
                seed = seed_like(int(self._seeds[world]), self._randoms[world])
            else:
                self._randoms[world] = seeding.np_random(int(seed))[0]
            self._seeds[world] = int(seed) % 2**63
        if len(ids):
            self.worlds.reset(ids, self._seeds[ids])
        self._has_ended[ids] = False
        reading = self.worlds.sense()
        arrays = arrays_of(reading, self._cue(reading, ids))
        self._arrays = {name: _bounded(array) for name, array in arrays.items()}

    def _cue(self, reading: Reading, fresh: np.ndarray) -> Cue | None:
        """`[world, picture, ...]`. On an errand, the named thing from one side after another."""
        wanted = reading.sight.wanted if reading.sight else None
        if not isinstance(wanted, Errand):
            return wanted and Cue(wanted.rgb[:, None], wanted.depth_m[:, None])
        self.errand = wanted
        for world in fresh.tolist():
            pictures = wanted.show(world)
            shown = pictures.rgb[:, 0], pictures.depth_m[:, 0]
            if self._showings is None:
                self._showings = Cue(*(np.stack([part] * self.num_envs) for part in shown))
            self._showings.rgb[world], self._showings.depth_m[world] = shown
        return self._showings

    def _information(self) -> dict[str, Any]:
        if self.errand is None:
            return {}
        return {"name": self.errand.names.copy(), "_name": np.ones(self.num_envs, bool)}


class TaskEnv(gymnasium.Env):
    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None, **options: Any) -> None:
        """The `options` are `split` and `simulator`."""
        manual = AutoresetMode.DISABLED
        self._vector = vector = TaskVectorEnv(
            task, render_mode=render_mode, autoreset_mode=manual, **options
        )
        self.render_mode = render_mode
        self.metadata = self.metadata | {"render_fps": vector.metadata["render_fps"]}
        self.dt, self.max_episode_steps = vector.dt, vector.max_episode_steps
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space

    @property
    def errand(self) -> Errand | None:
        return self._vector.errand

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        information = self._vector.reset(seed=seed)[1]
        return self._vector.observe(0), _first(information)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        _, reward, terminal, cut_off, information = self._vector.step(np.asarray(action)[None])
        ending = bool(terminal[0]), bool(cut_off[0])
        return self._vector.observe(0), float(reward[0]), *ending, _first(information)

    def render(self) -> Any:
        pictures = self._vector.render()
        return pictures and pictures[0]

    def close(self) -> None:
        self._vector.close()


def _bounded(array: np.ndarray) -> np.ndarray:
    return array.copy() if array.dtype == np.uint8 else array.clip(-BOUND, BOUND)


def _box(sample: np.ndarray) -> Box:
    low, high = (0, 255) if sample.dtype == np.uint8 else (-BOUND, BOUND)
    return Box(low, high, sample.shape, sample.dtype.type)


def _first(information: dict[str, Any]) -> dict[str, Any]:
    named = [name for name in information if not name.startswith("_")]
    return {name: information[name][0].item() for name in named if information[f"_{name}"][0]}
