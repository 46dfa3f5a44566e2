"""An onlooker's picture of a Gymnasium environment."""

import functools
from collections.abc import Callable

import gymnasium
import mujoco
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv
from PIL import Image

from morph_dist.core.errors import MorphError
from morph_dist.worlds.onlooker import Onlooker

_onlooker = functools.lru_cache(1)(Onlooker)
"""A film's frames share the trees of its meshes."""


def picture(name: str, wrapped: gymnasium.Env, size: int) -> np.ndarray:
    """MuJoCo environments go through the ray caster, which needs no GL driver."""
    env = wrapped.unwrapped
    # dm_control holds MuJoCo's structures one level further down.
    holder = getattr(env, "physics", env)
    parts = (getattr(holder, part, None) for part in ("model", "data"))
    model, data = (getattr(part, "ptr", part) for part in parts)
    if isinstance(model, mujoco.MjModel) and isinstance(data, mujoco.MjData):
        return _onlooker(model).picture(data, size)
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise MorphError(f"{name} cannot be filmed. Give it the render mode rgb_array.")
    env.render_mode = "rgb_array"
    return _rendered(name, env.render, size)


def picture_within(name: str, env: VectorEnv, place: int, size: int) -> np.ndarray:
    if isinstance(env.unwrapped, SyncVectorEnv):
        return picture(name, env.unwrapped.envs[place], size)
    if env.render_mode != "rgb_array":
        raise MorphError(f"{name} cannot be filmed. Make it with the render mode rgb_array.")
    return _rendered(name, lambda: (env.render() or ())[place], size)


def _rendered(name: str, render: Callable[[], object], size: int) -> np.ndarray:
    try:
        return np.asarray(Image.fromarray(np.asarray(render())).resize((size, size)))
    except Exception as error:  # Whatever the renderer lacks, training must not end over it.
        raise MorphError(f"{name} cannot be filmed: {error}") from error
