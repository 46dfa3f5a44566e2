"""Rigid motion: twists in se(3), poses in SE(3), and the commands of a free eye.

A twist is a rotation vector followed by a linear velocity. A pose is a 4x4 matrix. Motion on a
table is the subgroup SE(2), whose twists have only their last rotation and first two speeds.
"""

import math

import numba
import numpy as np

kernel = numba.njit(cache=True, error_model="numpy")
portable = numba.njit(cache=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]
"""A kernel that also compiles for Warp, as `core/device.py` says. It counts no references."""

FIXATION_M = np.array([0.0, 0.0, 0.04])
ELEVATION_RAD = (math.radians(30), math.radians(55))
DISTANCE_M = (0.52, 0.64)


@kernel
def exp(twist: np.ndarray) -> np.ndarray:
    """The pose that a constant twist reaches in unit time."""
    x, y, z = twist[0], twist[1], twist[2]
    angle = max(1e-4, math.sqrt(x * x + y * y + z * z))
    first = math.sin(angle) / angle
    second = (1 - math.cos(angle)) / angle**2
    third = (1 - first) / angle**2
    cross = ((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0))
    pose = np.zeros((4, 4))
    pose[3, 3] = 1
    for i in range(3):
        for j in range(3):
            square = twist[i] * twist[j] - (i == j) * (x * x + y * y + z * z)
            pose[i, j] = (i == j) + first * cross[i][j] + second * square
            pose[i, 3] += ((i == j) + second * cross[i][j] + third * square) * twist[3 + j]
    return pose


def log(pose: np.ndarray) -> np.ndarray:
    """The twist whose `exp` is the pose, for turns of less than half a circle."""
    sine = (pose[[2, 0, 1], [1, 2, 0]] - pose[[1, 2, 0], [2, 0, 1]]) / 2
    angle = math.atan2(np.linalg.norm(sine), (np.trace(pose) - 2) / 2)
    rotation = sine / np.sinc(angle / math.pi)
    carried = np.array([exp(np.append(rotation, axis))[:3, 3] for axis in np.eye(3)])
    return np.append(rotation, np.linalg.solve(carried.T, pose[:3, 3]))


def upright(yaw_rad: float, shift_m: np.ndarray) -> np.ndarray:
    """A turn about the vertical, and then a shift."""
    pose = exp(np.array([0.0, 0.0, yaw_rad, 0.0, 0.0, 0.0]))
    pose[:3, 3] = shift_m
    return pose


def carry(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ pose[:3, :3].T + pose[:3, 3]


def steer(eye: np.ndarray, command: np.ndarray) -> np.ndarray:
    """Where a command in [-1, 1] takes an eye that orbits the middle of a table.

    Its parts are the turn round the table, of up to half a circle, and the wanted elevation and
    distance. Each becomes a twist.
    """
    right, back = eye[:3, 0], eye[:3, 2]
    turn = np.array([0, 0, math.pi * command[0], 0, 0, 0])
    axis = right * (math.asin(back[2]) - np.interp(command[1], (-1, 1), ELEVATION_RAD))
    rise = np.append(axis, np.cross(FIXATION_M, axis))
    distance_m = np.linalg.norm(eye[:3, 3] - FIXATION_M)
    retreat = np.append([0, 0, 0], back * (np.interp(command[2], (-1, 1), DISTANCE_M) - distance_m))
    return exp(turn) @ exp(rise) @ exp(retreat) @ eye
