"""A user's silhouettes, made white on black and put where the bench's own shapes are."""

from pathlib import Path

import numpy as np
from PIL import Image

from morph_dist.bench.rotation.shapes import CANVAS, REACH, WHITE
from morph_dist.core.errors import MorphError
from morph_dist.core.images import image_paths, read_image

SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".bmp")
LEAST_CONTRAST = 16


def read_silhouettes(folder: Path) -> list[Image.Image]:
    if not folder.is_dir():
        raise MorphError(f"{folder} is not a folder. Give --shapes a folder of silhouettes.")
    paths = image_paths(folder, SUFFIXES)
    if not paths:
        raise MorphError(f"{folder} holds no PNG, JPEG, GIF or BMP file. Put silhouettes in it.")
    return [_placed(_coverage(path)) for path in paths]


def _coverage(path: Path) -> np.ndarray:
    """How much of each pixel the shape covers. The background is what most of the border shows."""
    levels = _levels(read_image(path))
    low, high = levels.min(), levels.max()
    if high - low < LEAST_CONTRAST:
        raise MorphError(f"{path} is blank. Replace it, or move it out of the folder.")
    coverage = (levels - low) / (high - low)
    bright = coverage > 0.5
    border = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]])
    return 1 - coverage if border.mean() > 0.5 else coverage


def _levels(image: Image.Image) -> np.ndarray:
    """Opacity if the image is a cut-out, and otherwise its colour of most contrast."""
    pixels = np.asarray(image)
    opacity = pixels[..., 3]
    if np.ptp(opacity) > WHITE // 2:
        return opacity.astype(np.float32)
    colours = pixels[..., :3]
    return colours[..., np.ptp(colours, axis=(0, 1)).argmax()].astype(np.float32)


def _placed(coverage: np.ndarray) -> Image.Image:
    """Centred on its bounding box, at the middle of the familiar sizes, with hard edges."""
    rows, columns = np.nonzero(coverage >= 0.5)
    middle_row = (rows.min() + rows.max()) / 2
    middle_column = (columns.min() + columns.max()) / 2
    extent = np.hypot(rows - middle_row, columns - middle_column).max() + 0.5
    half = extent / np.mean(REACH)
    left, top = middle_column + 0.5 - half, middle_row + 0.5 - half
    # Cropping pads with black where the square leaves the image, but takes whole pixels only.
    x, y, side = int(np.floor(left)), int(np.floor(top)), int(2 * half) + 2
    square = Image.fromarray((WHITE * coverage).astype(np.uint8)).crop((x, y, x + side, y + side))
    box = (left - x, top - y, left - x + 2 * half, top - y + 2 * half)
    canvas = square.resize((CANVAS, CANVAS), Image.Resampling.BILINEAR, box)
    return canvas.point(lambda level: WHITE * (level > WHITE // 2))
