"""Where a ray meets a mesh or a height field, found through a tree of bounding boxes.

A tree is balanced, so it needs no links: the children of node n are 2n and 2n + 1, the root is 1,
and the second half of the nodes are the leaves, in the order of their triangles.
"""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from morph_dist.core.motion import portable
from morph_dist.worlds.shapes import MISS, Vector, add, dot

LEAF_TRIANGLES = 4
_SEAM = 1e-5
"""Triangles overlap by this share, so that rounding lets no ray through a shared edge."""
_LEAST_STEP = 1e-30


class Meshes(NamedTuple):
    """The trees of a model, end to end. Geoms with the same mesh share one."""

    trees: np.ndarray
    """For each geom, its tree's node 0, its first triangle and its number of leaves."""
    boxes: np.ndarray
    """`[node, 6]`, the low corner and then the high one."""
    triangles: np.ndarray
    """`[triangle, 9]`, anticlockwise as seen from outside."""


NO_MESHES = Meshes(
    np.zeros((1, 3), np.int32), np.zeros((1, 6), np.float32), np.zeros((1, 9), np.float32)
)


def meshes_of(model: mujoco.MjModel, geoms: np.ndarray) -> Meshes:
    """Trees for these `geoms`, each of which is a mesh, a distance field or a height field."""
    trees = np.zeros((max(1, model.ngeom), 3), np.int32)
    boxes, triangles = [NO_MESHES.boxes], [NO_MESHES.triangles]
    built: dict[tuple[bool, int], tuple[int, int, int]] = {}
    for geom in geoms:
        is_terrain = bool(model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_HFIELD)
        asset = is_terrain, int(model.geom_dataid[geom])
        if asset not in built:
            tree, ordered = _build((_terrain if is_terrain else _mesh)(model, asset[1]))
            built[asset] = sum(map(len, boxes)), sum(map(len, triangles)), len(tree) // 2
            boxes.append(tree)
            triangles.append(ordered)
        trees[geom] = built[asset]
    return Meshes(trees, np.concatenate(boxes), np.concatenate(triangles))


def _mesh(model: mujoco.MjModel, mesh: int) -> np.ndarray:
    """`[triangle, corner, axis]`."""
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    return model.mesh_vert[model.mesh_vertadr[mesh] + faces]


def _terrain(model: mujoco.MjModel, field: int) -> np.ndarray:
    """A height field's top, without the sides of its base."""
    rows, columns = model.hfield_nrow[field], model.hfield_ncol[field]
    heights = model.hfield_data[model.hfield_adr[field] :][: rows * columns].reshape(rows, columns)
    x, y = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(-1, 1, rows))
    grid = np.stack([x, y, heights], 2) * model.hfield_size[field, :3]
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.stack([a, b, c, a, c, d], 2).reshape(-1, 3, 3).astype(np.float32)


