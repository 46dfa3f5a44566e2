"""Pixels to groups: by depth and appearance first, then by motion.

Every point is carried into the support frame before anything is compared. That is what discounts
the eye's own motion: a still object keeps its place however the head turns.
"""

import math
from typing import NamedTuple

import numpy as np

from morph_dist.core.motion import portable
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


@portable
def distance(a: np.ndarray, b: np.ndarray) -> float:
    return math.sqrt((a[X] - b[X]) ** 2 + (a[Y] - b[Y]) ** 2 + (a[Z] - b[Z]) ** 2)


@portable
def contrast(a: np.ndarray, b: np.ndarray) -> float:
    """Distance in chromaticity, which shading does not change."""
    return math.sqrt((a[RED] - b[RED]) ** 2 + (a[GREEN] - b[GREEN]) ** 2)


class Cloud(NamedTuple):
    """Room for the points of one world's frame, and for their groups."""

    points: np.ndarray
    labels: np.ndarray
    point_at: np.ndarray
    """Each pixel's point, `[eye, row, column]`."""
    groups: np.ndarray
    parents: np.ndarray
    spare: np.ndarray

    @staticmethod
    def empty(frame: tuple[int, ...]) -> "Cloud":
        pixels = math.prod(frame)
        return Cloud(
            np.empty((pixels, POINT_COLUMNS)),
            np.empty(pixels, np.int64),
            np.empty(frame, np.int64),
            np.empty((MAX_GROUPS, COLUMNS)),
            np.empty(MAX_GROUPS, np.int64),
            np.empty(pixels + 2 * MAX_GROUPS, np.int64),
        )


@portable
def _join(parents: np.ndarray, a: int, b: int) -> None:
    """Union-find in which a parent always precedes its children."""
    while parents[a] != a:
        a = parents[a]
    while parents[b] != b:
        b = parents[b]
    parents[max(a, b)] = min(a, b)


@portable
def _square_gap(points: np.ndarray, a: int, b: int) -> float:
    """Rows are not sliced out here, since that costs more than all the arithmetic."""
    x, y = points[a, X] - points[b, X], points[a, Y] - points[b, Y]
    return x**2 + y**2 + (points[a, Z] - points[b, Z]) ** 2


@portable
def segment(
    rgb: np.ndarray,
    depth_m: np.ndarray,
    own_depth_m: np.ndarray,
    position: np.ndarray,
    rotation: np.ndarray,
    tan_half_fov: float,
    floor_m: float,
    cue: np.ndarray,
    cloud: Cloud,
) -> int:
    """Fill the cloud's points, labels and `point_at` from one world's eyes. Gives their number.

    The body, the floor and far things give no points. Each connected surface gets its own label.
    `cue` is a chromaticity, and whether the CUED points are those that have it or those that stand
    out from it. They never join the others.
    """
    points, labels, point_at = cloud.points, cloud.labels, cloud.point_at
    size = depth_m.shape[1]
    pitch = 2.0 * tan_half_fov / float(size)
    middle = float(size - 1) / 2.0
    count = 0
    for eye in range(depth_m.shape[0]):
        axes = rotation[eye]
        for row in range(size):
            for column in range(size):
                depth = depth_m[eye, row, column]
                is_body = own_depth_m[eye, row, column] - OWN_BODY_M <= depth < RANGE_M
                point_at[eye, row, column] = UNSEEN if is_body else NOTHING
                if is_body or not depth < RANGE_M:
                    continue
                right, up = (float(column) - middle) * pitch, (middle - float(row)) * pitch
                rise = axes[Z, 0] * right + axes[Z, 1] * up - axes[Z, 2]
                if position[eye, Z] + depth * rise < floor_m:
                    continue
                for axis in range(3):
                    ray = axes[axis, 0] * right + axes[axis, 1] * up - axes[axis, 2]
                    points[count, axis] = position[eye, axis] + depth * ray
                red, green = float(rgb[eye, row, column, 0]), float(rgb[eye, row, column, 1])
                total = red + green + float(rgb[eye, row, column, 2]) + 1e-6
                points[count, RED] = red / total
                points[count, GREEN] = green / total
                unlike = (red / total - cue[0]) ** 2 + (green / total - cue[1]) ** 2
                is_cued = (unlike < SAME_LOOK**2) != (cue[2] > 0.0)
                points[count, CUED] = 1.0 if is_cued else 0.0
                point_at[eye, row, column] = count
                labels[count] = count
                # The pixel to the left, and then the one above.
                for above in range(2):
                    if row < above or column < 1 - above:
                        continue
                    other = point_at[eye, row - above, column - 1 + above]
                    if other < 0:
                        continue
                    if points[count, CUED] != points[other, CUED] or labels[count] == labels[other]:
                        continue
                    if _square_gap(points, count, other) < (SURFACE_PIXELS * pitch * depth) ** 2:
                        _join(labels, count, other)
                count += 1
    for point in range(count):
        labels[point] = labels[labels[point]]
    return count


