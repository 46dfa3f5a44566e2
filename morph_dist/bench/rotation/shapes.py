"""Our own rendering of the shape families that O1 describes. An outline is complex corners."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

CANVAS = 256
REACH = (0.6, 0.85)
"""How far a shape extends from the centre of rotation, as a share of half the frame."""
WHITE = 255

Layers = list[tuple[np.ndarray, int]]
"""Outlines, each with the grey level that it paints over the earlier ones."""
Family = Callable[[Generator], Layers]


def _around(count: int) -> np.ndarray:
    return np.exp(1j * math.tau * np.arange(count) / count)


def _heading(chance: Generator) -> complex:
    return np.exp(1j * chance.uniform(0, math.tau))


def _squashed(outline: np.ndarray, chance: Generator, thinnest: float) -> np.ndarray:
    return (outline.real + 1j * outline.imag * chance.uniform(thinnest, 1)) * _heading(chance)


def _oval(chance: Generator, thinnest: float = 0.35) -> np.ndarray:
    return _squashed(_around(64), chance, thinnest)


def _convex(chance: Generator, fewest: int = 3) -> np.ndarray:
    corners = int(chance.integers(fewest, 9))
    jitter = np.exp(1j * chance.uniform(-0.25, 0.25, corners) * math.tau / corners)
    return _squashed(_around(corners) * jitter * _heading(chance), chance, 0.6)


def _primitive(chance: Generator) -> np.ndarray:
    if chance.random() < 0.5:
        return _oval(chance)
    return _squashed(_around(4) * np.exp(0.25j * math.pi), chance, 0.35)


def ellipse(chance: Generator) -> Layers:
    return [(_oval(chance), WHITE)]


def polygon(chance: Generator) -> Layers:
    return [(_convex(chance), WHITE)]


def concave(chance: Generator) -> Layers:
    """A star of three to six points, or a polygon with one corner pushed in."""
    if chance.random() < 0.5:
        points = int(chance.integers(3, 7))
        valley = chance.uniform(0.55, 0.85) * math.cos(math.pi / points)
        radii = np.tile([1, valley], points) * chance.uniform(0.85, 1, 2 * points)
        return [(radii * _around(2 * points) * _heading(chance), WHITE)]
    outline = _convex(chance, fewest=5)
    outline[0] = chance.uniform(-0.2, 0.6) * (outline[1] + outline[-1]) / 2
    return [(outline, WHITE)]


def holed(chance: Generator) -> Layers:
    body = _oval(chance, 0.7) if chance.random() < 0.5 else _convex(chance, fewest=5)
    hole = chance.uniform(0.2, 0.4) * _oval(chance, 0.6) + chance.uniform(0, 0.2) * _heading(chance)
    return [(body, WHITE), (hole, 0)]


def _part(outline: np.ndarray, chance: Generator) -> np.ndarray:
    return chance.uniform(0.45, 0.75) * outline + chance.uniform(0.15, 0.45) * _heading(chance)


def union(chance: Generator) -> Layers:
    return [(_part(_primitive(chance), chance), WHITE) for _ in range(chance.integers(2, 4))]


def crescent(chance: Generator) -> Layers:
    bite = chance.uniform(0.7, 0.95) * _around(64) + chance.uniform(0.35, 0.65) * _heading(chance)
    return [(_around(64), WHITE), (bite, 0)]


def strip(chance: Generator) -> Layers:
    """A band of even width, bent into an arc or an S."""
    along = np.linspace(-1, 1, 32)
    bend = along if chance.random() < 0.5 else along**2
    direction = np.exp(1j * chance.uniform(0.7, 1.8) * bend) * _heading(chance)
    spine = np.cumsum(direction) * 2 / len(along)
    spine -= spine.mean()
    side = 1j * direction * chance.uniform(0.1, 0.2)
    return [(np.concatenate([spine + side, (spine - side)[::-1]]), WHITE)]


def three_greys(chance: Generator) -> Layers:
    return [(_part(_oval(chance), chance), int(chance.integers(90, 256))) for _ in range(3)]


def symmetric(chance: Generator) -> Layers:
    """A regular polygon or a disc."""
    return [(_around(int(chance.choice([3, 4, 5, 6, 8, 64]))) * _heading(chance), WHITE)]


FAMILIAR: tuple[Family, ...] = (ellipse, polygon, concave, holed, union)
WITHHELD: tuple[Family, ...] = (crescent, strip)


def draw(family: Family, chance: Generator) -> Image.Image:
    """One shape on the canvas, a little off centre unless its symmetry is the point."""
    layers = family(chance)
    offset = 0 if family is symmetric else chance.uniform(0, 0.15) * _heading(chance)
    extent = max(np.abs(outline + offset).max() for outline, level in layers if level)
    scale = chance.uniform(*REACH) / extent
    canvas = Image.new("L", (CANVAS, CANVAS))
    pen = ImageDraw.Draw(canvas)
    for outline, level in layers:
        corners = (scale * (outline + offset) + 1 + 1j) * CANVAS / 2
        pen.polygon(corners.view(float).tolist(), fill=level)
    return canvas
