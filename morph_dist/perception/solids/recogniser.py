"""Attends to a bounded number of the tracks of a batch of worlds, and reports what they were."""

import copy

import numpy as np

from morph_dist.core.journal import News
from morph_dist.core.motion import steer
from morph_dist.core.protocols import Sight, State
from morph_dist.core.settings import MemorySettings
from morph_dist.core.spec import TaskSpec
from morph_dist.perception.memory import Memory
from morph_dist.perception.solids.attention import Attention
from morph_dist.perception.solids.crops import Eye
from morph_dist.perception.solids.experiments import best_look
from morph_dist.perception.solids.inquiry import Rigour
from morph_dist.perception.solids.scene import Scene
from morph_dist.perception.solids.substrate import Substrate
from morph_dist.perception.tracking import HIDDEN_S, NUMBER

GONE_S = 1.0
"""An encounter ends once its thing has been hidden for this long."""


class Recogniser(Attention):
    """Each decision is `see`, `experiment` and `commit`."""

    def __init__(
        self, spec: TaskSpec, settings: MemorySettings, substrate: Substrate, memory: Memory
    ) -> None:
        super().__init__(settings, substrate, memory, Rigour.in_passing(settings.vigilance))
        self._spec = spec
        self._most_pursuits = settings.tracks
        self.scenes: dict[int, Scene] = {}
        """By world."""
        self._moment = 0
        self._tracks = np.zeros(0)
        self._resumed: State | None = None

    def hear(self, news: News) -> None:
        super().hear(news)
        if self._resumed:
            self._resume(self._resumed)

    def see(self, sight: Sight, tracks: np.ndarray, owners: np.ndarray, fresh: np.ndarray) -> None:
        """Score the open tickets, end the encounters that are over, and begin new ones."""
        self._moment += 1
        is_same = (tracks[..., NUMBER] > 0) & ~fresh[:, None]
        if self._tracks.size:
            is_same &= tracks[..., NUMBER] == self._tracks[..., NUMBER]
        in_view = (tracks[..., NUMBER] > 0) & (tracks[..., HIDDEN_S] == 0)
        eyes = {world: Eye.of(sight, world, owners[world, 0]) for world in self.scenes}
        for world, scene in self.scenes.items():
            if not fresh[world]:
                earned = scene.follow(eyes[world], is_same[world], in_view[world], self._moment)
                self._samples["identity/ticket_nats"] += earned
            self._end_encounters(scene, all_of_them=fresh[world])
        self._forget_empty_scenes()

        room = self._most_pursuits - sum(len(scene.pursuits) for scene in self.scenes.values())
        is_bare = ~(is_same & in_view).any(1)
        arrivals = np.flatnonzero(is_bare & in_view.any(1))
        # Worlds that are watched come first, and then those in which things have just appeared.
        for world in dict.fromkeys([*self.scenes, *np.roll(arrivals, self._moment).tolist()]):
            if room > 0:
                eye = eyes.get(world) or Eye.of(sight, world, owners[world, 0])
                scene = self.scenes.setdefault(world, Scene(eye.pose))
                before, slots = len(scene.pursuits), np.flatnonzero(in_view[world]).tolist()
                scene.attend(eye, slots, room, self._moment, self._inquire)
                room -= len(scene.pursuits) - before
        self._forget_empty_scenes()
        self._tracks = tracks.copy()

    def experiment(self) -> dict[int, np.ndarray]:
        """A command for each world in which a free eye could settle a disagreement."""
        if not self._spec.has_free_eye:
            return {}
        looks = {w: best_look(self.substrate, s, self._moment) for w, s in self.scenes.items()}
        return {world: look for world, look in looks.items() if look is not None}

    def commit(self, command: np.ndarray) -> None:
        """Freeze predictions of the next frame. An eye on a body is expected to keep its speed."""
        for world, scene in self.scenes.items():
            if self._spec.has_free_eye:
                place = steer(scene.eye_pose, command[world])[:3, 3].copy()
            else:
                place = scene.eye_pose[:3, 3] + scene.drift_m
            scene.commit(self._moment)
            for pursuit in scene.pursuits:
                if pursuit.slots:
                    pursuit.commit(place, self._tracks[world, pursuit.slots[0], :3], self._moment)

    def state(self) -> State:
        """Between decisions, when no ticket is open."""
        return self._resumed or {
            "position": self.memory.position,
            "moment": self._moment,
            "tracks": self._tracks,
            "is_paused": self._overload.is_paused,
            "scenes": [[world, scene.state()] for world, scene in self.scenes.items()],
        }

    def restore(self, state: State) -> None:
        """It takes effect with the first news, since hypotheses refer to memory."""
        self._resumed = copy.deepcopy(state)

    def _resume(self, state: State) -> None:
        self._resumed = None
        self._moment, self._tracks = state["moment"], state["tracks"]
        self._overload.is_paused = state["is_paused"]
        scenes = state["scenes"] if state["position"] <= self.memory.position else []
        self.scenes = {world: Scene.restored(scene, self._inquire) for world, scene in scenes}

    def _forget_empty_scenes(self) -> None:
        self.scenes = {world: scene for world, scene in self.scenes.items() if scene.pursuits}

    def _end_encounters(self, scene: Scene, all_of_them: bool) -> None:
        ended = [
            pursuit
            for pursuit in scene.pursuits
            if all_of_them or (self._moment - pursuit.seen_at) * self._spec.decision_s >= GONE_S
        ]
        for sighting in scene.conclude(ended) if ended else ():
            self._report(sighting)
