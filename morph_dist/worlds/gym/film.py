"""An onlooker's picture of a Gymnasium environment."""

import gymnasium
import mujoco
import numpy as np
from PIL import Image

from morph_dist.core.errors import MorphError
from morph_dist.worlds.onlooker import photograph
from morph_dist.worlds.raycast import Geoms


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
        return _cast(model, data, size)
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise MorphError(f"{name} cannot be filmed. Give it the render mode rgb_array.")
    try:
        env.render_mode = "rgb_array"
        return np.asarray(Image.fromarray(np.asarray(env.render())).resize((size, size)))
    except Exception as error:  # Whatever the renderer lacks, training must not end over it.
        raise MorphError(f"{name} cannot be filmed: {error}") from error


def _cast(model: mujoco.MjModel, data: mujoco.MjData, size: int) -> np.ndarray:
    colours = model.geom_rgba[:, :3].copy()
    # A geom's own colour counts unless it is the default grey.
    has_material = (model.geom_matid >= 0) & (colours == 0.5).all(1)
    colours[has_material] = model.mat_rgba[model.geom_matid[has_material], :3]
    fields = (model.geom_size, data.geom_xpos, data.geom_xmat, 0.8 * colours)
    geoms = Geoms(model.geom_type, *(field[None] for field in fields))
    target = data.subtree_com[min(1, model.nbody - 1)]
    return photograph(geoms, 0, target + np.array([1.5, -3.5, 0.8]), target, size)
