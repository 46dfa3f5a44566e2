"""RGB-D pictures of primitive geoms, with no display or GL driver."""

import math
from typing import NamedTuple

import numpy as np

from morph_dist.core.motion import kernel
from morph_dist.worlds.shapes import PLANE, Vector, dot, half_extents, intersect, normal

NEAR_M = 0.01
SKY = (196, 214, 230)
LIGHT = (-0.36, -0.48, 0.8)
TILE_M = 0.5


class Geoms(NamedTuple):
    """The geoms of a batch of worlds. All but `kind` lead with `[world, geom]`."""

    kind: np.ndarray
    size: np.ndarray
    position: np.ndarray
    rotation: np.ndarray
    """Row-major, `[world, geom, 9]`."""
    colour: np.ndarray

    def of(self, worlds: np.ndarray) -> "Geoms":
        return Geoms(self.kind, *(field[worlds] for field in self[1:]))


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
    floats = [np.array(field, np.float64, order="C") for field in geoms[1:]]
    _render(
        Geoms(geoms.kind.astype(np.int64), *floats),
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


@kernel
def _vector(array: np.ndarray) -> Vector:
    return array[0], array[1], array[2]


@kernel
def _add(a: Vector, scale: float, b: Vector) -> Vector:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@kernel
def _to_local(rotation: np.ndarray, v: Vector) -> Vector:
    return (
        dot((rotation[0], rotation[3], rotation[6]), v),
        dot((rotation[1], rotation[4], rotation[7]), v),
        dot((rotation[2], rotation[5], rotation[8]), v),
    )


@kernel
def _screen_bounds(
    extents: Vector, origin: Vector, right: Vector, up: Vector, ahead: Vector, corners: np.ndarray
) -> tuple[float, float, float, float]:
    """Least and greatest x/z and y/z of a bounding box, its edges clipped at the near plane."""
    for index in range(8):
        corner = (
            extents[0] if index & 1 else -extents[0],
            extents[1] if index & 2 else -extents[1],
            extents[2] if index & 4 else -extents[2],
        )
        offset = _add(corner, -1.0, origin)
        corners[index, 0] = dot(offset, right)
        corners[index, 1] = dot(offset, up)
        corners[index, 2] = dot(offset, ahead)
    x_low, x_high, y_low, y_high = 1e6, -1e6, 1e6, -1e6
    for index in range(8):
        x, y, z = corners[index, 0], corners[index, 1], corners[index, 2]
        if z < NEAR_M:
            continue
        for edge in (0, 1, 2, 4):
            other = index ^ edge
            if edge == 0:
                u, v = x / z, y / z
            elif corners[other, 2] < NEAR_M:
                share = (z - NEAR_M) / (z - corners[other, 2])
                u = (x + share * (corners[other, 0] - x)) / NEAR_M
                v = (y + share * (corners[other, 1] - y)) / NEAR_M
            else:
                continue
            x_low, x_high = min(x_low, u), max(x_high, u)
            y_low, y_high = min(y_low, v), max(y_high, v)
    return x_low, x_high, y_low, y_high


@kernel
def _pixels(low: float, high: float, pitch: float, size: int) -> tuple[int, int]:
    """The half-open range of pixels whose centres lie between two slopes."""
    middle = (size - 1) / 2
    first = max(0, math.ceil(low / pitch + middle))
    return first, min(size, math.floor(high / pitch + middle) + 1)


@kernel
def _brightness(kind: int, point: Vector, size: Vector, light: Vector) -> float:
    if kind == PLANE:
        return 1.0 + 0.15 * ((math.floor(point[0] / TILE_M) + math.floor(point[1] / TILE_M)) & 1)
    outward = normal(kind, point, size)
    return 0.7 + 0.3 * dot(outward, light) / math.sqrt(dot(outward, outward))


@kernel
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
    pitch = 2 * tan_half_fov / pixels
    middle = (pixels - 1) / 2
    corners = np.empty((8, 3))
    for view in range(worlds * cameras):
        world, camera = divmod(view, cameras)
        rgb = images.rgb[world, camera]
        depth = images.depth_m[world, camera]
        own_depth = images.own_depth_m[world, camera]
        for row in range(pixels):
            for column in range(pixels):
                depth[row, column] = own_depth[row, column] = math.inf
                rgb[row, column, 0], rgb[row, column, 1], rgb[row, column, 2] = SKY
        eye = _vector(camera_position[world, camera])
        axes = camera_rotation[world, camera]
        for drawn, geom in enumerate(order):
            kind = geoms.kind[geom]
            size = _vector(geoms.size[world, geom])
            colour = _vector(geoms.colour[world, geom])
            rotation = geoms.rotation[world, geom]
            origin = _to_local(rotation, _add(eye, -1.0, _vector(geoms.position[world, geom])))
            right = _to_local(rotation, (axes[0], axes[3], axes[6]))
            up = _to_local(rotation, (axes[1], axes[4], axes[7]))
            ahead = _to_local(rotation, (-axes[2], -axes[5], -axes[8]))
            light = _to_local(rotation, LIGHT)
            rows = columns = (0, pixels)
            if kind != PLANE:
                box = _screen_bounds(half_extents(kind, size), origin, right, up, ahead, corners)
                columns = _pixels(box[0], box[1], pitch, pixels)
                rows = _pixels(-box[3], -box[2], pitch, pixels)
            for row in range(*rows):
                along_row = _add(ahead, (middle - row) * pitch, up)
                for column in range(*columns):
                    direction = _add(along_row, (column - middle) * pitch, right)
                    t = intersect(kind, origin, direction, size)
                    if not NEAR_M < t < depth[row, column]:
                        continue
                    depth[row, column] = t
                    if drawn < own_count:
                        own_depth[row, column] = t
                    level = 255 * _brightness(kind, _add(origin, t, direction), size, light)
                    rgb[row, column, 0] = min(255.0, level * colour[0])
                    rgb[row, column, 1] = min(255.0, level * colour[1])
                    rgb[row, column, 2] = min(255.0, level * colour[2])
