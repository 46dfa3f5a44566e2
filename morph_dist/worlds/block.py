"""A block of hidden mass and friction, which a known force pushes or lifts."""

import mujoco
import numpy as np

FORCE_S = 0.2
GRAVITY = 9.81
_XML = """
<mujoco>
  <option timestep="0.002" cone="elliptic" impratio="10"/>
  <worldbody>
    <geom type="plane" size="0 0 1" friction="0"/>
    <body pos="0 0 .01"><freejoint/><geom type="box" size=".08 .08 .01" mass="1"/></body>
  </worldbody>
</mujoco>
"""


class Block:
    def __init__(self, mass_kg: float, friction: float) -> None:
        self._model = model = mujoco.MjModel.from_xml_string(_XML)
        self._data = mujoco.MjData(model)
        model.body_mass[1] *= mass_kg
        model.body_inertia[1] *= mass_kg
        model.geom_friction[1, 0] = friction
        mujoco.mj_setConst(model, self._data)

    def probe(self, force_n: np.ndarray) -> float:
        """How far it has gone along the force after FORCE_S, from rest."""
        model, data = self._model, self._data
        mujoco.mj_resetData(model, data)
        data.xfrc_applied[1, :3] = force_n
        mujoco.mj_step(model, data, round(FORCE_S / model.opt.timestep))
        return float((data.qpos[:3] - model.qpos0[:3]) @ force_n / np.linalg.norm(force_n))