def _build(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Halve all the nodes of a level at once, each across its longest side."""
    levels = max(0, math.ceil(math.log2(len(triangles) / LEAF_TRIANGLES)))
    # Triangles are repeated evenly to fill the leaves.
    order = np.arange(LEAF_TRIANGLES << levels) * len(triangles) // (LEAF_TRIANGLES << levels)
    centres = np.ascontiguousarray(triangles.mean(1).T)
    for level in range(levels):
        nodes = order.reshape(1 << level, -1)
        places = centres.take(nodes, axis=1)
        along = places[np.ptp(places, axis=2).argmax(0), np.arange(len(nodes))]
        order = np.take_along_axis(nodes, along.argpartition(nodes.shape[1] // 2), 1).ravel()
    corners = triangles[order].reshape(1 << levels, -1, 3)
    boxes = np.zeros((2 << levels, 6), np.float32)
    boxes[1 << levels :] = np.hstack([corners.min(1), corners.max(1)])
    for level in reversed(range(levels)):
        pairs = boxes[2 << level : 4 << level].reshape(-1, 2, 6)
        boxes[1 << level : 2 << level] = np.hstack([pairs[..., :3].min(1), pairs[..., 3:].max(1)])
    return boxes, corners.reshape(-1, 9)


@portable
def _triple(table: np.ndarray, row: int, first: int) -> Vector:
    return (
        np.float64(table[row, first]),
        np.float64(table[row, first + 1]),
        np.float64(table[row, first + 2]),
    )


@portable
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@portable
def _inverse(step: float) -> float:
    """Finite, so that a ray in the plane of a box's side gives no NaN."""
    return 1.0 / math.copysign(max(abs(step), _LEAST_STEP), step)


@portable
def _enter(boxes: np.ndarray, node: int, origin: Vector, inverse: Vector) -> float:
    enter, leave = 0.0, MISS
    for axis in range(3):
        low = (boxes[node, axis] - origin[axis]) * inverse[axis]
        high = (boxes[node, 3 + axis] - origin[axis]) * inverse[axis]
        enter = max(enter, min(low, high))
        leave = min(leave, max(low, high))
    return enter if enter <= leave * (1.0 + _SEAM) else MISS


@portable
def _pierce(triangles: np.ndarray, triangle: int, origin: Vector, direction: Vector) -> float:
    """As in MuJoCo's viewer, a triangle shows only its outer side."""
    corner = _triple(triangles, triangle, 0)
    first = add(_triple(triangles, triangle, 3), -1.0, corner)
    second = add(_triple(triangles, triangle, 6), -1.0, corner)
    across = _cross(direction, second)
    area = dot(first, across)
    offset = add(origin, -1.0, corner)
    u = dot(offset, across)
    if area <= 0.0 or u < -_SEAM * area:
        return MISS
    along = _cross(offset, first)
    v = dot(direction, along)
    if v < -_SEAM * area or u + v > area * (1.0 + _SEAM):
        return MISS
    return dot(second, along) / area


@portable
def triangle_normal(triangles: np.ndarray, triangle: int) -> Vector:
    corner = _triple(triangles, triangle, 0)
    first = add(_triple(triangles, triangle, 3), -1.0, corner)
    return _cross(first, add(_triple(triangles, triangle, 6), -1.0, corner))


@portable
def mesh_extents(meshes: Meshes, geom: int) -> Vector:
    """Of a box about the geom's origin that bounds the mesh."""
    low = _triple(meshes.boxes, meshes.trees[geom, 0] + 1, 0)
    high = _triple(meshes.boxes, meshes.trees[geom, 0] + 1, 3)
    return max(-low[0], high[0]), max(-low[1], high[1]), max(-low[2], high[2])


@portable
def intersect_mesh(
    meshes: Meshes, geom: int, origin: Vector, direction: Vector, near: float, far: float
) -> tuple[float, int]:
    """The first t between `near` and `far`, or MISS, and its triangle.

    The nearer child goes first. Each bit of `waiting` says whether a sibling on the way down is
    still to be visited.
    """
    base, first, leaves = meshes.trees[geom, 0], meshes.trees[geom, 1], meshes.trees[geom, 2]
    inverse = (_inverse(direction[0]), _inverse(direction[1]), _inverse(direction[2]))
    node, waiting, found = 1, 0, -1
    while node > 0:
        if node < leaves:
            left = _enter(meshes.boxes, base + 2 * node, origin, inverse)
            right = _enter(meshes.boxes, base + 2 * node + 1, origin, inverse)
            if min(left, right) < far:
                node = 2 * node + int(right < left)
                waiting = 2 * waiting + int(max(left, right) < far)
                continue
        else:
            start = first + (node - leaves) * LEAF_TRIANGLES
            for triangle in range(start, start + LEAF_TRIANGLES):
                t = _pierce(meshes.triangles, triangle, origin, direction)
                if near < t < far:
                    far, found = t, triangle
        while node > 0 and waiting & 1 == 0:
            node, waiting = node >> 1, waiting >> 1
        if node > 0:
            node, waiting = node ^ 1, waiting ^ 1
    return (far if found >= 0 else MISS), found
