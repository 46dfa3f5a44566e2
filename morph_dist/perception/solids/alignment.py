"""Orbit alignment in SE(3): the pose in which a surface best explains coloured points."""

from typing import NamedTuple

import numba
import numpy as np

from morph_dist.core.motion import exp, kernel

VOXEL_M = 0.005
SAMPLES = 64
COLOUR_M = 0.1
"""How far apart two points count as being, for each unit of chromaticity between them."""
TOLERANCE_M = 0.009
_STIFF, _LOOSE = 1e3, 0.05


class Fit(NamedTuple):
    pose: np.ndarray
    """From the surface's frame to the points'."""
    explained: float
    """The share of the points that are within the tolerance."""
    cost: float
    """The mean squared miss in tolerances, where none counts for more than one."""


def surface(points: np.ndarray) -> np.ndarray:
    """One point for each voxel, as float32 `[place and weighted chromaticity, point]`."""
    voxels = np.floor(points[:, :3] / VOXEL_M).astype(np.int64) @ (1, 1 << 20, 1 << 40)
    kept = points[np.unique(voxels, return_index=True)[1], :5]
    return np.ascontiguousarray((kept * (1, 1, 1, COLOUR_M, COLOUR_M)).T, np.float32)


def align(
    model: np.ndarray, points: np.ndarray, pose: np.ndarray, steps: int, may_tilt: bool = False
) -> Fit:
    """Iterated closest points from `pose`. With no `steps` it only measures."""
    places = np.linspace(0, len(points) - 1, min(len(points), SAMPLES)).astype(np.int64)
    damping = _LOOSE if may_tilt else _STIFF
    return Fit(*_align(model, points[places], np.ascontiguousarray(pose), steps, damping))


@numba.njit(cache=True, fastmath=True)
def _nearest(model: np.ndarray, query: np.ndarray, scratch: np.ndarray) -> tuple[int, float]:
    """Non-negative floats order as their bits do, so one integer minimum finds value and place."""
    x, y, z, red, green = query[0], query[1], query[2], query[3], query[4]
    for at in range(model.shape[1]):
        place = (model[0, at] - x) ** 2 + (model[1, at] - y) ** 2 + (model[2, at] - z) ** 2
        scratch[at] = place + (model[3, at] - red) ** 2 + (model[4, at] - green) ** 2
    bits = scratch.view(np.int32)
    least = np.int64(2**62)
    for at in range(len(bits)):
        least = min(least, np.int64(bits[at]) << 31 | at)
    return least & (2**31 - 1), scratch[least & (2**31 - 1)]


@kernel
def _align(
    model: np.ndarray, points: np.ndarray, pose: np.ndarray, steps: int, tilt_damping: float
) -> tuple[np.ndarray, float, float]:
    scratch, query = np.empty(model.shape[1], np.float32), np.empty(5, np.float32)
    matched, misses = np.empty((len(points), 3)), np.empty(len(points))
    for step in range(steps + 1):
        for index, point in enumerate(points):
            for axis in range(3):
                local = 0.0
                for other in range(3):
                    local += pose[other, axis] * (point[other] - pose[other, 3])
                query[axis] = local
            query[3], query[4] = COLOUR_M * point[3], COLOUR_M * point[4]
            at, square = _nearest(model, query, scratch)
            misses[index] = square / TOLERANCE_M**2
            for axis in range(3):
                matched[index, axis] = pose[axis, 3]
                for other in range(3):
                    matched[index, axis] += pose[axis, other] * model[other, at]
        if step == steps:
            break
        # Far points pull at first, and then less and less.
        scale = 0.5 + 4 * (1 - step / steps) ** 2
        twist = _correction(matched, points, 1 / (1 + misses / scale) ** 2, tilt_damping)
        pose = _product(exp(twist), pose)
    return pose, (misses < 1).mean(), np.minimum(misses, 1).mean()


@kernel
def _correction(
    matched: np.ndarray, points: np.ndarray, weights: np.ndarray, tilt_damping: float
) -> np.ndarray:
    """A Gauss-Newton twist about the matched points' centre, each axis of rotation on its own."""
    twist, centre = np.zeros(6), np.zeros(3)
    weights = weights / weights.sum()
    for index, weight in enumerate(weights):
        for axis in range(3):
            centre[axis] += weight * matched[index, axis]
            twist[3 + axis] += weight * (points[index, axis] - matched[index, axis])
    for axis in range(3):
        a, b = (axis + 1) % 3, (axis + 2) % 3
        torque, inertia = 0.0, 1e-12
        for index, weight in enumerate(weights):
            arm_a, arm_b = matched[index, a] - centre[a], matched[index, b] - centre[b]
            pull_a, pull_b = (
                points[index, a] - matched[index, a],
                points[index, b] - matched[index, b],
            )
            torque += weight * (arm_a * pull_b - arm_b * pull_a)
            inertia += weight * (arm_a**2 + arm_b**2)
        twist[axis] = torque / inertia / (1 + (tilt_damping if axis < 2 else 0))
    for axis in range(3):
        a, b = (axis + 1) % 3, (axis + 2) % 3
        twist[3 + axis] += centre[a] * twist[b] - centre[b] * twist[a]
    # Closest points understate a slide, so a longer stride converges sooner.
    return 1.5 * twist


@kernel
def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    product = np.zeros((4, 4))
    for i, j, k in np.ndindex(4, 4, 4):
        product[i, j] += a[i, k] * b[k, j]
    return product
