"""RGB-D pictures of geoms, with no display or GL driver."""

import math
from typing import NamedTuple

import numpy as np

from morph_dist.core.motion import portable
from morph_dist.worlds.meshes import (
    NO_MESHES,
    Meshes,
    intersect_mesh,
    mesh_extents,
    triangle_normal,
)
from morph_dist.worlds.shapes import (
    PLANE,
    TRIANGLES,
    Vector,
    add,
    dot,
    half_extents,
    intersect,
    normal,
    vector,
)

NEAR_M = 0.01
SKY = (196.0, 214.0, 230.0)
LIGHT = (-0.36, -0.48, 0.8)
TILE_M = 0.5
_OFF_SCREEN = 1e4
"""A slope beyond any field of view."""


class Geoms(NamedTuple):
    """The geoms of a batch of worlds. All but `kind` and `meshes` lead with `[world, geom]`."""

    kind: np.ndarray
    size: np.ndarray
    position: np.ndarray
    rotation: np.ndarray
    """Row-major, `[world, geom, 9]`."""
    colour: np.ndarray
    meshes: Meshes = NO_MESHES

    def of(self, worlds: np.ndarray) -> "Geoms":
        size, position, rotation, colour = (field[worlds] for field in self[1:5])
        return Geoms(self.kind, size, position, rotation, colour, self.meshes)


class Images(NamedTuple):
    """`[world, camera, row, column]`."""

    rgb: np.ndarray
    depth_m: np.ndarray
    own_depth_m: np.ndarray
    """The depth of the `own` geoms alone, as if nothing else were in the world."""


def render(
    geoms: Geoms,
    own: np.ndarray,
    others: np.ndarray,
    camera_position: np.ndarray,
    camera_rotation: np.ndarray,
    tan_half_fov: float,
    size: int,
) -> Images:
    """Draw the geoms with ids in `own` and `others` from cameras `[world, camera]`."""
    shape = (*camera_position.shape[:2], size, size)
    images = Images(
        np.empty((*shape, 3), np.uint8), np.empty(shape, np.float32), np.empty(shape, np.float32)
    )
    # Fresh arrays of one type and layout, so that numba compiles the kernels only once.
    size_m, position, rotation, colour = (np.array(each, float, order="C") for each in geoms[1:5])
    _render(
        Geoms(geoms.kind.astype(np.int64), size_m, position, rotation, colour, geoms.meshes),
        np.concatenate([own, others]).astype(np.int64),
        len(own),
        np.array(camera_position, np.float64, order="C"),
        np.array(camera_rotation, np.float64, order="C").reshape(*shape[:2], 9),
        tan_half_fov,
        images,
    )
    return images


