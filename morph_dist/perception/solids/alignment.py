"""Orbit alignment in SE(3): the pose in which a surface best explains coloured points."""

from typing import NamedTuple

import numba
import numpy as np

from morph_dist.core.motion import exp, kernel
from morph_dist.perception.solids.crops import NORMAL

SAMPLES = 96
COLOUR = 20.0
"""How many grains apart two points count as being, for each unit of chromaticity between them."""
TOLERANCE = 1.8
"""In grains."""
_SLIDE = 0.02
_RELUCTANCE = 5.0
"""To turn. It keeps a thing of a few pixels from spinning on their noise."""


class Fit(NamedTuple):
    pose: np.ndarray
    """From the surface's frame to the points'."""
    explained: float
    """The share of the points that are within the tolerance."""
    cost: float
    """The mean squared miss in tolerances, where none counts for more than one."""


class Surface(NamedTuple):
    points: np.ndarray
    """float32 `[place and weighted chromaticity, point]`, one for each voxel."""
    grain_m: float
    """How far apart its points were sampled."""


def surface(points: np.ndarray, grain_m: float) -> Surface:
    voxels = np.floor(points[:, :3] / grain_m).astype(np.int64) @ (1, 1 << 20, 1 << 40)
    kept = points[np.unique(voxels, return_index=True)[1], :5]
    kept[:, 3:] *= COLOUR * grain_m
    return Surface(np.ascontiguousarray(kept.T, np.float32), grain_m)


def align(
    model: Surface, points: np.ndarray, pose: np.ndarray, steps: int, may_tilt: bool = False
) -> Fit:
    """Iterated closest points from `pose`. With no `steps` it measures, and needs no normals."""
    places = np.linspace(0, len(points) - 1, min(len(points), SAMPLES)).astype(np.int64)
    return Fit(*_align(*model, points[places], np.ascontiguousarray(pose), steps, may_tilt))


@numba.njit(cache=True, fastmath=True)
def _nearest(model: np.ndarray, query: np.ndarray, scratch: np.ndarray) -> tuple[int, float, float]:
    """The nearest point and its squared distance, and the least that ignores colour.

    Floats that are not negative order as their bits do, and integer minima vectorise.
    """
    x, y, z, red, green = query[0], query[1], query[2], query[3], query[4]
    plain, coloured = scratch[0], scratch[1]
    for at in range(len(plain)):
        plain[at] = (model[0, at] - x) ** 2 + (model[1, at] - y) ** 2 + (model[2, at] - z) ** 2
    for at in range(len(plain)):
        coloured[at] = plain[at] + (model[3, at] - red) ** 2 + (model[4, at] - green) ** 2
    plain_bits, coloured_bits = plain.view(np.int32), coloured.view(np.int32)
    first = second = np.int64(2**62)
    for at in range(len(plain)):
        first = min(first, np.int64(coloured_bits[at]) << 31 | at)
        second = min(second, np.int64(plain_bits[at]) << 31 | at)
    place = 2**31 - 1
    return int(first & place), coloured[first & place], plain[second & place]


@kernel
def _align(
    model: np.ndarray,
    grain_m: float,
    points: np.ndarray,
    pose: np.ndarray,
    steps: int,
    may_tilt: bool,
) -> tuple[np.ndarray, float, float]:
    """Gauss-Newton on the distance along each point's normal.

    A match pulls along the surface as well if colour chose it, for then it marks an edge. Other
    matches pull that way only weakly: they may be surface that the model has never seen.
    """
    scratch, query = np.empty((2, model.shape[1]), np.float32), np.empty(5, np.float32)
    centre = np.array([points[:, 0].mean(), points[:, 1].mean(), points[:, 2].mean()])
    misses, arm, pull, axes = np.empty(len(points)), np.empty(3), np.empty(3), np.eye(3)
    is_done = steps == 0
    for step in range(steps + 1):
        system = np.zeros((6, 7))
        # Far points pull at first, and then less and less.
        scale = 0.5 + 4 / (1 + step) ** 2
        for index, point in enumerate(points):
            query[:3] = 0
            for axis, other in np.ndindex(3, 3):
                query[axis] += pose[other, axis] * (point[other] - pose[other, 3])
            query[3], query[4] = COLOUR * grain_m * point[3], COLOUR * grain_m * point[4]
            at, square, plain = _nearest(model, query, scratch)
            misses[index] = square / (TOLERANCE * grain_m) ** 2
            if is_done:
                continue
            for axis in range(3):
                matched = pose[axis, 3]
                for other in range(3):
                    matched += pose[axis, other] * model[other, at]
                arm[axis], pull[axis] = matched - centre[axis], point[axis] - matched
            weight = 1 / (1 + misses[index] / scale) ** 2
            is_edge = plain < grain_m**2 and square > plain + (grain_m / 4) ** 2
            _constrain(system, arm, pull, point[NORMAL:], weight)
            for way in axes:
                _constrain(system, arm, pull, way, weight * (1.0 if is_edge else _SLIDE))
        if is_done:
            break
        for axis in range(3):
            system[axis, axis] += _RELUCTANCE * grain_m**2 if may_tilt or axis == 2 else 1e9
            system[3 + axis, 3 + axis] += 1e-9
        twist = np.linalg.solve(system[:, :6].copy(), system[:, 6].copy())
        is_done = step == steps - 1 or np.abs(twist[:3]).max() + 30 * np.abs(twist[3:]).max() < 0.01
        motion = exp(twist)
        for axis in range(3):
            motion[axis, 3] += centre[axis] - (motion[axis, :3] * centre).sum()
        pose = motion @ pose
    return pose, (misses < 1).mean(), np.minimum(misses, 1).mean()


@kernel
def _constrain(
    system: np.ndarray, arm: np.ndarray, pull: np.ndarray, way: np.ndarray, weight: float
) -> None:
    """Add to the normal equations that a twist should move `arm` by `pull`, along `way`."""
    row = (
        arm[1] * way[2] - arm[2] * way[1],
        arm[2] * way[0] - arm[0] * way[2],
        arm[0] * way[1] - arm[1] * way[0],
        way[0],
        way[1],
        way[2],
        pull[0] * way[0] + pull[1] * way[1] + pull[2] * way[2],
    )
    for i in range(6):
        for j in range(7):
            system[i, j] += weight * row[i] * row[j]
