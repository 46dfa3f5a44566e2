"""A shape, eight known turns, and its views after some of them."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor

from morph_dist.bench.rotation.shapes import CANVAS, WHITE, Family, draw

SIZE = 32
HORIZONS = (0, 1, 2, 4, 8)
LARGEST_TURN_RAD = math.pi / 4
SCHEDULES = 3


class Episodes(NamedTuple):
    views: Tensor
    """`[episode, horizon, 1, row, column]`, from 0 to 1."""
    turns_rad: Tensor
    """`[episode, step]`."""

    def pick(self, chosen: Tensor | slice) -> "Episodes":
        return Episodes(self.views[chosen], self.turns_rad[chosen])


def of_families(families: Sequence[Family], count: int, chance: Generator) -> Episodes:
    """Families take turns, as schedules do, so that a plain mean is balanced over both."""
    in_turn = itertools.islice(itertools.cycle(families), count)
    return film((draw(family, chance) for family in in_turn), chance)


def film(canvases: Iterable[Image.Image], chance: Generator) -> Episodes:
    views = []
    turns_rad = []
    for number, canvas in enumerate(canvases):
        turns = _schedule(number % SCHEDULES, chance)
        angles = np.cumsum([chance.uniform(0, math.tau), *turns])
        views.append([render(canvas, angles[horizon]) for horizon in HORIZONS])
        turns_rad.append(turns)
    levels = torch.from_numpy(np.array(views))[:, :, None].float()
    return Episodes(levels.div_(WHITE), torch.from_numpy(np.array(turns_rad, np.float32)))


def render(canvas: Image.Image, angle_rad: float) -> np.ndarray:
    """Turned anticlockwise. Each pixel is the mean of 64 samples."""
    return np.asarray(canvas.rotate(math.degrees(angle_rad)).reduce(CANVAS // SIZE))


def _schedule(kind: int, chance: Generator) -> np.ndarray:
    """Steady, reversing after five steps, or drawn afresh at each step."""
    turns = chance.uniform(-LARGEST_TURN_RAD, LARGEST_TURN_RAD, HORIZONS[-1])
    steady = np.full_like(turns, turns[0])
    reversing = np.where(np.arange(len(turns)) < 5, steady, -steady)
    return (steady, reversing, turns)[kind]
