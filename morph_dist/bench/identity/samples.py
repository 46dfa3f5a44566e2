"""Views of `tabletop`'s objects, as perception cuts them."""

import numpy as np

from morph_dist.core.motion import steer
from morph_dist.perception.grouping import NOTHING
from morph_dist.perception.solids import crops
from morph_dist.perception.solids.crops import Eye, View
from morph_dist.perception.solids.substrate import shipped
from morph_dist.worlds.tabletop import TabletopWorlds
from morph_dist.worlds.tabletop_objects import Guest

_ROW = 1 << 32


def lone_view(worlds: TabletopWorlds) -> View:
    """Of whatever stands on the first world's table, as one thing, in the table's frame."""
    sight = worlds.sense().sight
    assert sight
    eye = Eye.of(sight, 0, np.zeros(sight.depth_m.shape[2:], np.int8))
    size = len(eye.owners)
    slopes = ((size - 1) / 2 - np.arange(size))[:, None] * eye.pitch
    height_m = eye.pose[2, 3] + eye.depth_m * (slopes * eye.pose[2, 1] - eye.pose[2, 2])
    eye.owners[height_m < sight.floor_m] = NOTHING
    frame = crops.face(crops.cloud(eye)[0][:, :3].copy(), eye.pose[:3, 3].copy(), eye.pitch)
    return View(crops.cut(eye, frame, [0]), frame)


def stage_alone(worlds: TabletopWorlds, number: int, random: np.random.Generator) -> None:
    x_m, y_m = random.uniform(-0.08, 0.08, 2)
    guest = Guest(number, x_m, y_m, random.uniform(0, 2 * np.pi))
    worlds.stage(0, [[guest]], random)


def sample_views(number: int, views: int) -> np.ndarray:
    """Crops of one object, from random places of the eye."""
    worlds, random = TabletopWorlds(1, "train"), np.random.default_rng(number)
    stage_alone(worlds, number, random)
    images = []
    for command in random.uniform(-1, 1, (views, 3)):
        worlds.eyes[0] = steer(worlds.eyes[0], command)
        images.append(lone_view(worlds).image)
    return np.array(images)


def sample_keys(seed: int, objects: int, views: int) -> np.ndarray:
    """`[object, view, key]`."""
    substrate, numbers = shipped(), range(seed * _ROW, seed * _ROW + objects)
    keys = [substrate.keys(sample_views(number, views)) for number in numbers]
    return np.array(keys)[..., : substrate.lineage.size]
