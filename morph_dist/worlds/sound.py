"""`lift-hearing`: `lift`, with two ears that hear knocks. Nothing else knows of this sense."""

import dataclasses

import numpy as np

from morph_dist.core.protocols import Outcome, Reading
from morph_dist.core.spec import Split
from morph_dist.worlds.channels import sense
from morph_dist.worlds.lift import LiftWorlds

BANDS = ("ball", "hand", "foot")
"""Each material rings at a pitch of its own."""
RING_S = np.array([0.08, 0.03, 0.05])
AUDIBLE = 1e-3
"""In newton seconds at a metre."""
SOUND = sense("sound", [(f"{ear}.{band}", "log(1 + level)") for ear in "rl" for band in BANDS])


class HearingLiftWorlds(LiftWorlds):
    """A knock is a rise in contact force, or a jolt of the ball. Distance and time fade it."""

    def __init__(self, count: int, split: Split, **options: str) -> None:
        super().__init__(count, split, **options)
        model = self.model
        self.spec = dataclasses.replace(self.spec, senses=(*self.spec.senses, SOUND))
        pads = self._body.pads
        self._pads = [pad.adr[0] for pad in pads]
        self._sources = [self._ball, *(pad.objid[0] for pad in pads)]
        bands = [0, *(2 if pad.name.endswith("_foot") else 1 for pad in pads)]
        self._in_band = np.eye(len(BANDS))[bands]
        ball = model.body("ball")
        self._ball_kg, self._ball_speeds = ball.mass[0], ball.dofadr[0] + np.arange(3)
        self._levels = np.zeros((count, 2, len(BANDS)))

    def reset(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        super().reset(ids, seeds)
        self._levels[ids] = 0

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        batch, decision_s = self.batch, self.spec.decision_s
        force_n, speed = np.abs(batch.sensordata[:, self._pads]), batch.qvel[:, self._ball_speeds]
        outcome, truth = super().step(active, command), self.truth()
        rise_n = (np.abs(batch.sensordata[:, self._pads]) - force_n).clip(min=0)
        jolt = self._ball_kg * np.linalg.norm(batch.qvel[:, self._ball_speeds] - speed, axis=1)
        knocks = np.column_stack(
            [jolt * (truth.in_hand | truth.ball_on_stand), rise_n * self.model.opt.timestep]
        )
        ways = batch.cam_xpos[:, :, None] - batch.geom_xpos[:, None, self._sources]
        heard = knocks[:, None] / np.linalg.norm(ways, axis=3).clip(min=0.05) @ self._in_band
        self._levels[active] = (self._levels * np.exp(-decision_s / RING_S) + heard)[active]
        return outcome

    def sense(self) -> Reading:
        reading = super().sense()
        sound = np.log1p(self._levels / AUDIBLE).reshape(self.count, -1)
        vector = np.hstack([reading.vector, sound], dtype=np.float32)
        return dataclasses.replace(reading, vector=vector)

    def _arrays(self) -> dict[str, np.ndarray]:
        return super()._arrays() | {"levels": self._levels}
