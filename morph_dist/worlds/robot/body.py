"""Which part of a model is the robot, what it can command and what it can sense."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco import mjtObj, mjtTrn, mjtWrap

from morph_dist.core.spec import Sense
from morph_dist.worlds.channels import (
    BALL,
    FREE,
    HINGE,
    SLIDE,
    TOUCH_UNIT,
    inertial_channels,
    joint_unit,
    label,
    sense,
    sensor_channels,
    sensor_kind,
    spread,
)
from morph_dist.worlds.robot.mjcf import find
from morph_dist.worlds.simulation import Simulation

CARRIED = (
    *("ACCELEROMETER", "GYRO", "VELOCIMETER", "MAGNETOMETER", "RANGEFINDER"),
    *("FORCE", "TORQUE", "TOUCH", "TACTILE"),
    *("TENDONPOS", "TENDONVEL", "ACTUATORFRC", "JOINTACTFRC", "TENDONACTFRC"),
)
"""The kinds of sensor that a robot could carry, and that say more than its joints do."""
_ON_JOINTS = [int(mjtTrn.mjTRN_JOINT), int(mjtTrn.mjTRN_JOINTINPARENT)]


class Feeling(NamedTuple):
    sense: Sense
    read: Callable[[], np.ndarray]
    """`[world, channel]`."""


class Body:
    """The robot is every tree of bodies that an actuator acts on. All else is its surroundings."""

    def __init__(self, batch: Simulation, sensors: Sequence[str] | None) -> None:
        self._batch = batch
        self._model = model = batch.model
        driven = [body for each in range(model.nactuator) for body in _driven(model, each)]
        # A base that is fixed to the world is a tree with all that it carries.
        self.roots = np.setdiff1d(model.body_rootid[driven], [0])
        self.has_body = np.isin(model.body_rootid, self.roots)
        joints = np.flatnonzero(self.has_body[model.jnt_bodyid])
        free = joints[model.jnt_type[joints] == FREE]
        inner = np.setdiff1d(joints, free)
        if sensors is None:
            chosen = [index for index in range(model.nsensor) if self._carries(index)]
        else:
            chosen = [find(model, "sensor", name) for name in dict.fromkeys(sensors)]
        touch = [index for index in chosen if sensor_kind(model, index) == "TOUCH"]
        feelings = [
            self._angles(inner),
            self._speeds(inner),
            self._inertial(model.jnt_bodyid[free]),
            self._activations(),
            self._sensors("sensors", [index for index in chosen if index not in touch]),
            self._sensors("touch", touch),
        ]
        self.feelings = [feeling for feeling in feelings if feeling.sense.size]

    def _carries(self, sensor: int) -> bool:
        model = self._model
        bodies = _bodies(model, model.sensor_objtype[sensor], model.sensor_objid[sensor])
        return sensor_kind(model, sensor) in CARRIED and bool(self.has_body[bodies].any())

    def _angles(self, joints: np.ndarray) -> Feeling:
        """An endless hinge gives its sine and cosine. An idle endless slide is a place in the
        world, which no encoder gives."""
        model, batch = self._model, self._batch
        actuated = model.actuator_trnid[np.isin(model.actuator_trntype, _ON_JOINTS), 0]
        plain: list[int] = []
        endless: list[int] = []
        channels, sines, cosines = [], [], []
        for joint in joints.tolist():
            kind, at, name = (
                model.jnt_type[joint],
                model.jnt_qposadr[joint],
                label(model, "joint", joint),
            )
            if kind == BALL:
                plain += range(at, at + 4)
                channels += spread(name, "wxyz", "1")
            elif kind == HINGE and not model.jnt_limited[joint]:
                endless.append(at)
                sines.append((f"{name}.sin", "1"))
                cosines.append((f"{name}.cos", "1"))
            elif kind != SLIDE or model.jnt_limited[joint] or joint in actuated:
                plain.append(at)
                channels.append((name, joint_unit(model, joint)))

        def read() -> np.ndarray:
            turns = batch.qpos[:, endless]
            return np.hstack([batch.qpos[:, plain], np.sin(turns), np.cos(turns)])

        return Feeling(sense("joints", channels + sines + cosines), read)

    def _speeds(self, joints: np.ndarray) -> Feeling:
        model, channels = self._model, []
        for joint in joints.tolist():
            name, unit = label(model, "joint", joint), f"{joint_unit(model, joint)}/s"
            channels += (
                spread(name, "xyz", unit) if model.jnt_type[joint] == BALL else [(name, unit)]
            )
        dofs = np.flatnonzero(np.isin(model.dof_jntid, joints))
        return Feeling(sense("joint_speeds", channels), lambda: self._batch.qvel[:, dofs])

    def _inertial(self, bases: np.ndarray) -> Feeling:
        """What an inertial unit and odometry tell a free base, in that base's own frame."""
        model, batch, channels = self._model, self._batch, []
        for base in bases.tolist():
            name = label(model, "body", base)
            channels += inertial_channels(name) + spread(f"{name}.velocity", "xyz", "m/s")

        def read() -> np.ndarray:
            parts = []
            for base in bases:
                axes, speeds = batch.xmat[:, base], batch.qvel[:, model.body_dofadr[base] :]
                velocity = (speeds[:, None, :3] @ axes.reshape(-1, 3, 3))[:, 0]
                parts += [axes[:, [6, 7, 8, 0, 3]], speeds[:, 3:6], velocity]
            return np.hstack(parts)

        return Feeling(sense("inertial", channels, latency_s=model.opt.timestep), read)

    def _activations(self) -> Feeling:
        """The inner state of muscles, filters and integrating servos."""
        model, channels = self._model, []
        for actuator, count in enumerate(model.actuator_actnum.tolist()):
            channels += spread(label(model, "actuator", actuator), count, "")
        return Feeling(sense("activations", channels), lambda: self._batch.act)

    def _sensors(self, name: str, sensors: list[int]) -> Feeling:
        model, is_touch = self._model, name == "touch"
        channels = [each for index in sensors for each in sensor_channels(model, index)]
        at = [
            model.sensor_adr[index] + part
            for index in sensors
            for part in range(model.sensor_dim[index])
        ]
        if is_touch:
            channels = [(channel, TOUCH_UNIT) for channel, _ in channels]

        def read() -> np.ndarray:
            values = self._batch.sensordata[:, at]
            return np.log1p(np.abs(values)) if is_touch else values

        return Feeling(sense(name, channels, touch=is_touch, latency_s=model.opt.timestep), read)


