"""`fetch`: of three similar balls, take the one that was shown before."""

import copy
import dataclasses
import math
from xml.etree import ElementTree

import numpy as np

from morph_dist.core.protocols import CloseUps, Errand
from morph_dist.core.seeds import Purpose, purpose_of
from morph_dist.core.settings import check_range
from morph_dist.core.spec import SPLITS, Split
from morph_dist.worlds.fetch_objects import SIBLINGS, SPOTS, ball_of, showing
from morph_dist.worlds.lift_scene import draw_scene
from morph_dist.worlds.stand import StandWorlds, humanoid_xml

BALLS = ("ball", "second", "third")
SPACING_M = 0.17
SWAY = 0.15
"""The row of balls moves sideways by this share of what `lift`'s stand does."""
CATALOGUE = 2**40
"""Families for each purpose and split, so that reviews and `eval` never meet one of training."""
FAVOURITES = 20
"""The scale of the power law that picks training's families. Some return, and more keep coming."""
_ANY = -1


class FetchWorlds(StandWorlds):
    def __init__(self, count: int, split: Split, simulator: str = "mujoco") -> None:
        super().__init__(_xml(), count, split, simulator)
        self.spec = dataclasses.replace(self.spec, has_errands=True)
        bodies = [self.model.body(name) for name in BALLS]
        self._parts = [body.geomadr[0] + np.arange(1 + SPOTS) for body in bodies]
        self._qpos = [self.model.jnt_qposadr[body.jntadr[0]] for body in bodies]
        self._part_place_m = self.batch.expand("geom_pos")
        self._names = np.zeros(count, np.int64)
        self._seeds = np.zeros(count, np.int64)
        self._orders = np.full(count, _ANY)

    def _set_scene(self, world: int, seed: int) -> None:
        random = np.random.default_rng([seed, 1])
        purpose = int(purpose_of(np.array(seed)))
        is_training = purpose == Purpose.TRAIN
        rank = FAVOURITES * random.pareto(1) if is_training else random.integers(CATALOGUE)
        shelf = purpose * len(SPLITS) + SPLITS.index(self._split)
        family = shelf * CATALOGUE + int(rank) % CATALOGUE
        numbers = SIBLINGS * family + random.permutation(SIBLINGS)
        if (order := self._orders[world]) != _ANY:
            numbers = order - order % SIBLINGS + (order + np.arange(SIBLINGS)) % SIBLINGS
        self._names[world], self._seeds[world] = numbers[0], seed
        top_m = draw_scene(seed, self._split).top_m * (1, SWAY, 1)
        self._set_stand(world, top_m)
        seats = random.permutation([-SPACING_M, 0, SPACING_M])
        for parts, at, number, seat in zip(self._parts, self._qpos, numbers, seats, strict=True):
            ball, yaw = ball_of(int(number), self._split), random.uniform(0, math.tau)
            self.batch.qpos[world, at : at + 3] = top_m + np.array([0, seat, ball.radius_m[0]])
            self.batch.qpos[world, at + 3 : at + 7] = math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)
            self._size_m[world, parts, 0] = ball.radius_m
            self.batch.colour[world, parts] = ball.colour
            self._part_place_m[world, parts] = ball.place_m

    def _wanted(self) -> Errand:
        return Errand(self._names, self._show, self._body.glance, self._order)

    def _order(self, world: int, name: int | None) -> None:
        if name is not None:
            check_range("The thing's number", name, 0, 2**62)
        self._orders[world] = _ANY if name is None else name

    def _show(self, world: int) -> CloseUps:
        ball = ball_of(int(self._names[world]), self._split)
        return showing(ball, np.random.default_rng([self._seeds[world], 2]))

    def _arrays(self) -> dict[str, np.ndarray]:
        own = {"names": self._names, "seeds": self._seeds, "orders": self._orders}
        return super()._arrays() | own


def _xml() -> str:
    """`lift`'s scene with a wide stand, and three spotted balls that are alike to the touch."""
    root = ElementTree.fromstring(humanoid_xml())
    (scene,) = root.iter("worldbody")
    bodies = {body.get("name"): body for body in scene.findall("body")}
    scene.remove(bodies["distractor"])
    bodies["stand"][0].set("size", ".07 .24 .37")
    ball = bodies["ball"]
    ball[1].set("conaffinity", "63")
    for _ in range(SPOTS):
        # An offset keeps MuJoCo from assuming that the spot shares its body's frame.
        ElementTree.SubElement(ball, "geom", type="sphere", size=".01", pos=".01 0 0", mass="0")
    for name in BALLS[1:]:
        sibling = copy.deepcopy(ball)
        sibling.set("name", name)
        sibling[1].set("name", name)
        scene.append(sibling)
    return ElementTree.tostring(root, "unicode")
