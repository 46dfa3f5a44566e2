"""A folder of encounters, and their views."""

from pathlib import Path

import numpy as np

from morph_dist.core.errors import MorphError
from morph_dist.core.images import image_paths, read_image, visible
from morph_dist.perception.photos.framing import SIZE, WORKING_SIZE, view_of

MOST_ENCOUNTERS = 20_000
MOST_IMAGES = 100_000
MOST_VIEWS = 120
"""Of one encounter. A longer one is thinned evenly."""
_STRAY_FOLDERS = ("__MACOSX", "@eaDir", "__pycache__")


def find_encounters(folder: Path, memory: Path | None = None) -> dict[str, list[Path]]:
    """Each sub-folder's images, by its name. No image is opened."""
    if not folder.is_dir():
        raise MorphError(
            f"{folder} is not a folder. Name one with a sub-folder for each encounter."
        )
    others = [memory.resolve()] if memory else []
    subfolders = [
        path
        for path in visible(folder)
        if path.is_dir() and path.name not in _STRAY_FOLDERS and path.resolve() not in others
    ]
    _check_count(folder, len(subfolders), MOST_ENCOUNTERS, "sub-folders")
    encounters = {}
    images = 0
    for subfolder in subfolders:
        encounters[subfolder.name] = image_paths(subfolder)
        images += len(encounters[subfolder.name])
        _check_count(folder, images, MOST_IMAGES, "images")
    if not images:
        found = "images, but none" if image_paths(folder) else "no PNG or JPEG images"
        raise MorphError(
            f"{folder} has {found} directly inside a sub-folder. Put each encounter's images in a "
            f"sub-folder of their own, such as {folder / 'first' / '1.png'}."
        )
    return encounters


def read_views(paths: list[Path]) -> np.ndarray:
    """`[view, row, column, 4]`, without frames that are blank or repeated."""
    views = (view_of(read_image(path, WORKING_SIZE)) for path in paths)
    distinct = list({view.tobytes(): view for view in views if view is not None}.values())
    kept = [distinct[at] for at in spaced(len(distinct), MOST_VIEWS)]
    return np.array(kept, np.uint8).reshape(-1, SIZE, SIZE, 4)


def spaced(length: int, most: int) -> np.ndarray:
    """Up to `most` places, evenly spread from the first to the last."""
    return np.linspace(0, length - 1, min(length, most)).round().astype(int)


def _check_count(folder: Path, count: int, most: int, things: str) -> None:
    if count > most:
        raise MorphError(f"{folder} has more than {most:,} {things}. Name a smaller folder.")
