"""`lift-oracle`: the simulator tells where the ball is. It is a baseline, which no robot has."""

import dataclasses

import numpy as np

from morph_dist.core.protocols import Reading
from morph_dist.core.spec import Sense, Split
from morph_dist.worlds.lift import LiftWorlds

FINE_PER_M = 15.0
_UNITS = (
    {f"in_hand_{hand}_{axis}": "m" for hand in (0, 1) for axis in "xyz"}
    | {f"fine_in_hand_{hand}_{axis}": "tanh(15 * m)" for hand in (0, 1) for axis in "xyz"}
    | {f"from_hand_{hand}_{axis}": "m" for hand in (0, 1) for axis in "xyz"}
    | {f"{frame}_{axis}": "m" for frame in ("in_eye", "place") for axis in "xyz"}
    | {"radius": "m", "rise": "m"}
)
ORACLE_SENSE = Sense(
    "oracle", len(_UNITS), relations=6, channels=tuple(_UNITS), units=tuple(_UNITS.values())
)


class OracleLiftWorlds(LiftWorlds):
    """Nothing is rendered. The ball is given in the frames in which perception gives its track."""

    def __init__(self, count: int, split: Split, **options: str) -> None:
        super().__init__(count, split, **options)
        senses = (*self.spec.senses, ORACLE_SENSE)
        self.spec = dataclasses.replace(self.spec, senses=senses, has_eyes=False)
        self._radius_m = self.batch.expand("geom_size")[:, self._ball, :1]

    def sense(self) -> Reading:
        batch, body, count = self.batch, self._body, self.count
        ball = batch.geom_xpos[:, [self._ball]]
        from_hands = ball - batch.site_xpos[:, body.hands]
        hand_rotation = batch.site_xmat[:, body.hands].reshape(count, 2, 3, 3)
        in_hands = (from_hands[:, :, None] @ hand_rotation).reshape(count, 6)
        in_eye = (ball - batch.cam_xpos[:, :1]) @ batch.cam_xmat[:, 0].reshape(count, 3, 3)
        channels = [
            body.feel(),
            in_hands,
            np.tanh(FINE_PER_M * in_hands),
            from_hands.reshape(count, 6),
            in_eye[:, 0],
            (ball - body.support())[:, 0],
            self._radius_m,
            ball[..., 2] - self._rest_m[:, None],
        ]
        return Reading(np.concatenate(channels, axis=1, dtype=np.float32))

    def _photograph_cues(self, ids: np.ndarray) -> None:
        """There are no eyes to show one to."""
