"""Attends to a bounded number of the tracks of a batch of worlds, and reports what they were."""

import math
from collections import defaultdict
from functools import partial

import numpy as np

from morph_dist.core.motion import steer
from morph_dist.core.protocols import Sight
from morph_dist.core.settings import MemorySettings
from morph_dist.core.spec import TaskSpec
from morph_dist.perception.memory import Memory
from morph_dist.perception.overload import Overload
from morph_dist.perception.solids import crops, experiments
from morph_dist.perception.solids.crops import Eye
from morph_dist.perception.solids.inquiry import UNKNOWN, Inquiry, Sighting
from morph_dist.perception.solids.pursuit import LEAST_PIXELS, Pursuit
from morph_dist.perception.solids.shapes import Shapes
from morph_dist.perception.solids.substrate import Substrate
from morph_dist.perception.tracking import HIDDEN_S, NUMBER, SIGHTINGS

GONE_S = 1.0
"""An encounter ends once its thing has been hidden for this long."""


class Recogniser:
    """Each decision is `see`, perhaps `experiment`, and `commit`."""

    def __init__(
        self, spec: TaskSpec, settings: MemorySettings, substrate: Substrate, memory: Memory
    ) -> None:
        self._spec = spec
        self._settings = settings
        self._substrate = substrate
        self._inquire = partial(Inquiry, substrate, Shapes(memory), settings.vigilance)
        self.memory = memory
        self.pursuits: dict[int, list[Pursuit]] = {}
        """By world."""
        self.backlog = 0
        """Sightings that have been handed over, and that the owner has yet to take in."""
        self.samples: dict[str, list[float]] = defaultdict(list)
        self._overload = Overload(settings.backlog)
        self._sightings: list[Sighting] = []
        self._moment = 0
        self._turn = 0
        self._tracks = np.zeros(0)
        self._eyes: dict[int, np.ndarray] = {}
        self._drift: dict[int, np.ndarray] = {}

    def see(self, sight: Sight, tracks: np.ndarray, owners: np.ndarray, fresh: np.ndarray) -> None:
        """Score the open tickets, end the encounters that are over, and begin new ones."""
        self._moment += 1
        numbers = np.where(fresh[:, None], 0, tracks[..., NUMBER])
        for world in list(self.pursuits):
            is_same = (numbers[world] == self._tracks[world, :, NUMBER]) & (numbers[world] > 0)
            self._follow(
                world, Eye.first(sight, owners, world), tracks[world], is_same, fresh[world]
            )
        self._tracks = tracks.copy()
        self._attend(sight, owners)

    def experiment(self) -> dict[int, np.ndarray]:
        """A command for each world in which a free eye could settle a disagreement."""
        commands = {}
        for world, pursuits in self.pursuits.items() if self._spec.has_free_eye else ():
            gains = np.zeros(len(experiments.LOOKS))
            for pursuit in pursuits:
                places = experiments.rivals(pursuit.inquiry)
                if len(places) and not pursuit.is_moving:
                    gains += self._gains(self._eyes[world], pursuit, places)
            worth = gains / experiments.COSTS
            if worth.max() > experiments.LEAST_GAIN:
                commands[world] = experiments.LOOKS[worth.argmax()]
        return commands

    def commit(self, command: np.ndarray) -> None:
        """Freeze predictions of the next frame. An eye on a body is expected to go on as it went."""
        for world, pursuits in self.pursuits.items():
            eye = self._eyes[world]
            if self._spec.has_free_eye:
                place = steer(eye, command[world])[:3, 3].copy()
            else:
                place = eye[:3, 3] + self._drift[world]
            for pursuit in pursuits:
                if pursuit.slots:
                    pursuit.commit(place, self._tracks[world, pursuit.slots[0], :3], self._moment)

    def hand_over(self) -> list[Sighting]:
        sightings, self._sightings = self._sightings, []
        return sightings

    def _follow(
        self, world: int, eye: Eye, tracks: np.ndarray, is_same: np.ndarray, is_fresh: bool
    ) -> None:
        self._drift[world] = eye.pose[:3, 3] - self._eyes[world][:3, 3]
        self._eyes[world] = eye.pose
        pursuits = sorted(self.pursuits.pop(world), key=lambda p: -len(p.inquiry.shape.anchors))
        cloud = None
        for pursuit in pursuits:
            pursuit.slots = [slot for slot in pursuit.slots if is_same[slot]]
            if pursuit.aim is not None and not is_fresh:
                cloud = cloud or crops.cloud(eye)
                if (earned := pursuit.look(eye, cloud, self._moment)) is not None:
                    self.samples["identity/ticket_nats"].append(earned)
            if (tracks[pursuit.slots, HIDDEN_S] == 0).any():
                pursuit.seen_at = self._moment
            elders = self.pursuits.get(world, [])
            if elder := next((p for p in elders if set(p.slots) & set(pursuit.slots)), None):
                elder.slots += sorted(set(pursuit.slots) - set(elder.slots))
            elif is_fresh or (self._moment - pursuit.seen_at) * self._spec.decision_s >= GONE_S:
                self._conclude(pursuit)
            else:
                self.pursuits[world] = [*elders, pursuit]

    def _attend(self, sight: Sight, owners: np.ndarray) -> None:
        """Worlds take turns. A free eye is there to look, so it attends to everything new."""
        tracks = self._tracks
        room = self._settings.tracks - sum(map(len, self.pursuits.values()))
        in_view = (tracks[..., NUMBER] > 0) & (tracks[..., HIDDEN_S] == 0)
        next_in_turn = self._turn % len(tracks)
        for world in dict.fromkeys([*self.pursuits, next_in_turn]):
            taken = {slot for pursuit in self.pursuits.get(world, []) for slot in pursuit.slots}
            for slot in sorted(set(np.flatnonzero(in_view[world]).tolist()) - taken):
                if room <= 0 or (owners[world, 0] == slot).sum() < LEAST_PIXELS:
                    continue
                eye = Eye.first(sight, owners, world)
                pursuit = Pursuit(slot, eye, crops.cloud(eye), self._moment, self._inquire)
                self.pursuits.setdefault(world, []).append(pursuit)
                self._eyes[world] = eye.pose
                self._drift.setdefault(world, np.zeros(3))
                room -= 1
        self._turn += 1

    def _conclude(self, pursuit: Pursuit) -> None:
        sighting = pursuit.inquiry.conclude()
        is_paused = self._overload.is_paused(self.backlog + len(self._sightings))
        is_new = sighting is not None and sighting.identity == UNKNOWN
        self.samples["identity/merged"].append(sighting is not None and not is_new)
        self.samples["identity/confirmed"].append(is_new and not is_paused)
        self.samples["identity/paused"].append(is_paused)
        if sighting and not is_paused:
            self._sightings.append(sighting)

    def _gains(self, eye: np.ndarray, pursuit: Pursuit, places: np.ndarray) -> np.ndarray:
        reached = [steer(eye, command)[:3, 3].copy() for command in experiments.LOOKS]
        frames = [pursuit.frame_from(place, self._moment + 1) for place in reached]
        gains = experiments.information_gains(self._substrate, pursuit.inquiry, places, frames)
        return gains * [pursuit.inquiry.is_new(crops.direction(frame)) for frame in frames]
