"""A walk along one of two like bars, which only their ends tell apart."""

import numpy as np
import torch

from morph_dist.bench.glimpses.completion import NOISE
from morph_dist.perception.glimpses.canvas import PATCH, SIDE, pixels
from morph_dist.perception.glimpses.poses import Poses

POPULATION = 128
SURE = 0.9


def landmarks(random: np.random.Generator, count: int) -> dict[str, dict[str, float]]:
    walks = [_walk(random) for _ in range(count)]
    figures = {}
    for name, most in (("a population", POPULATION), ("a single estimate", 1)):
        chances = [_chances(most, *walk) for walk in walks]
        figures[name] = {
            "survives": float(np.mean([each.min() > 0 for each in chances])),
            "wins": float(np.mean([each[-1] >= SURE for each in chances])),
            "chance_midway": float(np.mean([each[len(each) // 2] for each in chances])),
        }
    return figures


def _walk(random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The picture, the sensor's places and its patches. One bar ends in a knob."""
    picture, thickness, end = np.zeros((SIDE, SIDE)), random.integers(2, 4), random.integers(24, 28)
    rows = random.permutation([random.integers(4, 10), random.integers(18, 24)])
    for row in rows:
        picture[row : row + thickness, 2:end] = 1
    picture[rows[0] - 2 : rows[0] + thickness + 2, end - 2 : end] = 1
    columns = np.arange(end - PATCH + 2, random.integers(2, 8), -2)[::-1]
    places = np.stack([np.full_like(columns, random.choice(rows) - 2), columns], 1)
    patches = picture.ravel()[pixels(torch.from_numpy(places))]
    return picture, places, patches + random.normal(0, NOISE, patches.shape)


def _chances(most: int, picture: np.ndarray, places: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Of the true start, after each ticket."""
    poses, chances = Poses(picture, NOISE, most, patches[0]), []
    for move, patch in zip(np.diff(places, axis=0), patches[1:], strict=True):
        poses.commit(move)
        poses.settle(patch)
        chances.append(poses.chances()[tuple(places[0])])
    return np.array(chances)
