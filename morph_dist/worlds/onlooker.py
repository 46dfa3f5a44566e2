"""A third-person picture of one MuJoCo world."""

import mujoco
import numpy as np

from morph_dist.worlds.channels import BALL, FREE, SLIDE
from morph_dist.worlds.looks import Looks
from morph_dist.worlds.raycast import Geoms, look_at, render
from morph_dist.worlds.shapes import DRAWN

_TAN_HALF_FOV = 0.35
_OVERSAMPLING = 2
_WAY_TO_EYE = np.array([0.38, -0.85, 0.36])
_ROAMING_MARGIN = 1.4
_POSES = 32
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
        joints_tree = model.body_rootid[model.jnt_bodyid]
        framed = np.isin(tree, joints_tree) | (model.body_mocapid[tree] >= 0)
        # The tree with the most joints is the film's subject.
        subject = np.bincount(joints_tree, minlength=1).argmax()
        joints = np.flatnonzero(joints_tree == subject)
        kinds, is_endless = model.jnt_type[joints], ~model.jnt_limited[joints].astype(bool)
        roams = ((kinds == FREE) | ((kinds == SLIDE) & is_endless)).any()
        self._followed = np.flatnonzero((tree == subject) & roams)[:1]
        self._start = data.geom_xpos[self._followed].copy()
        poses = data.geom_xpos[None] if roams else _reach(model, data, joints)
        places = poses[:, framed].reshape(-1, 3)
        radii = np.tile(model.geom_rbound[framed], len(poses))[:, None]
        if not len(places):
            places, radii = model.stat.center[None], np.array([[model.stat.extent / 2]])
        self._centre = ((places - radii).min(0) + (places + radii).max(0)) / 2
        radius_m = (np.linalg.norm(places - self._centre, axis=1) + radii[:, 0]).max()
        margin = _ROAMING_MARGIN if roams else 1
        self._to_eye = _WAY_TO_EYE * margin * radius_m / _TAN_HALF_FOV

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


def _reach(model: mujoco.MjModel, data: mujoco.MjData, joints: np.ndarray) -> np.ndarray:
    """The geoms' places `[pose, geom, 3]`, with these joints at random within their ranges."""
    joints = joints[model.jnt_type[joints] != BALL]
    most = np.where(model.jnt_type[joints] == SLIDE, model.stat.extent, np.pi)
    low, high = np.where(model.jnt_limited[joints], model.jnt_range[joints].T, (-most, most))
    places = []
    for share in np.random.default_rng(0).random((_POSES, len(joints))):
        data.qpos[model.jnt_qposadr[joints]] = (low + share * (high - low)).clip(-most, most)
        mujoco.mj_kinematics(model, data)
        places.append(data.geom_xpos.copy())
    return np.array(places)