def _driven(model: mujoco.MjModel, actuator: int) -> list[int]:
    kind, (target, reference) = model.actuator_trntype[actuator], model.actuator_trnid[actuator]
    if kind in _ON_JOINTS or (kind == mjtTrn.mjTRN_SO3 and reference < 0):
        return _bodies(model, mjtObj.mjOBJ_JOINT, target)
    if kind == mjtTrn.mjTRN_TENDON:
        return _bodies(model, mjtObj.mjOBJ_TENDON, target)
    if kind == mjtTrn.mjTRN_BODY:
        return [target]
    return _bodies(model, mjtObj.mjOBJ_SITE, target)


def _bodies(model: mujoco.MjModel, kind: int, index: int) -> list[int]:
    """Those that a joint, site, tendon or the like is fixed to."""
    if kind == mjtObj.mjOBJ_ACTUATOR:
        return _driven(model, index)
    if kind == mjtObj.mjOBJ_TENDON:
        path = model.tendon_adr[index] + np.arange(model.tendon_num[index])
        joints = model.wrap_objid[path[model.wrap_type[path] == mjtWrap.mjWRAP_JOINT]]
        sites = model.wrap_objid[path[model.wrap_type[path] == mjtWrap.mjWRAP_SITE]]
        return [*model.jnt_bodyid[joints], *model.site_bodyid[sites]]
    owners = {
        int(mjtObj.mjOBJ_JOINT): model.jnt_bodyid,
        int(mjtObj.mjOBJ_SITE): model.site_bodyid,
        int(mjtObj.mjOBJ_GEOM): model.geom_bodyid,
        int(mjtObj.mjOBJ_CAMERA): model.cam_bodyid,
    }
    return [owners[int(kind)][index]] if int(kind) in owners else []
