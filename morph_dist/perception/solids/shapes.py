"""An identity's anchors, as the tests of vigilance and escrow need them."""

import math
from functools import cached_property, lru_cache

import numpy as np

from morph_dist.core.journal import Trace
from morph_dist.perception.memory import Memory
from morph_dist.perception.solids import alignment, crops
from morph_dist.perception.solids.crops import View

CACHED_SHAPES = 1024


class Shape:
    def __init__(self, anchors: list[View]) -> None:
        self.anchors = anchors
        self.viewpoints = np.array([anchor.viewpoint for anchor in anchors])

    @cached_property
    def points(self) -> np.ndarray:
        return np.concatenate([anchor.points for anchor in self.anchors])

    @cached_property
    def surface(self) -> alignment.Surface:
        reaches_m = [math.hypot(*anchor.frame[:3, 0]) for anchor in self.anchors]
        return alignment.surface(self.points, 2 * max(reaches_m) / crops.SIZE)

    def sketch(self, frame: np.ndarray) -> np.ndarray:
        return crops.sketch(self.anchors, self.viewpoints, frame)


class Shapes:
    """Memory, and the shapes of its most recently wanted identities."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._build = lru_cache(CACHED_SHAPES)(self._built)

    def __getitem__(self, identity: int) -> Shape:
        return self._build(identity, len(self.memory.traces[identity]))

    def _built(self, identity: int, traces: int) -> Shape:
        return Shape(views_of(Trace.join(self.memory.traces[identity][:traces])))


def views_of(trace: Trace) -> list[View]:
    images = trace.image.astype(np.float32)
    return [View(images[at], trace.pose[at].copy(), at) for at in range(len(trace))]
