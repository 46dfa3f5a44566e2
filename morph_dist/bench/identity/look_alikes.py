"""How many looks it takes to tell known look-alikes apart that come with their backs turned."""

import math
from collections.abc import Sequence

import numpy as np

from morph_dist.bench.identity.stage import Encounter, Stage
from morph_dist.perception.solids import experiments
from morph_dist.perception.solids.inquiry import SURE
from morph_dist.worlds.tabletop_objects import LOOKS, Guest

TRIALS = 5
"""For each object."""


def looks_needed(
    stage: Stage, numbers: Sequence[int], made_for: dict[int, int], seed: int, chosen: bool
) -> dict[str, float]:
    """Random looks come from the same list as `chosen` ones. A wrong answer costs a whole visit."""
    counts = []
    for number in numbers:
        for trial in range(TRIALS):
            answers = _trial(stage, number, np.random.default_rng([seed, number, trial]), chosen)
            is_right = bool(answers) and made_for.get(answers[-1][0]) == number
            counts.append((len(answers) if is_right else LOOKS - 1, is_right))
    looks, right = np.mean(counts, 0).tolist()
    return {"looks": looks, "right": right}


def _trial(
    stage: Stage, number: int, random: np.random.Generator, chosen: bool
) -> list[tuple[int, float]]:
    """The answers, up to the first that is sure. Memory is left as it was."""
    seed = random.integers(2**32)
    stage.worlds.stage(0, [], np.random.default_rng(seed))
    x_m, y_m = stage.worlds.eyes[0, :2, 3]
    yaw_rad = math.atan2(y_m, x_m) + math.pi + random.uniform(-1, 1)
    guest = Guest(number, random.uniform(-0.05, 0.05), random.uniform(-0.05, 0.05), yaw_rad)
    stage.worlds.stage(0, [[guest]], np.random.default_rng(seed))
    encounters: list[Encounter] = []
    for _ in stage.looks(lambda: random.choice(experiments.LOOKS), encounters, chosen):
        if encounters and encounters[0].answers and encounters[0].answers[-1][1] >= SURE:
            break
    return encounters[0].answers if encounters else []
