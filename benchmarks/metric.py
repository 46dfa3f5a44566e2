"""Trains the metric that ships with MORPH: python benchmarks/metric.py FILE

FILE holds a substrate, whose other weights stay. The objects come from parts of the catalogues that
no bench or run uses: `tabletop`'s, and families of `fetch`'s balls in every scheme of colours.
"""

import itertools
import sys

import numpy as np
import safetensors.numpy
import torch

from morph_dist.bench.identity.samples import sample_views
from morph_dist.perception.grouping import EVERYTHING
from morph_dist.perception.solids import fitting
from morph_dist.perception.solids.closeups import eye_of, faced_view
from morph_dist.perception.solids.metric import FIRST_SIZE
from morph_dist.perception.solids.migration import retrieval_loss
from morph_dist.perception.solids.substrate import Substrate
from morph_dist.worlds.fetch_objects import SIBLINGS, SIDES, ball_of, showing

FIRST_OBJECT = 3 * 10**15
OBJECTS = 9000
OTHER_LINES = range(10**6, 2 * 10**6)
UPDATES = 20_000
FAMILIES = 64


def balls(random):
    for number in range(FIRST_OBJECT, FIRST_OBJECT + OBJECTS):
        pictures = showing(ball_of(number, "train", OTHER_LINES), random)
        yield np.array([faced_view(eye_of(pictures, at, EVERYTHING)).image for at in range(SIDES)])


def main(path):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random, substrate = np.random.default_rng(0), Substrate()
    others = safetensors.numpy.load_file(path).items()
    substrate.adopt(substrate.weights() | {n: w for n, w in others if not n.startswith("metric")})
    tabletop = (sample_views(FIRST_OBJECT + number, SIDES) for number in range(OBJECTS // 2))
    catalogues = itertools.cycle(
        [torch.stack([*map(substrate.invariants, each)]) for each in (balls(random), tabletop)]
    )

    def loss():
        invariants = next(catalogues)
        families = random.choice(len(invariants) // SIBLINGS, FAMILIES, replace=False)
        objects = (SIBLINGS * families[:, None] + np.arange(SIBLINGS)).ravel()
        sides = random.random((SIDES, len(objects))).argsort(0)[:2]
        queries, targets = substrate.metric(invariants[objects, sides], FIRST_SIZE)
        return retrieval_loss(queries @ targets.T)

    for _ in fitting.descend(substrate.metric, loss, UPDATES, 3e-3):
        pass
    safetensors.numpy.save_file(substrate.weights(), path)


if __name__ == "__main__":
    main(sys.argv[1])