def points_of(
    pictures: Sight | CloseUps, at: int, floor_m: float, cue: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What `segment` finds in one world or close-up: points, labels and each pixel's point."""
    images = pictures.rgb[at], pictures.depth_m[at], pictures.own_depth_m[at]
    eyes = pictures.eye_position[at], pictures.eye_rotation[at], pictures.tan_half_fov
    cloud = Cloud.empty(images[1].shape)
    count = segment(*images, *eyes, floor_m, cue, cloud)
    return cloud.points[:count], cloud.labels[:count], cloud.point_at


@portable
def summarise(cloud: Cloud, count: int) -> int:
    """Renumber the labels from zero, and fill and count the groups. Stray points get -1."""
    points, labels, groups, number_of = cloud.points, cloud.labels, cloud.groups, cloud.spare
    for label in range(count + 2 * MAX_GROUPS):
        number_of[label] = -1
    # Room is kept for one cued group, so that clutter cannot hide what is sought.
    found, kept = 0, 0
    for point in range(count):
        if labels[point] >= 0 and points[point, CUED] > 0.0:
            kept = 1
            break
    for point in range(count):
        label = labels[point]
        if label < 0:
            continue
        if points[point, CUED] > 0.0:
            kept = 0
        if number_of[label] < 0 and found + kept < MAX_GROUPS:
            number_of[label] = found
            for column in range(COLUMNS):
                groups[found, column] = 0.0
            found += 1
        group = number_of[label]
        labels[point] = group
        if group < 0:
            continue
        for column in range(POINT_COLUMNS):
            groups[group, column] += points[point, column]
        for axis in range(3):
            groups[group, EXTENT] += points[point, axis] ** 2
        groups[group, PIXELS] += 1.0
    for group in range(found):
        for column in range(PIXELS):
            groups[group, column] /= groups[group, PIXELS]
        centre = groups[group, X] ** 2 + groups[group, Y] ** 2 + groups[group, Z] ** 2
        groups[group, EXTENT] = math.sqrt(max(0.0, groups[group, EXTENT] - centre))
    return found


@portable
def _touch(cloud: Cloud, count: int, a: int, b: int) -> bool:
    points, labels, others = cloud.points, cloud.labels, cloud.spare
    low, high = (math.inf, math.inf, math.inf), (-math.inf, -math.inf, -math.inf)
    found = 0
    for point in range(count):
        if labels[point] == b:
            others[found] = point
            found += 1
            x, y, z = points[point, X], points[point, Y], points[point, Z]
            low = (min(low[X], x), min(low[Y], y), min(low[Z], z))
            high = (max(high[X], x), max(high[Y], y), max(high[Z], z))
    for point in range(count):
        if labels[point] != a:
            continue
        near_axes = 0
        for axis in range(3):
            place = points[point, axis]
            near_axes += int(low[axis] - FRAGMENT_GAP_M < place < high[axis] + FRAGMENT_GAP_M)
        if near_axes < 3:
            continue
        for index in range(found):
            gap = math.sqrt(_square_gap(points, point, others[index]))
            if gap >= FRAGMENT_GAP_M:
                continue
            if gap < TOUCH_M or contrast(points[point], points[others[index]]) < SAME_LOOK:
                return True
    return False


@portable
def merge_fragments(cloud: Cloud, count: int) -> None:
    """Relabel as one the groups that touch, or that are alike and near."""
    labels, groups, parents = cloud.labels, cloud.groups, cloud.parents
    found = summarise(cloud, count)
    for a in range(found):
        parents[a] = a
        for b in range(a):
            reach = groups[a, EXTENT] + groups[b, EXTENT] + FRAGMENT_GAP_M
            gap = distance(groups[a], groups[b])
            if groups[a, CUED] != groups[b, CUED] or gap > 2.0 * reach:
                continue
            if (groups[a, CUED] > 0.0 and gap < reach) or _touch(cloud, count, a, b):
                _join(parents, a, b)
    for group in range(found):
        parents[group] = parents[parents[group]]
    for point in range(count):
        if labels[point] >= 0:
            labels[point] = parents[labels[point]]


@portable
def split_between(
    cloud: Cloud, count: int, group: int, spare: int, a: np.ndarray, b: np.ndarray
) -> None:
    """Give the label `spare` to the points of `group` that are nearer to `b` than to `a`."""
    points, labels = cloud.points, cloud.labels
    for point in range(count):
        if labels[point] == group and distance(points[point], b) < distance(points[point], a):
            labels[point] = spare
