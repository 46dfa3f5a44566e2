"""`lift` with trouble that training never shows, and gauges of how hard the body works."""

import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import mujoco
import numpy as np

from morph_dist.core.packets import Event
from morph_dist.core.protocols import Outcome
from morph_dist.core.spec import Split
from morph_dist.worlds.lift import LiftWorlds

PUSH_DECISIONS = 4
PUSH_ONSETS = (2, 60)
SHIFT_ONSETS = (2, 8)
"""While the hand is on its way."""


@dataclass(frozen=True)
class Disturbance:
    """An episode's seed draws the direction and the moment."""

    push_n: float = 0.0
    """A level force on the torso, for PUSH_DECISIONS."""
    shift_m: float = 0.0
    """The stand and the ball jump this far across the floor."""
    ball_mass: float = 1.0
    """Times the usual."""
    arm_strength: float = 1.0
    """The shoulders' and elbows' stiffness, times the usual."""


class Strain(NamedTuple):
    """Ground truth, for evaluation. Each `[world]`."""

    joint_force: np.ndarray
    """The root mean square of the actuators' forces over their limits."""
    hand_force_n: np.ndarray
    """The largest on any part of a hand."""
    penetration_m: np.ndarray
    """The deepest of any contact."""


class DisturbedLift(LiftWorlds):
    def __init__(self, count: int, split: Split, disturbance: Disturbance) -> None:
        super().__init__(count, split)
        model, batch = self.model, self.batch
        self._disturbance = disturbance
        self.onset = np.zeros(count, np.int64)
        """The decision at which the push or the shift comes."""
        self._direction = np.zeros((count, 3))
        self._hand_touch = [pad.adr[0] for pad in self._body.pads if not pad.name.endswith("_foot")]
        self._probe_model = copy.copy(model)
        self._probe = mujoco.MjData(self._probe_model)
        if disturbance.ball_mass != 1:
            for field in ("body_mass", "body_inertia"):
                batch.expand(field)[:, model.body("ball").id] *= disturbance.ball_mass
            batch.set_const()
        if disturbance.arm_strength != 1:
            joints = ("sh_pitch", "sh_roll", "sh_yaw", "elbow")
            arms = [model.actuator(f"{side}_{joint}").id for side in "rl" for joint in joints]
            for field in ("actuator_gainprm", "actuator_biasprm"):
                batch.expand(field)[:, arms] *= disturbance.arm_strength

    def reset(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        super().reset(ids, seeds)
        onsets = SHIFT_ONSETS if self._disturbance.shift_m else PUSH_ONSETS
        for world, seed in zip(ids, seeds, strict=True):
            random = np.random.default_rng([int(seed), 1])
            angle = random.uniform(0, 2 * np.pi)
            self._direction[world] = np.cos(angle), np.sin(angle), 0
            self.onset[world] = random.integers(*onsets)

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        batch, disturbance = self.batch, self._disturbance
        since = self._decisions - self.onset
        pushed = (since >= 0) & (since < PUSH_DECISIONS)
        self.shove(disturbance.push_n * pushed[:, None] * self._direction)
        shift_m = disturbance.shift_m * (active & (since == 0))[:, None] * self._direction
        batch.mocap_pos[:, 0] += shift_m
        batch.qpos[:, self._ball_qpos : self._ball_qpos + 3] += shift_m
        outcome, decision_s = super().step(active, command), self.spec.decision_s
        kinds = [
            ("shove", disturbance.push_n, "N", PUSH_DECISIONS * decision_s),
            ("shift", disturbance.shift_m, "m", 0.0),
        ]
        events = tuple(
            Event(world, kind, size, unit, float(self.onset[world]) * decision_s, duration_s)
            for world in np.flatnonzero(active & (since == 0)).tolist()
            for kind, size, unit, duration_s in kinds
            if size
        )
        return replace(outcome, events=events)

    def strain(self) -> Strain:
        model, data = self._probe_model, self._probe
        penetration_m = np.zeros(self.count)
        # A batch keeps no list of contacts, so each world's are found again.
        for world in range(self.count):
            model.geom_size[:] = self._size_m[world]
            data.qpos[:] = self.batch.qpos[world]
            data.mocap_pos[:] = self.batch.mocap_pos[world]
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            penetration_m[world] = -data.contact.dist.min(initial=0)
        hand_force_n = np.abs(self.batch.sensordata[:, self._hand_touch]).max(1)
        return Strain(np.sqrt(self.truth().effort), hand_force_n, penetration_m)

    def ball_m(self) -> np.ndarray:
        """Ground truth, in the support frame."""
        return self.batch.geom_xpos[:, self._ball] - self._body.support()[:, 0]

    def hands_from_ball_m(self) -> np.ndarray:
        """Ground truth, `[world, hand, 3]`."""
        return self.batch.site_xpos[:, self._body.hands] - self.batch.geom_xpos[:, [self._ball]]

    def _arrays(self) -> dict[str, np.ndarray]:
        return super()._arrays() | {"onset": self.onset, "direction": self._direction}
