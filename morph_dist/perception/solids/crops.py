"""Crops: what a virtual eye sees that sits where the real one does and faces one thing.

A crop's frame is a 4x4 matrix. Its origin is the point that is faced, its first two axes reach
the crop's right and top edges there, and its third reaches the eye. A pose that moves a thing
moves its frames by one multiplication, which is why prediction is equivariant.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from morph_dist.core.motion import kernel
from morph_dist.core.protocols import CloseUps, Sight
from morph_dist.perception.grouping import UNSEEN

SIZE = 24
RED, GREEN, DEPTH, OWNER = range(4)
"""A crop's channels: chromaticity, depth and owner. Depth is how far a pixel lies before the
frame's origin, in widths of the crop, so a coarse view is allowed coarse errors. Brightness is left
out, since it changes when a thing turns under the light."""
SENSED = OWNER
COVERED, SWING = SENSED, SENSED + 1
"""A sketch's last channels: where it shows something, and the angle from which that was seen."""
OWN = -9
"""The OWNER of the thing's own pixels. Others have a track's slot, or one of grouping's codes."""
NORMAL = 5
"""A point's columns are its place, its chromaticity and, from here, its normal or zeros."""
LEAST_PIXELS = 8
MARGIN = 1.15
MOST_ZOOM = 1.25
"""Crop pixels to a sensor pixel."""
MOST_SWING_RAD = math.radians(55)
SKETCH_ANCHORS = 3
_SWING_PENALTY = 0.11
_MIDDLE = (SIZE - 1) / 2

Cloud = tuple[np.ndarray, np.ndarray]
"""Points in the support frame, and their slots."""


class Eye(NamedTuple):
    """One picture from one eye, with each pixel's owner."""

    rgb: np.ndarray
    depth_m: np.ndarray
    owners: np.ndarray
    pose: np.ndarray
    pitch: float
    """The angle that a pixel spans."""

    @staticmethod
    def of(sight: Sight | CloseUps, world: int, owners: np.ndarray) -> "Eye":
        """The first eye, with its `owners` `[row, column]`."""
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = sight.eye_rotation[world, 0], sight.eye_position[world, 0]
        pitch = 2 * sight.tan_half_fov / owners.shape[-1]
        return Eye(sight.rgb[world, 0], sight.depth_m[world, 0], owners, pose, pitch)


@dataclass(frozen=True)
class View:
    image: np.ndarray
    """float32 `[channel, row, column]`."""
    frame: np.ndarray
    """In the thing's own frame."""
    moment: int = 0

    @cached_property
    def viewpoint(self) -> np.ndarray:
        return direction(self.frame)

    @cached_property
    def points(self) -> np.ndarray:
        """The thing's pixels, `[point, column]`."""
        return _lift(self.image, self.frame)


def direction(frame: np.ndarray) -> np.ndarray:
    """Towards the eye."""
    return frame[:3, 2] / math.hypot(*frame[:3, 2])


@kernel
def face(points: np.ndarray, eye: np.ndarray, pitch: float) -> np.ndarray:
    """The upright frame that holds the points, as seen from the place `eye`."""
    frame = np.eye(4)
    for axis in range(3):
        frame[axis, 3] = points[:, axis].mean()
        frame[axis, 2] = eye[axis] - frame[axis, 3]
    x, y, z = frame[0, 2], frame[1, 2], frame[2, 2]
    level, distance = max(1e-9, math.hypot(x, y)), math.sqrt(x * x + y * y + z * z)
    right = (-y / level, x / level, 0.0)
    up = (-right[1] * z / distance, right[0] * z / distance, level / distance)
    half = SIZE / 2 * pitch * distance / MOST_ZOOM
    for point in points:
        for way in (right, up):
            offset = 0.0
            for axis in range(3):
                offset += way[axis] * (point[axis] - frame[axis, 3])
            half = max(half, MARGIN * abs(offset))
    for axis in range(3):
        frame[axis, 0], frame[axis, 1] = half * right[axis], half * up[axis]
    return frame


def cloud(eye: Eye) -> Cloud:
    """Every tracked pixel's place and chromaticity, and its slot."""
    rows, columns = np.nonzero(eye.owners >= 0)
    middle = (len(eye.owners) - 1) / 2
    slopes = [(columns - middle) * eye.pitch, (middle - rows) * eye.pitch, -np.ones(len(rows))]
    places = (np.array(slopes) * eye.depth_m[rows, columns]).T @ eye.pose[:3, :3].T
    rgb = eye.rgb[rows, columns]
    light = rgb.sum(1, keepdims=True) + 1e-6
    points = np.hstack([places + eye.pose[:3, 3], rgb[:, :2] / light])
    return points, eye.owners[rows, columns]


def cut(eye: Eye, frame: np.ndarray, slots: list[int]) -> np.ndarray:
    """The sensor's nearest pixels, for a frame given where the eye's pose is."""
    in_eye = np.linalg.solve(eye.pose, frame)
    image = _cut(eye.rgb, eye.depth_m, eye.owners, eye.pitch, in_eye)
    for slot in slots:
        image[OWNER][image[OWNER] == slot] = OWN
    return image


