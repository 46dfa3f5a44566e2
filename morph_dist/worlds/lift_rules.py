"""Utility, endings and success of `lift`, as functions of the simulator's ground truth."""

from dataclasses import dataclass

import numpy as np

from morph_dist.core.spec import UtilityChannel

LIFT_M = 0.02
HOLD_S = 1.0
FULL_HEIGHT_M = 0.06
DROP_M = 0.1
FALLEN_HEIGHT_M = 0.5
FALLEN_COSINE = 0.6
AVERTED_COSINE = 0.5
WATCHING_COSINE = 0.9

UTILITY = (
    UtilityChannel("upright", 2.0, "rate"),
    UtilityChannel("near", 10.0, "rate"),
    UtilityChannel("close", 10.0, "rate"),
    UtilityChannel("grip", 10.0, "rate"),
    UtilityChannel("height", 30.0, "rate"),
    UtilityChannel("hold", 30.0, "rate"),
    UtilityChannel("steady", 10.0, "rate"),
    UtilityChannel("gaze", 10.0, "rate"),
    UtilityChannel("stand_contact", -2.0, "rate"),
    UtilityChannel("effort", -1.0, "rate"),
)


@dataclass(frozen=True)
class Truth:
    """The facts that the rules read, each `[world]`."""

    pelvis_height_m: np.ndarray
    pelvis_cosine: np.ndarray
    pelvis_speed_m_per_s: np.ndarray
    gaze_cosine: np.ndarray
    """Of the angle between the eyes' axis and the way to the ball."""
    hand_distance_m: np.ndarray
    """From the ball's centre to the nearer hand's grasp point."""
    rise_m: np.ndarray
    """Of the ball's centre above its resting height."""
    in_hand: np.ndarray
    """The ball touches a hand."""
    gripped: np.ndarray
    """The ball touches the thumb and an opposed finger of one hand."""
    ball_on_stand: np.ndarray
    body_on_stand: np.ndarray
    effort: np.ndarray
    """The mean square of the actuators' forces over their limits."""

    @property
    def holding(self) -> np.ndarray:
        clear = ~self.ball_on_stand & ~self.body_on_stand
        return self.gripped & clear & (self.rise_m >= LIFT_M)

    @property
    def fallen(self) -> np.ndarray:
        return (self.pelvis_height_m < FALLEN_HEIGHT_M) | (self.pelvis_cosine < FALLEN_COSINE)

    @property
    def terminal(self) -> np.ndarray:
        dropped = (self.rise_m < -DROP_M) & ~self.in_hand
        return self.fallen | dropped

    def readings(self) -> np.ndarray:
        """`[world, channel]`, in the order of UTILITY.

        Steadiness and gaze count only during a hold. Earned sooner, they make standing still worth
        more than the risk of leaning in.
        """
        watching = (self.gaze_cosine - AVERTED_COSINE) / (WATCHING_COSINE - AVERTED_COSINE)
        channels = [
            self.pelvis_cosine,
            1 - np.tanh(3 * self.hand_distance_m),
            1 - np.tanh(15 * self.hand_distance_m),
            self.gripped,
            self.gripped * self.rise_m / FULL_HEIGHT_M,
            self.holding,
            self.holding * (1 - np.tanh(3 * self.pelvis_speed_m_per_s)),
            self.holding * watching.clip(0, 1),
            self.body_on_stand,
            self.effort,
        ]
        return np.stack(channels, axis=1)


def hold_time(held_s: np.ndarray, truth: Truth, duration_s: float) -> np.ndarray:
    """Time since an unbroken hold was first seen, negative without one. It latches at HOLD_S."""
    extended = np.where(held_s < 0, 0.0, held_s + duration_s)
    return np.where(_long_enough(held_s), held_s, np.where(truth.holding, extended, -1.0))


def succeeded(held_s: np.ndarray, truth: Truth, at_time_limit: np.ndarray) -> np.ndarray:
    return at_time_limit & _long_enough(held_s) & truth.in_hand & ~truth.terminal


def _long_enough(held_s: np.ndarray) -> np.ndarray:
    return held_s >= HOLD_S - 1e-9
