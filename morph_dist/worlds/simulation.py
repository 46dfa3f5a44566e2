"""A batch of simulations of one model, on C MuJoCo. Tasks are written against this alone."""

from typing import NamedTuple

import mujoco
import numba
import numpy as np
from mujoco.batch import Batch, SimulationError

from morph_dist.core.protocols import State
from morph_dist.worlds.looks import Looks
from morph_dist.worlds.raycast import Geoms, Images, render

RUNAWAY = 1e6
"""A state this large is a blow-up on its way to NaN."""
_NO_SENSORS = int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
_BLOW_UPS = [
    int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{name}")) for name in ("QPOS", "QVEL", "QACC")
]
_STATEFUL = int(mujoco.mjtEnableBit.mjENBL_SLEEP) | int(mujoco.mjtEnableBit.mjENBL_IPC)


@numba.cfunc("float64()", cache=True)
def _stopped_clock() -> float:
    return 0.0


# MuJoCo times every stage of a step for its profiler, which costs a few percent.
mujoco.set_mjcb_time(_stopped_clock.ctypes)


class View(NamedTuple):
    """Which of a model's cameras see which of its geoms."""

    cameras: np.ndarray
    own: np.ndarray
    others: np.ndarray
    tan_half_fov: float
    pixels: int


class Simulation(Batch):
    """An episode starts with `reset`, writes to the state and the model, and then `start`.

    MuJoCo computes poses and sensors before it integrates, so after `advance` they are one physics
    step older than the joints.
    """

    def __init__(self, model: mujoco.MjModel, count: int) -> None:
        is_stateful = bool(model.opt.enableflags & _STATEFUL or model.nplugin)
        super().__init__(model, count, nthread=1, persistent=is_stateful)
        self.looks = Looks(model)
        self.colour = np.tile(self.looks.colour(model.geom_rgba), (count, 1, 1))
        self.varied: dict[str, np.ndarray] = {}
        """The model's fields that episodes set, each `[world, ...]`."""
        self._before_step = self.state.copy()
        self._disabled = super().expand("opt.disableflags")
        self._fields: dict[str, np.ndarray] = {}
        for name in ("geom_xpos", "geom_xmat", "cam_xpos", "cam_xmat"):
            self._fields[name] = super().bind(name)

    def bind(self, name: str) -> np.ndarray:
        """A field that is asked for late is computed at once, where `Batch` would give zeros."""
        if name not in self._fields:
            self._fields[name] = super().bind(name)
            if not self._fields[name].flags.writeable:
                self.forward()
        return self._fields[name]

    def expand(self, name: str) -> np.ndarray:
        return self.varied.setdefault(name, super().expand(name))

    def start(self, ids: np.ndarray) -> None:
        self.forward(ids)

    def advance(self, active: np.ndarray, command: np.ndarray, substeps: int) -> np.ndarray:
        """Step the `active` worlds under commands in [-1, 1]. Gives those that blew up."""
        broken = np.zeros(self.nsim, bool)
        self.ctrl = self._ctrl(command)
        self._before_step[:] = self.state
        self.warning[:] = 0
        # Only the last substep's sensors are ever read, unless they keep a history.
        unsensed = 0 if self.model.nhistory else substeps - 1
        for steps, disabled in ((unsensed, _NO_SENSORS), (substeps - unsensed, 0)):
            self._disabled[:] = self.model.opt.disableflags | disabled
            try:
                if steps:
                    self.step(np.flatnonzero(active & ~broken), steps)
            except SimulationError as error:
                broken[error.ids] = True
        # MuJoCo answers a blow-up with a reset, and only its count of warnings tells.
        broken |= self.warning[:, _BLOW_UPS, 1].any(1)
        return broken | ~(np.abs(self.state) < RUNAWAY).all(1)

    def rows(self, name: str, worlds: np.ndarray) -> np.ndarray:
        """A field of `MjData` in a few worlds."""
        return self.bind(name)[worlds]

    def geoms(self, worlds: np.ndarray) -> Geoms:
        poses = self.rows("geom_xpos", worlds), self.rows("geom_xmat", worlds)
        return self.looks.geoms(self.sizes()[worlds], *poses, self.colour[worlds])

    def sizes(self) -> np.ndarray:
        shared = self.model.geom_size
        return self.varied.get("geom_size", np.broadcast_to(shared, (self.nsim, *shared.shape)))

    def look(self, view: View) -> Images:
        geoms = self.looks.geoms(self.sizes(), self.geom_xpos, self.geom_xmat, self.colour)
        cameras = self.cam_xpos[:, view.cameras], self.cam_xmat[:, view.cameras]
        return render(geoms, view.own, view.others, *cameras, view.tan_half_fov, view.pixels)

    def before_step(self, world: int) -> np.ndarray:
        return self._before_step[world].copy()

    def saved(self) -> State:
        varied = {name: field.copy() for name, field in self.varied.items()}
        return {"physics": self.state.copy(), "colour": self.colour.copy(), "model": varied}

    def load(self, saved: State) -> None:
        """Take up what `saved` gave, on either simulator. `start` must follow."""
        self.reset(np.arange(self.nsim), stage=mujoco.mjtStage.mjSTAGE_NONE)
        self.state[:], self.colour[:] = saved["physics"], saved["colour"]
        for name, field in saved["model"].items():
            self.expand(name)[:] = field

    def _ctrl(self, command: np.ndarray) -> np.ndarray:
        low, high = self.model.actuator_ctrlrange.T
        return (low + high) / 2 + (high - low) / 2 * command
