"""A user's image files."""

import re
from collections.abc import Iterable
from pathlib import Path

from PIL import Image, ImageOps

from morph_dist.core.errors import MorphError

SUFFIXES = (".png", ".jpg", ".jpeg")
# Pillow raises SyntaxError for a PNG whose chunks are broken.
_DAMAGE = (OSError, EOFError, SyntaxError, ValueError, Image.DecompressionBombError)


def read_image(path: Path, least_size: int | None = None) -> Image.Image:
    """Upright, as RGBA. A JPEG may come smaller and sooner, with sides of at least `least_size`."""
    try:
        with Image.open(path) as stored:
            if least_size is not None:
                stored.draft(None, (least_size, least_size))
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith("I"):
                # Pillow's own conversion clips 16-bit grey to white.
                image = image.convert("I").point(lambda level: level / 257 + 0.5)
            return image.convert("RGBA")
    except _DAMAGE as error:
        raise MorphError(
            f"{path} cannot be read as an image: {error}. Replace it, or move it out of the folder."
        ) from error


def fitted(image: Image.Image, side: int) -> Image.Image:
    """With this longer side. Pillow's own ways leave a very thin image no pixels at all."""
    width, height = (max(1, round(length * side / max(image.size))) for length in image.size)
    return image.resize((width, height), Image.Resampling.BILINEAR)


def image_paths(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    """The images directly in `folder`, in natural order."""
    named = (path for path in visible(folder) if path.suffix.lower() in suffixes)
    return [path for path in named if not path.is_dir()]


def visible(folder: Path) -> list[Path]:
    """The entries of `folder` that are not hidden, in natural order."""
    return natural_order(path for path in folder.iterdir() if not path.name.startswith("."))


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """By name, whatever the letter case, with `2.png` before `10.png`."""

    def place(path: Path) -> tuple[list[int | str], str]:
        parts = re.split(r"(\d+)", path.name.casefold())
        return [int(part) if part.isdecimal() else part for part in parts], path.name

    return sorted(paths, key=place)