def sketch(anchors: list[View], viewpoints: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The group path: the anchors that were seen from nearest to `frame`, drawn into it."""
    image = np.zeros((SWING + 1, SIZE, SIZE), np.float32)
    swings = np.arccos((viewpoints @ direction(frame)).clip(-1, 1))
    nearness = np.full((SIZE, SIZE), -np.inf)
    for at in np.argsort(swings)[:SKETCH_ANCHORS].tolist():
        if swings[at] < MOST_SWING_RAD:
            _splat(anchors[at].points, anchors[at].frame, swings[at], frame, image, nearness)
    return image


@kernel
def _length(frame: np.ndarray, axis: int) -> float:
    return math.sqrt(frame[0, axis] ** 2 + frame[1, axis] ** 2 + frame[2, axis] ** 2)


@kernel
def _cut(
    rgb: np.ndarray, depth_m: np.ndarray, owners: np.ndarray, pitch: float, frame: np.ndarray
) -> np.ndarray:
    image = np.zeros((OWNER + 1, SIZE, SIZE), np.float32)
    middle = (len(owners) - 1) / 2
    distance = _length(frame, 2)
    for row in range(SIZE):
        for column in range(SIZE):
            right, up = (column - _MIDDLE) * 2 / SIZE, (_MIDDLE - row) * 2 / SIZE
            x = frame[0, 3] + right * frame[0, 0] + up * frame[0, 1]
            y = frame[1, 3] + right * frame[1, 0] + up * frame[1, 1]
            ahead = -(frame[2, 3] + right * frame[2, 0] + up * frame[2, 1])
            image[OWNER, row, column] = UNSEEN
            if not pitch * middle * ahead > max(abs(x), abs(y)):
                continue
            at = round(middle - y / ahead / pitch), round(middle + x / ahead / pitch)
            image[OWNER, row, column] = owners[at]
            light = float(rgb[at][0]) + rgb[at][1] + rgb[at][2] + 1e-6
            image[RED, row, column] = rgb[at][0] / light
            image[GREEN, row, column] = rgb[at][1] / light
            along = min(2.0, depth_m[at] / ahead)
            image[DEPTH, row, column] = (1 - along) * distance / (2 * _length(frame, 0))
    return image


@kernel
def _lift(image: np.ndarray, frame: np.ndarray) -> np.ndarray:
    points = np.zeros((SIZE, SIZE, NORMAL + 3))
    distance = _length(frame, 2)
    for row in range(SIZE):
        for column in range(SIZE):
            if image[OWNER, row, column] != OWN:
                continue
            back = image[DEPTH, row, column] * 2 * _length(frame, 0) / distance
            right = (column - _MIDDLE) * 2 / SIZE * (1 - back)
            up = (_MIDDLE - row) * 2 / SIZE * (1 - back)
            for axis in range(3):
                offset = right * frame[axis, 0] + up * frame[axis, 1] + back * frame[axis, 2]
                points[row, column, axis] = frame[axis, 3] + offset
            points[row, column, 3:NORMAL] = image[:DEPTH, row, column]
    for row in range(1, SIZE - 1):
        for column in range(1, SIZE - 1):
            above, below = points[row - 1, column], points[row + 1, column]
            before, after = points[row, column - 1], points[row, column + 1]
            normal, square = points[row, column, NORMAL:], 1e-30
            for axis in range(3):
                a, b = (axis + 1) % 3, (axis + 2) % 3
                normal[axis] = (after[a] - before[a]) * (above[b] - below[b])
                normal[axis] -= (after[b] - before[b]) * (above[a] - below[a])
                square += normal[axis] ** 2
            # A steep patch spans a step in depth, or reaches a pixel that is not the thing's.
            is_smooth = square < (3 * (4 * _length(frame, 0) / SIZE) ** 2) ** 2
            normal *= is_smooth / math.sqrt(square)
    return points.reshape(SIZE * SIZE, -1)[image[OWNER].ravel() == OWN]


@kernel
def _splat(
    points: np.ndarray,
    source: np.ndarray,
    swing: float,
    frame: np.ndarray,
    image: np.ndarray,
    nearness: np.ndarray,
) -> None:
    """Where surfaces coincide, the one that was seen from nearer to here wins."""
    half, distance = _length(frame, 0), _length(frame, 2)
    reach = max(0.5, 0.6 * _length(source, 0) / half)
    for point in points:
        right = up = back = 0.0
        for axis in range(3):
            offset = point[axis] - frame[axis, 3]
            right += offset * frame[axis, 0] / half**2
            up += offset * frame[axis, 1] / half**2
            back += offset * frame[axis, 2] / distance**2
        if back > 0.9:
            continue
        x, y = _MIDDLE + right / (1 - back) * SIZE / 2, _MIDDLE - up / (1 - back) * SIZE / 2
        depth = back * distance / (2 * half)
        near = depth - _SWING_PENALTY * swing
        for row in range(max(0, math.ceil(y - reach)), min(SIZE, math.floor(y + reach) + 1)):
            for column in range(max(0, math.ceil(x - reach)), min(SIZE, math.floor(x + reach) + 1)):
                if near > nearness[row, column]:
                    nearness[row, column] = near
                    for channel in range(DEPTH):
                        image[channel, row, column] = point[3 + channel]
                    image[DEPTH, row, column] = depth
                    image[COVERED, row, column] = 1
                    image[SWING, row, column] = swing
