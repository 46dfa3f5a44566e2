"""What colours a view has, wherever in it they are. Nothing here is learned."""

import numpy as np

from morph_dist.core.motion import kernel
from morph_dist.perception.solids.crops import GREEN, OWN, OWNER, RED

STEPS = 16
"""Of a grid over the triangle of chromaticities."""
CELLS = (STEPS + 1) * (STEPS + 2) // 2
SHARES = 12
SIZE = 2 * CELLS + SHARES
_FINE_STEPS = 64
_LEAST_PATCH = 4.0
"""In pixels. A smaller patch of colour counts for less than a whole one."""


@kernel
def palettes(images: np.ndarray) -> np.ndarray:
    """Three histograms of each crop's own pixels, `[crop, value]`.

    The first is of chromaticity, by the root of the area. The second gives every colour the same
    weight, so it holds still as a thing turns. The third is of the share that a pixel's colour has.
    """
    result = np.zeros((len(images), SIZE), np.float32)
    counts = np.zeros((_FINE_STEPS + 3, _FINE_STEPS + 3), np.float32)
    for at, image in enumerate(images):
        rows, columns = np.nonzero(image[OWNER] == OWN)
        counts[:] = 0
        colours = np.empty((len(rows), 2))
        cells = np.empty((len(rows), 2), np.int64)
        for pixel in range(len(rows)):
            for channel in (RED, GREEN):
                colours[pixel, channel] = image[channel, rows[pixel], columns[pixel]]
                cells[pixel, channel] = round(colours[pixel, channel] * _FINE_STEPS)
            counts[cells[pixel, 0] + 1, cells[pixel, 1] + 1] += 1
        for pixel in range(len(rows)):
            x, y = cells[pixel, 0], cells[pixel, 1]
            alike = float(counts[x : x + 3, y : y + 3].sum())
            red, green = colours[pixel, RED], colours[pixel, GREEN]
            _deposit(result[at, :CELLS], red, green, 1 / len(rows))
            _deposit(result[at, CELLS:], red, green, 1 / max(alike, _LEAST_PATCH))
            place = min(alike / len(rows), 0.999) * (SHARES - 1)
            result[at, 2 * CELLS + int(place)] += (1 - place % 1) / len(rows)
            result[at, 2 * CELLS + int(place) + 1] += place % 1 / len(rows)
        result[at, :CELLS] = np.sqrt(result[at, :CELLS])
        result[at, CELLS : 2 * CELLS] /= 1e-6 + np.sqrt((result[at, CELLS : 2 * CELLS] ** 2).sum())
    return result


@kernel
def _deposit(histogram: np.ndarray, red: float, green: float, weight: float) -> None:
    """Share the weight among the corners of the grid's triangle that holds the colour."""
    scale = (STEPS - 1e-3) / max(1.0, red + green)
    x, y = int(red * scale), int(green * scale)
    right, up = red * scale - x, green * scale - y
    here = x * (2 * STEPS + 3 - x) // 2 + y
    beside = here + STEPS + 1 - x
    beyond = max(0.0, right + up - 1)
    histogram[here] += weight * max(0.0, 1 - right - up)
    histogram[beside] += weight * max(0.0, right - beyond)
    histogram[here + 1] += weight * max(0.0, up - beyond)
    if beyond > 0:
        histogram[beside + 1] += weight * beyond
