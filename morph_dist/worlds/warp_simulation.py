"""A `Simulation` whose steps and eyes run on MuJoCo Warp's device.

The host sets up an episode, as it does for C MuJoCo, and `start` sends those worlds over. From then
on the device has their state, and the host's copy of a field is fetched only if a task reads it.
"""

import dataclasses
from typing import Any

import mujoco
import mujoco_warp
import numpy as np
import warp as wp
from mujoco.batch import MODEL_FIELDS
from mujoco_warp import OverflowType

from morph_dist.core.device import download, upload
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import State
from morph_dist.worlds.raycast import Images
from morph_dist.worlds.simulation import RUNAWAY, Simulation, View
from morph_dist.worlds.warp_eyes import WarpEyes

CONTACTS, CONSTRAINTS = 24, 96
"""Room for each world at first. It doubles whenever a step needs more."""
MOST_DOUBLINGS = 6
_STATE = int(mujoco.mjtState.mjSTATE_INTEGRATION)
_OUT_OF_ROOM = int(
    OverflowType.NEFC
    | OverflowType.NJMAX_NNZ
    | OverflowType.BROADPHASE
    | OverflowType.NARROWPHASE
    | OverflowType.CCD
)
_BLOWN_UP = int(OverflowType.BADQACC)
_PER_WORLD = {
    field.name
    for field in dataclasses.fields(mujoco_warp.Model)
    if getattr(field.type, "shape", ())[:1] == ("*",)
}
_POSES = ("geom_xpos", "geom_xquat", "cam_xpos", "cam_xmat")
"""What the eyes need before a first step. Warp never computes those of fixed geoms."""
_QUATERNIONS = {
    "xmat": "xquat",
    "ximat": "xiquat",
    "geom_xmat": "geom_xquat",
    "site_xmat": "site_xquat",
}
"""Warp keeps no matrices for these."""