def look_at(eye: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The rotation of an upright camera at `eye` that faces `target`. Leading axes stay."""
    back = (eye - target) / np.linalg.norm(eye - target, axis=-1, keepdims=True)
    right = np.cross([0.0, 0.0, 1.0], back)
    right /= np.linalg.norm(right, axis=-1, keepdims=True)
    return np.stack([right, np.cross(back, right), back], axis=-1)


@portable
def _to_local(rotation: np.ndarray, v: Vector) -> Vector:
    return (
        dot((rotation[0], rotation[3], rotation[6]), v),
        dot((rotation[1], rotation[4], rotation[7]), v),
        dot((rotation[2], rotation[5], rotation[8]), v),
    )


@portable
def _corner(
    index: int, extents: Vector, origin: Vector, right: Vector, up: Vector, ahead: Vector
) -> Vector:
    """One of a box's eight, as the camera has it."""
    offset = (
        (extents[0] if index & 1 else -extents[0]) - origin[0],
        (extents[1] if index & 2 else -extents[1]) - origin[1],
        (extents[2] if index & 4 else -extents[2]) - origin[2],
    )
    return dot(offset, right), dot(offset, up), dot(offset, ahead)


@portable
def _screen_bounds(
    extents: Vector, origin: Vector, right: Vector, up: Vector, ahead: Vector
) -> tuple[float, float, float, float]:
    """Least and greatest x/z and y/z of a bounding box, its edges clipped at the near plane."""
    x_low, x_high, y_low, y_high = _OFF_SCREEN, -_OFF_SCREEN, _OFF_SCREEN, -_OFF_SCREEN
    reach = extents[0] * abs(ahead[0]) + extents[1] * abs(ahead[1]) + extents[2] * abs(ahead[2])
    edges = 4 if -dot(origin, ahead) - reach <= NEAR_M else 1
    for index in range(8):
        corner = _corner(index, extents, origin, right, up, ahead)
        if not corner[2] >= NEAR_M:
            continue
        # The corner itself, and then where each of its three edges leaves the view.
        for edge in range(edges):
            point = corner
            if edge > 0:
                other = _corner(index ^ (1 << (edge - 1)), extents, origin, right, up, ahead)
                if other[2] >= NEAR_M:
                    continue
                share = (corner[2] - NEAR_M) / (corner[2] - other[2])
                point = add(corner, share, add(other, -1.0, corner))
            u, v = point[0] / point[2], point[1] / point[2]
            x_low, x_high = min(x_low, u), max(x_high, u)
            y_low, y_high = min(y_low, v), max(y_high, v)
    return x_low, x_high, y_low, y_high


@portable
def _pixels(low: float, high: float, pitch: float, middle: float) -> tuple[int, int]:
    """The half-open range of pixels whose centres lie between two slopes."""
    first = math.ceil(max(0.0, low / pitch + middle))
    last = math.floor(min(2.0 * middle, max(-1.0, high / pitch + middle)))
    return int(first), int(last) + 1


@portable
def _lit(outward: Vector, light: Vector) -> float:
    return 0.7 + 0.3 * dot(outward, light) / math.sqrt(dot(outward, outward))


@portable
def _brightness(kind: int, point: Vector, size: Vector, light: Vector) -> float:
    if kind == PLANE:
        tile = math.floor(point[0] / TILE_M) + math.floor(point[1] / TILE_M)
        return 1.0 + 0.15 * float(int(tile) & 1)
    return _lit(normal(kind, point, size), light)


@portable
def draw_rows(
    geoms: Geoms,
    world: int,
    order: np.ndarray,
    own_count: int,
    eye: np.ndarray,
    axes: np.ndarray,
    tan_half_fov: float,
    top: int,
    bottom: int,
    rgb: np.ndarray,
    depth: np.ndarray,
    own_depth: np.ndarray,
) -> None:
    """Draw the rows from `top` to before `bottom` of one camera's picture."""
    pixels = depth.shape[1]
    pitch = 2.0 * tan_half_fov / float(pixels)
    middle = float(pixels - 1) / 2.0
    for row in range(top, bottom):
        for column in range(pixels):
            depth[row, column] = math.inf
            own_depth[row, column] = math.inf
            for channel in range(3):
                rgb[row, column, channel] = np.uint8(SKY[channel])
    for drawn in range(order.shape[0]):
        geom = order[drawn]
        kind = geoms.kind[geom]
        size = vector(geoms.size[world, geom])
        colour = vector(geoms.colour[world, geom])
        rotation = geoms.rotation[world, geom]
        origin = _to_local(rotation, add(vector(eye), -1.0, vector(geoms.position[world, geom])))
        right = _to_local(rotation, (axes[0], axes[3], axes[6]))
        up = _to_local(rotation, (axes[1], axes[4], axes[7]))
        ahead = _to_local(rotation, (-axes[2], -axes[5], -axes[8]))
        light = _to_local(rotation, LIGHT)
        first_row, end_row, first_column, end_column = 0, pixels, 0, pixels
        if kind != PLANE:
            extents = half_extents(kind, size)
            if kind == TRIANGLES:
                extents = mesh_extents(geoms.meshes, geom)
            x_low, x_high, y_low, y_high = _screen_bounds(extents, origin, right, up, ahead)
            first_column, end_column = _pixels(x_low, x_high, pitch, middle)
            first_row, end_row = _pixels(-y_high, -y_low, pitch, middle)
        for row in range(max(top, first_row), min(bottom, end_row)):
            along_row = add(ahead, (middle - float(row)) * pitch, up)
            for column in range(first_column, end_column):
                direction = add(along_row, (float(column) - middle) * pitch, right)
                t, triangle, far = 0.0, 0, np.float64(depth[row, column])
                if kind == TRIANGLES:
                    t, triangle = intersect_mesh(geoms.meshes, geom, origin, direction, NEAR_M, far)
                else:
                    t = intersect(kind, origin, direction, size)
                if not NEAR_M < t < far:
                    continue
                depth[row, column] = t
                if drawn < own_count:
                    own_depth[row, column] = t
                level = 255.0
                if kind == TRIANGLES:
                    level *= _lit(triangle_normal(geoms.meshes.triangles, triangle), light)
                else:
                    level *= _brightness(kind, add(origin, t, direction), size, light)
                for channel in range(3):
                    rgb[row, column, channel] = np.uint8(min(255.0, level * colour[channel]))


@portable
def _render(
    geoms: Geoms,
    order: np.ndarray,
    own_count: int,
    camera_position: np.ndarray,
    camera_rotation: np.ndarray,
    tan_half_fov: float,
    images: Images,
) -> None:
    worlds, cameras, pixels, _ = images.depth_m.shape
    for view in range(worlds * cameras):
        world, camera = divmod(view, cameras)
        draw_rows(
            geoms,
            world,
            order,
            own_count,
            camera_position[world, camera],
            camera_rotation[world, camera],
            tan_half_fov,
            0,
            pixels,
            images.rgb[world, camera],
            images.depth_m[world, camera],
            images.own_depth_m[world, camera],
        )
