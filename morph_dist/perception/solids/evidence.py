"""What a forecast earns on the pixels that came, against UNKNOWN."""

import math
from collections.abc import Sequence

import numpy as np

from morph_dist.core.motion import kernel
from morph_dist.perception.decoder import Forecast
from morph_dist.perception.grouping import NOTHING, UNSEEN
from morph_dist.perception.solids.crops import DEPTH, OWN, OWNER, SENSED, SIZE

UNKNOWN_RANGES = (0.3, 0.3, 0.6)
"""UNKNOWN spreads each sensed channel evenly over these."""
OCCLUSION = 0.1
"""Another thing that is this far before the predicted surface, in widths of the crop, hides it."""
MOST_GAIN = 0.2
"""Pixels and channels are far from independent, so one that fits earns little."""
PATCH = 4
SHARPNESS = 2.0
"""Forgiveness takes away much of a wrong patch, and this gives the weight back."""
TWIN_CHANCE = 0.1


def log_ratios(
    forecast: Forecast,
    crops: np.ndarray,
    partners: Sequence[int] | None = None,
    streak: int = 1,
) -> np.ndarray:
    """For each forecast, on its own crop or on the only one. It also owns its partner's pixels.

    A pixel earns log(1 - v + v Laplace(x) / p(x | UNKNOWN)), for visibility v. No pose is exact,
    so it is met by the best of the nine pixels around it, and a max-plus dilation forgives wrong
    lines that are up to `streak` pixels wide.

    UNKNOWN may be a twin of the hypothesis that differs in one patch. So no view can earn much,
    while a single patch that is wrong costs a great deal.
    """
    mean, spread, visibility = [np.ascontiguousarray(part.numpy()) for part in forecast]
    owned = np.array(partners or [OWN] * len(forecast.mean))
    return _log_ratios(
        mean, spread, visibility, np.ascontiguousarray(crops, np.float32), owned, streak
    )


@kernel
def _log_ratios(
    mean: np.ndarray,
    spread: np.ndarray,
    visibility: np.ndarray,
    crops: np.ndarray,
    partners: np.ndarray,
    streak: int,
) -> np.ndarray:
    earned = np.empty(len(mean))
    pixels = np.zeros((SIZE, SIZE))
    for claim in range(len(mean)):
        crop = crops[min(claim, len(crops) - 1)]
        for row in range(1, SIZE - 1):
            for column in range(1, SIZE - 1):
                chance = min(0.999, visibility[claim, 0, row, column])
                pixels[row, column] = 0
                if chance > 0:
                    fit = _best_fit(mean[claim], spread[claim], crop, partners[claim], row, column)
                    pixels[row, column] = SHARPNESS * math.log1p(chance * (fit - 1))
        earned[claim] = _against_twins(pixels, streak)
    return earned


@kernel
def _best_fit(
    mean: np.ndarray, spread: np.ndarray, crop: np.ndarray, partner: int, row: int, column: int
) -> float:
    """The likelihood ratio of a visible surface. It is 1 if it is hidden, and 0 if it is absent."""
    peaks = (
        math.log(UNKNOWN_RANGES[0] / (2 * spread[0, row, column])),
        math.log(UNKNOWN_RANGES[1] / (2 * spread[1, row, column])),
        math.log(UNKNOWN_RANGES[2] / (2 * spread[2, row, column])),
    )
    best = -math.inf
    for y in range(row - 1, row + 2):
        for x in range(column - 1, column + 2):
            owner = crop[OWNER, y, x]
            if owner in (OWN, partner):
                gain = 0.0
                for channel in range(SENSED):
                    miss = abs(crop[channel, y, x] - mean[channel, row, column])
                    gain += min(MOST_GAIN, peaks[channel] - miss / spread[channel, row, column])
                best = max(best, gain)
            elif owner == UNSEEN or (
                owner != NOTHING and crop[DEPTH, y, x] > mean[DEPTH, row, column] + OCCLUSION
            ):
                best = max(best, 0.0)
    return math.exp(best)


@kernel
def _against_twins(pixels: np.ndarray, streak: int) -> float:
    size = SIZE - streak
    sums = np.zeros((size + 1, size + 1))
    for row in range(size):
        for column in range(size):
            forgiven = -math.inf
            for y in range(row, row + streak + 1):
                for x in range(column, column + streak + 1):
                    forgiven = max(forgiven, pixels[y, x])
            around = sums[row, column + 1] + sums[row + 1, column] - sums[row, column]
            sums[row + 1, column + 1] = forgiven + around
    patches = sums[PATCH:, PATCH:] - sums[:-PATCH, PATCH:]
    patches += sums[:-PATCH, :-PATCH] - sums[PATCH:, :-PATCH]
    twin = math.log(TWIN_CHANCE * np.exp(-patches).mean())
    return -np.logaddexp(twin, math.log(1 - TWIN_CHANCE) - sums[size, size])
