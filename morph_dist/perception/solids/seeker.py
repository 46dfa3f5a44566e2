"""On an errand: gets to know the thing that is shown, and later picks it out."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from morph_dist.core.journal import Change
from morph_dist.core.protocols import CloseUps, Errand, Sight, State
from morph_dist.core.records import Weights
from morph_dist.core.settings import MemorySettings
from morph_dist.core.spec import TaskSpec
from morph_dist.perception.grouping import CUED, EVERYTHING
from morph_dist.perception.lineage import similarity
from morph_dist.perception.memory import Memory
from morph_dist.perception.solids import crops
from morph_dist.perception.solids.attention import Attention
from morph_dist.perception.solids.closeups import FACED, eye_of, faced_view
from morph_dist.perception.solids.crops import View
from morph_dist.perception.solids.inquiry import UNKNOWN, WHEN_SHOWN, Inquiry
from morph_dist.perception.solids.substrate import Substrate, substrate_of
from morph_dist.perception.tracking import NUMBER

UNLIKE = 2.0
"""No two keys are further apart."""


class Wanted(NamedTuple):
    """The keys of an identity's anchors, as `similarity` takes them."""

    carried: np.ndarray
    versions: np.ndarray
    basis: int
    """The encoder's version when they were carried."""


class Seeker(Attention):
    """Each track gets one glance, when it is born. A seeker serves one batch of worlds."""

    def __init__(self, settings: MemorySettings, substrate: Substrate, memory: Memory) -> None:
        super().__init__(settings, substrate, memory, WHEN_SHOWN)
        self._wanted: dict[int, Wanted | None] = {}
        self._numbers = np.zeros(0)
        self._distances = np.zeros(0)
        self._instructed: Wanted | None = None

    def want(self, identity: int) -> None:
        """From now on seek this in every world, whatever the errands name."""
        self._instructed = self._keys_of(identity)
        self._numbers[:] = 0

    def __call__(
        self, sight: Sight, tracks: np.ndarray, cues: np.ndarray, fresh: np.ndarray
    ) -> np.ndarray:
        """How far each track's key is from the nearest of the wanted identity's."""
        errand, numbers = sight.wanted, tracks[..., NUMBER]
        assert isinstance(errand, Errand)
        if self._numbers.shape != numbers.shape:
            self._numbers, self._distances = np.zeros((2, *numbers.shape))
        for world in np.flatnonzero(fresh).tolist():
            self._wanted[world] = self._instructed or self._remember(errand, world)
        is_born = ((numbers != self._numbers) | fresh[:, None]) & (numbers > 0)
        self._numbers[:] = numbers
        self._distances[is_born] = UNLIKE
        worlds, slots = np.nonzero(is_born & (tracks[..., CUED] > 0))
        if len(worlds):
            self._compare(errand.glance(worlds, tracks[worlds, slots, :3]), cues, worlds, slots)
        return self._distances.copy()

    def meet(self, pictures: CloseUps) -> Inquiry | None:
        """Go round a thing that stands still. Each picture is forecast before it is looked at."""
        eye = eye_of(pictures, 0, EVERYTHING)
        if not (first := faced_view(eye)):
            return None
        inquiry = self._inquire(first)
        for moment in range(1, len(pictures.rgb)):
            place = pictures.eye_position[moment, 0]
            frame = crops.face(inquiry.shape.points[::4, :3].copy(), place, eye.pitch)
            inquiry.commit(frame, moment - 1)
            eye = eye_of(pictures, moment, EVERYTHING)
            earned = inquiry.settle(View(crops.cut(eye, frame, FACED), frame, moment))
            self._samples["identity/ticket_nats"].append(earned)
            if view := faced_view(eye, moment):
                inquiry.study(view, earned)
        return inquiry

    def state(self) -> State:
        return {
            "wanted": [[world, each and list(each)] for world, each in self._wanted.items()],
            "numbers": self._numbers.copy(),
            "distances": self._distances.copy(),
            "is_paused": self._overload.is_paused,
        }

    def restore(self, state: State) -> None:
        self.hand_over()
        self._wanted = {world: Wanted(*each) if each else None for world, each in state["wanted"]}
        self._numbers, self._distances = state["numbers"].copy(), state["distances"].copy()
        self._overload.is_paused = state["is_paused"]

    def _remember(self, errand: Errand, world: int) -> Wanted | None:
        """Until the owner has given a new thing its number, the provisional identity serves."""
        memory, version = self.memory, self.substrate.lineage.version
        name = int(errand.names[world])
        identity = memory.named.get(name)
        if identity is None:
            if (inquiry := self.meet(errand.show(world))) is None:
                return None
            sighting = inquiry.conclude()
            self._report(sighting and dataclasses.replace(sighting, name=name))
            if sighting is None or sighting.identity == UNKNOWN:
                keys = (sighting.trace if sighting else inquiry.trace(np.eye(4))).key
                return Wanted(keys, np.full(len(keys), version), version)
            identity = sighting.identity
        return self._keys_of(identity)

    def _keys_of(self, identity: int) -> Wanted:
        memory, version = self.memory, self.substrate.lineage.version
        anchors = np.array(memory.anchors[memory.resolve(identity)])
        return Wanted(memory.gallery.carried(anchors), memory.gallery.versions(anchors), version)

    def _compare(
        self, pictures: CloseUps, cues: np.ndarray, worlds: np.ndarray, slots: np.ndarray
    ) -> None:
        views = [faced_view(eye_of(pictures, at, cues[world])) for at, world in enumerate(worlds)]
        seen = {at: view.image for at, view in enumerate(views) if view}
        if not seen:
            return
        lineage = self.substrate.lineage
        for at, key in zip(seen, self.substrate.keys(np.array([*seen.values()])), strict=True):
            if wanted := self._instructed or self._wanted[worlds[at]]:
                carried = lineage.carry(wanted.carried, np.full(len(wanted.carried), wanted.basis))
                cosine = similarity(key[None], carried, wanted.versions, lineage.maps).max()
                self._distances[worlds[at], slots[at]] = np.sqrt(max(0, 2 - 2 * cosine))


def overlay(
    spec: TaskSpec, settings: MemorySettings, encoder: Weights, journal: Iterable[Change] = ()
) -> Seeker | None:
    """Memory for a review or an evaluation. Nothing that it is shown is kept."""
    if not (spec.has_errands and settings.is_used_by(spec)):
        return None
    substrate = substrate_of(encoder)
    return Seeker(settings, substrate, Memory(substrate.lineage, journal))
