"""Names and units for a MuJoCo body's senses and actuators."""

from collections.abc import Iterable
from typing import Any

import mujoco

from morph_dist.core.spec import Actuator, Sense

FREE, BALL, SLIDE, HINGE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{name}")) for name in ("FREE", "BALL", "SLIDE", "HINGE")
)
TOUCH_UNIT = "log(1 + N)"
_SENSOR_UNITS = {
    "m": "RANGEFINDER TENDONPOS FRAMEPOS SUBTREECOM GEOMDIST GEOMFROMTO",
    "m/s": "VELOCIMETER TENDONVEL FRAMELINVEL SUBTREELINVEL",
    "m/s^2": "ACCELEROMETER FRAMELINACC",
    "rad/s": "GYRO BALLANGVEL FRAMEANGVEL",
    "rad/s^2": "FRAMEANGACC",
    "N": "TOUCH FORCE TENDONACTFRC",
    "N m": "TORQUE",
    "N or N m": "ACTUATORFRC JOINTACTFRC",
    "s": "CLOCK",
    "1": "BALLQUAT FRAMEQUAT FRAMEXAXIS FRAMEYAXIS FRAMEZAXIS GEOMNORMAL INSIDESITE",
}

Channel = tuple[str, str]
"""A name and a unit."""


def sense(name: str, channels: list[Channel], **more: Any) -> Sense:
    names, units = (tuple(channel[part] for channel in channels) for part in (0, 1))
    return Sense(name, len(channels), channels=names, units=units, **more)


def spread(name: str, parts: Iterable[str] | int, unit: str) -> list[Channel]:
    """The channels of a vector, by letter or by number."""
    if parts == 1:
        return [(name, unit)]
    suffixes = range(parts) if isinstance(parts, int) else parts
    return [(f"{name}.{suffix}", unit) for suffix in suffixes]


def inertial_channels(name: str) -> list[Channel]:
    """The way up in the body's frame, its x axis on the floor, and its gyro."""
    attitude = spread(f"{name}.up", "xyz", "1") + spread(f"{name}.heading", "xy", "1")
    return attitude + spread(f"{name}.turning", "xyz", "rad/s")


def label(model: mujoco.MjModel, kind: str, index: int) -> str:
    return getattr(model, kind)(index).name or f"{kind}_{index}"


def joint_unit(model: mujoco.MjModel, joint: int) -> str:
    return "m" if model.jnt_type[joint] == SLIDE else "rad"


def sensor_kind(model: mujoco.MjModel, sensor: int) -> str:
    return mujoco.mjtSensor(model.sensor_type[sensor]).name.removeprefix("mjSENS_")


def sensor_channels(model: mujoco.MjModel, sensor: int) -> list[Channel]:
    kind = sensor_kind(model, sensor)
    units = [unit for unit, kinds in _SENSOR_UNITS.items() if kind in kinds.split()]
    unit = units[0] if units else f"as MuJoCo's {kind.lower()} sensor"
    if kind in ("JOINTPOS", "JOINTVEL"):
        unit = joint_unit(model, model.sensor_objid[sensor]) + "/s" * (kind == "JOINTVEL")
    return spread(label(model, "sensor", sensor), int(model.sensor_dim[sensor]), unit)


def actuators_of(model: mujoco.MjModel) -> tuple[Actuator, ...]:
    """One for each value of `ctrl`."""
    channels = []
    for actuator, count in enumerate(model.actuator_ctrlnum.tolist()):
        channels += spread(label(model, "actuator", actuator), count, _unit(model, actuator))
    ranges = model.actuator_ctrlrange.tolist()
    return tuple(
        Actuator(name, low, high, unit)
        for (name, unit), (low, high) in zip(channels, ranges, strict=True)
    )


def _unit(model: mujoco.MjModel, actuator: int) -> str:
    """Known for plain motors and servos on a joint. Any other's is whatever its model says."""
    gain, bias = model.actuator_gainprm[actuator, 0], model.actuator_biasprm[actuator, :3].tolist()
    is_plain = (
        model.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_JOINT
        and model.actuator_gaintype[actuator] == mujoco.mjtGain.mjGAIN_FIXED
        and model.actuator_dyntype[actuator] == mujoco.mjtDyn.mjDYN_NONE
    )
    if not is_plain:
        return "MuJoCo ctrl"
    unit = joint_unit(model, model.actuator_trnid[actuator, 0])
    gear = model.actuator_gear[model.actuator_outadr[actuator], 0]
    if model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE:
        force = "N" if unit == "m" else "N m"
        return force if gain * gear == 1 else f"{gain * gear:g} {force}"
    if gear == 1 and bias[:2] == [0, -gain]:
        return unit
    return f"{unit}/s" if gear == 1 and bias == [0, 0, -gain] else "MuJoCo ctrl"
