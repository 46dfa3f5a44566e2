"""Pairwise F1 of `morph identify` on turntable photographs, beside raw pixels.

python benchmarks/photographs.py COIL.npz [--cuts 3] [--only coil-5 rendered-30] [--singly]

COIL.npz holds `images[object, view]`: COIL-20, 72 views 5 degrees apart. The rendered set is 100
textured boxes, cans, bottles, mugs and toys, which share ten colours.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import morph_dist

VIEWS = 72
CUTS = {
    "coil": [(5, 12), (10, 6), (15, 4), (30, 3)],
    "tinted": [(10, 6), (15, 4), (30, 3)],
    "rendered": [(10, 6), (15, 8), (20, 3), (30, 4)],
}
"""Degrees a step, and frames an encounter."""
COLOURS = np.array(
    [
        [[225, 222, 210], [200, 40, 35], [225, 190, 50], [45, 75, 165], [50, 135, 70]],
        [[220, 120, 40], [125, 80, 50], [205, 175, 135], [215, 130, 150], [70, 70, 75]],
    ]
).reshape(-1, 3)
SIZE = 64
GRID = 300


def tinted(coil: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Four objects to each of five tints."""
    tints = COLOURS[rng.permutation(len(coil)) % 5] / 225
    return (coil[..., None] * tints[:, None, None, None]).astype(np.uint8)


