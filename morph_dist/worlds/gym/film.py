"""An onlooker's picture of a Gymnasium environment."""

import functools

import gymnasium
import mujoco
import numpy as np
from PIL import Image

from morph_dist.core.errors import MorphError
from morph_dist.worlds.onlooker import Onlooker

_onlooker = functools.lru_cache(1)(Onlooker)
"""A film's frames share the trees of its meshes."""


def picture(name: str, wrapped: gymnasium.Env | None, size: int) -> np.ndarray:
    """MuJoCo environments go through the ray caster, which needs no GL driver."""
    if wrapped is None:
        raise MorphError(f"{name} cannot be filmed, since its worlds cannot be reached singly.")
    env = wrapped.unwrapped
    # dm_control holds MuJoCo's structures one level further down.
    holder = getattr(env, "physics", env)
    parts = (getattr(holder, part, None) for part in ("model", "data"))
    model, data = (getattr(part, "ptr", part) for part in parts)
    if isinstance(model, mujoco.MjModel) and isinstance(data, mujoco.MjData):
        return _onlooker(model).picture(data, size)
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise MorphError(f"{name} cannot be filmed. Give it the render mode rgb_array.")
    try:
        env.render_mode = "rgb_array"
        return np.asarray(Image.fromarray(np.asarray(env.render())).resize((size, size)))
    except Exception as error:  # Whatever the renderer lacks, training must not end over it.
        raise MorphError(f"{name} cannot be filmed: {error}") from error
