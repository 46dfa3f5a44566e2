"""Gymnasium environments with Box spaces, as a batch of worlds."""

import hashlib
from collections.abc import Callable

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box
from PIL import Image

from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Outcome, Reading, State
from morph_dist.core.spec import Sense, TaskSpec, UtilityChannel
from morph_dist.worlds.onlooker import photograph
from morph_dist.worlds.raycast import Geoms

DEFAULT_DECISIONS = 1000
DEFAULT_DECISION_S = 0.05
DISCOUNT_DECISIONS = 100
RUNAWAY = 1e15
"""Beyond this, squares overflow the normaliser's floats."""
MAX_CHANNELS = 4096
MAX_RELATIONS = 16
"""A wider observation reaches critics and policies without its basis, which is five times it."""


class GymWorlds:
    """Steps its environments one after another. The reward is one event channel."""

    def __init__(self, name: str, factory: Callable[[], gymnasium.Env], count: int) -> None:
        first = factory()
        self.count = count
        self._name = name
        self.spec, self._actions = _describe(name, first)
        self._envs = [first, *(factory() for _ in range(count - 1))]
        self._observation = np.zeros((count, self.spec.observation_size), np.float32)
        self._decisions = np.zeros(count, np.int64)

    def reset(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        for world, seed in zip(ids, seeds, strict=True):
            observation, _ = self._envs[world].reset(seed=int(seed))
            self._observation[world] = np.ravel(observation)
            if not np.isfinite(self._observation[world]).all():
                raise MorphError(
                    f"{self._name}: world {world} was not finite straight after a reset with seed "
                    f"{seed}. Mend the environment's reset."
                )
        self._decisions[ids] = 0

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        count, space = len(active), self._actions
        share = (command.reshape(count, *space.shape) + 1) / 2
        actions = (space.low + share * (space.high - space.low)).astype(space.dtype)
        actions = actions.clip(space.low, space.high)
        reward = np.zeros((count, 1))
        terminal = np.zeros(count, bool)
        cut_off = np.zeros(count, bool)
        for world in np.flatnonzero(active):
            result = self._envs[world].step(actions[world])
            observation, reward[world], terminal[world], cut_off[world], _ = result
            self._observation[world] = np.ravel(observation)
        self._decisions += active
        duration_s = np.full(count, self.spec.decision_s)
        return Outcome(
            utility=self.spec.interval_utility(reward, duration_s),
            duration_s=duration_s,
            terminal=terminal,
            cut_off=cut_off | (self._decisions >= self.spec.max_decisions),
            success=np.zeros(count, bool),
            broken=~(np.abs(np.hstack([self._observation, reward])) < RUNAWAY).all(1),
        )

    def sense(self) -> Reading:
        return Reading(self._observation)

    def picture(self, world: int, size: int) -> np.ndarray:
        """MuJoCo environments go through the ray caster, which needs no GL driver."""
        env = self._envs[world].unwrapped
        model, data = getattr(env, "model", None), getattr(env, "data", None)
        if model is not None and isinstance(data, mujoco.MjData):
            fields = (model.geom_size, data.geom_xpos, data.geom_xmat, 0.8 * model.geom_rgba[:, :3])
            geoms = Geoms(model.geom_type, *(field[None] for field in fields))
            target = data.subtree_com[1]
            return photograph(geoms, 0, target + np.array([1.5, -3.5, 0.8]), target, size)
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise MorphError(f"{self._name} cannot be filmed. Give it the render mode rgb_array.")
        env.render_mode = "rgb_array"
        try:
            frame = np.asarray(env.render())
        except Exception as error:  # Whatever the renderer lacks, training must not end over it.
            raise MorphError(f"{self._name} cannot be filmed: {error}") from error
        return np.asarray(Image.fromarray(frame).resize((size, size)))

    def wreckage(self, world: int) -> dict[str, np.ndarray]:
        return {"observation_after": self._observation[world].copy()}

    def state(self) -> None:
        """Gymnasium has no way to save an open episode."""

    def restore(self, state: State) -> None:
        raise TypeError("Gymnasium worlds have no saved state")

    def close(self) -> None:
        for env in self._envs:
            env.close()


def _describe(name: str, env: gymnasium.Env) -> tuple[TaskSpec, Box]:
    if not isinstance(env, gymnasium.Env):
        raise MorphError(f"{name} made a {type(env).__name__}. It must make a gymnasium.Env.")
    observations, actions = env.observation_space, env.action_space
    if not (isinstance(actions, Box) and actions.is_bounded() and actions.dtype.kind == "f"):
        raise MorphError(f"{name} has actions {actions}. MORPH needs a bounded Box of floats.")
    if not isinstance(observations, Box):
        raise MorphError(
            f"{name} has observations {observations}. MORPH needs a Box: wrap the environment in "
            "gymnasium.wrappers.FlattenObservation."
        )
    size = int(np.prod(observations.shape))
    if size > MAX_CHANNELS:
        raise MorphError(
            f"{name} has {size} observation channels. Reduce them to {MAX_CHANNELS} or fewer."
        )
    decision_s = float(getattr(env.unwrapped, "dt", DEFAULT_DECISION_S))
    spaces = (observations.shape, actions.low.tolist(), actions.high.tolist(), decision_s)
    spec = TaskSpec(
        body=hashlib.sha256(repr(spaces).encode()).hexdigest()[:8],
        senses=(Sense("observation", size, relations=size if size <= MAX_RELATIONS else 0),),
        action_size=int(np.prod(actions.shape)),
        decision_s=decision_s,
        max_decisions=_time_limit(env),
        discount_tau_s=DISCOUNT_DECISIONS * decision_s,
        utility=(UtilityChannel("reward", 1.0, "event", bounded=False),),
    )
    return spec, actions


def _time_limit(env: gymnasium.Env) -> int:
    """An environment that was never registered has no spec, so its wrapper is asked."""
    if env.has_wrapper_attr("_max_episode_steps"):
        return int(env.get_wrapper_attr("_max_episode_steps"))
    return DEFAULT_DECISIONS
