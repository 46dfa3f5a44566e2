"""Fourier-Bessel harmonics of the disk that fits inside a square patch."""

import functools
import math

import numpy as np
from scipy import special


@functools.lru_cache(maxsize=16)
def disk_harmonics(size: int, orders: int, least_profiles: int) -> np.ndarray:
    """`J_m(z_mk r) (cos, sin)(m phi)` as `[m, cos or sin, k, pixel]`, each of about unit length.

    `z_mk` is the k-th zero of `J_m`, and `phi` runs anticlockwise as an image is shown. A profile
    too fine for the pixels is left at zero, unless it is among the first `least_profiles`.
    """
    radius = size / 2
    offsets = (np.arange(size) + 0.5 - radius) / radius
    right, up = (grid.ravel() for grid in np.meshgrid(offsets, -offsets))
    distance = np.hypot(right, up)
    bearing = np.arctan2(up, right)
    profiles = max(least_profiles, size // 2)
    basis = np.zeros((orders, 2, profiles, size * size), np.float32)
    for order in range(orders):
        zeros = special.jn_zeros(order, profiles)
        resolved = int(np.sum(zeros < 0.8 * math.pi * radius))
        zeros = zeros[: max(least_profiles, resolved), None]
        area = math.pi * radius**2 / (2 if order else 1)
        length = math.sqrt(area) * np.abs(special.jv(order + 1, zeros))
        radial = special.jv(order, zeros * distance) * (distance < 1) / length
        basis[order, 0, : len(zeros)] = radial * np.cos(order * bearing)
        basis[order, 1, : len(zeros)] = radial * np.sin(order * bearing)
    return basis
