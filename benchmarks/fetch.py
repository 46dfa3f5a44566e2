"""What a `fetch` run's promotions did: python benchmarks/fetch.py RUN

It prints training's success around each promotion, and each encoder's accuracy on new balls.
"""

import sys

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from morph_dist.core.run import Run
from morph_dist.perception.grouping import EVERYTHING
from morph_dist.perception.solids.closeups import eye_of, faced_view
from morph_dist.perception.solids.substrate import substrate_of
from morph_dist.worlds.fetch_objects import SIBLINGS, SIDES, ball_of, showing

FAMILIES = 200
QUERIES = 4
WINDOW_STEPS = 60_000


def views(split):
    """`[object, view]`: a showing's, and then the queries."""
    random, first = np.random.default_rng(0), SIBLINGS * 10**14
    for number in range(first, first + SIBLINGS * FAMILIES):
        for sides in (SIDES, QUERIES):
            pictures = showing(ball_of(number, split), random, sides)
            yield from (faced_view(eye_of(pictures, at, EVERYTHING)).image for at in range(sides))


def accuracies(substrate, images):
    keys = substrate.keys(images).reshape(SIBLINGS * FAMILIES, SIDES + QUERIES, -1)
    cosines = np.tensordot(keys[:, SIDES:], keys[:, :SIDES], (2, 2))
    truth = np.arange(len(keys))[:, None]
    top_1 = np.mean(cosines.max(3).argmax(2) == truth)
    one_shot = np.mean(cosines.argmax(2) == truth[..., None])
    return f"top-1 of {len(keys)} {top_1:.1%}, from one view {one_shot:.1%}"


run = Run(sys.argv[1])
curve = EventAccumulator(str(run.tensorboard), {"scalars": 0}).Reload().Scalars("train/success")
steps, success = np.array([(point.step, point.value) for point in curve]).T
images = {split: np.array([*views(split)]) for split in ("train", "held-out")}
for review in run.reviews():
    if review["release"] == 0 or (review["kind"] == "encoder" and review["release"]):
        substrate, at = (
            substrate_of(run.releases.load(review["release"]).encoder),
            review["env_steps"],
        )
        print(f"encoder {review['encoder_version']}, at {at:,} steps")
        for split, each in images.items():
            print(f"  {split} lines: {accuracies(substrate, each)}")
        if review["release"]:
            sides = (
                np.abs(steps - at - way * WINDOW_STEPS / 2) < WINDOW_STEPS / 2 for way in (-1, 1)
            )
            print(
                "  training success: {:.1%} to {:.1%}".format(*(success[s].mean() for s in sides))
            )
