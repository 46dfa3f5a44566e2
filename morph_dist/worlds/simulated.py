"""What all worlds with physics share: a choice of simulator, and a state that can be saved."""

import importlib.util

import mujoco
import numpy as np

from morph_dist.core.arrays import ArrayState
from morph_dist.core.errors import MorphError, suggestion
from morph_dist.core.protocols import State
from morph_dist.worlds.simulation import Simulation

SIMULATORS = ("mujoco", "warp")


class SimulatedWorlds(ArrayState):
    def __init__(self, model: mujoco.MjModel, count: int, simulator: str) -> None:
        self.model = model
        self.count = count
        self.batch = _simulation(simulator)(model, count)
        self._decisions = np.zeros(count, np.int64)

    def wreckage(self, world: int) -> dict[str, np.ndarray]:
        """The `mjSTATE_INTEGRATION` vector, controls included, from which the step broke."""
        return {"state": self.batch.before_step(world)}

    def weaken(self, strength: float) -> None:
        """Scale every actuator's force, for good."""
        for name in ("actuator_gainprm", "actuator_biasprm"):
            weaker = strength * getattr(self.model, name)
            getattr(self.model, name)[:] = self.batch.expand(name)[:] = weaker

    def shove(self, force_n: np.ndarray) -> None:
        """Until the next call, push the heaviest body that can move, by `[world, 3]`."""
        body = (self.model.body_mass * (self.model.body_treeid >= 0)).argmax()
        self.batch.xfrc_applied[:, body, :3] = force_n

    def state(self) -> State:
        return super().state() | {"simulation": self.batch.saved()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.batch.load(state["simulation"])
        self._start(np.arange(self.count))

    def close(self) -> None:
        """There is nothing to release."""

    def _start(self, ids: np.ndarray) -> None:
        self.batch.start(ids)

    def _arrays(self) -> dict[str, np.ndarray]:
        return {"decisions": self._decisions}


def check_simulator(simulator: str) -> None:
    if simulator not in SIMULATORS:
        raise MorphError(
            f"Unknown simulator {simulator!r}.{suggestion(simulator, SIMULATORS)} "
            f"Give {' or '.join(SIMULATORS)}."
        )
    if simulator == "warp" and not importlib.util.find_spec("mujoco_warp"):
        raise MorphError(
            "actor.simulator is warp, but MuJoCo Warp is not installed. Install MORPH with its "
            "warp extra, or set actor.simulator to mujoco."
        )


def _simulation(simulator: str) -> type[Simulation]:
    check_simulator(simulator)
    if simulator == "mujoco":
        return Simulation
    from morph_dist.worlds.warp_simulation import WarpSimulation

    return WarpSimulation
