"""A model's cameras, as the sight that perception takes."""

import math

import mujoco
import numpy as np

from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Cue, Sight
from morph_dist.worlds.channels import FREE
from morph_dist.worlds.raycast import NEAR_M, look_at, render
from morph_dist.worlds.robot.body import Body
from morph_dist.worlds.robot.mjcf import find, names
from morph_dist.worlds.robot.task import Eyes, listed
from morph_dist.worlds.shapes import PLANE
from morph_dist.worlds.simulation import Simulation, View

CUE_PIXELS = 16
_CUE_TAN_HALF_FOV = 0.35
_CUE_WAY = np.array([-2.0, -1.0, 2.0])
"""To the cue's camera, in radii of the target."""


class Cameras:
    """The support frame has the world's axes and height, and moves with a free base."""

    def __init__(self, batch: Simulation, body: Body, eyes: Eyes) -> None:
        model, is_drawn = batch.model, batch.looks.is_drawn
        cameras = np.array([find(model, "camera", name) for name in listed(eyes.cameras)])
        hands = [find(model, "site", name) for name in listed(eyes.hands)]
        if len(cameras) not in (1, 2) or len(hands) > 2:
            raise MorphError(
                f"The eyes have {len(cameras)} cameras and {len(hands)} hands. Give one or two "
                "cameras, and at most two hands."
            )
        fovy = model.cam_fovy[cameras]
        if np.ptp(fovy) or model.cam_projection[cameras].any():
            raise MorphError("The eyes need perspective cameras with one fovy. Mend the model's.")
        is_own = body.has_body[model.geom_bodyid]
        self._target = np.flatnonzero(
            _geoms_of(model, eyes.target) & is_drawn & ~is_own & (model.geom_type != PLANE)
        )
        if not len(self._target):
            raise MorphError(
                f"The eyes cannot see the target {eyes.target!r}. It needs a solid geom that is "
                "not part of the robot, not transparent, and in group 0, 1 or 2."
            )
        self._batch = batch
        self._floor_m = float(eyes.floor_m)
        self._base = int(body.roots[0]) if len(body.roots) else 0
        self._roams = bool((model.jnt_type[model.jnt_bodyid == self._base] == FREE).any())
        self._hands = (hands * 2)[:2]
        self._view = View(
            cameras,
            own=np.flatnonzero(is_drawn & is_own),
            others=np.flatnonzero(is_drawn & ~is_own),
            tan_half_fov=math.tan(math.radians(fovy[0]) / 2),
            pixels=int(eyes.pixels),
        )
        shape = (batch.nsim, CUE_PIXELS, CUE_PIXELS)
        self.cue = Cue(np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.float32))

    def photograph_cues(self, ids: np.ndarray) -> None:
        """The target alone, from a fixed side, so that the cue tells nothing of where it is."""
        batch = self._batch
        if "cam_fovy" in batch.varied and (batch.varied["cam_fovy"] != batch.model.cam_fovy).any():
            raise MorphError(
                "A reset has set a camera's fovy. The eyes need it as the model has it."
            )
        geoms = batch.geoms(ids)
        places = geoms.position[:, self._target]
        centre = places.mean(1, keepdims=True)
        reach_m = np.linalg.norm(geoms.size[:, self._target], axis=2)
        radius_m = (np.linalg.norm(places - centre, axis=2) + reach_m).max(1).clip(min=NEAR_M)
        eye = centre + radius_m[:, None, None] * _CUE_WAY
        target, rotation = self._target, look_at(eye, centre)
        images = render(geoms, target[:0], target, eye, rotation, _CUE_TAN_HALF_FOV, CUE_PIXELS)
        self.cue.rgb[ids], self.cue.depth_m[ids] = images.rgb[:, 0], images.depth_m[:, 0]

    def see(self) -> Sight:
        batch, cameras = self._batch, self._view.cameras
        support = batch.xpos[:, [self._base]] * (1, 1, 0) if self._roams else np.zeros(3)
        if self._hands:
            hands, axes = batch.site_xpos[:, self._hands], batch.site_xmat[:, self._hands]
        else:
            hands, axes = batch.xpos[:, [self._base] * 2], batch.xmat[:, [self._base] * 2]
        return Sight(
            *batch.look(self._view),
            tan_half_fov=self._view.tan_half_fov,
            eye_position=np.ascontiguousarray(batch.cam_xpos[:, cameras] - support),
            eye_rotation=batch.cam_xmat.take(cameras, 1).reshape(batch.nsim, -1, 3, 3),
            hand_position=hands - support,
            hand_rotation=axes.reshape(batch.nsim, -1, 3, 3),
            wanted=self.cue,
            floor_m=self._floor_m,
        )


def _geoms_of(model: mujoco.MjModel, name: str) -> np.ndarray:
    """A mask of a geom, or of those of a body and of all that is welded to it."""
    if name in names(model, "geom") and name not in names(model, "body"):
        return np.arange(model.ngeom) == find(model, "geom", name)
    inside = np.arange(model.nbody) == find(model, "body", name)
    for body in range(1, model.nbody):
        inside[body] |= inside[model.body_parentid[body]] and not model.body_jntnum[body]
    return inside[model.geom_bodyid]
