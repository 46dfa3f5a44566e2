"""Pixels to groups: by depth and appearance first, then by motion.

Every point is carried into the support frame before anything is compared. That is what discounts
the eye's own motion: a still object keeps its place however the head turns.
"""

import math

import numpy as np

from morph_dist.core.motion import kernel
from morph_dist.core.protocols import CloseUps, Sight

# Columns of a point or a group. A group holds the means over its points.
X, Y, Z, RED, GREEN, CUED, EXTENT, PIXELS = range(8)
COLUMNS = 8
POINT_COLUMNS = 6
# What a pixel shows, where that is not a track's slot.
NOTHING, UNSEEN, UNTRACKED = -1, -2, -3

EVERYTHING = np.array([-1.0, -1.0, 1.0])
"""A cue from which every point stands out."""

MAX_GROUPS = 32
RANGE_M = 3.0
OWN_BODY_M = 0.002
SAME_LOOK = 0.05
"""Chromaticities nearer than this are alike."""
SURFACE_PIXELS = 3.0
"""Neighbouring pixels are one surface if their points are within this many pixel widths."""
FRAGMENT_GAP_M = 0.04
"""Alike fragments this near are one object, seen by two eyes or cut in two by a finger."""
TOUCH_M = 0.02
"""Fragments of any colours are one object if two of their points are this near."""


@kernel
def distance(a: np.ndarray, b: np.ndarray) -> float:
    return math.sqrt((a[X] - b[X]) ** 2 + (a[Y] - b[Y]) ** 2 + (a[Z] - b[Z]) ** 2)


@kernel
def contrast(a: np.ndarray, b: np.ndarray) -> float:
    """Distance in chromaticity, which shading does not change."""
    return math.sqrt((a[RED] - b[RED]) ** 2 + (a[GREEN] - b[GREEN]) ** 2)


@kernel
def segment(
    rgb: np.ndarray,
    depth_m: np.ndarray,
    own_depth_m: np.ndarray,
    position: np.ndarray,
    rotation: np.ndarray,
    tan_half_fov: float,
    floor_m: float,
    cue: np.ndarray,
    points: np.ndarray,
    labels: np.ndarray,
    point_at: np.ndarray,
) -> int:
    """Fill `points`, `labels` and `point_at` from one world's eyes. Gives the number of points.

    The body, the floor and far things give no points. Each connected surface gets its own label.
    `cue` is a chromaticity, and whether the CUED points are those that have it or those that stand
    out from it. They never join the others.
    """
    eyes, size, _ = depth_m.shape
    pitch = 2 * tan_half_fov / size
    middle = (size - 1) / 2
    count = 0
    for eye in range(eyes):
        axes = rotation[eye]
        for row in range(size):
            for column in range(size):
                depth = depth_m[eye, row, column]
                is_body = own_depth_m[eye, row, column] - OWN_BODY_M <= depth < RANGE_M
                point_at[eye, row, column] = UNSEEN if is_body else NOTHING
                if is_body or not depth < RANGE_M:
                    continue
                right, up = (column - middle) * pitch, (middle - row) * pitch
                rise = axes[Z, 0] * right + axes[Z, 1] * up - axes[Z, 2]
                if position[eye, Z] + depth * rise < floor_m:
                    continue
                for axis in range(3):
                    ray = axes[axis, 0] * right + axes[axis, 1] * up - axes[axis, 2]
                    points[count, axis] = position[eye, axis] + depth * ray
                red, green = float(rgb[eye, row, column, 0]), float(rgb[eye, row, column, 1])
                total = red + green + rgb[eye, row, column, 2] + 1e-6
                points[count, RED] = red / total
                points[count, GREEN] = green / total
                unlike = (red / total - cue[0]) ** 2 + (green / total - cue[1]) ** 2
                points[count, CUED] = (unlike < SAME_LOOK**2) != (cue[2] > 0)
                point_at[eye, row, column] = labels[count] = count
                left = point_at[eye, row, column - 1] if column else NOTHING
                above = point_at[eye, row - 1, column] if row else NOTHING
                for other in (left, above):
                    if other < 0 or points[count, CUED] != points[other, CUED]:
                        continue
                    # Rows are not sliced out here, since that costs more than all the arithmetic.
                    square = 0.0
                    for axis in range(3):
                        square += (points[count, axis] - points[other, axis]) ** 2
                    is_joined = labels[count] == labels[other]
                    if not is_joined and square < (SURFACE_PIXELS * pitch * depth) ** 2:
                        _join(labels, count, other)
                count += 1
    for point in range(count):
        labels[point] = labels[labels[point]]
    return count