def label(rng: np.random.Generator) -> np.ndarray:
    """A texture: a ground colour, and on most some bands, patches and lines of print."""
    inks = COLOURS[rng.choice(len(COLOURS), 3, replace=False)] + rng.normal(0, 8, (3, 3))
    ground, *others = (tuple(ink) for ink in inks.clip(0, 255).astype(int).tolist())
    image = Image.new("RGB", (GRID, GRID), ground)
    pen = ImageDraw.Draw(image)
    for _ in range(rng.choice([0, 3, 8, 14])):
        ink = others[rng.integers(2)]
        left, top = rng.integers(0, GRID - 30, 2).tolist()
        width, height = rng.integers(15, 90, 2).tolist()
        match rng.integers(4):
            case 0:
                pen.rectangle((0, top, GRID, top + height // 2), ink)
            case 1:
                pen.rectangle((left, top, left + width, top + height), ink)
            case 2:
                pen.ellipse((left, top, left + width, top + height), ink)
            case 3:
                pen.text((left, top), str(rng.integers(10**5)), ink, font_size=height // 2 + 5)
    return np.asarray(image, float)


def solid(rng: np.random.Generator, half: list, square: bool, waist: float = 1) -> np.ndarray:
    """Surface points of a box or a round body with a lid, `[point, position + normal + colour]`."""
    down, around = np.mgrid[0 : 1 : GRID * 1j, 0 : 2 * np.pi : GRID * 1j]
    power = 10 if square else 2
    radius = (abs(np.cos(around)) ** power + abs(np.sin(around)) ** power) ** (-1 / power)
    radius *= np.interp(down, [0, 0.25, 0.4, 0.6, 1], [0.01, waist, waist, 1, 1])
    height = np.interp(down, [0, 0.25, 1], [1, 1, -1])
    points = np.stack([radius * np.cos(around), height, radius * np.sin(around)], -1) * half
    normals = np.cross(np.gradient(points, axis=1), np.gradient(points, axis=0))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    return np.concatenate([points, normals, label(rng)], -1).reshape(-1, 9)


def thing(rng: np.random.Generator, kind: int) -> np.ndarray:
    width, height, depth = rng.uniform([0.5, 0.4, 0.2], [1, 1, 0.5])
    match kind:
        case 0:
            return solid(rng, [width, height, depth], square=True)
        case 1:
            return solid(rng, [0.55, 0.6 + height / 2, 0.55], square=False)
        case 2:
            return solid(rng, [depth + 0.1, 1, 0.35], square=False, waist=width / 2)
        case 3:
            body = solid(rng, [0.6, 0.4 + height / 3, 0.6], square=False)
            part, place = solid(rng, [0.25, 0.3, 0.07], square=True), [0.75, 0, 0]
        case _:
            body = solid(rng, [1, 0.2, depth], square=True)
            part, place = solid(rng, [width / 2, 0.2, depth], square=True), [depth - 0.3, 0.35, 0]
    part[:, :3] += place
    return np.concatenate([body, part[::2]])


def photograph(surface: np.ndarray, angle: float, rng: np.random.Generator) -> np.ndarray:
    """From 20 degrees above, filling the frame, with its own exposure and noise."""
    cos, sin = np.cos(angle), np.sin(angle)
    tilt = np.array([[1, 0, 0], [0, 0.94, -0.342], [0, 0.342, 0.94]])
    rotation = tilt @ [[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]
    surface = surface[surface[:, 3:6] @ rotation[2] > 0]
    x, y, nearness = rotation @ surface[:, :3].T
    place = np.stack([-y, x]) / (6 - nearness)
    place -= (place.max(1, keepdims=True) + place.min(1, keepdims=True)) / 2
    row, column = ((place / abs(place).max() * 0.47 + 0.5) * SIZE).astype(int)
    pixel = row * SIZE + column
    front = np.full(SIZE**2, -np.inf)
    np.maximum.at(front, pixel, nearness)
    seen = nearness > front[pixel] - 0.15
    light = 0.45 + 0.6 * (surface[:, 3:6] @ ([0.3, 0.4, 0.87] @ rotation)).clip(0)
    count = np.bincount(pixel, seen, SIZE**2)[:, None]
    sums = [np.bincount(pixel, seen * light * ink, SIZE**2) for ink in surface[:, 6:].T]
    image = np.where(count > 0, np.stack(sums, -1) / count.clip(1), 20)
    image = image * rng.normal(1, 0.03) + rng.normal(0, 3, image.shape)
    return image.clip(0, 255).astype(np.uint8).reshape(SIZE, SIZE, 3)


def rendered(rng: np.random.Generator, count: int = 100) -> np.ndarray:
    angles = np.arange(VIEWS) * 2 * np.pi / VIEWS
    things = (thing(rng, number % 5) for number in range(count))
    return np.array([[photograph(one, angle, rng) for angle in angles] for one in things])


def cut(images: np.ndarray, degrees: int, frames: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Shuffled encounters that cover each object's turn once, and their objects' numbers."""
    rng = np.random.default_rng(seed)
    turns = [np.roll(views, rng.integers(VIEWS), 0)[:: degrees // 5] for views in images]
    encounters = np.reshape(turns, (-1, frames, *images.shape[2:]))
    order = rng.permutation(len(encounters))
    return encounters[order], order // (len(encounters) // len(images))


def pairwise_f1(found: list, truth: np.ndarray) -> float:
    """An encounter that is None pairs with no other."""

    def pairs(labels: list) -> int:
        return sum(count * (count - 1) for count in Counter(labels).values())

    known = [pair for pair in zip(found, truth, strict=True) if pair[0] is not None]
    return 2 * pairs(known) / (pairs([identity for identity, _ in known]) + pairs(list(truth)))


def raw_pixels(encounters: np.ndarray, truth: np.ndarray) -> float:
    """Link encounters whose nearest frames are within a threshold. The labels choose the best."""
    count, frames = encounters.shape[:2]
    pixels = encounters.reshape(count * frames, -1).astype(np.float32) / 255
    lengths = np.sum(pixels**2, 1)
    squares = lengths[:, None] + lengths - 2 * pixels @ pixels.T
    gaps = squares.reshape(count, frames, count, frames).min((1, 3)).clip(0)
    tree = hierarchy.linkage(squareform(gaps, checks=False), "single")
    return max(pairwise_f1(labels, truth) for labels in hierarchy.cut_tree(tree).T)


def write(encounters: np.ndarray, folder: Path) -> Path:
    for number, frames in enumerate(encounters):
        (folder / str(number)).mkdir(parents=True)
        for place, frame in enumerate(frames):
            Image.fromarray(frame).save(folder / str(number) / f"{place}.png", compress_level=1)
    return folder


def identities(folder: Path, memory: Path | None = None) -> list:
    return list(morph_dist.identify(folder, memory=memory)["encounters"].values())


def measure(encounters: np.ndarray, truth: np.ndarray, singly: bool) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        everything = write(encounters, scratch / "all")
        start = time.process_time()
        figures = {"morph": pairwise_f1(identities(everything), truth)}
        figures["CPU s"] = time.process_time() - start
        figures["raw pixels"] = raw_pixels(encounters, truth)
        if singly:
            memory = scratch / "memory"
            said = []
            for number, frames in enumerate(encounters):
                said += identities(write(frames[None], scratch / str(number)), memory)
            figures["singly, as said"] = pairwise_f1(said, truth)
            figures["singly, asked again"] = pairwise_f1(identities(everything, memory), truth)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coil", type=Path)
    parser.add_argument("--cuts", type=int, default=3, help="shuffles, each with its own offsets")
    parser.add_argument("--only", nargs="+", help="rows, such as coil-5")
    parser.add_argument("--singly", action="store_true", help="also one encounter a call")
    options = parser.parse_args()
    coil = np.load(options.coil)["images"]
    makers = {"coil": lambda _: coil, "tinted": lambda rng: tinted(coil, rng), "rendered": rendered}
    for name, cuts in CUTS.items():
        wanted = [one for one in cuts if not options.only or f"{name}-{one[0]}" in options.only]
        images = makers[name](np.random.default_rng(0)) if wanted else None
        for degrees, frames in wanted:
            seeds = range(10, 10 + options.cuts)
            runs = [measure(*cut(images, degrees, frames, seed), options.singly) for seed in seeds]
            print(f"{name}-{degrees}, {frames} frames", flush=True)
            for figure in runs[0]:
                print(f"  {figure:<20}", *(f"{run[figure]:.3f}" for run in runs), flush=True)


if __name__ == "__main__":
    main()
