"""Where a ray meets a primitive geom, in the geom's own frame.

A ray is `origin + t * direction`. Each function gives the first t at which it enters the shape,
or MISS.
"""

import math

import mujoco
import numpy as np

from morph_dist.core.motion import portable

PLANE = int(mujoco.mjtGeom.mjGEOM_PLANE)
SPHERE = int(mujoco.mjtGeom.mjGEOM_SPHERE)
CAPSULE = int(mujoco.mjtGeom.mjGEOM_CAPSULE)
ELLIPSOID = int(mujoco.mjtGeom.mjGEOM_ELLIPSOID)
CYLINDER = int(mujoco.mjtGeom.mjGEOM_CYLINDER)
BOX = int(mujoco.mjtGeom.mjGEOM_BOX)
HIDDEN, TRIANGLES = -1, -2
DRAWN = (PLANE, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX, TRIANGLES)
MISS = math.inf

Vector = tuple[float, float, float]


@portable
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@portable
def vector(array: np.ndarray) -> Vector:
    return array[0], array[1], array[2]


@portable
def add(a: Vector, scale: float, b: Vector) -> Vector:
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@portable
def _divide(a: Vector, b: Vector) -> Vector:
    return a[0] / b[0], a[1] / b[1], a[2] / b[2]


@portable
def _ball(origin: Vector, direction: Vector, radius: float) -> float:
    a = dot(direction, direction)
    b = dot(origin, direction)
    discriminant = b * b - a * (dot(origin, origin) - radius * radius)
    if discriminant < 0.0:
        return MISS
    return (-b - math.sqrt(discriminant)) / a


@portable
def _rod(kind: int, origin: Vector, direction: Vector, size: Vector) -> float:
    """A capsule or a cylinder: the endless tube first, then the end that the ray passed."""
    radius, half_length = size[0], size[1]
    t = _ball((origin[0], origin[1], 0.0), (direction[0], direction[1], 0.0), radius)
    if t == MISS:
        return MISS
    height = origin[2] + t * direction[2]
    if abs(height) <= half_length:
        return t
    from_end = origin[2] - math.copysign(half_length, height)
    if kind == CAPSULE:
        return _ball((origin[0], origin[1], from_end), direction, radius)
    t = -from_end / direction[2]
    x, y = origin[0] + t * direction[0], origin[1] + t * direction[1]
    return t if x * x + y * y <= radius * radius else MISS


@portable
def _box(origin: Vector, direction: Vector, size: Vector) -> float:
    enter, leave = -MISS, MISS
    for axis in range(3):
        inverse = 1.0 / direction[axis]
        reach = size[axis] * abs(inverse)
        enter = max(enter, -origin[axis] * inverse - reach)
        leave = min(leave, -origin[axis] * inverse + reach)
    return enter if enter <= leave else MISS


@portable
def intersect(kind: int, origin: Vector, direction: Vector, size: Vector) -> float:
    if kind == PLANE:
        return -origin[2] / direction[2] if direction[2] < 0.0 else MISS
    if kind == SPHERE:
        return _ball(origin, direction, size[0])
    if kind == BOX:
        return _box(origin, direction, size)
    if kind == ELLIPSOID:
        return _ball(_divide(origin, size), _divide(direction, size), 1.0)
    return _rod(kind, origin, direction, size)


@portable
def normal(kind: int, point: Vector, size: Vector) -> Vector:
    """The outward direction at a surface point, of any length."""
    x, y, z = point[0], point[1], point[2]
    if kind == SPHERE:
        return point
    if kind == CAPSULE:
        return x, y, z - min(max(z, -size[1]), size[1])
    if kind == ELLIPSOID:
        return _divide(_divide(point, size), size)
    if kind == CYLINDER:
        return (0.0, 0.0, z) if abs(z) > size[1] * (1.0 - 1e-6) else (x, y, 0.0)
    x, y, z = x / size[0], y / size[1], z / size[2]
    if abs(x) >= max(abs(y), abs(z)):
        return x, 0.0, 0.0
    return (0.0, y, 0.0) if abs(y) >= abs(z) else (0.0, 0.0, z)


@portable
def half_extents(kind: int, size: Vector) -> Vector:
    """Of the box that bounds the shape."""
    if kind == SPHERE:
        return size[0], size[0], size[0]
    if kind == CAPSULE:
        return size[0], size[0], size[0] + size[1]
    if kind == CYLINDER:
        return size[0], size[0], size[1]
    return size