def points_of(
    pictures: Sight | CloseUps, at: int, floor_m: float, cue: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What `segment` finds in one world or close-up: points, labels and each pixel's point."""
    depth_m = pictures.depth_m[at]
    points, labels = np.empty((depth_m.size, POINT_COLUMNS)), np.empty(depth_m.size, np.int64)
    point_at = np.empty(depth_m.shape, np.int64)
    images = pictures.rgb[at], depth_m, pictures.own_depth_m[at]
    eyes = pictures.eye_position[at], pictures.eye_rotation[at], pictures.tan_half_fov
    count = segment(*images, *eyes, floor_m, cue, points, labels, point_at)
    return points[:count], labels[:count], point_at


@kernel
def _join(parents: np.ndarray, a: int, b: int) -> None:
    """Union-find in which a parent always precedes its children."""
    while parents[a] != a:
        a = parents[a]
    while parents[b] != b:
        b = parents[b]
    parents[max(a, b)] = min(a, b)


@kernel
def summarise(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Renumber `labels` from zero and return their groups. Points of no group are labelled -1."""
    groups = np.zeros((MAX_GROUPS, COLUMNS))
    number_of = np.full(len(labels) + 2 * MAX_GROUPS, -1)
    count = 0
    for point, label in enumerate(labels):
        if label < 0:
            continue
        if number_of[label] < 0 and count < MAX_GROUPS:
            number_of[label] = count
            count += 1
        labels[point] = group = number_of[label]
        if group < 0:
            continue
        for column in range(POINT_COLUMNS):
            groups[group, column] += points[point, column]
        for axis in range(3):
            groups[group, EXTENT] += points[point, axis] ** 2
        groups[group, PIXELS] += 1
    for group in range(count):
        for column in range(PIXELS):
            groups[group, column] /= groups[group, PIXELS]
        centre = groups[group, X] ** 2 + groups[group, Y] ** 2 + groups[group, Z] ** 2
        groups[group, EXTENT] = math.sqrt(max(0.0, groups[group, EXTENT] - centre))
    return groups[:count]


@kernel
def merge_fragments(points: np.ndarray, labels: np.ndarray) -> None:
    """Relabel as one the groups that touch, or that are alike and near."""
    groups = summarise(points, labels)
    parents = np.arange(len(groups))
    for a in range(len(groups)):
        for b in range(a):
            reach = groups[a, EXTENT] + groups[b, EXTENT] + FRAGMENT_GAP_M
            gap = distance(groups[a], groups[b])
            if groups[a, CUED] != groups[b, CUED] or gap > 2 * reach:
                continue
            if (groups[a, CUED] and gap < reach) or _touch(points, labels, a, b):
                _join(parents, a, b)
    for group in range(len(groups)):
        parents[group] = parents[parents[group]]
    for point, label in enumerate(labels):
        if label >= 0:
            labels[point] = parents[label]


@kernel
def _touch(points: np.ndarray, labels: np.ndarray, a: int, b: int) -> bool:
    others = np.flatnonzero(labels == b)
    low, high = np.full(3, math.inf), np.full(3, -math.inf)
    for other in others:
        for axis in range(3):
            low[axis] = min(low[axis], points[other, axis] - FRAGMENT_GAP_M)
            high[axis] = max(high[axis], points[other, axis] + FRAGMENT_GAP_M)
    for point, label in enumerate(labels):
        if label != a:
            continue
        is_near = True
        for axis in range(3):
            is_near &= low[axis] < points[point, axis] < high[axis]
        if not is_near:
            continue
        for other in others:
            gap = distance(points[point], points[other])
            is_alike = contrast(points[point], points[other]) < SAME_LOOK
            if gap < (FRAGMENT_GAP_M if is_alike else TOUCH_M):
                return True
    return False


@kernel
def split_between(
    points: np.ndarray, labels: np.ndarray, group: int, spare: int, a: np.ndarray, b: np.ndarray
) -> None:
    """Give the label `spare` to the points of `group` that are nearer to `b` than to `a`."""
    for point, label in enumerate(labels):
        if label == group and distance(points[point], b) < distance(points[point], a):
            labels[point] = spare
