"""From a desired relation to a correction of the action, through the world model's Jacobian."""

from typing import NamedTuple

import numpy as np

from morph_dist.control.planning.imagination import Imagination, Situation


class Sensitivity(NamedTuple):
    """Outputs are the relation channels at the horizon, and then the future's worth."""

    outcome: np.ndarray
    """Without a correction, `[world, output]`."""
    jacobian: np.ndarray
    """`[world, output, actuator]`."""


def correction(
    jacobian: np.ndarray, discrepancy: np.ndarray, weights: np.ndarray, ridge: float
) -> np.ndarray:
    """(B' L B + R)^-1 B' L d, `[world, actuator]`. An output whose d is NaN counts for nothing."""
    weighted = jacobian.transpose(0, 2, 1) * (weights * np.isfinite(discrepancy))[:, None]
    normal = weighted @ jacobian + ridge * np.eye(jacobian.shape[2])
    return np.linalg.solve(normal, weighted @ np.nan_to_num(discrepancy)[..., None])[..., 0]


def probe(
    imagination: Imagination,
    situation: Situation,
    channels: np.ndarray,
    profile: np.ndarray,
    step: float,
    held: np.ndarray | None = None,
) -> Sensitivity:
    """The Jacobian's product with each actuator's direction, by a finite `step` along it.

    The action is the policy's noise, which lasts as `profile` `[time]` says. Or, where requests are
    `held` `[world, actuator]`, it is added to those. The likelier contact is taken at each step.
    """
    worlds, actuators = situation.filter_state.shape
    directions = step * np.eye(actuators + 1, actuators, -1)[:, None] * profile[:, None]
    base = np.zeros((worlds, actuators)) if held is None else held
    contacts = len(imagination.networks.model.touch)
    futures = imagination.futures(
        situation,
        motor_noise=base[:, None, None] + directions,
        contact_noise=np.zeros((worlds, len(profile), contacts)),
        channels=channels,
        is_open=held is not None,
    )
    worth = futures.utility_sum + futures.terminal_value
    worth /= float(imagination.networks.normaliser.utility_unit)
    outputs = np.dstack([futures.channels[:, :, -1], worth])
    jacobian = (outputs[:, 1:] - outputs[:, :1]).transpose(0, 2, 1) / step
    return Sensitivity(outputs[:, 0], jacobian)
