"""What a user's functions are given: MuJoCo's own names, on either simulator."""

import contextlib
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import DATA_FIELDS

from morph_dist.core.errors import MorphError
from morph_dist.worlds.robot.mjcf import find
from morph_dist.worlds.simulation import Simulation

_ONLY_FOR_SENSORS = {
    "cacc": "accelerometer",
    "cfrc_ext": "contact",
    "cfrc_int": "force",
    "energy": "e_kinetic",
    "qfrc_inverse": "jointactuatorfrc",
    "subtree_angmom": "subtreeangmom",
    "subtree_linvel": "subtreelinvel",
}
"""A step leaves these fields stale. Each has a sensor that serves instead."""


class _Part:
    """One body, joint or the like. Its attributes are those of `MjData`'s and `MjModel`'s."""

    def __init__(self, owner: "_Lookup", named: Any) -> None:
        vars(self).update(_owner=owner, _named=named)

    def __getattr__(self, name: str) -> Any:
        return self._owner._get(self._named, name)

    def __setattr__(self, name: str, value: Any) -> None:
        self._owner._set(self._named, name, value)


class _Lookup(_Part):
    """Its own attributes are `MjData`'s arrays, such as `qpos` and `ctrl`."""

    model: mujoco.MjModel

    def __init__(self, batch: Simulation) -> None:
        super().__init__(self, batch)
        vars(self).update(model=batch.model, _parts={})

    def actuator(self, name: str) -> Any:
        return self._part("actuator", name)

    def body(self, name: str) -> Any:
        return self._part("body", name)

    def camera(self, name: str) -> Any:
        return self._part("camera", name)

    def geom(self, name: str) -> Any:
        return self._part("geom", name)

    def joint(self, name: str) -> Any:
        return self._part("joint", name)

    def sensor(self, name: str) -> Any:
        return self._part("sensor", name)

    def site(self, name: str) -> Any:
        return self._part("site", name)

    def tendon(self, name: str) -> Any:
        return self._part("tendon", name)

    def _part(self, kind: str, name: str) -> _Part:
        if (kind, name) not in self._parts:
            named = getattr(self._named, kind)(find(self.model, kind, name))
            self._parts[kind, name] = _Part(self, named)
        return self._parts[kind, name]

    def _field(self, named: Any, name: str) -> Any:
        """`[world, ...]`, in place."""
        if name in _ONLY_FOR_SENSORS:
            raise MorphError(
                f"MuJoCo's step does not compute {name}. Add a <{_ONLY_FOR_SENSORS[name]}> sensor "
                'to the model, and read sensor("name").data.'
            )
        batch = self._named
        if named is batch:
            return batch.bind(name) if name in DATA_FIELDS else batch.__getattr__(name)
        if name in ("pos", "quat") and (pose := self._loose_pose(named)):
            return pose[name == "quat"]
        return getattr(named, name)

    def _loose_pose(self, named: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """The `pos` and `quat` of a free or mocap body are in the state, and not in the model."""
        batch, model = self._named, self.model
        if ("body", named.name) not in self._parts or self.body(named.name)._named is not named:
            return None
        mocap, joint = model.body_mocapid[named.id], model.body_jntadr[named.id]
        if mocap >= 0:
            return batch.mocap_pos[:, mocap], batch.mocap_quat[:, mocap]
        if joint >= 0 and model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_FREE:
            pose = batch.qpos[:, model.jnt_qposadr[joint] :]
            return pose[:, :3], pose[:, 3:7]
        return None


class Scene(_Lookup):
    """All the worlds, to read: `scene.site("tip").xpos` is `[world, 3]`."""

    def __init__(self, batch: Simulation, worlds: slice = slice(None)) -> None:
        super().__init__(batch)
        vars(self).update(_worlds=worlds)

    def __len__(self) -> int:
        return len(range(self._named.nsim)[self._worlds])

    def _get(self, named: Any, name: str) -> Any:
        value = self._field(named, name)
        if isinstance(value, np.ndarray):
            value = value[self._worlds]
            value.flags.writeable = False
        return value

    def _set(self, named: Any, name: str, value: Any) -> None:
        raise MorphError(f"Only the reset function may set {name}. The others read the scene.")


class World(_Lookup):
    """One world as its episode starts, to read and set: `world.body("ball").pos = 0, 0, 1`."""

    def __init__(self, batch: Simulation) -> None:
        super().__init__(batch)
        vars(self).update(_index=0, _fields={})

    def _turn_to(self, index: int) -> "World":
        vars(self)["_index"] = index
        return self

    def _rows(self, named: Any, name: str) -> Any:
        if (named, name) not in self._fields:
            rows = self._field(named, name)
            # Writing to a field of the model is what gives each world a copy of its own.
            if isinstance(rows, np.ndarray) and not rows.flags.writeable:
                with contextlib.suppress(ValueError):
                    setattr(named, name, rows.copy())
                    rows = self._field(named, name)
            self._fields[named, name] = rows
        return self._fields[named, name]

    def _get(self, named: Any, name: str) -> Any:
        rows = self._rows(named, name)
        return rows[self._index] if isinstance(rows, np.ndarray) else rows

    def _set(self, named: Any, name: str, value: Any) -> None:
        rows = self._rows(named, name)
        if not (isinstance(rows, np.ndarray) and rows.flags.writeable):
            raise MorphError(
                f"A reset cannot set {name}, which is computed or is part of the model's "
                "structure. Set a joint's qpos or a body's pos, say."
            )
        rows[self._index] = value
