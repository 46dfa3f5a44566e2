"""Where the target is now, when frames are late or lost: what a hand holds moves with the hand."""

from typing import NamedTuple

import numpy as np

from morph_dist.core.protocols import Sight

NO_FRAME = -1
DEPTH = 64
"""Decisions for which the hands' poses are remembered."""
GRASP_M = 0.08
AT_HAND_M = 0.28
HANDS = 2


class Lag(NamedTuple):
    late: np.ndarray
    """How many decisions old each world's frame is, or NO_FRAME."""
    touch: np.ndarray
    """Which touch sensors were in contact a decision ago, `[world, sensor]`."""


class Reckoner:
    def __init__(self, worlds: int, touch_sensors: int) -> None:
        self.place_m = np.zeros((worlds, 3))
        self.hidden_s = np.zeros(worlds)
        """As of the newest frame, so that a lost one does not pass for an occlusion."""
        self.is_in_hand = np.zeros(worlds, bool)
        self.is_at_hand = np.zeros(worlds, bool)
        """A hand is so near that drawing it back might knock the target over."""
        self._moments = np.zeros(worlds, np.int64)
        self._hands = np.zeros((worlds, DEPTH, HANDS, 4, 3))
        """A rotation's rows, and then the position."""
        self._touched = np.zeros((worlds, DEPTH), bool)
        self._is_idle = np.zeros((worlds, touch_sensors), bool)
        """The sensors that have touched something with no hand near the target, as feet do."""

    def update(
        self, sight: Sight, fresh: np.ndarray, lag: Lag, seen_m: np.ndarray, hidden_s: np.ndarray
    ) -> None:
        """`seen_m` is the target's track, which is as old as the frame."""
        worlds, has_frame = np.arange(len(fresh)), lag.late != NO_FRAME
        self._moments[:] = now = np.where(fresh, 0, self._moments + 1)
        self._hands[worlds, now % DEPTH, :, :3] = sight.hand_rotation
        self._hands[worlds, now % DEPTH, :, 3] = sight.hand_position
        gap_m = np.where(fresh, np.inf, self._nearest(worlds, now - 1, self.place_m)[1])
        is_near, self.is_at_hand[:] = gap_m < GRASP_M, gap_m < AT_HAND_M
        self._is_idle[:] = (self._is_idle | lag.touch & ~is_near[:, None]) & ~fresh[:, None]
        self.is_in_hand[:] = is_near & (lag.touch & ~self._is_idle).any(1)
        self._touched[worlds, (now - 1) % DEPTH] = self.is_in_hand
        self.hidden_s[:] = np.where(has_frame, hidden_s, self.hidden_s * ~fresh)
        self.place_m[has_frame | fresh] = seen_m[has_frame | fresh]
        steps = np.minimum(np.where(has_frame, lag.late, 1), now).clip(max=DEPTH - 1)
        for back in range(steps.max(), 0, -1):
            ids = np.flatnonzero((steps >= back) & self._touched[worlds, (now - back) % DEPTH])
            self._carry(ids, now[ids] - back)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that it remembers, in place."""
        return {f"reckoned {name}": array for name, array in vars(self).items()}

    def _nearest(
        self, ids: np.ndarray, moments: np.ndarray, place_m: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The hand that was nearer then, and its distance."""
        hands_m = self._hands[ids, moments % DEPTH, :, 3]
        distances_m = np.linalg.norm(hands_m - place_m[:, None], axis=2)
        return distances_m.argmin(1), distances_m.min(1)

    def _carry(self, ids: np.ndarray, moments: np.ndarray) -> None:
        """From those moments to the next."""
        place_m = self.place_m[ids]
        hand, gap_m = self._nearest(ids, moments, place_m)
        before, after = (self._hands[ids, (moments + step) % DEPTH, hand] for step in (0, 1))
        in_hand = (place_m - before[:, 3])[:, None] @ before[:, :3]
        carried_m = after[:, 3] + (in_hand * after[:, :3]).sum(2)
        self.place_m[ids] = np.where(gap_m[:, None] < GRASP_M, carried_m, place_m)
