"""A third-person picture of one MuJoCo world."""

import numpy as np

from morph_dist.worlds.raycast import Geoms, look_at, render
from morph_dist.worlds.shapes import PRIMITIVES

_TAN_HALF_FOV = 0.35
_OVERSAMPLING = 2


def photograph(
    geoms: Geoms, world: int, eye: np.ndarray, target: np.ndarray, size: int
) -> np.ndarray:
    """uint8 `[size, size, 3]`. Geoms that are not primitives are left out."""
    one_world = Geoms(geoms.kind, *(field[world : world + 1] for field in geoms[1:]))
    drawn = np.flatnonzero(np.isin(geoms.kind, PRIMITIVES))
    rotation = look_at(eye, target)[None, None]
    fine = size * _OVERSAMPLING
    images = render(one_world, drawn[:0], drawn, eye[None, None], rotation, _TAN_HALF_FOV, fine)
    blocks = images.rgb.reshape(size, _OVERSAMPLING, size, _OVERSAMPLING, 3)
    return (blocks.sum(1, dtype=np.uint16).sum(2) // _OVERSAMPLING**2).astype(np.uint8)
