"""Sensitivity control by itself: keep a hand at a place relative to the target."""

import numpy as np

from morph_dist.control.planning import sensitivity
from morph_dist.control.planning.factors import HANDS, Factors
from morph_dist.control.planning.imagination import Imagination, Situation
from morph_dist.core.errors import MorphError

PROBE_STEPS = 4
PROBE_REQUEST = 0.3
RIDGE = 3.0
WEIGHTS = {"hand_object": 1.0, "body_support": 0.1}
INTEGRAL_GAIN = 0.5
DERIVATIVE_GAIN_S = 0.2
MOST_DISCREPANCY = 0.5
"""In deviations. A far place is neared by strides over which the Jacobian holds."""


class Reach:
    """Its owner shows `factors` every observation."""

    def __init__(
        self, imagination: Imagination, worlds: int, frame: np.ndarray | None = None
    ) -> None:
        """A `frame` gives each hand's channels, and the body's, other coordinates."""
        self.factors = Factors(imagination.networks, worlds)
        self._imagination = imagination
        self._frame = np.eye(self.factors.layout.steered.sum()) if frame is None else frame

    def aim(self, hand: str, offset_m: np.ndarray) -> None:
        """Desire the hand at `offset_m` from the target, and the body to stay as it stands."""
        factors, normaliser = self.factors, self._imagination.networks.normaliser
        layout = factors.layout
        if not layout.factors.keys() >= WEIGHTS.keys():
            raise MorphError("This task has no humanoid with eyes, so there is no hand to move.")
        if hand not in HANDS:
            raise MorphError(f"Unknown hand {hand!r}. Give {' or '.join(HANDS)}.")
        places = np.arange(len(layout.channels))
        axes = places[layout.factors["hand_object"]].reshape(len(HANDS), 3)[HANDS.index(hand)]
        channels, support = layout.channels[axes], layout.factors["body_support"]
        mean, deviation = normaliser.mean.numpy()[channels], normaliser.deviation.numpy()[channels]
        desired = np.full_like(factors.relation, np.nan)
        desired[:, support] = factors.relation[:, support]
        desired[:, axes] = (-offset_m - mean) / deviation
        factors.desire(np.arange(len(desired)), desired)

    def release(self) -> np.ndarray:
        """Desire nothing more. Gives the hand's distance from its place, in metres, `[world]`."""
        factors, hands = self.factors, self.factors.layout.factors["hand_object"]
        deviation = self._imagination.networks.normaliser.deviation.numpy()
        gap_m = factors.discrepancy[:, hands] * deviation[factors.layout.channels[hands]]
        factors.desire(np.arange(len(gap_m)), np.full_like(factors.relation, np.nan))
        return np.linalg.norm(gap_m, axis=1)

    def steer(self, situation: Situation) -> np.ndarray:
        """Requests `[world, actuator]`: the last commands, corrected towards what is desired.

        The discrepancy is measured, not predicted, so a bias in the model leaves no lasting error.
        """
        factors, layout, held = self.factors, self.factors.layout, situation.filter_state
        steered = layout.steered
        channels, profile = layout.channels[steered], np.ones(PROBE_STEPS)
        found = sensitivity.probe(
            self._imagination, situation, channels, profile, PROBE_REQUEST, held
        )
        wanted = factors.discrepancy + INTEGRAL_GAIN * factors.persistent_discrepancy
        wanted += DERIVATIVE_GAIN_S * factors.progress
        stride = wanted[:, steered].clip(-MOST_DISCREPANCY, MOST_DISCREPANCY) @ self._frame.T
        stride[np.isnan(factors.targets()[:, steered])] = np.nan
        jacobian = self._frame @ found.jacobian[:, :-1]
        change = sensitivity.correction(jacobian, stride, layout.spread(WEIGHTS)[steered], RIDGE)
        return (held + change).clip(-1, 1).astype(np.float32)
