"""The endless catalogue of `tabletop`'s objects, and the ways in which they visit the table."""

import colorsys
import functools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from morph_dist.worlds.shapes import BOX, CYLINDER, ELLIPSOID, SPHERE

PART_KINDS = (BOX, CYLINDER, ELLIPSOID, BOX, BOX, SPHERE, SPHERE)
"""Three bodies, of which an object has one, then its plate and three knobs."""
PLATE = 3
PALETTE = [colorsys.hsv_to_rgb(hue / 9, 0.8, 0.9) for hue in range(9)]
LID = -1
"""The number of the disc that hangs over a rotor."""
LOOKS = 12
"""Decisions in a visit."""
SPACING_M = 0.17
RESTING_LOOKS = 4
JERK_M = 0.015
JERK_RAD = (0.1, 0.25)

Kind = Literal["plain", "look-alike", "deforming", "rotor", "lid"]
Handling = Literal["hinge", "rigid", "none"]


class Parts(NamedTuple):
    """Each `[part]`, in the object's frame. A part of size zero is absent."""

    size_m: np.ndarray
    place_m: np.ndarray
    yaw_rad: np.ndarray
    colour: np.ndarray


class Guest(NamedTuple):
    """An object on a visit. Speeds are for each decision."""

    number: int
    x_m: float
    y_m: float
    yaw_rad: float
    x_speed: float = 0.0
    y_speed: float = 0.0
    yaw_speed: float = 0.0


def kind_of(number: int) -> Kind:
    """In every ten, the first two are look-alikes. In every fifty, one deforms and one spins."""
    if number == LID:
        return "lid"
    if number % 10 < 2:
        return "look-alike"
    special: dict[int, Kind] = {4: "deforming", 7: "rotor"}
    return special.get(number % 50, "plain")


@functools.lru_cache(4096)
def parts_of(number: int) -> Parts:
    """All share nine colours. Look-alikes differ only in the colour of the plate on one side."""
    size_m, place_m, colour = np.zeros((3, len(PART_KINDS), 3))
    parts = Parts(size_m, place_m, np.zeros(len(PART_KINDS)), colour)
    kind = kind_of(number)
    if kind == "lid":
        size_m[1], place_m[1, 2], colour[1] = (0.06, 0.002, 0), 0.072, 0.6
        return parts
    is_second = number % 10 == 1
    random = np.random.default_rng(number - is_second)
    paints = np.array(PALETTE)[random.permutation(len(PALETTE))]
    colour[:PLATE], colour[PLATE] = paints[0], paints[1 + is_second]
    colour[PLATE + 1 :] = paints[random.integers(1, len(PALETTE), 3)]
    if kind == "rotor":
        reach_m = random.uniform(0.1, 0.12)
        size_m[0], size_m[PLATE : PLATE + 2] = (reach_m, 0.016, 0.018), (0.014, 0.02, 0.02)
        place_m[:, 2], place_m[PLATE : PLATE + 2, 0] = 0.02, (reach_m, -reach_m)
        return parts
    body = 2 if kind == "deforming" else random.integers(PLATE)
    half_m = random.uniform((0.022, 0.022, 0.028), (0.038, 0.038, 0.05))
    half_m[1] = half_m[0] if PART_KINDS[body] == CYLINDER else half_m[1]
    size_m[body] = (half_m[0], half_m[2], 0) if PART_KINDS[body] == CYLINDER else half_m
    place_m[:, 2] = half_m[2]
    size_m[PLATE], place_m[PLATE, 0] = (0.004, 0.015, 0.018), half_m[0]
    for knob in range(PLATE + 1, len(PART_KINDS)):
        parts.yaw_rad[knob] = yaw = random.uniform(1.2, 2 * math.pi - 1.2)
        ray = np.array([math.cos(yaw), math.sin(yaw), random.uniform(-0.3, 1.2)])
        size_m[knob] = random.uniform(0.009, 0.015, 3)
        place_m[knob] += ray / _gauge(PART_KINDS[body], ray / half_m)
    return parts


def seat(numbers: Sequence[int], random: np.random.Generator, moving: bool) -> list[Guest]:
    """Places for up to three objects, or for two that are `moving`. A rotor comes alone."""
    yaws = random.uniform(0, 2 * math.pi, len(numbers))
    centre = x_m, y_m = random.uniform(-0.02, 0.02, 2)
    if kind_of(numbers[0]) == "rotor":
        spin = int(random.choice([-1, 1])) * random.uniform(0.1, 0.2)
        return [Guest(numbers[0], x_m, y_m, yaws[0], 0, 0, spin), Guest(LID, x_m, y_m, 0)]
    angles = random.uniform(0, 2 * math.pi) + 2 * math.pi * np.arange(len(numbers)) / len(numbers)
    radius_m = SPACING_M / (2 * math.sin(math.pi / max(2, len(numbers))))
    guests = []
    for number, yaw, angle in zip(numbers, yaws, angles, strict=True):
        outward = np.array([math.cos(angle), math.sin(angle)])
        speed = moving * random.uniform(0.006, 0.014) * np.array([-outward[1], outward[0]])
        x_m, y_m = centre + radius_m * outward - speed * LOOKS / 2
        spin = moving * random.uniform(-0.03, 0.03)
        guests.append(Guest(number, x_m, y_m, yaw, speed[0], speed[1], spin))
    return guests


def is_hinged(number: int) -> bool:
    """One in fifty comes alone, with the next one joined to it by a hinge."""
    return number % 50 == 8


def handling(guests: Sequence[Guest], random: np.random.Generator, joint: Handling) -> np.ndarray:
    """Shifts and turns `[look, guest, 3]` of two still guests that an unseen hand then jerks about.

    With no `joint`, each is jerked by itself. A hinge lies midway between them.
    """
    looks = LOOKS - RESTING_LOOKS
    steps = JERK_M * np.exp(1j * random.uniform(0, math.tau, (looks, 2)))
    turns = random.choice([-1, 1], (looks, 2)) * random.uniform(*JERK_RAD, (looks, 2))
    shifts, yaws = np.zeros((LOOKS, 2), complex), np.zeros((LOOKS, 2))
    for look in range(RESTING_LOOKS, LOOKS):
        # A jerk that would take a thing too far goes the other way.
        for path, step, most in ((shifts, steps, 2 * JERK_M), (yaws, turns, 2 * JERK_RAD[1])):
            jerk = step[look - RESTING_LOOKS]
            path[look] = path[look - 1] + np.where(abs(path[look - 1] + jerk) > most, -jerk, jerk)
    if joint != "none":
        yaws = yaws if joint == "hinge" else yaws[:, [0, 0]]
        places = np.array([complex(guest.x_m, guest.y_m) for guest in guests])
        shifts = shifts[:, :1] + (places - places.mean()) * (np.exp(1j * yaws) - 1)
    return np.dstack([shifts.real, shifts.imag, yaws])


def _gauge(kind: int, point: np.ndarray) -> float:
    """A norm that is 1 on the surface of the unit shape."""
    if kind == CYLINDER:
        return max(math.hypot(point[0], point[1]), abs(point[2]))
    return float(np.linalg.norm(point, np.inf if kind == BOX else 2))
