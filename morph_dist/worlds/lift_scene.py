"""What varies between episodes of `lift`, and how the two splits divide it."""

import colorsys
from dataclasses import dataclass

import numpy as np

from morph_dist.core.spec import Split

TOP_LOW_M = np.array([0.56, -0.2, 0.70])
TOP_HIGH_M = np.array([0.62, 0.2, 0.80])
HELD_OUT_SHELL_M = 0.02
RADIUS_M = (0.032, 0.038)
HELD_OUT_RADIUS_M = 0.002
DISTRACTOR_LOW_M = np.array([0.85, -0.3, 0.8])
DISTRACTOR_HIGH_M = np.array([1.0, 0.3, 0.95])
DISTRACTOR_HUE_GAP = 1 / 12
HUE_BANDS = 3
TRAIN_SHARE_OF_BAND = 2 / 3


@dataclass(frozen=True)
class Scene:
    top_m: np.ndarray
    """The middle of the stand's top: ahead, to the left, and up."""
    radius_m: float
    colour: tuple[float, float, float]
    distractor_m: np.ndarray
    """The centre of a second ball, which stands on a post behind the stand."""
    distractor_colour: tuple[float, float, float]


def draw_scene(seed: int, split: Split) -> Scene:
    """A held-out scene differs from every training scene in position, size and hue at once."""
    random = np.random.default_rng(seed)
    if split == "train":
        top_m = random.uniform(TOP_LOW_M, TOP_HIGH_M)
        radius_m = random.uniform(*RADIUS_M)
        within_band = random.uniform(0, TRAIN_SHARE_OF_BAND)
    else:
        top_m = TOP_LOW_M
        while np.all((top_m >= TOP_LOW_M) & (top_m <= TOP_HIGH_M)):
            top_m = random.uniform(TOP_LOW_M - HELD_OUT_SHELL_M, TOP_HIGH_M + HELD_OUT_SHELL_M)
        beyond_m = random.uniform(-HELD_OUT_RADIUS_M, HELD_OUT_RADIUS_M)
        radius_m = RADIUS_M[int(beyond_m > 0)] + beyond_m
        within_band = random.uniform(TRAIN_SHARE_OF_BAND, 1)
    hue = (random.integers(HUE_BANDS) + within_band) / HUE_BANDS
    colour = paint(hue, random)
    distractor_m = random.uniform(DISTRACTOR_LOW_M, DISTRACTOR_HIGH_M)
    other_hue = (hue + random.uniform(DISTRACTOR_HUE_GAP, 1 - DISTRACTOR_HUE_GAP)) % 1
    return Scene(top_m, radius_m, colour, distractor_m, paint(other_hue, random))


def paint(hue: float, random: np.random.Generator) -> tuple[float, float, float]:
    return colorsys.hsv_to_rgb(hue, random.uniform(0.65, 1), random.uniform(0.7, 1))
