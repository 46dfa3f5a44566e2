"""A third-person picture of one MuJoCo world."""

import mujoco
import numpy as np

from morph_dist.worlds.looks import Looks
from morph_dist.worlds.raycast import Geoms, look_at, render
from morph_dist.worlds.shapes import DRAWN

_TAN_HALF_FOV = 0.35
_OVERSAMPLING = 2
_WAY_TO_EYE = np.array([0.38, -0.85, 0.36])
_MARGIN = 1.3
_DIMMING = 0.8
"""Leaves room for the lighter tiles of a white floor."""


def photograph(
    geoms: Geoms, world: int, eye: np.ndarray, target: np.ndarray, size: int
) -> np.ndarray:
    """uint8 `[size, size, 3]`."""
    drawn = np.flatnonzero(np.isin(geoms.kind, DRAWN))
    one_world, rotation = geoms.of(np.array([world])), look_at(eye, target)[None, None]
    fine = size * _OVERSAMPLING
    images = render(one_world, drawn[:0], drawn, eye[None, None], rotation, _TAN_HALF_FOV, fine)
    blocks = images.rgb.reshape(size, _OVERSAMPLING, size, _OVERSAMPLING, 3)
    return (blocks.sum(1, dtype=np.uint16).sum(2) // _OVERSAMPLING**2).astype(np.uint8)


class Onlooker:
    """Frames all that can move in any model, and follows a body that is free to roam."""

    def __init__(self, model: mujoco.MjModel, looks: Looks | None = None) -> None:
        self._model = model
        self._looks = looks or Looks(model)
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        tree = model.body_rootid[model.geom_bodyid]
        moves = np.isin(tree, model.body_rootid[model.jnt_bodyid])
        framed = moves | (model.body_mocapid[tree] >= 0)
        places, radii = data.geom_xpos[framed], model.geom_rbound[framed, None]
        if not len(places):
            places, radii = model.stat.center[None], np.array([[model.stat.extent / 2]])
        self._centre = ((places - radii).min(0) + (places + radii).max(0)) / 2
        radius_m = (np.linalg.norm(places - self._centre, axis=1) + radii[:, 0]).max()
        self._to_eye = _WAY_TO_EYE * _MARGIN * radius_m / _TAN_HALF_FOV
        self._followed = np.flatnonzero(tree == _roamer(model))[:1]
        self._start = data.geom_xpos[self._followed].copy()

    def picture(self, data: mujoco.MjData, size: int) -> np.ndarray:
        model = self._model
        fields = (
            model.geom_size,
            data.geom_xpos,
            data.geom_xmat,
            self._looks.colour(model.geom_rgba),
        )
        return self.photograph(self._looks.geoms(*(field[None] for field in fields)), size)

    def photograph(self, geoms: Geoms, size: int) -> np.ndarray:
        """The first world in `geoms`."""
        travel = (geoms.position[0, self._followed] - self._start).sum(0)
        target = self._centre + travel
        dimmed = geoms._replace(colour=_DIMMING * geoms.colour)
        return photograph(dimmed, 0, target + self._to_eye, target, size)


def _roamer(model: mujoco.MjModel) -> int:
    """The root of the tree with the most joints, if it is free or slides without limit, or -1."""
    if not model.njnt:
        return -1
    trees = model.body_rootid[model.jnt_bodyid]
    root = int(np.bincount(trees).argmax())
    slides = (model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE) & ~model.jnt_limited.astype(bool)
    is_loose = slides | (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
    return root if is_loose[trees == root].any() else -1
