"""From a photograph to a view: its object, cut out, centred and brought to one size."""

import numpy as np
from PIL import Image

from morph_dist.core.images import fitted

SIZE = 40
"""A view is uint8 `[SIZE, SIZE, 4]`. Its colours are multiplied by its alpha."""
WORKING_SIZE = 192
_REACH = 1.9
"""A view's half width, in root-mean-square radii of the object. A rod needs 1.73."""
_SHADES = 32
"""Levels of 255 from the corners' colour within which a pixel may be background."""
_CONTRAST = np.array([0.15, 0.35])
"""Shares of the object's contrast at which a pixel starts to be, and wholly is, object."""
_CONTRAST_LEVELS = ((6, 16), (18, 45))
"""The least and the most that those two may come to."""
_CLUTTER = (22, 36)
"""Levels among the corners at which a background starts to be, and wholly is, too busy to cut."""


def view_of(photograph: Image.Image) -> np.ndarray | None:
    """None if the RGBA photograph shows nothing."""
    small = fitted(photograph.convert("RGBa"), min(max(photograph.size), WORKING_SIZE))
    pixels = np.array(small, np.float32)
    pixels *= _foreground(pixels)[..., None]
    weights = pixels[..., 3]
    if weights.sum() < 255:
        return None
    row, row_variance = _moments(weights.sum(1))
    column, column_variance = _moments(weights.sum(0))
    reach = _REACH * np.sqrt(row_variance + column_variance + 1)
    border = int(reach) + 1
    cut_out = Image.fromarray(pixels.round().astype(np.uint8), "RGBa")
    padded = cut_out.crop((-border, -border, small.width + border, small.height + border))
    left = column + border - reach
    top = row + border - reach
    box = (left, top, left + 2 * reach, top + 2 * reach)
    return np.asarray(padded.resize((SIZE, SIZE), Image.Resampling.BILINEAR, box))


def _foreground(pixels: np.ndarray) -> np.ndarray:
    """How much of each pixel is object. The corners sample the background."""
    rows, columns = (np.r_[: side // 16 + 1, -(side // 16) - 1 : 0] for side in pixels.shape[:2])
    corners = np.ix_(rows, columns)
    from_corners = _contrast(pixels, np.median(pixels[corners], (0, 1)))
    unevenness = np.median(from_corners[corners])
    if unevenness >= _CLUTTER[1]:
        return np.ones(pixels.shape[:2])
    # The corners may be vignetted or padded, so all pixels of about their colour have a say.
    contrast = _contrast(pixels, np.median(pixels[from_corners <= _SHADES + unevenness], 0))
    levels = np.clip(_CONTRAST * np.quantile(contrast, 0.98), *_CONTRAST_LEVELS)
    standing_out = np.interp(contrast, levels, (0, 1))
    return np.maximum(standing_out, np.interp(unevenness, _CLUTTER, (0, 1)))


def _contrast(pixels: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return np.max([np.abs(pixels[..., channel] - level) for channel, level in enumerate(colour)], 0)


def _moments(weights: np.ndarray) -> tuple[float, float]:
    places = np.arange(len(weights)) + 0.5
    mean = np.average(places, weights=weights)
    return float(mean), float(np.average((places - mean) ** 2, weights=weights))
