"""How a model's geoms look: which are drawn, in what colour and with which triangles."""

import mujoco
import numpy as np

from morph_dist.worlds.meshes import meshes_of
from morph_dist.worlds.raycast import Geoms
from morph_dist.worlds.shapes import DRAWN, HIDDEN, TRIANGLES

LAST_SHOWN_GROUP = 2
"""As in MuJoCo's viewer. Later groups hold collision shapes, by convention."""
_UNSET_RGBA = np.array([0.5, 0.5, 0.5, 1.0], np.float32)
_TRIANGULATED = [
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("MESH", "SDF", "HFIELD")
]
_TEXTURE_SAMPLES = 4099


class Looks:
    def __init__(self, model: mujoco.MjModel) -> None:
        self._has_material = model.geom_matid >= 0
        # The last row serves the geoms that have no material.
        self._material = np.vstack([model.mat_rgba, _UNSET_RGBA])[model.geom_matid]
        tints = [*(_tint(model, material) for material in range(model.nmat)), np.ones(3)]
        self._tint = np.array(tints, np.float32)[model.geom_matid]
        is_shown = model.geom_group <= LAST_SHOWN_GROUP
        # A skin is not drawn, so the collision shapes under it stand in for it.
        collides = (model.geom_contype | model.geom_conaffinity) > 0
        is_shown |= collides & np.isin(model.geom_bodyid, model.skin_bonebodyid)
        is_shown &= self._rgba(model.geom_rgba)[:, 3] > 0
        kinds = np.where(np.isin(model.geom_type, _TRIANGULATED), TRIANGLES, model.geom_type)
        self.kinds = np.where(is_shown, kinds, HIDDEN)
        self.is_drawn = np.isin(self.kinds, DRAWN)
        self.meshes = meshes_of(model, np.flatnonzero(self.kinds == TRIANGLES))

    def colour(self, geom_rgba: np.ndarray) -> np.ndarray:
        """`[..., geom, 3]`. A texture counts as its mean colour."""
        return self._rgba(geom_rgba)[..., :3] * self._tint

    def geoms(
        self, size: np.ndarray, position: np.ndarray, rotation: np.ndarray, colour: np.ndarray
    ) -> Geoms:
        return Geoms(self.kinds, size, position, rotation, colour, self.meshes)

    def _rgba(self, geom_rgba: np.ndarray) -> np.ndarray:
        """A geom's own colour wins over its material's, unless it was never set."""
        inherits = self._has_material & (geom_rgba == _UNSET_RGBA).all(-1)
        return np.where(inherits[..., None], self._material, geom_rgba)


def _tint(model: mujoco.MjModel, material: int) -> np.ndarray:
    texture = model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB]
    if texture < 0 or model.tex_nchannel[texture] < 3:
        return np.ones(3)
    count, channels = (
        model.tex_height[texture] * model.tex_width[texture],
        model.tex_nchannel[texture],
    )
    texels = model.tex_data[model.tex_adr[texture] :][: count * channels].reshape(count, channels)
    return texels[np.linspace(0, count - 1, _TEXTURE_SAMPLES, dtype=int), :3].mean(0) / 255
