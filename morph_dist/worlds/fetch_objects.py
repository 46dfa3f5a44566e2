"""The endless catalogue of `fetch`'s spotted balls, and how one is shown."""

import colorsys
import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from morph_dist.core.protocols import CloseUps
from morph_dist.core.spec import Split
from morph_dist.worlds.humanoid import close_ups
from morph_dist.worlds.lift_scene import draw_scene, paint
from morph_dist.worlds.raycast import Geoms
from morph_dist.worlds.shapes import SPHERE

SIBLINGS = 3
SPOTS = 8
LINES = range(3)
"""Product lines, each with its own three paints."""
BATCH_HUE = 0.02
"""How far a family's hues may be from its line's, in turns of the colour wheel."""
HUE_STEP = (1 / 360, 1 / 60)
SPOT_RAD = (0.3, 0.4)
SPOT_STEP = 1.25
SIDES = 10
DISTANCE_M = (0.45, 0.6)
ELEVATION_RAD = (0.35, 0.75)
_SPOT_SPHERE = 0.9
"""A spot is the cap of a sphere this much smaller, which pokes out by under a millimetre."""
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_PAINT_OF_PART = np.append(0, 1 + (_CORNERS.prod(1) > 0))


class Ball(NamedTuple):
    """Spheres `[part]` in the ball's frame: its body, then its spots."""

    radius_m: np.ndarray
    place_m: np.ndarray
    colour: np.ndarray


@functools.lru_cache(4096)
def ball_of(number: int, split: Split, lines: range = LINES) -> Ball:
    """A family shares a size and three paints. Each sibling has spots in places of its own.

    Beyond that they differ in one trait, by a step each: the hue of a paint, or the spots' size.
    """
    family, sibling = divmod(number, SIBLINGS)
    random = np.random.default_rng([family, 0])
    paints = _paints(lines[random.integers(len(lines))], split)
    paints[:, 0] += random.uniform(-BATCH_HUE, BATCH_HUE, len(paints))
    radius_m = draw_scene(family, split).radius_m
    spot_rad = random.uniform(*SPOT_RAD)
    trait, steps = random.integers(len(paints) + 1), random.permutation([-1, 0, 1])[sibling]
    if trait == len(paints):
        spot_rad *= SPOT_STEP**steps
    else:
        paints[trait, 0] += steps * random.uniform(*HUE_STEP)
    colours = [colorsys.hsv_to_rgb(hue % 1, *rest) for hue, *rest in paints]

    own = np.random.default_rng([family, 1 + sibling])
    ways = Rotation.from_quat(own.normal(size=4)).apply(_CORNERS + own.normal(0, 0.35, (SPOTS, 3)))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    offset = math.cos(spot_rad) - math.sqrt(_SPOT_SPHERE**2 - math.sin(spot_rad) ** 2)
    return Ball(
        radius_m=radius_m * np.append(1, np.full(SPOTS, _SPOT_SPHERE)),
        place_m=radius_m * np.vstack([np.zeros(3), offset * ways]),
        colour=np.array(colours)[_PAINT_OF_PART],
    )


def showing(ball: Ball, random: np.random.Generator, sides: int = SIDES) -> CloseUps:
    """The ball alone at a height of a metre, as the fovea is taken once round it."""
    azimuth = random.uniform(0, math.tau) + math.tau * np.arange(sides) / sides
    elevation = random.uniform(*ELEVATION_RAD, sides)
    level = np.cos(elevation)
    ways = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], 1)
    centre = np.array([0.0, 0.0, 1.0])
    eyes = centre + ways * random.uniform(*DISTANCE_M, (sides, 1))
    parts = np.arange(1 + SPOTS)
    fields = (ball.radius_m[:, None], centre + ball.place_m, np.eye(3).ravel(), ball.colour)
    widths = (3, 3, 9, 3)
    size, position, rotation, colour = (
        np.broadcast_to(field, (sides, len(parts), width))
        for field, width in zip(fields, widths, strict=True)
    )
    geoms = Geoms(np.full(len(parts), SPHERE), size, position, rotation, colour)
    return close_ups(geoms, parts[:0], parts, eyes, centre)


def _paints(line: int, split: Split) -> np.ndarray:
    """Hue, saturation and value of a product line's body and of its two kinds of spot."""
    body, random = draw_scene(line, split).colour, np.random.default_rng([line, 4])
    hues = colorsys.rgb_to_hsv(*body)[0] + random.uniform((0.15, 0.57), (0.43, 0.85))
    colours = [body, *(paint(hue % 1, random) for hue in hues)]
    return np.array([colorsys.rgb_to_hsv(*colour) for colour in colours])
