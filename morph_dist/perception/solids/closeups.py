"""From the fovea's pictures to views of the thing that each one faces."""

import numpy as np

from morph_dist.core.protocols import CloseUps
from morph_dist.perception.grouping import CUED, UNTRACKED, points_of
from morph_dist.perception.solids import crops
from morph_dist.perception.solids.crops import Eye, View
from morph_dist.perception.solids.pursuit import view_of

FACED = [0]
"""The slots of the thing that a close-up faces."""


def eye_of(pictures: CloseUps, at: int, cue: np.ndarray) -> Eye:
    """The thing is the largest surface that the cue picks."""
    points, labels, point_at = points_of(pictures, at, -np.inf, cue)
    sizes = np.bincount(labels, points[:, CUED], minlength=1)
    slots = np.where((labels == sizes.argmax()) & (points[:, CUED] > 0), FACED[0], UNTRACKED)
    owners = point_at.astype(np.int8)
    owners[point_at >= 0] = slots
    return Eye.of(pictures, at, owners[0])


def faced_view(eye: Eye, moment: int = 0) -> View | None:
    return view_of(eye, crops.cloud(eye), FACED, moment)
