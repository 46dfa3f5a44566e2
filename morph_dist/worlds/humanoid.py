"""The humanoid's actuators and senses, for a batch of simulations."""

import math

import numpy as np

from morph_dist.core.protocols import CloseUps
from morph_dist.worlds.channels import TOUCH_UNIT, inertial_channels, sense, spread
from morph_dist.worlds.raycast import Geoms, look_at, render
from morph_dist.worlds.simulation import Simulation, View

EYE_PIXELS = 32
FOVEA_TAN_HALF_FOV = 0.125


class Humanoid:
    """Reads only what a robot could: nothing here depends on where in the world the body stands.

    All but the joints are one physics step old.
    """

    def __init__(self, batch: Simulation) -> None:
        model = batch.model
        self._batch = batch
        self._pelvis = model.site("inertial").id
        self.hands = [model.site(f"{side}_grasp").id for side in "rl"]
        self._soles = [model.site(f"{side}_sole").id for side in "rl"]

        in_body = model.body_rootid == model.body("pelvis").id
        hinges = np.flatnonzero(in_body[model.jnt_bodyid])[1:]
        self._angles = model.jnt_qposadr[hinges]
        self._speeds = model.jnt_dofadr[hinges]
        behind_eyes = model.geom_bodyid == model.cam_bodyid[0]
        self.view = View(
            cameras=np.arange(model.ncam),
            own=np.flatnonzero(in_body[model.geom_bodyid] & ~behind_eyes),
            others=np.flatnonzero(~in_body[model.geom_bodyid])[::-1],
            tan_half_fov=math.tan(math.radians(model.cam_fovy[0]) / 2),
            pixels=EYE_PIXELS,
        )

        sensors = [model.sensor(index) for index in range(model.nsensor)]
        self.pads = pads = [sensor for sensor in sensors if sensor.name.startswith("touch_")]
        self._touch = [pad.adr[0] for pad in pads]
        first_inertial = model.sensor("gyro").adr[0]
        self._inertial = slice(first_inertial, first_inertial + 6)
        for name in ("sensordata", "site_xpos", "site_xmat"):
            batch.bind(name)

        names = [model.joint(hinge).name for hinge in hinges]
        inertial = inertial_channels("pelvis") + spread("pelvis.acceleration", "xyz", "m/s^2")
        kinematics = []
        for site in ("pelvis", "r_grasp", "l_grasp"):
            kinematics += spread(f"{site}.from_feet", "xyz", "m")
        for site in ("r_grasp", "l_grasp"):
            kinematics += spread(f"{site}.axis", "xyz", "1")
        latency_s = model.opt.timestep
        self.senses = (
            sense("joints", [(name, "rad") for name in names]),
            sense("joint_speeds", [(name, "rad/s") for name in names]),
            sense("inertial", inertial, latency_s=latency_s),
            sense("kinematics", kinematics, latency_s=latency_s),
            sense(
                "touch", [(pad.name, TOUCH_UNIT) for pad in pads], touch=True, latency_s=latency_s
            ),
        )

    def support(self) -> np.ndarray:
        """The origin of the support frame, `[world, 1, 3]`: between the soles, at the lower one."""
        soles = self._batch.site_xpos[:, self._soles]
        origin = soles.mean(1, keepdims=True)
        origin[:, 0, 2] = soles[:, :, 2].min(1)
        return origin

    def posture(self) -> tuple[np.ndarray, np.ndarray]:
        """The pelvis's height, and the cosine of its tilt."""
        batch = self._batch
        return batch.site_xpos[:, self._pelvis, 2], batch.site_xmat[:, self._pelvis, 8]

    def feel(self) -> np.ndarray:
        """The channels of `senses`, `[world, channel]`."""
        batch = self._batch
        places = batch.site_xpos[:, [self._pelvis, *self.hands]] - self.support()
        up_and_heading = batch.site_xmat[:, self._pelvis, [6, 7, 8, 0, 3]]
        hand_axes = batch.site_xmat[:, self.hands, 2::3]
        channels = [
            batch.qpos[:, self._angles],
            batch.qvel[:, self._speeds],
            up_and_heading,
            batch.sensordata[:, self._inertial],
            places.reshape(batch.nsim, -1),
            hand_axes.reshape(batch.nsim, -1),
            np.log1p(np.abs(batch.sensordata[:, self._touch])),
        ]
        return np.concatenate(channels, axis=1, dtype=np.float32)

    def glance(self, worlds: np.ndarray, places: np.ndarray) -> CloseUps:
        """The first eye's fovea, turned to `places` in the support frame. It turns in no time."""
        origin = self.support()[worlds]
        eyes = self._batch.cam_xpos[worlds, :1]
        drawn = (self._batch.geoms(worlds), self.view.own, self.view.others)
        pictures = close_ups(*drawn, eyes[:, 0], places + origin[:, 0])
        return pictures._replace(eye_position=eyes - origin)


def close_ups(
    geoms: Geoms, own: np.ndarray, others: np.ndarray, eyes: np.ndarray, places: np.ndarray
) -> CloseUps:
    """One picture of each world in `geoms`, by a fovea at `eyes` that faces `places`."""
    rotation = look_at(eyes, places)[:, None]
    images = render(geoms, own, others, eyes[:, None], rotation, FOVEA_TAN_HALF_FOV, EYE_PIXELS)
    return CloseUps(*images, eyes[:, None], rotation, FOVEA_TAN_HALF_FOV)