@wp.kernel(enable_backward=False)
def _to_matrices(quaternions: wp.array2d[wp.quat], matrices: wp.array3d[float]) -> None:
    world, index = wp.tid()
    given = quaternions[world, index]
    # MuJoCo puts the real part first, and Warp last.
    matrix = wp.quat_to_matrix(wp.quat(given[1], given[2], given[3], given[0]))
    for entry in range(9):
        matrices[world, index, entry] = matrix[entry // 3, entry % 3]


@wp.kernel(enable_backward=False)
def _flag_runaways(state: wp.array2d[float], flags: wp.array[int]) -> None:
    world = wp.tid()
    for index in range(state.shape[1]):
        if not abs(state[world, index]) < RUNAWAY:
            flags[world] = flags[world] | _BLOWN_UP


class WarpSimulation(Simulation):
    def __init__(self, model: mujoco.MjModel, count: int) -> None:
        super().__init__(model, count)
        self._is_on_host = np.ones(count, bool)
        """The worlds that have not stepped since they were set up."""
        self._fetched: set[str] = set()
        self._derived: set[str] = set()
        self._doublings = 0
        self._before, self._after = (wp.array(self.state, float) for _ in range(2))
        self._chosen = wp.zeros(count, bool)
        self._sizes = wp.empty((count, model.ngeom, 3), float)
        self._colours = wp.empty((count, model.ngeom, 3), float)
        self._matrices: dict[str, wp.array] = {}
        self._graph: wp.Graph | None = None
        self._eyes: WarpEyes | None = None
        for name in _POSES:
            self.bind(name)
        self._build(set())

    def bind(self, name: str) -> np.ndarray:
        field = super().bind(name)
        if name not in self._fetched and field.size and not self._is_on_host.all():
            is_writeable, field.flags.writeable = field.flags.writeable, True
            stepped = ~self._is_on_host
            field[stepped] = download(self._on_device(name)).reshape(field.shape)[stepped]
            field.flags.writeable = is_writeable
            self._fetched.add(name)
        return field

    def rows(self, name: str, worlds: np.ndarray) -> np.ndarray:
        rows, stepped = super().bind(name)[worlds], ~self._is_on_host[worlds]
        if stepped.any():
            rows[stepped] = download(self._on_device(name), worlds[stepped]).reshape(
                -1, *rows.shape[1:]
            )
        return rows

    def reset(self, ids: np.ndarray, *arguments: Any, **options: Any) -> None:
        self._is_on_host[ids] = True
        super().reset(ids, *arguments, **options)

    def forward(self, ids: np.ndarray | None = None) -> None:
        """The host computes nothing for a world that the device has."""
        super().forward(np.flatnonzero(self._is_on_host) if ids is None else ids)

    def set_const(self, ids: np.ndarray) -> None:
        super().set_const(ids)
        self._derived = {
            name for name in _PER_WORLD & MODEL_FIELDS if self.expanded(name) is not None
        }

    def start(self, ids: np.ndarray) -> None:
        super().start(ids)
        for name in self.varied.keys() - _PER_WORLD:
            if (self.varied[name][ids] != getattr(self.model, name)).any():
                raise MorphError(
                    f"MuJoCo Warp cannot give each world its own {name}. Leave it as the model has "
                    "it, or set actor.simulator to mujoco."
                )
        varied = (self.varied.keys() | self._derived) & _PER_WORLD
        if varied != self._varied_on_device:
            self._rebuild(varied)
        else:
            self._send(ids)

    def advance(self, active: np.ndarray, command: np.ndarray, substeps: int) -> np.ndarray:
        while True:
            upload(self._data_on_device.ctrl, self._ctrl(command))
            flags = self._step(substeps) * active
            broken = flags & _BLOWN_UP != 0
            if not (flags[~broken] & _OUT_OF_ROOM).any():
                break
            self._make_room()
        if not active.all():
            self._set_state(self._before, ~active)
        self._is_on_host &= ~active
        self._fetched.clear()
        return broken

    def look(self, view: View) -> Images:
        self._eyes = self._eyes or WarpEyes(self.looks, view, self.nsim)
        data = self._data_on_device
        poses = data.geom_xpos.view(float), self._on_device("geom_xmat")
        cameras = [data.cam_xpos.view(float), data.cam_xmat.view(float).reshape((self.nsim, -1, 9))]
        return self._eyes.look([self._sizes, *poses, self._colours], cameras)

    def before_step(self, world: int) -> np.ndarray:
        return download(self._before, np.array([world]))[0].astype(float)

    def saved(self) -> State:
        self._fetch_state()
        return super().saved()

    def _step(self, substeps: int) -> np.ndarray:
        """Gives each world's `OverflowType`."""
        model, data = self._model_on_device, self._data_on_device
        mujoco_warp.get_state(model, data, self._before, _STATE)
        data.overflow.zero_()
        if self._graph is None:
            with wp.ScopedCapture() as capture:
                mujoco_warp.step(model, data)
            self._graph = capture.graph
        for _ in range(substeps):
            wp.capture_launch(self._graph)
        mujoco_warp.get_state(model, data, self._after, _STATE)
        wp.launch(_flag_runaways, self.nsim, [self._after, data.overflow])
        return download(data.overflow)

    def _make_room(self) -> None:
        """Warp drops the contacts that do not fit, so that step is taken back."""
        if self._doublings == MOST_DOUBLINGS:
            raise MorphError(
                f"A world needs more than {CONTACTS << MOST_DOUBLINGS:,} contacts or "
                f"{CONSTRAINTS << MOST_DOUBLINGS:,} constraints. Simplify the model's collisions, "
                "or set actor.simulator to mujoco."
            )
        self._doublings += 1
        self._set_state(self._before, np.ones(self.nsim, bool))
        self._rebuild(self._varied_on_device)

    def _build(self, varied: set[str]) -> None:
        room = {"nconmax": CONTACTS << self._doublings, "njmax": CONSTRAINTS << self._doublings}
        try:
            model = mujoco_warp.put_model(self.model, dict.fromkeys(varied, self.nsim))
            self._data_on_device = mujoco_warp.make_data(self.model, self.nsim, **room)
        except (NotImplementedError, ValueError) as error:
            raise MorphError(
                f"MuJoCo Warp cannot simulate this model: {error} Change the model, or set "
                "actor.simulator to mujoco."
            ) from error
        model.opt.warn_overflow = 0
        self._model_on_device, self._varied_on_device = model, varied
        self._graph = None

    def _rebuild(self, varied: set[str]) -> None:
        self._fetch_state()
        for name in self._fields:
            self.bind(name)
        self._build(varied)
        self._send(np.arange(self.nsim))

    def _send(self, ids: np.ndarray) -> None:
        upload(self._after, self.state[ids], ids)
        self._set_state(self._after, np.isin(np.arange(self.nsim), ids))
        upload(self._sizes, self.sizes()[ids], ids)
        upload(self._colours, self.colour[ids], ids)
        for name in _POSES:
            if self._fields[name].size:
                upload(getattr(self._data_on_device, name), self._fields[name][ids], ids)
        for name in self._varied_on_device:
            upload(getattr(self._model_on_device, name), self.expanded(name)[ids], ids)

    def _set_state(self, state: wp.array, chosen: np.ndarray) -> None:
        upload(self._chosen, chosen)
        mujoco_warp.set_state(
            self._model_on_device, self._data_on_device, state, _STATE, self._chosen
        )

    def _fetch_state(self) -> None:
        mujoco_warp.get_state(self._model_on_device, self._data_on_device, self._after, _STATE)
        self.state[~self._is_on_host] = download(self._after)[~self._is_on_host]

    def _on_device(self, name: str) -> wp.array:
        data = self._data_on_device
        if hasattr(data, name):
            return getattr(data, name)
        if name not in _QUATERNIONS:
            raise MorphError(f"MuJoCo Warp has no {name}. Set actor.simulator to mujoco.")
        quaternions = getattr(data, _QUATERNIONS[name])
        if name not in self._matrices:
            self._matrices[name] = wp.empty((*quaternions.shape, 9), float)
        wp.launch(_to_matrices, quaternions.shape, [quaternions, self._matrices[name]])
        return self._matrices[name]
