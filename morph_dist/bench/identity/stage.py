"""One `tabletop` world under the product's perception, with the truth kept beside it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from morph_dist.core.protocols import Sight
from morph_dist.core.settings import MemorySettings
from morph_dist.memory.owner import Owner
from morph_dist.perception.grouping import UNTRACKED
from morph_dist.perception.perceiver import Perceiver
from morph_dist.perception.solids import crops
from morph_dist.perception.solids.inquiry import UNKNOWN
from morph_dist.perception.solids.pursuit import Pursuit
from morph_dist.perception.solids.recogniser import Recogniser
from morph_dist.perception.solids.substrate import Substrate
from morph_dist.perception.tracking import HIDDEN_S, NUMBER
from morph_dist.worlds.tabletop import EMPTY_DECISIONS, TabletopWorlds
from morph_dist.worlds.tabletop_objects import LID, LOOKS, Guest

_UNDER_LID_M = 0.06
_EVERY_WORLD = np.ones(1, bool)


@dataclass
class Encounter:
    """One pursuit, and how it ended."""

    number: int
    """The object that it really was."""
    pursuit: Pursuit
    answers: list[tuple[int, float]] = field(default_factory=list)
    """The answer and its probability, after each look but the first."""
    identity: int | None = None
    is_new: bool = False


def survey(random: np.random.Generator) -> Callable[[], np.ndarray]:
    """Once round the table in a visit, either way, wandering in height and distance."""
    turn = random.choice([-2, 2]) / LOOKS
    level = random.uniform(-1, 1, 2)
    return lambda: np.array([turn, *(level + random.normal(0, 0.2, 2)).clip(-1, 1)])


class Stage:
    def __init__(self, substrate: Substrate, oracle_grouping: bool = False) -> None:
        settings = MemorySettings()
        self.worlds = TabletopWorlds(1, "train")
        self.owner = Owner(substrate, settings)
        self.recogniser = Recogniser(self.worlds.spec, settings, substrate, self.owner.memory)
        self._perceiver = Perceiver(1, self.worlds.spec.decision_s)
        self._oracle_grouping = oracle_grouping

    def see(self, is_fresh: bool) -> None:
        sight, fresh = self.worlds.sense().sight, np.array([is_fresh])
        assert sight
        self._perceiver.see(sight, fresh)
        tracks, owners = self._perceiver.tracks, self._perceiver.owners
        if self._oracle_grouping:
            tracks, owners = self._oracle(sight)
        self.recogniser.see(sight, tracks, owners, fresh)

    def looks(
        self,
        policy: Callable[[], np.ndarray],
        encounters: list[Encounter],
        experiments: bool = True,
    ) -> Iterator[None]:
        """Play the staged visit, pausing after each frame that shows it."""
        for look in range(LOOKS + EMPTY_DECISIONS):
            self.see(is_fresh=look == 0)
            if look < LOOKS:
                self._note(encounters)
                yield
            asked = self.recogniser.experiment() if experiments else {}
            command = asked.get(0, policy())[None]
            self.recogniser.commit(command)
            self.worlds.step(_EVERY_WORLD, command)

    def visit(self, guests: Sequence[Guest], random: np.random.Generator) -> list[Encounter]:
        """Survey the guests, and let the owner take in what came of it."""
        self.worlds.stage(0, [guests], random)
        self.recogniser.hand_over()
        encounters: list[Encounter] = []
        for _ in self.looks(survey(random), encounters):
            pass
        by_first_view = {
            np.float16(each.pursuit.inquiry.shape.anchors[0].image).tobytes(): each
            for each in encounters
        }
        for sighting in self.recogniser.hand_over()[0]:
            encounter = by_first_view.get(sighting.trace.image[0].tobytes())
            if encounter and (checked := self.owner.check(sighting)):
                position = self.owner.memory.position
                entries = self.owner.admit([replace(checked, position=position)])
                encounter.is_new = checked.identity == UNKNOWN
                encounter.identity = entries[0].identity if encounter.is_new else checked.identity
        return encounters

    def _note(self, encounters: list[Encounter]) -> None:
        guests = self.worlds.truth(0)
        scene = self.recogniser.scenes.get(0)
        for pursuit in scene.pursuits if scene else ():
            if known := next((each for each in encounters if each.pursuit is pursuit), None):
                known.answers.append(pursuit.inquiry.answer())
            else:
                seats = _seats(pursuit.inquiry.shape.points, guests)
                encounters.append(Encounter(guests[np.bincount(seats).argmax()].number, pursuit))

    def _oracle(self, sight: Sight) -> tuple[np.ndarray, np.ndarray]:
        """Tracks and owners in which each guest has its own pixels and no others."""
        tracks, owners = np.zeros_like(self._perceiver.tracks), self._perceiver.owners.copy()
        if guests := self.worlds.truth(0):
            owners[(owners >= 0) | (owners == UNTRACKED)] = 0
            points, _ = crops.cloud(crops.Eye.of(sight, 0, owners[0, 0]))
            owners[owners == 0] = seats = _seats(points, guests)
            for seat in range(len(guests)):
                is_seen = (seats == seat).any()
                tracks[0, seat, [NUMBER, HIDDEN_S]] = seat + 1, not is_seen
                tracks[0, seat, :3] = points[seats == seat, :3].mean(0) if is_seen else 0
        return tracks, owners


def _seats(points: np.ndarray, guests: Sequence[Guest]) -> np.ndarray:
    if guests[-1].number == LID:
        return (points[:, 2] > _UNDER_LID_M) * (len(guests) - 1)
    places = np.array([(guest.x_m, guest.y_m) for guest in guests])
    return np.linalg.norm(points[:, None, :2] - places, axis=2).argmin(1)
